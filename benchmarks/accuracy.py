"""Scoring a graph against its truth, and printing the tables."""

from scipy import sparse

SIZES = [(200, 40), (100, 200), (1000, 100)]
MODELS = ["random", "hub", "cluster", "band", "scale-free"]
SEEDS = range(1000, 1020)  # The default's constants were chosen on other seeds.


def score_graph(adjacency, truth):
    found, true = sparse.csr_array(adjacency).toarray() != 0, truth != 0
    true_count = (found & true).sum()
    return 2 * true_count / (
        found.sum() + true.sum()
    ), 1 - true_count / found.sum() if found.any() else 0


def print_heading(*names):
    print("\n|", *(f"{name} |" for name in names), "\n" + "|---" * len(names) + "|")


def print_row(*cells):
    """Print a row. A cell that is a pair of numbers holds F1 and the false share."""
    texts = (cell if isinstance(cell, str) else "{:.3f} / {:.3f}".format(*cell) for cell in cells)
    print("|", *(f"{text} |" for text in texts), flush=True)
