"""Run the manual's examples, and keep the output and figures that its pages show up to date.

A ``text`` block holds the standard output of the ``python`` block directly above it. A figure
``images/NAME.png`` is generated if an example on the page saves ``"NAME.png"``.
``python -m docs.outputs`` rewrites both, and ``tests/test_docs.py`` fails if either is stale.
"""

import contextlib
import io
import re
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from click.testing import CliRunner
from matplotlib import pyplot

from npgraph.cli import main

DOCS_DIRECTORY = Path(__file__).parent
PAGES = [DOCS_DIRECTORY.parent / "README.md", *sorted(DOCS_DIRECTORY.glob("*.md"))]
EXAMPLE = re.compile(
    r"^```(?P<language>python|console)\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)


@dataclass(frozen=True)
class ExecutedPage:
    """A page's text with fresh output blocks, and the variables that its examples defined."""

    text: str
    namespace: dict


def run_commands(commands: str) -> None:
    for command in commands.splitlines():
        result = CliRunner().invoke(main, shlex.split(command)[1:])
        if result.exit_code:
            message = f"{command!r} exited with status {result.exit_code}: {result.stderr}"
            raise RuntimeError(message) from result.exception


def execute_page(page: Path, working_directory: Path) -> ExecutedPage:
    """Run the examples of ``page`` in order. They write their files to ``working_directory``."""
    namespace = {"__name__": "__main__"}

    def execute_example(example: re.Match) -> str:
        if example["language"] == "console":
            run_commands(example["code"])
            return example[0]
        with contextlib.redirect_stdout(io.StringIO()) as stdout:
            exec(example["code"], namespace)
        if example["output"] is None:
            return example[0]
        output = "".join(f"{line.rstrip()}\n" for line in stdout.getvalue().splitlines())
        return f"```python\n{example['code']}```\n\n```text\n{output}```\n"

    matplotlib.use("agg")
    with contextlib.chdir(working_directory):
        text = EXAMPLE.sub(execute_example, page.read_text("utf-8"))
    pyplot.close("all")
    return ExecutedPage(text, namespace)


def find_generated_figures(page: Path) -> list[Path]:
    text = page.read_text("utf-8")
    figures = [page.parent / link for link in re.findall(r"!\[.*?\]\((.+?)\)", text)]
    return [figure for figure in figures if f'"{figure.name}"' in text]


def update_pages() -> None:
    for page in PAGES:
        figures = find_generated_figures(page)
        if not figures and "```text\n" not in page.read_text("utf-8"):
            continue
        with tempfile.TemporaryDirectory() as working_directory:
            page.write_text(execute_page(page, Path(working_directory)).text, "utf-8")
            for figure in figures:
                shutil.copyfile(Path(working_directory, figure.name), figure)


if __name__ == "__main__":
    update_pages()
