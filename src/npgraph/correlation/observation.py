"""How the scores relate to the latent normal variables.

A score is √R times its latent variable plus noise of variance 1 − R, from ties and missing cells.
The model is fitted to the scores' correlation C, and its weights are mapped to the latent scale.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from npgraph.core import Array, Edges
from npgraph.correlation.gaps import correlate_incomplete_scores
from npgraph.correlation.latent import LatentCorrelation
from npgraph.correlation.noise import RANK_SIGNAL, SamplingNoise
from npgraph.correlation.score_operator import ScoreOperator, map_to_latent
from npgraph.linalg.operator import CorrelationOperator, DenseOperator

RANK_NOISE = 7.0  # over n: a generous bound on the variance that ranking adds to a normal score

_MAX_UNOBSERVED_CORRELATION = 0.85


@dataclass(frozen=True, eq=False)
class Observation:
    """The scores' correlation C and its measurement model."""

    gram: CorrelationOperator  # C
    noise: SamplingNoise
    scored: ScoreOperator | None = None
    is_pairwise: bool = True  # Each entry of C is scaled to its own pair's common rows.
    is_unobserved: Array | None = None  # d × d: the pairs that are hardly ever observed together
    em_share: float = 0.0  # of the EM estimate in C, where missing cells lower n but add no noise
    row_shares: Array | None = None  # that cost by column, relative to the mean in `noise.n`

    @classmethod
    def from_latent(cls, latent: LatentCorrelation, allows_em: bool = True) -> Observation:
        noise, scored = latent.noise, latent.scored
        if scored is None:
            root = np.sqrt(noise.reliability)
            matrix = latent.operator.to_dense() * np.outer(root, root)
            np.fill_diagonal(matrix, 1)
            return cls(DenseOperator(matrix), noise)
        gram = ScoreOperator(scored.scores)
        observed = scored.observed
        estimate = observed is not None and correlate_incomplete_scores(
            gram.scores, observed, allows_em
        )
        if observed is None or not estimate:
            return cls(gram, noise, scored, is_pairwise=False)
        matrix, is_unobserved, share, informations = estimate
        reliability = noise.reliability / np.maximum(observed.mean(axis=1), 1e-9) ** share
        noise = replace(noise, n=noise.n * informations.mean() ** 2, reliability=reliability)
        shares = informations / informations.mean()
        return cls(DenseOperator(matrix), noise, scored, True, is_unobserved, share, shares)

    @cached_property
    def missing_noise(self) -> Array:
        observed = self.noise.observed
        shares = np.ones(self.gram.d) if observed is None else observed.mean(axis=1)
        return 1 - shares ** (1 - self.em_share)

    @cached_property
    def tie_noise(self) -> Array:
        return np.maximum(1 - self.missing_noise - self.noise.reliability, 0).round(12)

    @cached_property
    def is_exact(self) -> bool:
        """Whether no column has noise from ties, missing cells or a category's cuts."""
        has_cuts = self.scored is not None and np.any(self.scored.cut_noise)
        return not (has_cuts or self.tie_noise.any() or self.missing_noise.any())

    def compute_sample_sizes(self, first: Array, second: Array) -> Array:
        """Return each pair's effective number of rows."""
        noise = self.noise
        size = np.full(len(first), noise.n) / noise.compute_serial_inflation(first, second)
        size /= noise.compute_pair_inflation(first, second)
        overlap = noise.compute_overlap(first, second)
        if self.row_shares is not None:
            size *= self.row_shares[first] * self.row_shares[second]
        return size * overlap if self.is_pairwise else size / np.maximum(overlap, 1)

    def map_weights(self, weights: Array, first: Array, second: Array) -> Array:
        """Undo the curvature of ties, in weights whose attenuation has been undone."""
        if (scored := self.scored) is None:
            return weights
        slopes = np.sqrt(RANK_SIGNAL) if scored.is_spearman else 1.0
        linear = scored.steps.linear if scored.steps else np.full(scored.d, slopes)
        return map_to_latent(scored, weights * linear[first] * linear[second], first, second)


def find_unidentified_pairs(observation: Observation, pairs: Edges, q_values: Array) -> Array:
    """Mark each a–b that may be the path a–j–k–b, through a pair j–k that is never observed."""
    is_unidentified = np.zeros(len(q_values), bool)
    if observation.is_unobserved is None:
        return is_unidentified
    root = np.sqrt(observation.noise.reliability)
    sizes = np.abs(observation.gram.to_dense()) / np.outer(root, root)
    adjacency = pairs.take(q_values < 0.1).to_matrix(len(root)).toarray() != 0
    paths = np.where(np.eye(len(root), dtype=bool), 1, adjacency * sizes)
    for index in np.flatnonzero(q_values < 1):
        a, b = pairs.first[index], pairs.second[index]
        j, k = np.flatnonzero(paths[a]), np.flatnonzero(paths[b])
        path_products = np.outer(paths[a, j], paths[b, k]) * observation.is_unobserved[np.ix_(j, k)]
        is_unidentified[index] = sizes[a, b] < _MAX_UNOBSERVED_CORRELATION * path_products.max()
    return is_unidentified
