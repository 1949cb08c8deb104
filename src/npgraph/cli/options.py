"""Groups of options that several commands share. They carry the names of the Python arguments."""

import os
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import click

from npgraph.cli.arguments import OPTIONS, Option

Command = Callable[..., None]

_FORMS: dict[str, dict[str, Any]] = {
    "text": {},
    "int": {"type": int},
    "count": {"type": lambda text: int(text) if str(text).isdigit() else text, "metavar": "K|auto"},
    "float": {"type": float},
    "flag": {"is_flag": True},
    "switch": {},
    "names": {"multiple": True, "metavar": "NAME[,NAME…]"},
    "lists": {"multiple": True, "metavar": "WORD,WORD…"},
    "flag or lists": {"multiple": True, "is_flag": False, "flag_value": "", "metavar": "[NAME,…]"},
    "pairs": {"multiple": True, "nargs": 2, "metavar": "NAME NAME"},
    "file": {"metavar": "FILE"},
}


class TableCommand(click.Command):
    """A command whose positional argument is the path of a table."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Give --compositional an empty value if the next argument is the table's path."""
        for index, (argument, next_argument) in enumerate(pairwise(args)):
            if argument == "--compositional" and (
                next_argument == "-" or os.path.exists(next_argument)
            ):
                return self.parse_args(ctx, [*args[: index + 1], "", *args[index + 1 :]])
        return super().parse_args(ctx, args)


def _combine_decorators(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply_decorators(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply_decorators


def build_option(name: str, option: Option) -> Callable[[Any], Any]:
    flag, (form, help_text, default) = name.replace("_", "-"), option
    flags = f"--{flag}/--no-{flag}" if form == "switch" else f"--{flag}"
    defaults = {} if "multiple" in _FORMS[form] else {"default": default}
    return click.option(flags, help=help_text, **defaults, **_FORMS[form])


def add_options(names: tuple[str, ...]) -> Callable[[Command], Command]:
    """Return a decorator that adds the options for these Python arguments."""
    return _combine_decorators(*(build_option(name, OPTIONS[name]) for name in names))


def add_output_option(formats: str) -> Callable[[Any], Any]:
    text = f"Write a file, by extension: {formats}. May repeat."
    return click.option("--out", multiple=True, metavar="FILE", help=text)


add_graph_output_option = add_output_option("csv, tsv, parquet, graphml, json, png, svg, pdf, html")
add_table_output_option = add_output_option("csv, tsv, parquet")

add_reading_options = _combine_decorators(
    click.argument("table"),
    build_option(
        "columns", Option("names", "Use only these columns. Patterns such as 'gene*' work.")
    ),
    build_option("exclude", Option("names", "Leave these columns out.")),
    click.option("--transpose", is_flag=True, help="Variables are in rows."),
    click.option("--sheet", help="The workbook's sheet."),
    click.option("--header/--no-header", default=None, help="Whether the first row holds names."),
    click.option("--skip", type=int, default=0, help="Lines to skip first."),
    click.option("--stop", type=int, help="The last line to read."),
    click.option("--delimiter", help="One of , ; | tab space."),
    click.option("--decimal", help="The decimal mark."),
    click.option("--encoding", help="Of a text file, such as cp1251 or shift_jis."),
    click.option("--scheduler", metavar="ADDRESS", help="Spread the work over this Dask cluster."),
)
add_matrix_option = click.option(
    "--n", type=int, help="TABLE is a correlation or covariance matrix, from N rows."
)
add_draws_option = click.option(
    "--draws", type=int, help="Bootstrap this many times, for stability and intervals."
)
add_groups_option = click.option(
    "--groups", metavar="FILE", help="A table of names and groups, to colour nodes."
)
