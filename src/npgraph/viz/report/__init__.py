"""The report: one self-contained HTML page in which to explore any result.

`content` adapts each result type to `ReportContent`. `figures` and `tables` serialize that for
the scripts in ``assets``, and `page` fills the template.
"""

from npgraph.viz.report.page import render_report

__all__ = ["render_report"]
