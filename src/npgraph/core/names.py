"""Validate, look up, format and escape the names of variables."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from numbers import Integral
from typing import Any, TypeGuard

Name = str | int

_MAX_LISTED_NAMES = 8
_FORMULA = re.compile(r"(?![-+]?\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")
_SEPARATORS = ",;\t\r\n"


def check_names(labels: Iterable[object]) -> tuple[Name, ...]:
    """Keep strings and integers, convert other labels to strings, and reject duplicates."""
    names = tuple(
        label if type(label) is str else int(label) if isinstance(label, Integral) else str(label)
        for label in labels
    )
    if len(set(map(str, names))) < len(names):
        name, count = Counter(map(str, names)).most_common(1)[0]
        raise ValueError(f"{count} columns are named {name!r}. Give each column its own name.")
    return names


def is_collection(value: object) -> TypeGuard[Iterable[Any]]:
    return isinstance(value, Iterable) and not isinstance(value, str)


def convert_to_names(names: Iterable[Name] | Name | None) -> list[Name]:
    if hasattr(names, "iloc") or getattr(names, "ndim", 1) > 1:
        raise ValueError(
            "Give columns of the table by name, such as ['age'], and not their values."
        )
    if is_collection(names):
        return list(dict.fromkeys(names))
    return [] if names is None else list(check_names([names]))


def locate_names(requested: Iterable[Name], names: Sequence[Name], argument: str) -> list[int]:
    """Return the indices of the ``requested`` names, which the user gave as ``argument``."""
    index_by_name = {str(name): j for j, name in enumerate(names)}
    try:
        return [index_by_name[str(name)] for name in requested]
    except KeyError as error:
        suggestions = get_close_matches(error.args[0], list(index_by_name), n=1)
        hint = (
            f"Did you mean {suggestions[0]!r}?"
            if suggestions
            else "Check it against the column names."
        )
        raise ValueError(f"{argument} names {error}, which is not a variable. {hint}") from None


def match_names(patterns: Iterable[Name], names: Sequence[Name], argument: str) -> list[int]:
    """Return the distinct indices that match names, or glob patterns such as "gene*"."""
    matches = []
    for pattern, indices in find_matches(patterns, names):
        matches += indices or locate_names([pattern], names, argument)
    return list(dict.fromkeys(matches))


def find_matches(patterns: Iterable[Name], names: Sequence[Name]) -> list[tuple[Name, list[int]]]:
    """Return each name or pattern with the indices that it matches, if any."""
    if not (patterns := [*patterns]):
        return []
    indices_by_name = defaultdict(list)
    for j, name in enumerate(names):
        indices_by_name[str(name)].append(j)

    def match_pattern(text: str) -> list[int]:
        return indices_by_name.get(text) or [
            j for j, name in enumerate(names) if fnmatchcase(str(name), text)
        ]

    return [(pattern, match_pattern(str(pattern))) for pattern in patterns]


def format_names(names: Sequence[Name]) -> str:
    """Return the first few names, and a count of the remainder."""
    remainder = len(names) - _MAX_LISTED_NAMES
    return ", ".join(map(repr, names[:_MAX_LISTED_NAMES])) + (
        f" and {remainder:,} more" if remainder > 0 else ""
    )


def escape_cell(name: str, delimiter: str = ",") -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula.

    That includes a formula after any separator at which the spreadsheet might split the line.
    """
    after_separator = rf"(?<=[{_SEPARATORS.replace(delimiter, '')}])(?=[\s\x22]*[=+\-@])"
    return "'" * bool(_FORMULA.match(name)) + re.sub(after_separator, "'", name)
