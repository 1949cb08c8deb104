"""What every layer shares: errors, findings, argument validation, names and edge lists."""

from npgraph.core.arrays import Array
from npgraph.core.citations import MethodsSentence
from npgraph.core.edges import Edges
from npgraph.core.errors import (
    ApproximationWarning,
    ConvergenceWarning,
    DataConversionWarning,
    DependentRowsWarning,
    DiscreteDataWarning,
    ExcludedDataWarning,
    IncompletePathWarning,
    MissingCodeWarning,
    NominalColumnWarning,
    NoSolutionError,
    NpgraphWarning,
    RidgeWarning,
    SumSelectionWarning,
)
from npgraph.core.findings import ColumnCopy, ExclusionReason, Exclusions, Finding, FindingKind
from npgraph.core.names import Name, check_names, format_names, locate_names, match_names
from npgraph.core.validation import check_count, check_flag, check_number, resolve_option
