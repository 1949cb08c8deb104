"""Data with a known graph, and scores of an estimate against it."""

from npgraph.datasets.sampling import Simulation, simulate
