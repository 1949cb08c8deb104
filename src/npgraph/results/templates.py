"""The text of each kind of finding.

Notes are for a reader who is not a statistician, and may advise. A methods paragraph is for a
paper, so it names techniques, cites them, and contains no code.
"""

from typing import NamedTuple

from npgraph.core import FindingKind as Kind
from npgraph.core import MethodsSentence, errors

_CHIQUET_2019 = (
    "Chiquet, Mariadassou and Robin 2019. Variational inference for sparse network reconstruction "
    "from count data. Proceedings of Machine Learning Research 97, 1162–1171."
)
LIU_2009 = (
    "Liu, Lafferty and Wasserman 2009. The nonparanormal: semiparametric estimation of high "
    "dimensional undirected graphs. Journal of Machine Learning Research 10, 2295–2328."
)
_LIU_2012 = (
    "Liu et al. 2012. High-dimensional semiparametric Gaussian copula graphical models. Annals "
    "of Statistics 40, 2293–2326."
)
_TIPPING_2003 = (
    "Tipping and Faul 2003. Fast marginal likelihood maximisation for sparse Bayesian models. "
    "Ninth International Workshop on Artificial Intelligence and Statistics."
)
COPY_PHRASE = "a {is_reversed:?reversed /}copy of {original!r}"
_NONPARANORMAL = (
    "Under the nonparanormal model (Liu, Lafferty and Wasserman 2009), latent correlations were "
    "estimated from "
)
CORRELATION_STEPS = {
    "auto": MethodsSentence(f"{_NONPARANORMAL}normal scores, corrected for ties.", (LIU_2009,)),
    "scores": MethodsSentence(f"{_NONPARANORMAL}normal scores.", (LIU_2009,)),
    "winsorized": MethodsSentence(f"{_NONPARANORMAL}Winsorized normal scores.", (LIU_2009,)),
    "spearman": MethodsSentence(
        f"{_NONPARANORMAL}Spearman's ρ as 2 sin(πρ/6) (Liu et al. 2012).", (LIU_2009, _LIU_2012)
    ),
    "kendall": MethodsSentence(
        f"{_NONPARANORMAL}Kendall's τ as sin(πτ/2) (Liu et al. 2012).", (LIU_2009, _LIU_2012)
    ),
    "pearson": MethodsSentence(
        "Pearson correlations were used, which assumes jointly normal data."
    ),
}
ADAPTATION_PHRASES = {
    "factors": "common factors",
    "odds": "estimated prior odds of edges",
    "subjects": "detection of subjects",
    "order": "correction for autocorrelation",
    "scale": "rescaling of observations",
    "selection": "correction for selection on a sum score",
    "shortcuts": "computational approximations",
}


class _Template(NamedTuple):
    """Format strings over a finding's fields. An empty one produces no text."""

    note: str = ""
    advice: str = ""  # follows the note, unless the field `is_detected` is false
    methods: str | None = None  # by default, the note
    warning: type[errors.NpgraphWarning] | None = None
    references: tuple[str, ...] = ()


TEMPLATES = {
    Kind.SKIPPED_LINES: _Template("Skipped {count:#line} above the table.", methods=""),
    Kind.MERGED_HEADER: _Template("Column names came from a header of {count:#row}.", methods=""),
    Kind.SUBHEADER_ROWS: _Template("Skipped {count:#row} of text under the header.", methods=""),
    Kind.NO_HEADER: _Template(
        "The first row was read as data.", "If it holds names, pass --header.", ""
    ),
    Kind.ROW_LABELS: _Template("The unnamed first column was read as row labels.", methods=""),
    Kind.COMMENT_LINES: _Template("Skipped {count:#comment line} among the rows.", methods=""),
    Kind.FOOTER_ROWS: _Template("Skipped the rows below the table: {labels:names}.", methods=""),
    Kind.EMPTY_LINES: _Template("Skipped {count:#empty row}.", methods=""),
    Kind.ANNOTATION_COLUMNS: _Template("Left out as annotation: {columns:names}.", methods=""),
    Kind.RENAMED_COLUMNS: _Template("Repeated names were numbered: {columns:names}.", methods=""),
    Kind.MISSING_LABELS: _Template(
        "In columns of text, {labels:names} was read as missing.",
        "If it is a label, pass --missing none (keep_labels=True).",
    ),
    Kind.NONRESPONSE_CODES: _Template(
        "Answers labelled as non-response were treated as missing in {columns:names}.",
        "To keep them, pass --missing none.",
    ),
    Kind.ORDERED_BY_CODE: _Template(
        "The answers in {columns:names} were ordered by their numeric codes.",
        "Name any that have no order in nominal (--nominal).",
    ),
    Kind.MAXQUANT_TABLE: _Template(
        "The samples of the MaxQuant table were {samples:names}, and its decoy, contaminant and "
        "site-only proteins ({dropped_count:,}) were left out."
    ),
    Kind.METAPHLAN_PROFILE: _Template(
        "The analysis used {clade_count:#clade} of rank {rank} from the MetaPhlAn profile, as "
        "relative abundances, and left out {dropped_count:#other row}.",
        "For genera, pass --exclude '*s__*'.",
    ),
    Kind.FEATURE_TYPES: _Template("The variables include features of type {types:names}."),
    Kind.COVARIATE_FILE: _Template(
        "Rows were matched to their covariates by {matched_by}.", methods=""
    ),
    Kind.EXCLUDED_COLUMNS: _Template(
        "Set aside as {reason}: {columns:names}.",
        methods="The analysis excluded {columns:names} as {reason}.",
        warning=errors.ExcludedDataWarning,
    ),
    Kind.COPIED_COLUMNS: _Template(
        "Set aside as " + COPY_PHRASE + ": {columns:names}.",
        methods="The ranks of {columns:names} {is_reversed:?reversed/duplicated} those of "
        "{original!r}, so only the latter was modelled.",
        warning=errors.ExcludedDataWarning,
    ),
    Kind.EXCLUSION_TOTAL: _Template(
        "In all, {count:,} columns were set aside.", warning=errors.ExcludedDataWarning
    ),
    Kind.BLANK_ROWS: _Template(
        "The analysis left out {count:#row} in which every variable was missing.",
        warning=errors.ExcludedDataWarning,
    ),
    Kind.INCOMPLETE_ROWS: _Template(
        "The analysis left out {count:#row} with a missing {roles:or}.",
        warning=errors.ExcludedDataWarning,
    ),
    Kind.BINARY_COLUMNS: _Template(
        "Two-valued columns were coded as low < high: {codings}.",
        "The signs of their edges follow that order.",
        warning=errors.DataConversionWarning,
    ),
    Kind.NOMINAL_COLUMNS: _Template(
        "The values of {columns:names} were treated as categories with no order.",
        "If they have an order, give it in levels (--levels).",
        warning=errors.NominalColumnWarning,
    ),
    Kind.CENSORED_COLUMNS: _Template(
        "In {columns:names}, values beyond a detection limit were ranked lowest or highest.",
        warning=errors.DataConversionWarning,
    ),
    Kind.CHECKBOX_COLUMNS: _Template(
        "Blanks in {columns:names} were read as unticked checkboxes, and coded 0.",
        warning=errors.DataConversionWarning,
    ),
    Kind.MISSING_CODES: _Template(
        "Values of {codes:numbers} were treated as missing, in {count:#cell} of {columns:names}.",
        "To keep them, give missing=[] (--missing none).",
        warning=errors.DataConversionWarning,
    ),
    Kind.BLANKS_RANKED_LOWEST: _Template(
        "Blank cells ({share:percent}) were treated as below the detection limit.",
        warning=errors.DataConversionWarning,
    ),
    Kind.MISSING_CELLS: _Template(
        "Missing cells: {share:percent} of all. The other values in their rows were used.",
        methods="With {count:#value} missing ({share:percent}), all observed values were used.",
    ),
    Kind.NON_COMPOSITIONAL_COLUMNS: _Template(
        "The values of {columns:names} were treated as measurements, not as sequencing counts.",
        "To choose which columns are counts, name them in compositional.",
        warning=errors.DataConversionWarning,
    ),
    Kind.COUNT_MODEL: _Template(
        "{columns:#column} ({columns:range}) were read as sequencing counts: the analysis allows "
        "for each row's depth, and for the random (Poisson) noise of small counts.",
        "To rank them as they are, pass compositional=False.",
        "The counts of {columns:#variable} ({columns:range}) were modelled as Poisson counts of "
        "latent log-normal abundances (Chiquet, Mariadassou and Robin 2019), with a sequencing "
        "depth estimated for each sample, so their edges relate the latent log abundances.",
        errors.DataConversionWarning,
        (_CHIQUET_2019,),
    ),
    Kind.NOMINAL_COVARIATES: _Template(
        "The categories in {columns:names} were used as covariates, and are not in the graph.",
        "The default method, and forests, include them as nodes.",
        warning=errors.NominalColumnWarning,
    ),
    Kind.COVARIATES: _Template("Every variable was adjusted for {adjustments}."),
    Kind.POSSIBLE_TRANSPOSE: _Template(
        "Column {column!r} suggests that each row is a variable, but this graph joins the columns.",
        "For the graph of the rows, pass --transpose (transpose=True in read_table).",
        "",
    ),
    Kind.POSSIBLE_SUBJECT: _Template(
        "Column {column!r} has several rows for each value.",
        "If it identifies subjects, pass --subject {column:shell}.",
        "",
    ),
    Kind.POSSIBLE_NOMINAL: _Template(
        "The numbers in {columns:names} were treated as ordered.",
        "If they only label categories, name them in --nominal.",
    ),
    Kind.POSSIBLE_MISSING_CODES: _Template(
        "Values beyond the answer scale were kept as numbers in {columns:names}.",
        "If they mean that an answer is missing, pass --missing {codes:option}.",
    ),
    Kind.RARE_COLUMNS: _Template(
        "{count:,} of {column_count:,} columns are non-zero in under {prevalence:.0%} of the rows.",
        "Consider removing rare taxa or genes: they carry little evidence.",
        "",
    ),
    Kind.SUM_SELECTION: _Template(
        "The sum of {columns:names} is at {is_lower_bound:?least/most} {bound:g} in every row, so "
        "rows appear to be selected on it, which creates spurious negative edges (Berkson's bias).",
        "Unless another note says that this was corrected, use the unselected sample.",
        warning=errors.SumSelectionWarning,
    ),
    Kind.SELECTION_CORRECTION: _Template(
        "The graph was corrected for the selection of rows on the sum of {columns:names}, on the "
        "assumption that most pairs of them have no edge.",
        "To describe the selected rows themselves, give without='selection'.",
        "Selection of the sample on the sum of {columns:names} was corrected by the formula of "
        "Pearson and Lawley (Lawley 1944), with the sum's unselected variance chosen to make most "
        "partial correlations zero.",
        references=(
            "Lawley 1944. A note on Karl Pearson's selection formulae. Proceedings of the Royal "
            "Society of Edinburgh A 62, 28–30.",
        ),
    ),
    Kind.TIE_BIAS: _Template(
        "Column {column!r} has many ties, which bias the {estimator} correlation and can make an "
        "indirect dependence look direct.",
        "correlation='auto' corrects for them.",
        warning=errors.DiscreteDataWarning,
    ),
    Kind.DETECTED_SUBJECT: _Template(
        "Column {column!r} was taken to identify subjects.",
        "To pool the subjects, give without='subjects'.",
        "",
        errors.DependentRowsWarning,
    ),
    Kind.WITHIN_SUBJECTS: _Template(
        "Each subject's average was subtracted, so edges describe variation within the "
        "{count:#subject} of {column!r}, not differences between them."
    ),
    Kind.DUPLICATE_TIMES: _Template(
        "The time of {count:#row} repeated that of another; all were kept, but rows with the same "
        "time were not treated as consecutive."
    ),
    Kind.AUTOREGRESSIVE_FILTER: _Template(
        "Neighbouring rows resemble each other, as in a time series, so the part of each value "
        "that earlier rows predict was subtracted. This discards no rows.",
        methods="Autocorrelation between consecutive observations was removed with an "
        "autoregressive model of order {order}.",
        warning=errors.DependentRowsWarning,
    ),
    Kind.ROW_RESCALING: _Template(
        "Some rows have more extreme values than others across all the columns, so rows were "
        "rescaled to stop those from dominating.",
        methods="Observations differed in overall variance, and were rescaled.",
        warning=errors.DependentRowsWarning,
    ),
    Kind.ROW_CLUSTERS: _Template(
        "Rows come in groups that resemble each other, as replicates or one subject's rows do, so "
        "the tests were made stricter.",
        "If a column identifies the groups, give it as subject (--subject).",
        "Tests were corrected for clustered observations (design effect {design_effect:.4g}).",
        errors.DependentRowsWarning,
    ),
    Kind.AUTOCORRELATED_COLUMNS: _Template(
        "In some columns neighbouring rows resemble each other, so their tests were made stricter.",
        methods="Tests were corrected for the autocorrelation of some variables.",
        warning=errors.DependentRowsWarning,
    ),
    Kind.EFFECTIVE_SAMPLE_SIZE: _Template(
        "The {row_count:#row} hold about as much information as {effective_size:,.0f} independent "
        "ones.",
        methods="The effective sample size was {effective_size:,.0f}.",
        warning=errors.DependentRowsWarning,
    ),
    Kind.BLOCK_RESAMPLING: _Template(
        "Neighbouring rows resemble each other, so resampling kept blocks of them together.",
        methods="Observations were autocorrelated, so they were resampled in consecutive blocks.",
        warning=errors.DependentRowsWarning,
    ),
    Kind.UNCORRECTED_AUTOCORRELATION: _Template(
        "Neighbouring rows resemble each other, as in a time series, but this fit treats them as "
        "independent, so many edges may be false.",
        "The default selection corrects for that.",
        "Observations were autocorrelated, and no correction was made for that.",
        errors.DependentRowsWarning,
    ),
    Kind.CORRELATION_ESTIMATOR: _Template(),  # See `_build_correlation_step`.
    Kind.MATRIX_REPAIR: _Template("{text}"),
    Kind.REQUIRED_EDGES: _Template(methods="These edges were required: {edges}."),
    Kind.FORBIDDEN_EDGES: _Template(methods="These edges were forbidden: {edges}."),
    Kind.WEIGHTED_EDGES: _Template(methods="These edges had their own penalty: {edges}."),
    Kind.CANDIDATE_METHOD: _Template(methods="Candidate edges were proposed by {text}."),
    Kind.EDGE_METHOD: _Template(methods="Edges were found by {text}."),
    Kind.REGRESSION_MODEL: _Template(
        methods="Each variable was regressed on all the others, with coefficients that are the sum "
        "of a sparse part, a ridge part and common components, whose prior variances and odds were "
        "estimated by empirical Bayes. Each pair was tested given the whole model except its own "
        "coefficient (Tipping and Faul 2003).",
        references=(_TIPPING_2003,),
    ),
    Kind.SELECTOR: _Template(methods="Edges were selected by {text}."),
    Kind.RANDOM_SEED: _Template(methods="The random seed was {seed}."),
    Kind.DISABLED_ADAPTATIONS: _Template(methods="The analysis was run without {features:or}."),
    Kind.PENALISED_DIAGONAL: _Template(methods="The diagonal was also penalised."),
    Kind.REFITTED_WEIGHTS: _Template(
        methods="Edge weights were then estimated by Bayesian regression, without shrinkage."
    ),
    Kind.PENALISED_WEIGHTS: _Template(
        "Weights are those of the penalised fit, and so shrunk towards 0."
    ),
    Kind.COMMON_FACTORS: _Template(
        "Many variables rise and fall together, in {count:#broad pattern}. The tests take that "
        "into account, so that sharing a pattern is not enough to make an edge.",
        methods="The tests accounted for {count:#common factor}, that is, variation shared by many "
        "variables.",
    ),
    Kind.HIDDEN_FACTORS: _Template(
        "Edges show the dependence that remains after removing {count:#broad pattern} shared by "
        "many variables, which unmeasured causes are assumed to produce.",
        methods="Edges are conditional on {count:#common factor}, representing unobserved causes.",
    ),
    Kind.UNSIGNED_EDGES: _Template(
        "Edges of {columns:names} have no sign: each tests all the categories at once.",
        warning=errors.NominalColumnWarning,
    ),
    Kind.EMPTY_GRAPH: _Template("The graph is empty because {text}.", methods=""),
    Kind.NOTE: _Template("{text}", methods="{text:sentence}"),
    Kind.NONCONVERGENCE: _Template(
        "At penalty {penalty:.4g} the optimality residual is {residual:.2g}, above the tolerance "
        "of {tolerance:g}.",
        "The problem is ill-conditioned there; a larger penalty will be solved more exactly.",
        warning=errors.ConvergenceWarning,
    ),
    Kind.INCOMPLETE_PATH: _Template(
        "The path ends early. {text}", warning=errors.IncompletePathWarning
    ),
    Kind.SAMPLED_PATHS: _Template(
        "In components of over {node_limit:,} nodes, closeness and betweenness are estimated from "
        "the paths of {source_count} nodes.",
        warning=errors.ApproximationWarning,
    ),
    Kind.BOOTSTRAP: _Template(
        "Stability and {confidence:level} intervals come from repeating the analysis on "
        "{count:,} random halves of the rows."
    ),
    Kind.CASE_DROPPING: _Template(
        "Node strengths stay similar when up to {coefficient:.0%} of the rows are dropped "
        "(the case-dropping coefficient).",
        methods="The case-dropping coefficient of node strength was {coefficient:.2f}.",
    ),
    Kind.DEGENERATE_DRAWS: _Template(
        "In {count:#resample} a variable became constant or a copy of another, and was set aside."
    ),
    Kind.FAILED_DRAWS: _Template("The analysis left out {count:#resample} with no solution."),
    Kind.PAIRED_GROUPS: _Template(
        "The groups share subjects or periods of time, so the comparison was paired."
    ),
    Kind.UNTESTED_COLUMNS: _Template(
        "The comparison left out {columns:names}, as constant or duplicated in all groups but one."
    ),
    Kind.DETRENDING: _Template("A smooth trend in time was removed from each variable."),
    Kind.PREWHITENING: _Template(
        "The series drift, or depend on more than one earlier time, so the part of each that its "
        "own past predicts was subtracted first. No edge joins a variable to itself.",
        "To keep the series as they are, give without='order'.",
        "Each series was prewhitened by an autoregressive model, so self-loops were not estimated.",
    ),
    Kind.LAGGED_PREDICTORS: _Template(
        "Edges lead from one time to the next.",
        methods="Predictors came from the previous time, in {pair_count:#pair} of observations.",
    ),
    Kind.LAGGED_RESIDUALS: _Template(
        methods="Each variable was first regressed on all the variables at the previous time."
    ),
    Kind.SUBJECT_MEANS: _Template(
        methods="The observations were the subjects' means, whose correlations were corrected for "
        "within-subject sampling error."
    ),
    Kind.SUBJECT_SHRINKAGE: _Template(
        "This subject's weights were pulled towards those of all the subjects. Every edge of the "
        "pooled graph is listed, whatever this subject's q-value.",
        methods="Each subject's weights were shrunk towards the pooled ones by an empirical Bayes "
        "model with a random effect on each pair; weights and intervals are posterior ones.",
    ),
    Kind.JOINT_FIT: _Template(
        "This graph also uses the evidence of the other groups.",
        methods="The groups were then fitted jointly, by an empirical Bayes model in which each "
        "pair is absent from every group, or has a typical weight and a prevalence among the "
        "groups; weights, intervals and false discovery rates are posterior ones.",
    ),
    Kind.LOCAL_SMOOTHING: _Template(
        "This graph rests on the rows where {column!r} is near {value}, which are worth about "
        "{effective_size:,.0f} independent ones.",
        methods="",
    ),
}
