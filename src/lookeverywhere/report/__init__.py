"""Results as text, plots, a self-contained page and exports."""

from lookeverywhere.report.exports import to_hepdata
from lookeverywhere.report.figures import plot
from lookeverywhere.report.labelling import relabelled
from lookeverywhere.report.page import as_html_fragment, write_report
from lookeverywhere.report.significance_summary import summarise_significance
from lookeverywhere.report.text import as_text
from lookeverywhere.report.workspace import to_histograms, to_pyhf

__all__ = [
    "as_html_fragment",
    "as_text",
    "plot",
    "relabelled",
    "summarise_significance",
    "to_hepdata",
    "to_histograms",
    "to_pyhf",
    "write_report",
]
