"""Results as text, plots and a self-contained page."""

from lookeverywhere.report.figures import plot
from lookeverywhere.report.page import as_html_fragment, write_report
from lookeverywhere.report.text import as_text

__all__ = ["as_html_fragment", "as_text", "plot", "write_report"]
