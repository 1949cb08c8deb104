"""The types of the arguments that the public functions share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from npgraph.core import Name

type Options = Mapping[str, Any]  # a public function's arguments, by name
type Names = Iterable[Name] | Name | None
type CovariateColumns = Names | pd.DataFrame
type Compositions = bool | Iterable[Name] | Iterable[Iterable[Name]] | None
type Levels = Sequence[Any] | Mapping[Name, Sequence[Any]] | None
type MissingCodes = Iterable[float | str] | float | str | None
