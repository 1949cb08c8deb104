"""MaxQuant's proteinGroups.txt, in which proteins are rows and some columns are samples."""

import pandas as pd

from npgraph.core import FindingKind
from npgraph.data.containers import add_finding

_QUANTITIES = "LFQ intensity ", "Reporter intensity corrected ", "Intensity ", "iBAQ "
_FLAGS = "Reverse", "Potential contaminant", "Contaminant", "Only identified by site"


def _normalise_name(name: object) -> str:
    """Restore the spaces that R rewrites as dots."""
    return str(name).replace(".", " ")


def find_samples(frame: pd.DataFrame) -> list[str]:
    """Return the columns of the preferred quantity; none if this is another kind of table."""
    if _normalise_name(frame.columns[0]) == "Protein IDs":
        for prefix in _QUANTITIES:
            if samples := [name for name in frame if _normalise_name(name).startswith(prefix)]:
                return samples
    return []


def select_proteins(frame: pd.DataFrame, samples: list[str]) -> pd.DataFrame:
    """Keep the identifiers and ``samples``, without the rows that MaxQuant flags as invalid."""
    is_flagged = frame.loc[:, frame.columns.map(_normalise_name).isin(_FLAGS)].eq("+").any(axis=1)
    is_flagged |= frame.iloc[:, 0].astype(str).str.startswith("REV__")  # a decoy's prefix
    frame = frame.loc[~is_flagged, [*dict.fromkeys([frame.columns[0], *samples])]]
    frame = frame.reset_index(drop=True)
    add_finding(
        frame, FindingKind.MAXQUANT_TABLE, samples=samples, dropped_count=int(is_flagged.sum())
    )
    return frame
