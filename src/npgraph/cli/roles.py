"""Parse the values of command-line options into the lists and dicts of the Python arguments."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any


def split_names(values: Iterable[str], known_names: Collection[Any]) -> list[Any]:
    """Split ``values`` at commas, except a value that is itself in ``known_names``."""
    return [
        n.strip() for text in values for n in ([text] if text in known_names else text.split(","))
    ]


def parse_roles(options: dict[str, Any], known_names: Collection[Any]) -> None:
    for role in options.keys() & {
        "covariates",
        "time",
        "nominal",
        "keep",
        "without",
        "missing",
        "selected_on",
    }:
        options[role] = split_names(options[role], known_names) or None
    if isinstance(options.get("by"), tuple):
        options["by"] = split_names(options["by"], known_names)
    if options["missing"] == ["none"]:
        options["missing"] = []
    options["levels"] = _parse_levels(options["levels"], known_names)
    if "compositional" in options:
        lists = [split_names([text], known_names) for text in options["compositional"] if text]
        options["compositional"] = lists or bool(options["compositional"]) or None
        if lists == [["none"]]:
            options["compositional"] = False


def _parse_levels(values: Sequence[str], known_names: Collection[Any]) -> Any:
    """Parse WORD,WORD; or NAME=WORD,WORD for each of several names or patterns."""
    parts = [text.partition("=") for text in values]
    if parts and all(words and (name in known_names or "*" in name) for name, _, words in parts):
        return {name: split_names([words], ()) for name, _, words in parts}
    if len(values) > 1 and any("," in text for text in values):
        raise ValueError("For several orders, name their columns: --levels NAME=WORD,WORD.")
    return split_names(values, ()) or None
