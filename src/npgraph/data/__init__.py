"""From a table in memory to one checked `Dataset`, and the map from its columns to nodes."""

from npgraph.data.dataset import Dataset
from npgraph.data.nodes import NodeMap, find_nodes
from npgraph.data.variables import build_dataset
