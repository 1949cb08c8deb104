"""Write a graph back into the AnnData that it came from."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from npgraph.results import Graph


def annotate_copy(adata: Any, graph: Graph, key: str) -> Any:
    """Return a copy of ``adata``. Variables that are not in the graph get missing measures."""
    if not hasattr(adata, "varp"):
        raise ValueError(f"to_anndata takes an AnnData; got {type(adata).__name__}.")
    if not adata.var_names.is_unique:
        raise ValueError("adata has repeated variable names. Call adata.var_names_make_unique().")
    indices = adata.var_names.get_indexer(pd.Index(graph.names).astype(str))
    if not len(nodes := np.flatnonzero(indices >= 0)):
        raise ValueError(f"adata has none of the graph's variables, such as {graph.names[0]!r}.")
    shape = len(indices), adata.n_vars
    selector = sparse.csr_array((np.ones(len(nodes)), (nodes, indices[nodes])), shape)
    result = adata.to_memory(copy=True)
    result.varp[key] = sparse.csr_matrix(selector.T @ graph.weights @ selector)
    table = graph.nodes.iloc[nodes].set_axis(adata.var_names[indices[nodes]])
    for name, column in table.items():
        result.var[f"{key}_{name}"] = column
    result.uns[key] = {"methods": graph.methods()}
    return result
