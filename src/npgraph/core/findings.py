"""What each step found or did, as data. `npgraph.results.templates` holds its text."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, NamedTuple

from npgraph.core.names import Name


class FindingKind(StrEnum):
    """The kinds of `Finding`. Each comment lists the fields. Saved files hold the values."""

    # Reading a file
    SKIPPED_LINES = auto()  # count
    MERGED_HEADER = auto()  # count
    SUBHEADER_ROWS = auto()  # count
    NO_HEADER = auto()
    ROW_LABELS = auto()
    COMMENT_LINES = auto()  # count
    FOOTER_ROWS = auto()  # labels
    EMPTY_LINES = auto()  # count
    ANNOTATION_COLUMNS = auto()  # columns
    RENAMED_COLUMNS = auto()  # columns
    MISSING_LABELS = auto()  # labels
    NONRESPONSE_CODES = auto()  # columns
    ORDERED_BY_CODE = auto()  # columns
    MAXQUANT_TABLE = auto()  # samples, dropped_count
    METAPHLAN_PROFILE = auto()  # rank, clade_count, dropped_count
    FEATURE_TYPES = auto()  # types
    COVARIATE_FILE = auto()  # matched_by
    # Coding the table
    EXCLUDED_COLUMNS = auto()  # columns, reason
    COPIED_COLUMNS = auto()  # columns, original, is_reversed
    EXCLUSION_TOTAL = auto()  # count; replaces a long list of exclusions in text and warnings
    BLANK_ROWS = auto()  # count
    INCOMPLETE_ROWS = auto()  # count, roles
    BINARY_COLUMNS = auto()  # columns, levels
    NOMINAL_COLUMNS = auto()  # columns
    CENSORED_COLUMNS = auto()  # columns
    CHECKBOX_COLUMNS = auto()  # columns
    MISSING_CODES = auto()  # columns, codes, count, is_detected
    BLANKS_RANKED_LOWEST = auto()  # share
    MISSING_CELLS = auto()  # count, share
    NON_COMPOSITIONAL_COLUMNS = auto()  # columns
    COUNT_MODEL = auto()  # columns, is_detected
    NOMINAL_COVARIATES = auto()  # columns
    COVARIATES = auto()  # columns, level_counts (None for a spline)
    # Suggestions, which change no data
    POSSIBLE_TRANSPOSE = auto()  # column
    POSSIBLE_SUBJECT = auto()  # column
    POSSIBLE_NOMINAL = auto()  # columns
    POSSIBLE_MISSING_CODES = auto()  # columns, codes
    RARE_COLUMNS = auto()  # count, column_count, prevalence
    SUM_SELECTION = auto()  # columns, bound, is_lower_bound
    TIE_BIAS = auto()  # column, estimator
    # Dependence between rows
    SELECTION_CORRECTION = auto()  # columns
    DETECTED_SUBJECT = auto()  # column
    WITHIN_SUBJECTS = auto()  # column, count
    DUPLICATE_TIMES = auto()  # count
    AUTOREGRESSIVE_FILTER = auto()  # order
    ROW_RESCALING = auto()
    ROW_CLUSTERS = auto()  # design_effect
    AUTOCORRELATED_COLUMNS = auto()
    EFFECTIVE_SAMPLE_SIZE = auto()  # row_count, effective_size
    BLOCK_RESAMPLING = auto()
    UNCORRECTED_AUTOCORRELATION = auto()
    # Fitting
    CORRELATION_ESTIMATOR = auto()  # estimator
    MATRIX_REPAIR = auto()  # text
    REQUIRED_EDGES = auto()  # pairs (the first 20), count
    FORBIDDEN_EDGES = auto()  # pairs, count
    WEIGHTED_EDGES = auto()  # pairs (each with its weight), count
    CANDIDATE_METHOD = auto()  # text, references
    EDGE_METHOD = auto()  # text, references
    REGRESSION_MODEL = auto()
    SELECTOR = auto()  # text, references
    RANDOM_SEED = auto()  # seed
    DISABLED_ADAPTATIONS = auto()  # adaptations
    PENALISED_DIAGONAL = auto()
    REFITTED_WEIGHTS = auto()
    PENALISED_WEIGHTS = auto()
    COMMON_FACTORS = auto()  # count
    HIDDEN_FACTORS = auto()  # count
    UNSIGNED_EDGES = auto()  # columns
    EMPTY_GRAPH = auto()  # text
    NOTE = auto()  # text, from a method, a selector, or a file of format version 1 or 2
    NONCONVERGENCE = auto()  # penalty, residual, tolerance
    INCOMPLETE_PATH = auto()  # text
    SAMPLED_PATHS = auto()  # node_limit, source_count
    # Bootstrap, comparison and time series
    BOOTSTRAP = auto()  # count, confidence
    CASE_DROPPING = auto()  # coefficient
    DEGENERATE_DRAWS = auto()  # count
    FAILED_DRAWS = auto()  # count
    PAIRED_GROUPS = auto()
    UNTESTED_COLUMNS = auto()  # columns
    DETRENDING = auto()
    PREWHITENING = auto()
    LAGGED_PREDICTORS = auto()  # pair_count
    LAGGED_RESIDUALS = auto()
    SUBJECT_MEANS = auto()
    SUBJECT_SHRINKAGE = auto()
    JOINT_FIT = auto()
    LOCAL_SMOOTHING = auto()  # column, value, effective_size


@dataclass(init=False)
class Finding:
    """One fact about a table or a fit.

    Attributes
    ----------
    kind : FindingKind
        A string enum, so it equals its name in lower case, such as "missing_codes".
    fields : dict
        Column names, counts and values, as built-in types that JSON can hold.
    """

    kind: FindingKind
    fields: dict[str, Any]

    def __init__(self, kind: FindingKind, **fields: Any) -> None:
        self.kind, self.fields = FindingKind(kind), fields

    def to_dict(self) -> dict[str, Any]:
        """Return the form that ``Finding(**form)`` reads back."""
        return {"kind": self.kind.value, **self.fields}


class ExclusionReason(StrEnum):
    """Why a column is not a node. `Diagnostics.set_aside` shows the values."""

    DATE = "a date"
    TEXT = "text"
    IDENTIFIER = "an identifier"
    SURVEY_METADATA = "survey metadata"
    TIME_INDEX = "a time index"
    NOMINAL = "a category with no order"
    TOO_MANY_LEVELS = "a category of too many levels"
    EMPTY = "empty"
    CONSTANT = "constant"


class ColumnCopy(NamedTuple):
    """The reason to exclude a column whose ranks equal, or reverse, those of ``original``."""

    original: Name
    is_reversed: bool


type Exclusions = dict[Name, ExclusionReason | ColumnCopy]
