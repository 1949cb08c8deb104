"""Checks of options, with messages that say what to do instead."""

import math
from collections.abc import Mapping
from difflib import get_close_matches
from numbers import Integral, Real

import numpy as np


def resolve_option[Choice](argument: str, value: object, choices: Mapping[str, Choice]) -> Choice:
    """Look up an option's value, or say which values exist."""
    if isinstance(value, str) and value in choices:
        return choices[value]
    suggestions = get_close_matches(str(value), list(choices), n=1)
    hint = f" Did you mean {suggestions[0]!r}?" if suggestions else ""
    raise ValueError(f"Unknown {argument} {value!r}. Choose one of: {', '.join(choices)}.{hint}")


def check_number(
    argument: str, value: object, low: float, high: float = math.inf, *, strict: bool = False
) -> float:
    """Return ``value`` if it is finite and in [low, high], or in (low, high) when ``strict``."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (low < number < high if strict else low <= number <= high):
            return number
        value = number
    lower = f"above {low:g}" if strict else f"at least {low:g}"
    upper = "" if high == math.inf else f" and {'below' if strict else 'at most'} {high:g}"
    raise ValueError(f"{argument} must be a finite number, {lower}{upper}; got {value!r}.")


def check_count(argument: str, value: object, minimum: int) -> int:
    """Return ``value`` if it is an integer of at least ``minimum``."""
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= minimum:
        return int(value)
    raise ValueError(f"{argument} must be a whole number, at least {minimum}; got {value!r}.")


def check_flag(argument: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{argument} must be True or False; got {value!r}.")
    return bool(value)
