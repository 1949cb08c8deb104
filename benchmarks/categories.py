"""Tables with categories as nodes, or binary columns that name groups."""

import numpy as np

from benchmarks import inputs


def cut_into_levels(n, d, model, seed, evenness):
    """Cut a fifth of the columns into 3 to 8 levels each, with shuffled labels."""
    (values, truth) = inputs.draw_huge_model(n, d, model, seed)
    rng = np.random.default_rng([seed, 5])
    for j in (nominal := rng.permutation(d)[: d // 5]):
        shares = rng.dirichlet(np.full(rng.integers(3, 9), evenness))
        cuts = np.quantile(values[:, j], shares.cumsum()[:-1])
        values[:, j] = rng.permutation(len(shares))[np.digitize(values[:, j], cuts)]
    return values, truth, nominal


def add_label_effects(n, d, model, seed, labels, target_count):
    """Append each row of ``labels`` as a column that shifts ``target_count`` others."""
    numeric_count, rng = d - len(labels), np.random.default_rng([seed, 6])
    values, partials = inputs.draw_huge_model(n, numeric_count, model, seed)
    covariance = np.linalg.inv(np.eye(numeric_count) - partials)
    truth = np.pad(partials, (0, len(labels)))
    values = values * np.sqrt(covariance.diagonal())
    for node, codes in enumerate(labels, numeric_count):
        for j in rng.choice(numeric_count, target_count, replace=False):
            effect = rng.normal(size=codes.max() + 1)[codes]
            values += np.outer(0.4 * effect / effect.std(), covariance[j] / covariance[j, j] ** 0.5)
            truth[j, node] = truth[node, j] = 1
    return np.column_stack([values, *labels]), truth, np.arange(numeric_count, d)


def draw_causal_categories(n, d, model, seed):
    rng = np.random.default_rng([seed, 5])
    return add_label_effects(
        n, d, model, seed, [rng.integers(k, size=n) for k in rng.integers(3, 9, d // 5)], 2
    )


def draw_binary_groups(n, d, model, seed):
    return add_label_effects(
        n, d, model, seed, np.random.default_rng([seed, 5]).integers(2, size=(3, n)), 5
    )


KINDS = {
    "cut into even levels": lambda *run: cut_into_levels(*run, evenness=20),
    "cut into uneven levels": lambda *run: cut_into_levels(*run, evenness=1),
    "each shifts two columns": draw_causal_categories,
    "three binary columns each shift five": draw_binary_groups,
}
