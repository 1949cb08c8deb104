"""Tables whose true graph varies along a column, between groups, or between subjects."""

import numpy as np
import pandas as pd
from scipy.linalg import solve_discrete_lyapunov
from scipy.signal import lfilter

KINDS = "continuous", "ordinal", "serial"


def build_chain(d, weight=0.25):
    upper = np.diag(np.full(d - 1, weight), 1)
    return upper + upper.T


def set_weight(partials, j, k, weight):
    changed = partials.copy()
    changed[..., j, k] = changed[..., k, j] = weight
    return changed


def discretise(values):
    return np.digitize(values / values.std(axis=0), [-0.8, 0, 0.6, 1.3]).astype(float)


def draw_rows(partials, n, rng, kind="continuous"):
    """Draw from one matrix of partial correlations, or from one for each row."""
    noise = rng.normal(size=(n, partials.shape[-1]))
    if kind == "serial":
        noise = lfilter([0.8], [1, -0.6], noise, axis=0)
    eigenvalues, vectors = np.linalg.eigh(np.eye(partials.shape[-1]) - partials)
    return np.matvec(vectors, np.vecmat(noise, vectors) / np.sqrt(eigenvalues))


def draw_drift(curve, seed, kind="continuous", is_shifted=False, n=1000, d=10):
    """Draw a chain whose edge 3–4 has the weight ``curve(t)``, for a column `t` on (0, 1)."""
    rng = np.random.default_rng(seed)
    times = np.sort(rng.random(n))
    partials = set_weight(np.tile(build_chain(d), (n, 1, 1)), 3, 4, curve(times))
    values = draw_rows(partials, n, rng, kind)
    if is_shifted:  # Each variance drifts, and each mean both drifts and jumps.
        log_scales, slopes, jumps = rng.normal(size=(3, d))
        values *= np.exp(0.7 * np.outer(times, log_scales))
        values += 1.5 * np.outer(times, slopes) + np.outer(times > 0.43, jumps)
        values -= values.mean(axis=0)
    return pd.DataFrame(discretise(values) if kind == "ordinal" else values).assign(t=times)


def draw_groups(truths, sizes, seed, kind="continuous"):
    """Draw groups with different means, which are numbered in the column `group`."""
    rng, parts = np.random.default_rng(seed), []
    for partials, n in zip(truths, sizes, strict=True):
        values = draw_rows(partials, n, rng, kind) + 0.4 * rng.normal(size=len(partials))
        parts.append(discretise(values) if kind == "ordinal" else values)
    return pd.DataFrame(np.vstack(parts)).assign(group=np.arange(len(sizes)).repeat(sizes))


def draw_related_graphs(seed, edge_count=40, d=40):
    """Return three graphs that share 80% of their edges, with weights of size 0.2 to 0.4."""
    rng, truths = np.random.default_rng(seed), np.zeros((3, d, d))
    pairs, own_count = rng.permutation(np.argwhere(np.tri(d, k=-1))), edge_count // 5
    shared_count = edge_count - own_count
    weights = rng.uniform(0.2, 0.4, len(pairs)) * rng.choice([-1, 1], len(pairs))
    for group, truth in enumerate(truths):
        chosen = np.r_[:shared_count, shared_count + group * own_count + np.arange(own_count)]
        truth[*pairs[chosen].T] = weights[chosen]
    truths += truths.mT
    return truths * min(1, 0.9 / np.linalg.eigvalsh(truths).max())


def draw_people(seed, spread=0.1, kind="continuous", subject_count=50, n=60, d=8):
    """Return a diary, and each person's standardised slopes and partial correlations.

    Each edge's weight varies between people with the standard deviation ``spread``.
    """
    rng, parts, slopes, partials = np.random.default_rng(seed), [], [], []
    mean_slopes, mean_partials = 0.3 * np.eye(d) + np.eye(d, k=1) / 5, np.triu(build_chain(d))
    for _ in range(subject_count):
        matrix, upper = (
            mean + (mean != 0) * spread * rng.normal(size=(d, d)).clip(-2.5, 2.5)
            for mean in (mean_slopes, mean_partials)
        )
        partials.append(upper + upper.T)
        values = draw_rows(partials[-1], n + 30, rng)
        for t in range(1, len(values)):
            values[t] += values[t - 1] @ matrix
        innovations = np.linalg.inv(np.eye(d) - partials[-1])
        deviations = np.sqrt(solve_discrete_lyapunov(matrix.T, innovations).diagonal())
        slopes.append(matrix * deviations[:, None] / deviations)
        parts.append(values[30:] + 0.7 * rng.normal(size=d))
    table = pd.DataFrame(discretise(np.vstack(parts)) if kind == "ordinal" else np.vstack(parts))
    truths = {"temporal": np.array(slopes), "contemporaneous": np.array(partials)}
    return table.assign(id=np.arange(subject_count).repeat(n)), truths


def is_covered(graph, truth):
    """Return whether each edge's interval holds its entry in the matrix ``truth``."""
    weights = truth[graph.links.first, graph.links.second]
    return (graph.evidence["low"] <= weights) & (weights <= graph.evidence["high"])
