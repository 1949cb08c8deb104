"""Text for a methods section."""

from typing import NamedTuple


class MethodsSentence(NamedTuple):
    """A sentence for a paper's methods section, and the works that it cites."""

    sentence: str
    references: tuple[str, ...] = ()


BENJAMINI_1995 = (
    "Benjamini and Hochberg 1995. Controlling the false discovery rate: a practical and "
    "powerful approach to multiple testing. Journal of the Royal Statistical Society B 57, "
    "289–300."
)
