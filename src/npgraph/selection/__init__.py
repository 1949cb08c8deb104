"""The selectors, each of which chooses one graph from a method's path."""

from npgraph.methods import Selection
from npgraph.selection.base import Selector
from npgraph.selection.cv import CV
from npgraph.selection.ebic import EBIC
from npgraph.selection.fdr import FDR
from npgraph.selection.grid import Grid
from npgraph.selection.ric import RIC
from npgraph.selection.stars import StARS

SELECTORS = {selector.name: selector for selector in (FDR, StARS, EBIC, RIC, CV)}
