"""The header rows of Qualtrics and SurveyMonkey exports."""

import re
from collections import Counter
from itertools import zip_longest

from npgraph.data.containers import deduplicate_names

_SURVEYMONKEY = re.compile(r"Respondent ?ID")
_IMPORT_ID = re.compile(r"""\{["']ImportId["']""")
_LEGACY_METADATA = re.compile(r"V\d+")


def read_survey_header(rows: list[list[str]]) -> tuple[list[str], int] | None:
    """Return the column names and the header's row count, if three ``rows`` begin an export."""
    top, second, third = rows
    if _SURVEYMONKEY.fullmatch(top[0]):
        names, row_count = (top, 1) if second[0] else (_merge_options(top, second), 2)
    elif (top[0], second[0]) == ("V1", "ResponseID"):  # Legacy Qualtrics numbers its metadata.
        pairs = zip_longest(top, second, fillvalue="")
        names = [text if _LEGACY_METADATA.fullmatch(name) else name for name, text in pairs]
        row_count = 3 if _IMPORT_ID.match(third[0]) else 2
    elif _IMPORT_ID.match(third[0]) and len(top) == len(third):
        names, row_count = top, 3
    else:
        return None
    numbered, _ = deduplicate_names(names)
    return [name and unique for name, unique in zip(names, numbered, strict=True)], row_count


def _merge_options(top: list[str], second: list[str]) -> list[str]:
    """SurveyMonkey writes each question once, above its options or the word Response."""
    names, question, counts = [], "", Counter(second)
    for upper, option in zip_longest(top, second, fillvalue=""):
        question = upper or question
        if option in ("", "Response", "Open-Ended Response"):
            names.append(upper)
        else:
            names.append(option if counts[option] == 1 else f"{question} {option}")
    return names
