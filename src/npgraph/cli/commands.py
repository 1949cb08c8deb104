"""The commands. Each prints its table as CSV on standard output, and the rest on standard error."""

from typing import Any

import click

import npgraph as ng
from npgraph.cli import options as decorators
from npgraph.cli import steps
from npgraph.cli.arguments import ANALYSIS_OPTIONS, FIT_OPTIONS, MODEL_OPTIONS, TEST_OPTIONS, Option
from npgraph.cli.context import open_command_context
from npgraph.cli.roles import split_names


class _CommandGroup(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        """Run without the expansion of patterns against file names that Click does on Windows."""
        return super().main(*args, windows_expand_args=False, **options)


@click.group(
    cls=_CommandGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(ng.__version__, prog_name="npgraph")
def main() -> None:
    """Find which variables in a table depend on each other directly."""


@main.command("fit", cls=decorators.TableCommand)
@decorators.add_graph_output_option
@decorators.add_options(FIT_OPTIONS)
@decorators.add_matrix_option
@decorators.add_draws_option
@decorators.add_groups_option
@decorators.add_reading_options
def run_fit(
    out: tuple[str, ...], scheduler: str | None, groups: str | None, **options: Any
) -> None:
    """Estimate the graph of TABLE, and print its edges.

    TABLE has one observation in each row: CSV, TSV or space-separated text (perhaps compressed, or
    - for standard input), a workbook, Parquet, npy, 10x, mtx, h5ad, BIOM, SPSS or Stata.
    """
    with open_command_context(scheduler):
        from npgraph.cli.inputs import read_groups
        from npgraph.io.writing import GRAPH_FORMATS

        output_paths = steps.resolve_output_paths(out, GRAPH_FORMATS, options, groups)
        node_groups = read_groups(groups)
        title, graph = steps.derive_title(options), steps.fit_table(options)
        steps.write_graph(graph, output_paths, node_groups, title)


@main.command("nodes", cls=decorators.TableCommand)
@decorators.add_table_output_option
@decorators.add_options(FIT_OPTIONS)
@decorators.add_matrix_option
@decorators.add_draws_option
@decorators.add_groups_option
@decorators.add_reading_options
def run_nodes(
    out: tuple[str, ...], scheduler: str | None, groups: str | None, **options: Any
) -> None:
    """Print each node's centrality, community and predictability.

    TABLE may also be a graph or comparison saved as JSON. --groups adds bridge centrality.
    """
    with open_command_context(scheduler):
        from npgraph.cli.inputs import read_groups
        from npgraph.io.writing import TABLE_FORMATS

        output_paths = steps.resolve_output_paths(out, TABLE_FORMATS, options, groups)
        node_groups = read_groups(groups)
        is_saved = options["table"].endswith(".json")
        if is_saved:
            steps.reject_other_options("table", "out", "groups")
            saved = ng.load(options["table"])
            if isinstance(saved, ng.Comparison) and saved.nodes is not None and not groups:
                steps.write_table_output(saved.nodes.reset_index(), output_paths)
                return
        graph = steps.load_graph(options["table"]) if is_saved else steps.fit_table(options)
        click.echo(graph.summary(), err=True)
        table = graph.nodes
        if node_groups is not None:
            table = table.join(graph.compute_bridge_centrality(node_groups))
        steps.write_table_output(table.reset_index(), output_paths)


@main.command("difference")
@click.argument("graph")
@click.option("--edges", nargs=4, metavar="A B C D", help="Edge A–B against edge C–D.")
@click.option("--nodes", nargs=2, metavar="A B", help="Node A against node B.")
@click.option("--measure", default="strength", help="For --nodes; by default strength.")
def run_difference(
    graph: str, edges: tuple[str, ...], nodes: tuple[str, ...], measure: str
) -> None:
    """Test whether two edges or two nodes differ, in a GRAPH that fit --draws saved as JSON."""
    with open_command_context():
        import pandas as pd

        if bool(edges) == bool(nodes):
            raise ValueError("Give either --edges or --nodes.")
        loaded = steps.load_graph(graph)
        result = (
            loaded.edge_difference(edges[:2], edges[2:])
            if edges
            else loaded.node_difference(nodes[0], nodes[1], measure)
        )
        steps.print_table(pd.DataFrame([result]))


@main.command("compare", cls=decorators.TableCommand)
@click.option("--by", required=True, multiple=True, help="The columns that define the groups.")
@click.option("--pair", nargs=2, metavar="GROUP GROUP", help="Compare only these two groups.")
@decorators.add_options(("method", "select", "correlation"))
@click.option("--permutations", type=int, help="Test by permutation, as for a named method.")
@decorators.add_output_option("csv, tsv, parquet, json, png, svg, pdf, html")
@decorators.add_options(ANALYSIS_OPTIONS)
@click.option("--seed", type=int, default=0, help="For the null distribution.")
@decorators.add_groups_option
@decorators.add_reading_options
def run_compare(scheduler: str | None, **options: Any) -> None:
    """Test whether the graphs of TABLE's groups differ, and print each edge's q-value."""
    with open_command_context(scheduler):
        from npgraph.io.writing import COMPARISON_FORMATS

        steps.run_analysis(steps.compare_groups, COMPARISON_FORMATS, options)


@main.command("varying", cls=decorators.TableCommand)
@click.option("--by", required=True, help="The column of numbers or dates.")
@decorators.build_option("at", Option("names", "Its values at which to estimate the graph."))
@decorators.add_output_option("csv, tsv, parquet, json, png, svg, pdf, html")
@decorators.add_options(ANALYSIS_OPTIONS)
@click.option("--seed", type=int, default=0, help="For the null distribution.")
@decorators.add_groups_option
@decorators.add_reading_options
def run_varying(scheduler: str | None, at: tuple[str, ...], **options: Any) -> None:
    """Estimate how TABLE's graph changes along a column, and print each edge's q-value."""
    with open_command_context(scheduler):
        from npgraph.io.writing import COMPARISON_FORMATS

        options["at"] = split_names(at, ()) or None
        steps.run_analysis(ng.estimate_varying, COMPARISON_FORMATS, options)


@main.command("subjects")
@click.argument("lagged")
@decorators.add_table_output_option
def run_subjects(lagged: str, out: tuple[str, ...]) -> None:
    """Print each subject's own edges, from the JSON file that the command lagged saved."""
    with open_command_context():
        from npgraph.io.writing import TABLE_FORMATS

        output_paths = steps.resolve_output_paths(out, TABLE_FORMATS, {"table": lagged})
        if not isinstance(result := ng.load(lagged), ng.Lagged):
            raise ValueError(f"{lagged} is not a lagged result. Save one with lagged --out.")
        steps.write_table_output(result.subject_edges, output_paths)


@main.command("plan")
@click.argument("graph")
@click.option(
    "--size", "sizes", type=int, multiple=True, default=(100, 250, 500, 1000), help="May repeat."
)
@click.option("--marginals", metavar="FILE", help="A table whose columns' distributions to copy.")
@click.option("--repeats", type=int, default=50, help="Simulated studies at each size.")
@decorators.add_options(("level", "seed", "n_jobs"))
@decorators.add_table_output_option
def run_plan(graph: str, marginals: str | None, out: tuple[str, ...], **options: Any) -> None:
    """Print how well each sample size would recover a GRAPH that fit saved as JSON."""
    with open_command_context():
        from npgraph.io.writing import TABLE_FORMATS

        output_paths = steps.resolve_output_paths(out, TABLE_FORMATS, {"table": graph}, marginals)
        options["marginals"] = ng.read_table(marginals) if marginals else "gaussian"
        steps.write_table_output(
            ng.plan_sample_size(steps.load_graph(graph), **options), output_paths
        )


@main.command("lagged", cls=decorators.TableCommand)
@decorators.add_graph_output_option
@decorators.add_options(ANALYSIS_OPTIONS)
@decorators.add_groups_option
@decorators.add_reading_options
def run_lagged(scheduler: str | None, **options: Any) -> None:
    """Estimate the graphs of a series: to the next time, at the same time, and between subjects."""
    with open_command_context(scheduler):
        from npgraph.io.writing import GRAPH_FORMATS

        steps.run_analysis(ng.estimate_lagged, GRAPH_FORMATS, options)


@main.command("demo")
@decorators.add_graph_output_option
def run_demo(out: tuple[str, ...]) -> None:
    """Estimate a graph from the breast cancer measurements that scikit-learn ships."""
    with open_command_context():
        from sklearn.datasets import load_breast_cancer

        from npgraph.cli.inputs import check_output_paths
        from npgraph.io.writing import GRAPH_FORMATS

        output_paths = check_output_paths(out, GRAPH_FORMATS)
        data = load_breast_cancer(as_frame=True).data
        groups = {name: "error" if "error" in name else name.split()[0] for name in data}
        graph = ng.estimate(data)
        steps.write_graph(
            graph, output_paths, groups, "Breast cancer (Wisconsin): shapes of cell nuclei"
        )


@main.command("edge-tests", cls=decorators.TableCommand)
@decorators.add_table_output_option
@decorators.build_option("pairs", Option("pairs", "Test only these pairs."))
@click.option("--confidence", type=float, default=0.95, help="The intervals' coverage.")
@decorators.add_options(TEST_OPTIONS)
@decorators.add_matrix_option
@decorators.add_reading_options
def run_edge_tests(out: tuple[str, ...], scheduler: str | None, **options: Any) -> None:
    """Test each pair of TABLE's variables for dependence, given the others."""
    with open_command_context(scheduler):
        output_paths, data = steps.resolve_outputs_and_read_table(out, options)
        tests = ng.edge_tests(data, options.pop("pairs") or None, **options)
        significant_count = (tests.q_value <= 0.05).sum()
        click.echo(
            f"Tested {len(tests):,} pairs; {significant_count:,} have q at most 0.05.", err=True
        )
        steps.write_table_output(tests, output_paths)


@main.command("compare-models")
@decorators.add_table_output_option
@decorators.add_options(MODEL_OPTIONS)
@click.option("--folds", type=int, default=5, help="By default 5.")
@decorators.add_reading_options
def run_compare_models(out: tuple[str, ...], scheduler: str | None, **options: Any) -> None:
    """Score the Gaussian, nonparanormal and forest models on held-out rows of TABLE."""
    with open_command_context(scheduler):
        output_paths, data = steps.resolve_outputs_and_read_table(out, options)
        table = ng.compare_models(data, **options).reset_index()
        best, second = table.iloc[0], table.iloc[1]
        click.echo(
            f"The {best.model} model is best, ahead of the {second.model} by "
            f"{-second.difference:.3g} ± {second.difference_error:.2g} nats a row.",
            err=True,
        )
        steps.write_table_output(table, output_paths)
