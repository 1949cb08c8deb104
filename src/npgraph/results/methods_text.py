"""The methods paragraph of each kind of result, and the works that it cites."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from npgraph._version import __version__
from npgraph.core import Finding, MethodsSentence
from npgraph.core import FindingKind as Kind
from npgraph.core.citations import BENJAMINI_1995
from npgraph.results.summaries import format_group_sizes, list_secondary_tests
from npgraph.results.templates import CORRELATION_STEPS, LIU_2009, TEMPLATES
from npgraph.results.wording import fill_template, format_count, limit_exclusions

if TYPE_CHECKING:
    from npgraph.results import Comparison, Graph, Lagged, Varying

_VAN_BORKULO_2023 = (
    "van Borkulo et al. 2023. Comparing network structures on three aspects: a permutation test. "
    "Psychological Methods 28, 1273–1285."
)


def _build_step(finding: Finding) -> MethodsSentence:
    template = TEMPLATES[finding.kind]
    text = template.note if template.methods is None else template.methods
    references = *template.references, *finding.fields.get("references", ())
    return MethodsSentence(fill_template(text, finding), references)


def _build_correlation_step(estimator: str, graph: Graph) -> MethodsSentence:
    count_models = graph.diagnostics.get_findings(Kind.COUNT_MODEL)
    counts = {name for finding in count_models for name in finding.fields["columns"]}
    if estimator != "auto" or not counts:
        return CORRELATION_STEPS.get(
            estimator, MethodsSentence("The correlation matrix was supplied.")
        )
    text = "Latent correlations were estimated from the posterior means of the log abundances"
    if counts.issuperset(graph.names):
        return MethodsSentence(f"{text}.")
    others = "from normal scores of the other variables (Liu, Lafferty and Wasserman 2009)"
    return MethodsSentence(f"{text}, and {others}.", (LIU_2009,))


def _build_fit_steps(graph: Graph) -> list[MethodsSentence]:
    diagnostics = graph.diagnostics
    unit = ", in nats" if diagnostics.is_mutual_information else ""
    return [
        *diagnostics.steps,
        *(
            _build_correlation_step(finding.fields["estimator"], graph)
            if finding.kind is Kind.CORRELATION_ESTIMATOR
            else _build_step(finding)
            for finding in limit_exclusions(diagnostics.findings)
        ),
        MethodsSentence("" if graph.penalty is None else f"The penalty was {graph.penalty:.4g}."),
        MethodsSentence(f"An edge's weight is its {diagnostics.weight}{unit}."),
    ]


def describe_graph(graph: Graph) -> list[MethodsSentence]:
    introduction = MethodsSentence(
        f"A graph on {format_count(len(graph.names), 'variable')}, with "
        f"{format_count(graph.n_edges, 'edge')}, was estimated from {graph.diagnostics.n:,} "
        f"observations with npgraph {__version__}."
    )
    return [introduction, *_build_fit_steps(graph)]


def describe_comparison(comparison: Comparison) -> list[MethodsSentence]:
    """Describe the steps that all groups share, then each group's own, then the test."""
    groups = {label: _build_fit_steps(graph) for label, graph in comparison.graphs.items()}
    shared = [s for s in next(iter(groups.values())) if all(s in own for own in groups.values())]
    column = "" if comparison.by is None else f" of {comparison.by!r}"
    steps = [
        MethodsSentence(
            f"A graph was estimated separately in each of {len(groups)} groups{column} with "
            f"npgraph {__version__}: {format_group_sizes(comparison.graphs, 'observation')}."
        ),
        *shared,
    ]
    for label, own in groups.items():
        steps += [
            step._replace(
                sentence=f"In group {label}, {step.sentence[0].lower()}{step.sentence[1:]}"
            )
            for step in own
            if step.sentence and step not in shared
        ]
    if count := comparison.permutation_count:
        test = (
            f"The groups' weights were compared with those under {count:,} random permutations of "
            "the group labels among independent units (van Borkulo et al. 2023). The overall test "
            f"used the largest difference (p = {comparison.p_value:.2g})."
        )
        steps += [
            MethodsSentence(test, (_VAN_BORKULO_2023,)),
            _describe_error_rate(comparison, "differed"),
        ]
    else:
        subject = "Differences between the groups' partial correlations"
        steps += _describe_score_test(comparison, subject, "differed")
    for name, p_value in list_secondary_tests(comparison):
        steps.append(MethodsSentence(f"The same test of {name} gave p = {p_value:.2g}."))
    kinds = Kind.PAIRED_GROUPS, Kind.UNTESTED_COLUMNS  # The groups' own steps cover the others.
    return [*steps, *(_build_step(f) for f in comparison.findings if f.kind in kinds)]


def _describe_score_test(
    result: Comparison | Varying, subject: str, verb: str
) -> list[MethodsSentence]:
    test = (
        f"{subject} were tested with studentised statistics, linearised about the pooled graph, "
        "whose null distribution was simulated by randomly flipping the signs of the contributions "
        "of independent units (observations, subjects or blocks of time). The overall test "
        "combined the largest statistic over all pairs with the largest and the sum over the edges "
        f"of the pooled graph (p = {result.p_value:.2g})."
    )
    weighting = ", with more weight given to the edges of the pooled graph"
    return [MethodsSentence(test), _describe_error_rate(result, verb, weighting)]


def _describe_error_rate(
    result: Comparison | Varying, verb: str, weighting: str = ""
) -> MethodsSentence:
    return MethodsSentence(
        f"At a false discovery rate of {result.level:g} (Benjamini and Hochberg 1995){weighting}, "
        f"{format_count(len(result.differences), 'edge')} {verb}.",
        (BENJAMINI_1995,),
    )


def describe_varying(varying: Varying) -> list[MethodsSentence]:
    """Describe the smoothing, the steps of its graphs, and the test of change."""
    graph = next(iter(varying.graphs.values()))
    introduction = MethodsSentence(
        f"Graphs were estimated at {', '.join(map(str, varying.graphs))} of {varying.by!r} with "
        f"npgraph {__version__}. The {graph.diagnostics.n:,} observations were divided into "
        f"{varying.bin_count} bins along it, and correlations were estimated within each bin. They "
        "were smoothed by local linear regression on its ranks, with a Gaussian kernel whose "
        f"bandwidth, {varying.bandwidth:.0%} of the observations, was based on Mallows's Cp."
    )
    degree = min(3, varying.bin_count - 1)
    subject = f"Polynomial trends in the partial correlations, up to degree {degree},"
    return [
        introduction,
        *_build_fit_steps(graph),
        *_describe_score_test(varying, subject, "changed"),
    ]


def describe_lagged(lagged: Lagged) -> list[MethodsSentence]:
    """Describe the model, then each graph. `format_paragraph` drops the steps that repeat."""
    definitions = {
        "temporal": "which directs edges from each time to the next",
        "contemporaneous": "which relates the residuals at the same time",
        "between": "which relates the subjects' means",
    }
    steps = [
        MethodsSentence(
            f"A first-order vector autoregression of {len(lagged.temporal.names):,} variables was "
            f"fitted with npgraph {__version__}. Observations were not paired across subjects or "
            "across gaps in time, and the edges of all the graphs were selected in the same way."
        )
    ]
    for name, graph in lagged.graphs.items():
        title = "between-subjects" if name == "between" else name
        sentence = (
            f"The {title} graph, {definitions[name]}, had {format_count(graph.n_edges, 'edge')}."
        )
        steps += [MethodsSentence(sentence), *_build_fit_steps(graph)]
    return steps


def format_paragraph(steps: Iterable[MethodsSentence]) -> str:
    return " ".join(dict.fromkeys(step.sentence for step in steps if step.sentence))


def collect_references(steps: Iterable[MethodsSentence]) -> list[str]:
    return sorted({work for step in steps for work in step.references})
