"""The command-line form of each Python argument, and the arguments that each command takes.

This module imports nothing heavy, because --help reads it.
"""

from typing import Any, NamedTuple


class Option(NamedTuple):
    """A command-line option: its parser settings, help text and default."""

    form: str  # a key of `cli.options._FORMS`
    help: str
    default: Any = None


OPTIONS = {
    "method": Option(
        "text",
        "auto (the default), mb, glasso, clime, dantzig, tiger, threshold or forest.",
        "auto",
    ),
    "correlation": Option(
        "text",
        "auto (the default: normal scores, corrected for ties), spearman, kendall, scores, "
        "winsorized or pearson.",
        "auto",
    ),
    "select": Option(
        "text",
        "fdr (the default), stars, ebic, ric or cv. A forest is sized by held-out likelihood.",
    ),
    "level": Option("float", "The false discovery rate; by default 0.1."),
    "penalty": Option("float", "Solve at this penalty, with no selection."),
    "n_edges": Option("int", "The size of a forest."),
    "penalize_diagonal": Option("flag", "For glasso: the problem that huge solves.", False),
    "required": Option("pairs", "Edges known to be present."),
    "forbidden": Option("pairs", "Edges known to be absent."),
    "penalty_weights": Option(
        "file", "Multiples of the penalty: a file with two names and a weight in each row."
    ),
    "covariates": Option(
        "names",
        "Columns to condition on and leave out of the graph, of any type; or a file of them, "
        "matched by row label.",
    ),
    "compositional": Option(
        "flag or lists",
        "Rows are sequencing counts, whose total says nothing. Give names or patterns for the "
        "columns that are, and several lists (repeat the option) for several compositions. "
        "With none, a MetaPhlAn profile is not one.",
        False,
    ),
    "nominal": Option("names", "Columns whose numbers or words are labels with no order."),
    "levels": Option(
        "lists",
        "The order of answers in words, for every column that holds them; or by column, as "
        "NAME=WORD,WORD.",
    ),
    "missing": Option(
        "names",
        "Codes for missing cells. By default, those such as -99 that stand far from their "
        "column's values; none keeps every number. With low, blanks are below a detection "
        "limit, and rank lowest.",
    ),
    "keep": Option("names", "Columns that are variables, though they look like identifiers."),
    "layer": Option("text", "The layer of an h5ad file to use in place of X, or raw."),
    "subject": Option(
        "text", "The column that identifies each row's subject. The graph is then within subjects."
    ),
    "time": Option(
        "names", "The column that gives the rows' order; or several, such as day and beep."
    ),
    "selected_on": Option("names", "The columns on whose sum the rows were selected."),
    "hidden": Option("count", "Condition on this many unobserved common causes, or auto.", 0),
    "without": Option(
        "names",
        "Adaptations to turn off: factors, odds, subjects, order, scale, selection, shortcuts; "
        "or all.",
    ),
    "seed": Option("int", "For selectors that resample.", 0),
    "device": Option("text", "cpu, or cuda for the passes over all pairs.", "cpu"),
    "n_jobs": Option("int", "Threads; by default one a core. Results do not depend on it."),
    "progress": Option("switch", "By default a bar shows on terminals."),
}

_COMMON_OPTIONS = (
    "nominal",
    "levels",
    "missing",
    "keep",
    "layer",
    "subject",
    "time",
    "n_jobs",
    "progress",
)
_TABLE_OPTIONS = "covariates", "compositional", "hidden", "without", *_COMMON_OPTIONS

FIT_OPTIONS = tuple(OPTIONS)
ANALYSIS_OPTIONS = "level", *_TABLE_OPTIONS
TEST_OPTIONS = "correlation", "selected_on", *_TABLE_OPTIONS
MODEL_OPTIONS = "method", "select", "seed", *_COMMON_OPTIONS
