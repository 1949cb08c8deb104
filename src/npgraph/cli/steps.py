"""The steps that commands share: validate the output paths, fit, and write the result."""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import npgraph as ng

if TYPE_CHECKING:
    import pandas as pd


def resolve_output_paths(
    out: tuple[str, ...],
    formats: Collection[str],
    options: dict[str, Any],
    *other_inputs: str | None,
) -> list[Path]:
    """Validate the output paths, none of which may be an input file."""
    from npgraph.cli.inputs import check_output_paths

    input_paths = (
        options["table"],
        options.get("penalty_weights"),
        *options.get("covariates", ()),
        *other_inputs,
    )
    return check_output_paths(out, formats, *input_paths)


def derive_title(options: dict[str, Any]) -> str:
    return "Standard input" if options["table"] == "-" else Path(options["table"]).name


def fit_table(options: dict[str, Any]) -> ng.Graph:
    from npgraph.cli.inputs import read_data, read_weights
    from npgraph.runtime.devices import open_device

    open_device(options["device"])  # A missing GPU is reported before the table is read.
    options["penalty_weights"] = read_weights(options["penalty_weights"])
    options |= {key: options[key] or None for key in ("required", "forbidden")}
    draws, data = options.pop("draws"), read_data(options)
    return ng.estimate(data, **options) if draws is None else ng.bootstrap(data, draws, **options)


def compare_groups(
    data: pd.DataFrame, by: tuple[str, ...], pair: tuple[str, str] | None, **options: Any
) -> ng.Comparison:
    from npgraph.results.studies import format_label

    result = ng.compare(data, by, **options)
    labels = {format_label(label): label for label in result.graphs}
    return result.compare_pair(*(labels.get(text, text) for text in pair)) if pair else result


def load_graph(path: str) -> ng.Graph:
    if not isinstance(graph := ng.load(path), ng.Graph):
        raise ValueError(f"{path} holds several graphs. Load it in Python, and choose one.")
    return graph


def reject_other_options(*allowed: str) -> None:
    context = click.get_current_context()
    for name in context.params.keys() - allowed:
        if context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE:
            raise ValueError(
                f"--{name.replace('_', '-')} does not apply to a saved graph. Drop it."
            )


def run_analysis(
    function: Callable[..., Any], formats: Collection[str], options: dict[str, Any]
) -> None:
    from npgraph.cli.inputs import read_data, read_groups

    groups, title = options.pop("groups"), derive_title(options)
    output_paths = resolve_output_paths(options.pop("out"), formats, options, groups)
    groups = read_groups(groups)
    data = read_data(options)
    write_graph(function(data, **options), output_paths, groups, title)


def resolve_outputs_and_read_table(
    out: tuple[str, ...], options: dict[str, Any]
) -> tuple[list[Path], Any]:
    from npgraph.cli.inputs import read_data
    from npgraph.data.containers import get_findings
    from npgraph.io.writing import TABLE_FORMATS
    from npgraph.results.wording import format_notes

    output_paths = resolve_output_paths(out, TABLE_FORMATS, options)
    data = read_data(options)
    for note in format_notes(get_findings(data)) if hasattr(data, "attrs") else ():
        click.echo(note, err=True)
    return output_paths, data


def write_graph(graph: Any, output_paths: list[Path], groups: Any, title: str) -> None:
    from npgraph.io.writing import FIGURE_FORMATS

    def write_file(target: Path) -> None:
        suffix = target.suffix.lower()
        figure_options = {"groups": groups} if suffix in (*FIGURE_FORMATS, ".graphml") else {}
        graph.save(target, **figure_options, **({"title": title} if suffix == ".html" else {}))
        click.echo(f"Wrote {target}", err=True)

    click.echo(graph.summary(), err=True)
    with ExitStack() as callbacks:  # If one file fails, the rest of the result is still delivered.
        callbacks.callback(print_table, graph.edges)
        for target in reversed(output_paths):
            callbacks.callback(write_file, target)


def write_table_output(table: pd.DataFrame, output_paths: list[Path]) -> None:
    from npgraph.io.writing import save_table

    for target in output_paths:
        save_table(table, target)
        click.echo(f"Wrote {target}", err=True)
    print_table(table)


def print_table(table: pd.DataFrame) -> None:
    from npgraph.io.writing import to_csv

    click.echo(to_csv(table).encode(), nl=False)
