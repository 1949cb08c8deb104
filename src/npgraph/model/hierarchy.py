"""Empirical Bayes for the weights of several related graphs: those of groups, or of subjects.

Inputs are normal estimates with known variances, as arrays of graphs × pairs. An infinite variance
marks an estimate that a graph does not have.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from npgraph.core import Array

_EM_STEP_COUNT = 60
_PRIOR_COUNT = 100  # of estimates that have exactly their stated variance
_SPREADS = np.array([0.0, 0.025, 0.05, 0.075, 0.1, 0.14, 0.2, 0.3])  # of a weight over subjects
# A pair that is no edge on average seldom varies, whereas an edge usually does.
_PSEUDOCOUNTS = np.array([[2.0] + [0.05] * 7, [0.0, 0.2, 1.0, 1.0, 1.0, 0.5, 0.2, 0.1]])
_SIZES = np.array([0.08, 0.16, 0.25, 0.34, 0.45, 0.6, 0.8])  # of an edge
_PREVALENCES = np.array([0.25, 0.6, 0.995])  # shares of the groups that have an edge
_RELATIVE_SPREAD = 0.2  # of an edge's size over the groups that have it
_OWN_SHARE, _OWN_VARIANCE = 0.005, 0.1  # a group whose weight is unrelated to the others'


class Posterior(NamedTuple):
    """Moments of each weight, as graphs × pairs."""

    mean: Array
    variance: Array


def compute_responsibilities(log_likelihoods: Array, pseudocounts: Array) -> Array:
    """Fit mixing proportions by EM, and return the posterior over components × items."""
    likelihoods = softmax(log_likelihoods, axis=0) + 1e-300
    proportions = np.ones(len(likelihoods))
    for _ in range(_EM_STEP_COUNT):
        proportions = pseudocounts + proportions * (likelihoods @ (1 / (proportions @ likelihoods)))
    return proportions[:, None] * likelihoods / (proportions @ likelihoods)


class RandomEffects(NamedTuple):
    """For each pair, its mean over the subjects and the posterior over `_SPREADS` of its spread."""

    mean: Array
    shares: Array
    noise_scale: float  # of the variances, below 1 if non-edges vary less than they imply

    @classmethod
    def fit(cls, estimates: Array, variances: Array, classes: Array) -> RandomEffects:
        """Learn the spreads' distribution within each of ``classes``, where 0 labels non-edges."""
        precisions = 1 / variances
        mean = (estimates * precisions).sum(axis=0) / np.maximum(precisions.sum(axis=0), 1e-12)
        squares = np.square(estimates - mean) * len(estimates) / max(len(estimates) - 1, 1)
        ratios = (squares * precisions)[np.isfinite(variances) & (classes == 0)]
        noise_scale = float(
            np.clip((ratios.sum() + _PRIOR_COUNT) / (len(ratios) + _PRIOR_COUNT), 0.5, 1)
        )
        variances, precisions = variances * noise_scale, precisions / noise_scale
        log_likelihoods = np.array(
            [
                -(np.log1p(prior * precisions) + squares / (variances + prior)).sum(axis=0) / 2
                for prior in np.square(_SPREADS)
            ]
        )
        shares = np.empty(log_likelihoods.shape)
        for label in np.unique(classes):
            members, pseudocounts = classes == label, _PSEUDOCOUNTS[min(int(label), 1)]
            shares[:, members] = compute_responsibilities(log_likelihoods[:, members], pseudocounts)
        return cls(mean, shares, noise_scale)

    def compute_posterior(self, estimates: Array, variances: Array) -> Posterior:
        """Shrink each subject's estimates towards the means."""
        gain, square, variance = np.zeros((3, *estimates.shape))
        for prior, share in zip(np.square(_SPREADS), self.shares, strict=True):
            own = prior / (prior + self.noise_scale * variances)
            gain, square = gain + share * own, square + share * own**2
            variance += share * prior * (1 - own)
        residuals = estimates - self.mean
        return Posterior(self.mean + gain * residuals, variance + (square - gain**2) * residuals**2)


def compute_joint_posterior(
    estimates: Array, variances: Array, omitted_count: int
) -> tuple[Posterior, Array]:
    """Return each weight's posterior, and the probability that it is 0.

    A pair is absent from every group, or it has a size and a prevalence among the groups.
    ``omitted_count`` pairs that were not candidates count as absent.
    """
    sizes = np.concatenate([_SIZES, -_SIZES])[:, None]
    spreads = np.square(_RELATIVE_SPREAD * sizes)
    prevalences = _PREVALENCES[:, None, None] * (1 - _OWN_SHARE)

    def compute_terms(estimate: Array, variance: Array) -> tuple[Array, Array, Array]:
        """Return the joint densities of an estimate and an absent, a shared or an own weight."""
        absent, shared, own = (
            np.exp(-((estimate - mean) ** 2) / (variance + prior) / 2)
            / np.sqrt(1 + prior / variance)
            for mean, prior in ((0, 0), (sizes, spreads), (0, _OWN_VARIANCE))
        )
        return (1 - _OWN_SHARE - prevalences) * absent, prevalences * shared, _OWN_SHARE * own

    groups = [*zip(estimates, variances, strict=True)]
    present = sum(np.log(sum(compute_terms(*group)) + 1e-300) for group in groups)
    absent = -(estimates**2 / variances).sum(axis=0) / 2
    log_likelihoods = np.vstack([absent, np.reshape(present, (-1, len(absent)))])
    pseudocounts = np.full(len(log_likelihoods), 0.02)
    pseudocounts[0] += omitted_count
    shares = compute_responsibilities(log_likelihoods, pseudocounts)[1:].reshape(np.shape(present))
    results = []
    for estimate, variance in groups:
        _, shared, own = terms = compute_terms(estimate, variance)
        scaled, moments = shares / (sum(terms) + 1e-300), np.zeros((3, len(estimate)))
        for term, mean, prior in (shared, sizes, spreads), (own, 0, _OWN_VARIANCE):
            probability, gain = (scaled * term).sum(axis=0), prior / (prior + variance)
            centre = mean + gain * (estimate - mean)
            for row, value in enumerate([1, centre, centre**2 + (1 - gain) * prior]):
                moments[row] += (probability * value).sum(axis=0)
        results.append(moments)
    probability, mean, square = np.transpose(results, (1, 0, 2))
    return Posterior(mean, np.maximum(square - mean**2, 1e-12)), (1 - probability).clip(0, 1)
