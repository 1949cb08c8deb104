"""Reading tables as people save them, and writing graphs as other tools open them."""

from npgraph.io.annotated import annotate_copy
from npgraph.io.reading import read_table
from npgraph.io.saved import load
from npgraph.io.writing import check_destination, save_result
