"""Fit the model, by alternating the pairs' statistics, the edge prior and the dense prior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from npgraph.core import Array, Edges
from npgraph.correlation.observation import RANK_NOISE, Observation
from npgraph.model import candidates
from npgraph.model.dense_prior import DensePrior, Likelihood, VarianceComponents
from npgraph.model.edge_prior import EdgePrior, estimate_edge_prior
from npgraph.model.noise_estimate import NoiseEstimate, estimate_noise
from npgraph.model.noisy_predictors import MeasurementErrors
from npgraph.model.pairs import PairSet, PairStatistics, combine_z_scores
from npgraph.model.regression import MarginalGram, RegressionFit, SparsePrior
from npgraph.model.spectrum import Spectrum
from npgraph.runtime import track_progress
from npgraph.solvers.weights import FORBIDDEN, PenaltyWeights

_ITERATION_COUNT = 7
_VARIANCE_ITERATION_COUNT = 5  # Later iterations keep the dense prior fixed.
_INITIAL_STEP_COUNT = 3
_SCREENED_ITERATIONS = 1, 4
_DAMPING = 0.5
_TEMPERING = 0.7  # the power of the posterior odds in a retention
_MIN_RETENTION = 0.05
_URN_ROUND_COUNT, _URN_PSEUDOCOUNT = 5, 0.3
_HUB_DEGREE = 10.0
_UNRESOLVED_INFLATION = 2.0
_RIDGE_POWER = 4  # of the mean reliability. Noise makes a sparse graph look dense.

# These choose the algorithm by the number of variables.
_MAX_UNSCREENED_COUNT = 64
_MAX_DENSE_COUNT = 1500
_MAX_LIKELIHOOD_NODE_COUNT = 2000
_MAX_RESCREENED_COUNT = 10_000


class ModelSettings(NamedTuple):
    """The options of the model that come from the caller."""

    constraints: PenaltyWeights  # 0 requires a pair; otherwise its prior odds go as 1 / weight²
    component_count: int | None = None
    is_hidden: bool = False  # Edges are given the components, as well as the other variables.
    learns_odds: bool = True


@dataclass(frozen=True, eq=False)
class Model:
    """The state of the fit. Each node is regressed on the others, with a prior from this."""

    observation: Observation
    settings: ModelSettings
    dense_prior: DensePrior
    variances: VarianceComponents
    pair_set: PairSet
    retentions: Array  # by end, before the smallest are cut to 0
    informations: Array  # by end: s in the last fit
    ridge_share: float = 1.0  # of the most likely ridge, which `variances` holds

    @property
    def d(self) -> int:
        return self.observation.gram.d

    @cached_property
    def nodes(self) -> Array:
        """The indices of the variables that have a regression."""
        return np.arange(self.pair_set.predictor_count % self.d, self.d)

    @cached_property
    def operator(self) -> MarginalGram:
        return self.dense_prior.build_operator(self.variances, self.d <= _MAX_DENSE_COUNT)

    @cached_property
    def sparse_prior(self) -> SparsePrior:
        retentions = np.maximum(self.retentions - _MIN_RETENTION, 0) / (1 - _MIN_RETENTION)
        self.pair_set.activate_predictors(retentions)
        informations = np.maximum(self.informations, 1e-12)
        return SparsePrior(retentions / (1 + 1e-9 - retentions) / informations, retentions)

    @cached_property
    def fit(self) -> RegressionFit:
        """The regressions with no correction for measurement error."""
        errors = MeasurementErrors(np.zeros(self.d))
        return self.pair_set.fit_regressions(self.operator, self.sparse_prior, errors, self.nodes)

    @cached_property
    def noise(self) -> NoiseEstimate:
        variances = self.fit.residual_variances
        return estimate_noise(self.observation, self.operator, variances, self.dense_prior.n)

    @cached_property
    def fits(self) -> tuple[RegressionFit, ...]:
        """`fit`, then the fit corrected for measurement error, then for categories' cuts too."""
        if self.observation.is_exact:
            return (self.fit,)
        (_, _, unresolved, errors, cut_noise), ends = self.noise, self.pair_set
        if not (errors.variances.any() or cut_noise.any()):
            return (self.fit,)
        # Uncorrected noise leaves residual dependence, so it inflates the tests' variance.
        products = unresolved[ends.responses] * unresolved[ends.predictors]
        factors, fits = (1 + _UNRESOLVED_INFLATION * products) ** -0.5, [self.fit]
        for variances in (errors.variances, errors.variances + cut_noise)[: 1 + cut_noise.any()]:
            fit_errors = errors._replace(variances=variances)
            fit = ends.fit_regressions(self.operator, self.sparse_prior, fit_errors, self.nodes)
            fits.append(fit._replace(attenuations=fit.attenuations * factors))
        return tuple(fits)

    @cached_property
    def endpoint_informations(self) -> Array:
        return self.pair_set.compute_endpoint_informations(self.fit)

    @cached_property
    def statistics(self) -> PairStatistics:
        """The statistics of each pair's own coefficient, without its share in the components."""
        variants = [
            self.pair_set.compute_statistics(f, self.endpoint_informations) for f in self.fits
        ]
        return variants[0]._replace(z=combine_z_scores(variants))

    @cached_property
    def edge_prior(self) -> EdgePrior:
        pairs = self.pair_set.pairs._replace(weight=self.statistics.z)
        return estimate_edge_prior(pairs, self.d, self.settings.learns_odds)

    @cached_property
    def probabilities(self) -> Array:
        """Each pair's posterior probability of being an edge."""
        odds = self.edge_prior.compute_posterior_odds(self.statistics.z) ** _TEMPERING
        return odds / (odds + np.square(self.pair_set.pairs.weight))

    @cached_property
    def degrees(self) -> Array:
        return np.bincount(self.pair_set.responses, self.sparse_prior.retentions, self.d)

    @cached_property
    def _shared_errors(self) -> MeasurementErrors:
        """Each score's noise variance times n, weighted by the regressions that share it."""
        errors = RANK_NOISE + self.dense_prior.n * (1 - self.observation.noise.reliability)
        return MeasurementErrors(errors * self.degrees / (self.degrees + _HUB_DEGREE))

    @cached_property
    def _likelihood_nodes(self) -> tuple[Array, Array]:
        """The nodes that decide the dense prior, and their weights.

        A hub's coefficients lie along a component, so hubs count for little.
        """
        nodes = self.nodes
        if len(nodes) > _MAX_LIKELIHOOD_NODE_COUNT:
            order = np.argsort(np.abs(self.dense_prior.spectrum.factor[nodes, 0]))
            ranks = np.linspace(0, len(nodes) - 1, _MAX_LIKELIHOOD_NODE_COUNT, dtype=int)
            nodes = nodes[order[ranks]]
        weights = 1 / (1 + np.square(self.degrees[nodes] / _HUB_DEGREE))
        return nodes, weights / weights.sum()

    @cached_property
    def _is_likelihood_dense(self) -> bool:
        """Whether forming G is faster than computing the entries that the likelihood reads."""
        entry_count = np.square(self.pair_set.adjacency.active_counts + 1).sum()
        return self.d <= _MAX_DENSE_COUNT and 5 * entry_count > self.d**2

    def evaluate_likelihood(self, variances: VarianceComponents) -> Likelihood:
        (nodes, weights), n = self._likelihood_nodes, self.dense_prior.n
        operator = self.dense_prior.build_operator(variances, self._is_likelihood_dense)
        prior, errors = self.sparse_prior, self._shared_errors
        fit = self.pair_set.fit_regressions(operator, prior, errors, nodes, is_active_only=True)
        residuals = fit.residual_variances[nodes]
        deviance = weights @ (n * np.log(residuals) + fit.log_determinants[nodes])
        noise_deviance = weights @ (fit.error_variances[nodes] / residuals)
        return Likelihood(deviance - np.log(operator.shrinkage).sum(), float(noise_deviance))

    def add_pairs(self, *new_pairs: Edges) -> Model:
        """Return the same model with more candidates, none of which is active."""
        old_pairs, count = self.pair_set.pairs, self.pair_set.predictor_count
        pairs = Edges.concatenate([old_pairs, *new_pairs]).drop_duplicates(self.d)
        pairs = pairs._replace(weight=self.settings.constraints.get_pairs(*pairs[:2]))
        if count < self.d:
            pairs = pairs.take((pairs.first < count) & (pairs.second >= count))
        indices = pairs.compute_keys(self.d).searchsorted(old_pairs.compute_keys(self.d))
        retentions, informations = np.zeros((2, len(pairs.first))), np.ones((2, len(pairs.first)))
        retentions[:, indices] = self.retentions.reshape(2, -1)
        informations[:, indices] = self.informations.reshape(2, -1)
        return self.replace_pairs(pairs, retentions.ravel(), informations.ravel())

    def replace_pairs(self, pairs: Edges, retentions: Array, informations: Array) -> Model:
        pair_set = replace(self.pair_set, pairs=pairs)
        return replace(self, pair_set=pair_set, retentions=retentions, informations=informations)


def fit_model(observation: Observation, spectrum: Spectrum, settings: ModelSettings) -> Model:
    n, reliability = max(observation.noise.n - 1, 1), 1 - observation.tie_noise.mean()
    dense_prior = DensePrior(spectrum, n, settings.component_count, settings.is_hidden, reliability)
    estimate, empty = dense_prior.initial_variances, np.zeros(0)
    empty_set = PairSet(observation, Edges.build_empty(), spectrum.predictor_count)
    model = Model(observation, settings, dense_prior, VarianceComponents(), empty_set, empty, empty)
    is_screened = model.d > _MAX_UNSCREENED_COUNT
    if is_screened:
        operator = dense_prior.build_operator(_update_variances(model, estimate)[1])
        model = model.add_pairs(
            candidates.screen_pairs(operator, observation.noise, None),
            candidates.find_leverage_pairs(dense_prior.components, spectrum.eigenvalues),
            settings.constraints.overrides,
        )
    else:
        first, second = np.triu_indices(model.d, 1)
        model = model.add_pairs(Edges(first, second, np.zeros(len(first))))
    model = _choose_best_predictors(model)
    estimate, variances = _update_variances(model, estimate)
    model = replace(model, variances=variances)
    for iteration in track_progress(range(_ITERATION_COUNT), _ITERATION_COUNT, "Fitting"):
        is_rescreened = is_screened and iteration in _SCREENED_ITERATIONS
        new_pairs = _rescreen_pairs(model) if is_rescreened else None
        tie_noise = (
            0 if observation.is_exact else observation.tie_noise @ model.noise.latent_weights
        )
        share = float(1 - tie_noise / model.d) ** _RIDGE_POWER
        model = _update_retentions(model)
        model = model if new_pairs is None else model.add_pairs(new_pairs)
        if iteration < _VARIANCE_ITERATION_COUNT:
            estimate, variances = dense_prior.update_variances(estimate, model.evaluate_likelihood)
            variances = variances._replace(ridge=variances.ridge * share)
            model = replace(model, variances=variances, ridge_share=share)
    return model


def _update_variances(
    model: Model, estimate: VarianceComponents
) -> tuple[VarianceComponents, VarianceComponents]:
    for _ in range(_INITIAL_STEP_COUNT):
        estimate, variances = model.dense_prior.update_variances(
            estimate, model.evaluate_likelihood
        )
    return estimate, variances


def _choose_best_predictors(model: Model) -> Model:
    """Start each node on its best single predictor, so that a hub precedes its component.

    Nodes favour the predictors that others chose, as in a Pólya urn.
    """
    responses, predictors, d = model.pair_set.responses, model.pair_set.predictors, model.d
    squares, largest = np.tile(np.square(model.statistics.z), 2), np.zeros(d)
    squares *= np.tile(model.pair_set.pairs.weight < FORBIDDEN, 2)
    np.maximum.at(largest, responses, squares)
    likelihoods, counts = np.exp((squares - largest[responses]) / 2), np.ones(len(responses))
    for _ in range(_URN_ROUND_COUNT):
        shares = likelihoods * counts
        shares *= np.tile(model.probabilities, 2) / np.bincount(responses, shares)[responses]
        counts = _URN_PSEUDOCOUNT + np.bincount(predictors, shares, d)[predictors] - shares
    retentions = np.tile(shares.reshape(2, -1).max(axis=0), 2) * squares / (1 + squares)
    return replace(model, retentions=retentions, informations=model.fit.informations)


def _update_retentions(model: Model) -> Model:
    """Move each end's retention to P(edge) · m / (1 + m), where m is its expected z²."""
    statistics = model.statistics
    signals = np.maximum(np.abs(statistics.z), model.edge_prior.mean) / statistics.informations
    signals = np.square(signals * model.endpoint_informations)
    retentions = (model.probabilities * signals / (1 + signals)).ravel()
    retentions = _DAMPING * model.retentions + (1 - _DAMPING) * retentions
    return replace(model, retentions=retentions, informations=model.fit.informations)


def _rescreen_pairs(model: Model) -> Edges:
    """Screen again given the sparse part, or only two steps apart where a pass costs too much."""
    pair_set, spectrum = model.pair_set, model.dense_prior.spectrum
    if model.d > _MAX_RESCREENED_COUNT or len(spectrum.remainder):
        weighted = pair_set.pairs._replace(weight=model.probabilities)
        return candidates.find_two_step_pairs(weighted.take(weighted.weight > 0.3), model.d)
    operator = model.dense_prior.build_operator(model.variances)
    residuals = build_residuals(model, model.fit)
    return candidates.screen_pairs(operator, model.observation.noise, residuals)


def build_residuals(model: Model, fit: RegressionFit) -> sparse.csr_array:
    """Return I − B, for the sparse part's coefficients B."""
    active, pair_set = np.flatnonzero(fit.coefficients), model.pair_set
    indices = pair_set.responses[active], pair_set.predictors[active]
    slopes = sparse.csr_array((fit.coefficients[active], indices), (model.d, model.d))
    return sparse.eye_array(model.d, format="csr") - slopes
