"""Fill in the templates of findings, as notes and as warnings."""

import functools
import os
import re
import shlex
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Formatter
from typing import Any

from npgraph.core import ExclusionReason, Finding, format_names
from npgraph.core import FindingKind as Kind
from npgraph.results.templates import ADAPTATION_PHRASES, COPY_PHRASE, TEMPLATES

EXCLUSION_KINDS = Kind.EXCLUDED_COLUMNS, Kind.COPIED_COLUMNS

_MAX_EXCLUSION_NOTES, _MAX_BINARY_COLUMNS = 8, 5
_INTERNAL_FILES = f"{Path(__file__).parents[1]}{os.sep}", functools.__file__.removesuffix(".py")
# The first sentence of free text states a fact, and any others advise. Quoted names may hold dots.
_FIRST_SENTENCE = re.compile(r"(?s)(?:(?<!\w)'.*?'(?!\w)|.)*?(?:\.(?= [A-Z])|\Z)")


class _FieldFormatter(Formatter):
    """Adds format specs, such as ``#noun`` for a count and ``?yes/no`` for a boolean."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec.startswith("#"):
            return format_count(len(value) if isinstance(value, list) else value, format_spec[1:])
        if format_spec.startswith("?"):
            return format_spec[1:].split("/")[not value]
        match format_spec:
            case "names":
                return format_names(value)
            case "range":
                return f"{value[0]!r} to {value[-1]!r}"
            case "or":
                return " or ".join(value)
            case "numbers":
                return ", ".join(f"{number:.7g}" for number in value)
            case "option":
                return ",".join(map(str, value))
            case "shell":
                return shlex.quote(str(value))
            case "percent":
                return f"{value:.1%}" if value >= 0.001 else "under 0.1%"
            case "level":
                return f"{100 * value:g}%"
            case "sentence":
                return _FIRST_SENTENCE.findall(value)[0]
        return format(value, format_spec)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _join_truncated(items: Sequence[str], total_count: int) -> str:
    remainder = total_count - len(items)
    return ", ".join(items) + (f" and {remainder:,} more" if remainder else "")


def _derive_phrases(finding: Finding) -> dict[str, Any]:
    """Return the phrases of a template that combine several fields."""
    fields = finding.fields
    match finding.kind:
        case Kind.BINARY_COLUMNS:
            columns = zip(fields["columns"], fields["levels"], strict=True)
            items = [f"{name!r} ({low} < {high})" for name, (low, high) in columns]
            return {"codings": _join_truncated(items[:_MAX_BINARY_COLUMNS], len(items))}
        case Kind.COVARIATES:
            items = [
                f"{name!r} (a mean for each of {count:,} levels)"
                if count
                else f"{name!r} (a smooth curve)"
                for name, count in zip(fields["columns"], fields["level_counts"], strict=True)
            ]
            return {"adjustments": ", ".join(items)}
        case Kind.REQUIRED_EDGES | Kind.FORBIDDEN_EDGES | Kind.WEIGHTED_EDGES:
            items = [
                f"{source}–{target}" + (f" (penalty × {weight[0]:g})" if weight else "")
                for source, target, *weight in fields["pairs"]
            ]
            return {"edges": _join_truncated(items, fields["count"])}
        case Kind.DISABLED_ADAPTATIONS:
            return {"features": [ADAPTATION_PHRASES[name] for name in fields["adaptations"]]}
    return {}


def fill_template(text: str, finding: Finding) -> str:
    return _FieldFormatter().vformat(text, (), finding.fields | _derive_phrases(finding))


def format_note(finding: Finding) -> str:
    """Return the finding's note with its advice, or "" if it belongs only in the methods."""
    template = TEMPLATES[finding.kind]
    advice = template.advice if finding.fields.get("is_detected", True) else ""
    if finding.fields.get("reason") == ExclusionReason.TIME_INDEX:
        advice = "To order the rows by them, name them in time (--time)."
    return fill_template(f"{template.note} {advice}".strip(), finding)


def format_exclusion_reason(finding: Finding) -> str:
    return fill_template(
        COPY_PHRASE if finding.kind is Kind.COPIED_COLUMNS else "{reason}", finding
    )


def limit_exclusions(findings: Iterable[Finding]) -> list[Finding]:
    """Replace all but the first few exclusions with a note of the total."""
    findings = list(findings)
    indices = [i for i, finding in enumerate(findings) if finding.kind in EXCLUSION_KINDS]
    if len(indices) <= _MAX_EXCLUSION_NOTES:
        return findings
    total = sum(len(findings[i].fields["columns"]) for i in indices)
    first, *others = indices[_MAX_EXCLUSION_NOTES:]
    findings[first] = Finding(Kind.EXCLUSION_TOTAL, count=total)
    omitted = set(others)
    return [finding for i, finding in enumerate(findings) if i not in omitted]


def format_notes(findings: Iterable[Finding]) -> list[str]:
    return [note for finding in limit_exclusions(findings) if (note := format_note(finding))]


def emit_warnings(findings: Iterable[Finding]) -> None:
    """Warn of each finding whose kind has a warning class, at the caller's own line."""
    for finding in limit_exclusions(findings):
        if category := TEMPLATES[finding.kind].warning:
            warning = category(format_note(finding), finding)
            warnings.warn(warning, skip_file_prefixes=_INTERNAL_FILES)
