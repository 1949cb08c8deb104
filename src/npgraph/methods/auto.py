"""The default method, which solves no penalised problem."""

from dataclasses import dataclass

from npgraph.methods.base import Method
from npgraph.methods.mb import MB


@dataclass(frozen=True)
class Auto(Method):
    """The default: the model of `npgraph.model` tests every pair."""

    name = "auto"
    arguments = MB.arguments
