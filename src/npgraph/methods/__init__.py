"""The estimation methods. Each defines its options, solver, selection rule and citations."""

from npgraph.methods.auto import Auto
from npgraph.methods.base import Method, Selection
from npgraph.methods.clime import Clime
from npgraph.methods.dantzig import Dantzig
from npgraph.methods.forest import Forest
from npgraph.methods.glasso import Glasso
from npgraph.methods.mb import MB
from npgraph.methods.threshold import Threshold
from npgraph.methods.tiger import Tiger

_METHOD_CLASSES = Auto, MB, Glasso, Clime, Dantzig, Tiger, Threshold, Forest
METHODS: dict[str, type[Method]] = {method.name: method for method in _METHOD_CLASSES}
