"""Merged MetaPhlAn profiles, in which every clade of every rank is a row."""

import pandas as pd

from npgraph.core import FindingKind, Name
from npgraph.data.containers import COMPOSITION, add_finding

_LINEAGE = r"[kd]__[^|;]*(\|[a-z]__[^|]*)*"


def is_profile(frame: pd.DataFrame) -> bool:
    if frame.dtypes.iloc[0].kind != "O" or "__" not in str(frame.iloc[len(frame) // 2, 0]):
        return False
    clades = frame.iloc[:, 0].astype(str)
    return bool(clades.str.fullmatch(_LINEAGE).mean() > 0.5 and clades.str.contains(r"\|").any())


def select_rank(frame: pd.DataFrame, keep_lineage: bool) -> pd.DataFrame:
    """Keep the columns of the deepest rank down to species, and mark them as a composition."""
    depths: dict[Name, int] = {
        name: str(name).count("|") for name in frame if "__" in str(name) and "|t__" not in name
    }
    deepest = max(depths.values(), default=0)
    if not (clades := [name for name, depth in depths.items() if depth == deepest]):
        return frame
    leaves = pd.Index([str(name).rpartition("|")[2] for name in clades])
    other_count, frame = frame.shape[1] - len(clades), frame[clades]
    if not keep_lineage and leaves.is_unique:
        frame.columns = leaves.str[3:]
    frame.attrs[COMPOSITION] = frame.columns.tolist()
    add_finding(
        frame,
        FindingKind.METAPHLAN_PROFILE,
        rank=leaves[0][:3],
        clade_count=len(clades),
        dropped_count=other_count,
    )
    return frame
