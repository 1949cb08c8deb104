"""Tests by node. A category of k levels is one node, and k − 1 variables of the model.

A pair with a category gets one χ² test, the sum of its contrasts' z², and one unsigned weight:
√(1 − Λ^(1/s)), for Wilks's Λ = Π (1 − r²) and s contrasts at the smaller end.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, chndtrinc, ndtr, ndtri

from npgraph.core import Array, Edges
from npgraph.correlation.observation import find_unidentified_pairs
from npgraph.model.fitting import Model
from npgraph.model.testing import (
    PairTests,
    compute_candidate_z,
    compute_edge_q_values,
    compute_p_values,
    compute_pair_tests,
)
from npgraph.solvers.weights import FORBIDDEN

_MIN_CONTRAST_Z = 1.8  # A pair none of whose contrasts reaches this will not pass as a whole.
_MAX_EXACT_Z = 30.0  # Beyond this a p-value underflows.
_MAX_EXACT_STATISTIC = 1e4


class Candidates(NamedTuple):
    """The tests of the pairs that passed the screen."""

    pairs: Edges  # with z as the weight, in order of their keys
    p_values: Array  # each divided by its pair's relative prior odds
    q_values: Array


@dataclass(frozen=True, eq=False)
class NodeTests:
    """The model's tests, aggregated from variables to nodes."""

    model: Model
    variable_nodes: Array  # the node of each variable
    nominal_indices: Array
    discounts: Array  # by pair of categories; see `compute_rare_level_discounts`

    @cached_property
    def d(self) -> int:
        return int(self.variable_nodes.max()) + 1

    @cached_property
    def candidates(self) -> Candidates:
        """The error rate is controlled in pairs with a category, in the others, and overall."""
        model, pair_count = self.model, math.comb(self.d, 2)
        z, direct_z = compute_candidate_z(model)
        pairs = model.pair_set.pairs._replace(weight=z)
        odds = model.edge_prior.compute_test_weights(pairs.weight)
        is_mixed = np.zeros(len(odds), bool)
        if len(self.nominal_indices):
            pairs = pairs.renumber_nodes(self.variable_nodes)
            is_mixed = pairs.find_incident_edges(self.nominal_indices)
            is_screened = (pairs.first < pairs.second) & (np.abs(pairs.weight) > _MIN_CONTRAST_Z)
            is_screened |= model.pair_set.pairs.weight == 0
            order = np.flatnonzero(~is_mixed | is_screened)
            order = order[np.unique(pairs.take(order).compute_keys(self.d), return_index=True)[1]]
            pairs, odds, is_mixed = pairs.take(order), odds[order], is_mixed[order]
            pairs.weight[is_mixed] = self._compute_category_tests(*pairs.take(is_mixed)[:2], None).z
            odds[is_mixed] = 1
            direct_z = np.where(is_mixed, pairs.weight, direct_z[order])
        penalty_weights = model.settings.constraints.get_pairs(*pairs[:2])
        prior_odds = np.where(penalty_weights > 0, penalty_weights, 1) ** -2.0
        odds *= prior_odds / (1 + np.maximum(prior_odds - 1, 0).sum() / pair_count)
        unweighted = compute_p_values(direct_z)
        p_values = compute_p_values(pairs.weight) / odds
        p_values[penalty_weights >= FORBIDDEN] = np.inf
        q_values = compute_edge_q_values(p_values, unweighted, pair_count)
        if len(self.nominal_indices):
            numeric_count = math.comb(self.d - len(self.nominal_indices), 2)
            for family, count in (is_mixed, pair_count - numeric_count), (~is_mixed, numeric_count):
                family_q = compute_edge_q_values(p_values[family], unweighted[family], count)
                q_values[family] = np.maximum(q_values[family], family_q)
        q_values[find_unidentified_pairs(model.observation, pairs, q_values)] = 1
        return Candidates(pairs, p_values, q_values)

    def compute_pair_tests(
        self, first: Array, second: Array, confidence: float | None = None
    ) -> PairTests:
        is_mixed = Edges(first, second, first).find_incident_edges(self.nominal_indices)
        results = np.empty((4, len(first)))
        if not is_mixed.all():
            pairs = first[~is_mixed], second[~is_mixed]
            results[:, ~is_mixed] = compute_pair_tests(self.model, *pairs, confidence)
        if is_mixed.any():
            pairs = first[is_mixed], second[is_mixed]
            results[:, is_mixed] = self._compute_category_tests(*pairs, confidence)
        return PairTests(*results)

    def _compute_category_tests(
        self, first: Array, second: Array, confidence: float | None
    ) -> PairTests:
        sizes, variables = (
            np.bincount(self.variable_nodes),
            np.argsort(self.variable_nodes, kind="stable"),
        )
        starts, dof = sizes.cumsum() - sizes, sizes[first] * sizes[second]
        pair_indices = np.arange(len(first)).repeat(dof)
        cells = np.arange(len(pair_indices)) - (dof.cumsum() - dof)[pair_indices]
        offsets = np.divmod(cells, sizes[second][pair_indices])
        positions = starts[[first[pair_indices], second[pair_indices]]] + offsets
        ends = np.sort(variables[positions], axis=0)
        tests = compute_pair_tests(self.model, ends[0], ends[1], None)
        indices = np.full(self.d, -1)
        indices[self.nominal_indices] = np.arange(len(self.nominal_indices))
        padded = np.pad(self.discounts, (0, 1), constant_values=1)
        discounts = padded[indices[first], indices[second]]
        statistic = np.bincount(pair_indices, tests.z**2, len(first)) * discounts + 1e-12
        log_lambdas = np.log1p(-(tests.weight**2).clip(0, 1 - 1e-12))
        effect_scale = -np.bincount(pair_indices, log_lambdas, len(first))
        effect_scale = effect_scale / (np.minimum(sizes[first], sizes[second]) * statistic)
        quantile = ndtri((1 + (confidence or 0)) / 2)
        noncentralities = [
            np.maximum(statistic - dof, 1e-3 * statistic),
            *(_solve_noncentrality(statistic, dof, side * quantile) for side in (1, -1)),
        ]
        weight, low, high = np.sqrt(-np.expm1(-effect_scale * np.array(noncentralities)))
        z = -ndtri(chdtrc(dof, statistic) / 2)
        z = np.where(z < _MAX_EXACT_Z, z, np.sqrt(np.maximum(statistic - dof, _MAX_EXACT_Z**2)))
        return PairTests(weight, np.minimum(low, weight), np.maximum(high, weight), z)

    @cached_property
    def variable_loadings(self) -> Array:
        """Each variable's latent correlation with each component that the model uses."""
        model = self.model
        loadings = model.dense_prior.components[:, : None if model.variances.components else 0]
        loadings = loadings / np.sqrt(model.observation.noise.reliability)[:, None]
        lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
        return loadings * np.where(loadings.sum(axis=0) < 0, -1, 1) / np.maximum(lengths / 0.999, 1)

    def compute_loadings(self) -> Array:
        """Return the loadings by node. A category's is its multiple correlation."""
        loadings = self.variable_loadings[: self.d].copy()
        for node in self.nominal_indices:
            loadings[node] = np.linalg.norm(
                self.variable_loadings[self.variable_nodes == node], axis=0
            )
        return loadings

    def expand_edges(self, edges: Edges) -> Edges:
        """Return the same graph on the variables, with each category's contrasts all joined."""
        if not len(self.nominal_indices):
            return edges
        membership = sparse.eye_array(self.d, format="csc")[:, self.variable_nodes].tocsr()
        adjacency = edges._replace(weight=np.ones(len(edges.weight))).to_matrix(self.d)
        pairs = sparse.triu(membership.T @ (adjacency + sparse.eye_array(self.d)) @ membership, 1)
        return Edges(pairs.row.astype(np.int32), pairs.col.astype(np.int32), pairs.data)


def _solve_noncentrality(statistic: Array, dof: Array, quantile: float) -> Array:
    """Return the noncentrality under which a χ² ``statistic`` lies at this normal quantile."""
    exact = chndtrinc(np.minimum(statistic, _MAX_EXACT_STATISTIC), dof, ndtr(quantile))
    normal = np.square(np.sqrt(np.abs(statistic - dof)) - quantile)
    is_significant = chdtrc(dof, statistic) < ndtr(-quantile)
    return np.where(is_significant, np.where(statistic < _MAX_EXACT_STATISTIC, exact, normal), 0)
