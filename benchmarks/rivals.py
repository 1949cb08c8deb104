"""Each rival, as a function from a table to a d × d matrix of edge weights."""

import numpy as np

import npgraph as ng
from benchmarks import peers, released, tables, truths


def estimate_default(table, **options):
    return ng.estimate(table, **options).weights.toarray()


def estimate_by_inversion(table):
    """Fisher's z on the inverse correlation, at a false discovery rate of 0.1; None if d ≥ n."""
    if len(table) < table.shape[1] + 10:
        return None
    weights, q_values = truths.compute_fisher_tests(
        tables.compute_normal_scores(np.asarray(table, float))
    )
    return weights * (q_values <= 0.1)


def estimate_by_pyhuge(table):
    """Return a weight of 1 for each edge, since pyhuge gives none."""
    values = np.asarray(table, float)
    filled = np.where(np.isnan(values), np.nanmedian(values, axis=0), values)
    return 1.0 * (peers.select_huge_graph(filled).refit.toarray() != 0)


BASELINES = {
    "npgraph": estimate_default,
    released.COMMIT: lambda table, **options: released.estimate_weights(table, **options).toarray(),
    "Inversion": estimate_by_inversion,
    "pyhuge": estimate_by_pyhuge,
}
