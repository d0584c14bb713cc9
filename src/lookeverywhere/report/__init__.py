"""Results as text, plots and a self-contained page."""

from lookeverywhere.report.exports import to_histograms, to_pyhf
from lookeverywhere.report.figures import plot
from lookeverywhere.report.page import as_html_fragment, write_report
from lookeverywhere.report.significance_summary import summarise_significance
from lookeverywhere.report.text import as_text

__all__ = [
    "as_html_fragment",
    "as_text",
    "plot",
    "summarise_significance",
    "to_histograms",
    "to_pyhf",
    "write_report",
]
