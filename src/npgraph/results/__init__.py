"""What a fit returns: plain data, which knows nothing of how it was computed."""

from npgraph.results.diagnostics import Diagnostics
from npgraph.results.graph import Graph, GraphPath
from npgraph.results.studies import Comparison, Lagged, Varying
