"""The results: one named graph, or a path of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd
from scipy import sparse

from npgraph.core import Array, resolve_option
from npgraph.core.edges import Edges
from npgraph.core.names import Name, convert_to_names, locate_names
from npgraph.linalg.matrices import add_factors
from npgraph.results.diagnostics import Diagnostics
from npgraph.results.draws import Difference, Draws
from npgraph.results.methods_text import collect_references, describe_graph, format_paragraph
from npgraph.results.node_table import build_bridge_table, build_node_table
from npgraph.results.summaries import format_graph_summary
from npgraph.results.wording import format_count
from npgraph.runtime import require_memory

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

type Precision = sparse.csr_array | None


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Which variables depend on each other directly, and how strongly.

    Attributes
    ----------
    names : tuple
        The variables, in column order.
    penalty : float or None
        The penalty that was solved. Under ``select="fdr"``, that of a named method's candidates.
    diagnostics : Diagnostics
        What was solved, and the evidence.
    effects : DataFrame or None
        For each ``level`` of each ``category``, its ``effect`` on each ``neighbor``, given that
        one's other neighbours: in standard deviations of its normal scores, or on the share of
        rows at ``neighbor_level``, if it is a category too.
    """

    names: tuple[Name, ...]
    links: Edges  # the edges by node index, in no particular order
    diagnostics: Diagnostics
    penalty: float | None = None
    evidence: Mapping[str, Array] = field(default_factory=dict)  # further columns, along `links`
    precision_source: Precision | Callable[[], Precision] = None
    factor_loadings: Array | None = None  # by node index
    effects: pd.DataFrame | None = None
    draws: Draws | None = None
    unexplained: Array | None = None  # of each variance, by its sources; only in a directed graph

    @property
    def is_directed(self) -> bool:
        return self.unexplained is not None

    @cached_property
    def edges(self) -> pd.DataFrame:
        """``source``, ``target``, ``weight`` and what the selector knows, strongest first."""
        first, second, weight = self.links
        order = np.lexsort((second, first, -np.abs(weight)))
        labels = pd.Index(self.names)
        columns = {"source": labels[first[order]], "target": labels[second[order]]}
        for name, values in {"weight": weight, **self.evidence}.items():
            columns[name] = values[order]
        return pd.DataFrame(columns)

    @property
    def n_edges(self) -> int:
        return len(self.links.weight)

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """As `weights`, with 1 for each edge."""
        ones = self.links._replace(weight=np.ones(self.n_edges, int))
        return ones.to_matrix(len(self.names), self.is_directed)

    @cached_property
    def weights(self) -> sparse.csr_array:
        """The matrix of the edges' weights: symmetric, or from rows to columns if directed."""
        return self.links.to_matrix(len(self.names), self.is_directed)

    @cached_property
    def precision(self) -> Precision:
        """The inverse of the latent correlation matrix, or None where the method has none.

        It includes any common factors, which make it dense. For a covariance matrix in the data's
        units, use `NonparanormalCovariance`.
        """
        if (conditional := self.conditional_precision) is None or self.factor_loadings is None:
            return conditional
        remedy = "Use conditional_precision and loadings."
        require_memory(32 * len(self.names) ** 2, "A precision matrix with factors", remedy)
        is_modelled = [name not in self.diagnostics.set_aside for name in self.names]
        loadings = self.factor_loadings * np.array(is_modelled)[:, None]
        loadings[self.unsigned_nodes] = 0
        return sparse.csr_array(add_factors(conditional.toarray(), loadings))

    @cached_property
    def conditional_precision(self) -> Precision:
        """The precision given the common factors, which is non-zero only on the edges."""
        source = self.precision_source
        return source() if callable(source) else source

    @cached_property
    def loadings(self) -> pd.DataFrame | None:
        """Each variable's latent correlation with each common factor, if the fit used any."""
        if self.factor_loadings is None:
            return None
        factors = [f"F{number + 1}" for number in range(self.factor_loadings.shape[1])]
        return pd.DataFrame(self.factor_loadings, pd.Index(self.names), factors)

    @cached_property
    def unsigned_nodes(self) -> Array:
        """The indices of the variables whose edges have no sign."""
        diagnostics = self.diagnostics
        if diagnostics.is_mutual_information:
            return np.arange(len(self.names))
        return np.array(locate_names(diagnostics.categories, self.names, "categories"), int)

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """The node measures, by name.

        They are degree, strength, expected_influence, closeness, betweenness, community and
        predictability. After `bootstrap`, also their intervals, and community_stability.
        An isolated node has no community, which is shown as −1.
        """
        return build_node_table(self)

    def compute_bridge_centrality(self, groups: Any) -> pd.DataFrame:
        """Measure how much each node connects its group to others (Jones, Ma and McNally 2021).

        Parameters
        ----------
        groups : dict or Series from name to group, or a sequence in the order of ``names``
            A node with no group is in one of its own.

        Returns
        -------
        DataFrame
            By name: ``bridge_strength``, ``bridge_expected_influence``, ``bridge_betweenness``.
        """
        return build_bridge_table(self, groups)

    @property
    def case_dropping(self) -> pd.Series:
        """The case-dropping coefficient of each measure (Epskamp, Borsboom and Fried 2018).

        It is the largest share of the rows that can be dropped while the measure still correlates
        0.7 with the whole table's in 95% of draws.
        """
        return self.get_draws().compute_stability_coefficients()

    def edge_difference(self, first: Sequence[Name], second: Sequence[Name]) -> Difference:
        """Test whether two edges, each a pair of names, differ in weight. Needs `bootstrap`."""
        draws, d, indices = self.get_draws(), len(self.names), []
        for pair in first, second:
            ends = sorted(locate_names(convert_to_names(pair), self.names, "edge_difference"))
            matches = np.flatnonzero(self.links.compute_keys(d) == ends[0] * d + ends[-1])
            if len(ends) != 2 or not len(matches):
                raise ValueError(
                    f"{pair!r} is not an edge. Give two of the graph's, as name pairs."
                )
            indices.append(matches[0])
        differences = np.subtract(*draws.weights[:, indices].T)
        return draws.compute_difference_test(
            np.subtract(*self.links.weight[indices]), differences, differences
        )

    def node_difference(self, first: Name, second: Name, measure: str = "strength") -> Difference:
        """Test whether two nodes differ in a measure. Needs `bootstrap`."""
        draws = self.get_draws()
        (j, k) = locate_names([first, second], self.names, "node_difference")
        (lower, upper) = resolve_option("measure", measure, draws.bounds)
        values = self.nodes[measure]
        differences = lower[:, j] - upper[:, k], upper[:, j] - lower[:, k]
        return draws.compute_difference_test(values.iloc[j] - values.iloc[k], *differences)

    def get_draws(self) -> Draws:
        """Return what `bootstrap` kept of its draws."""
        if self.draws is None:
            raise ValueError("This needs a graph from bootstrap (--draws on the command line).")
        return self.draws

    def neighbors(self, name: Name) -> list[Name]:
        """Return the variables adjacent to ``name`` (its targets, if directed), strongest first."""
        (j,) = locate_names([name], self.names, "neighbors")
        row = slice(*self.weights.indptr[j : j + 2])
        order = np.argsort(-np.abs(self.weights.data[row]), kind="stable")
        return [self.names[k] for k in self.weights.indices[row][order]]

    def summary(self) -> str:
        """Return a few lines on the graph, how it was obtained, and what was done to the data."""
        return format_graph_summary(self)

    __repr__ = summary

    def methods(self) -> str:
        """Return a paragraph on how the graph was estimated, to adapt for a paper."""
        return format_paragraph(describe_graph(self))

    def references(self) -> list[str]:
        """Return the works that `methods` cites."""
        return collect_references(describe_graph(self))

    def to_networkx(self) -> nx.Graph:
        """Return a NetworkX graph, with the edge table's columns as edge attributes.

        Algorithms that cannot take a sign should use ``strength`` or ``distance``, its inverse.
        """
        import networkx as nx

        graph = nx.DiGraph() if self.is_directed else nx.Graph()
        graph.add_nodes_from(self.names)
        for edge in self.edges.to_dict("records"):
            ends, strength = (edge.pop("source"), edge.pop("target")), abs(edge["weight"])
            graph.add_edge(*ends, **edge, strength=strength, distance=1 / max(strength, 1e-300))
        return graph

    def to_anndata(self, adata: Any, key: str = "npgraph") -> Any:
        """Return a copy of an AnnData, with the weights in ``varp[key]``, by variable name.

        The node measures go in ``var`` as ``<key>_degree`` and so on, and the methods in ``uns``.
        """
        from npgraph.io import annotate_copy

        return annotate_copy(adata, self, key)

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the graph; see `npgraph.viz.plot_graph` for the options."""
        from npgraph.viz import plot_graph

        return plot_graph(self, ax=ax, **options)

    def save(self, path: str | PathLike[str], **options: Any) -> None:
        """Write the graph in the format that the file's extension names."""
        from npgraph.io import save_result

        save_result(self, path, **options)


@dataclass(frozen=True, eq=False, repr=False)
class GraphPath(Sequence[Graph]):
    """One graph for each penalty, sparsest first.

    Attributes
    ----------
    ending : str or None
        Why the path stops short of the penalties asked for, if it does.
    """

    graphs: Sequence[Graph]
    ending: str | None = None

    @property
    def penalties(self) -> Array:
        return np.array([graph.penalty for graph in self])

    def __len__(self) -> int:
        return len(self.graphs)

    @overload
    def __getitem__(self, index: int) -> Graph: ...
    @overload
    def __getitem__(self, index: slice) -> GraphPath: ...
    def __getitem__(self, index: int | slice) -> Graph | GraphPath:
        return GraphPath(self.graphs[index]) if isinstance(index, slice) else self.graphs[index]

    def __repr__(self) -> str:
        text = f"Path of {format_count(len(self), 'graph')}"
        if len(self):
            text += f" with {self[0].n_edges:,} to {self[-1].n_edges:,} edges"
        return f"{text}\n  {self.ending}" if self.ending else text

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw each edge's weight along the path; see `npgraph.viz.plot_path`."""
        from npgraph.viz import plot_path

        return plot_path(self, ax=ax, **options)
