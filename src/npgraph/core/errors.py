"""The exceptions and warnings that callers may catch or filter: one class for each cause."""

from npgraph.core.findings import Finding
from npgraph.core.names import Name


class NoSolutionError(ValueError):
    """The arguments are valid, but the problem has no solution on these rows."""


class NpgraphWarning(UserWarning):
    """The base of the library's warnings. ``finding`` holds the values in the message, if any."""

    def __init__(self, message: str = "", finding: Finding | None = None) -> None:
        super().__init__(message)
        self.finding = finding


class ConvergenceWarning(NpgraphWarning):
    """A solver stopped with its optimality residual above the tolerance."""


class IncompletePathWarning(NpgraphWarning):
    """A path ends before the smallest penalty that was requested."""


class RidgeWarning(NpgraphWarning):
    """A ridge was added to the correlation matrix, to compute a graph's precision matrix."""


class ApproximationWarning(NpgraphWarning):
    """A node measure was estimated from a sample of shortest paths."""


class ExcludedDataWarning(NpgraphWarning):
    """Rows or columns were excluded from the analysis."""


class DataConversionWarning(NpgraphWarning):
    """Values were recoded, or interpreted as missing, censored or counts."""


class MissingCodeWarning(NpgraphWarning):
    """A value that resembles a missing-value code was kept as a number."""


class NominalColumnWarning(NpgraphWarning):
    """A column was treated as unordered categories, so it has no signed edges."""


class DiscreteDataWarning(NpgraphWarning):
    """A column has many ties, and the requested estimator assumes continuous data."""


class DependentRowsWarning(NpgraphWarning):
    """Rows are not independent and identically distributed."""


class SumSelectionWarning(NpgraphWarning):
    """Rows appear to be selected on the sum of ``columns``, with the cut-off ``bound``."""

    @property
    def columns(self) -> tuple[Name, ...]:
        return tuple(self.finding.fields["columns"]) if self.finding else ()

    @property
    def bound(self) -> float:
        return self.finding.fields["bound"] if self.finding else 0
