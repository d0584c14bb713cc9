"""A result as one self-contained HTML page, with its plots as PDF files beside it."""

import base64
import io
import re
from pathlib import Path
from typing import TYPE_CHECKING

from lookeverywhere.files.atomic import atomic_write
from lookeverywhere.report.figures import PANEL_INCHES, draw, panels_of
from lookeverywhere.report.panel import Panel
from lookeverywhere.results.base import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPORT_FILE = "report.html"


def write_report(result: Result, folder: Path) -> None:
    plots = []
    for panel in panels_of(result):
        figure = _figure(panel)
        plots.append((panel, _data_url(figure)))
        with atomic_write(folder / f"{panel.name}.pdf") as file:
            figure.savefig(file, format="pdf")
    page = folder / REPORT_FILE
    # A replaced report's plots would pass for this one's.
    earlier = (
        re.findall(r'<figure id="([\w-]+)"', page.read_text("utf-8", "replace"))
        if page.exists()
        else []
    )
    for name in set(earlier) - {panel.name for panel, _ in plots}:
        (folder / f"{name}.pdf").unlink(missing_ok=True)
    with atomic_write(page) as file:
        file.write(_render("page.html", result, plots).encode())


def as_html_fragment(result: Result) -> str:
    """The page's content without its frame, for a notebook."""
    plots = [(panel, _data_url(_figure(panel))) for panel in panels_of(result)]
    return _render("result.html", result, plots)


def _figure(panel: Panel) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=PANEL_INCHES)
    # Fixed margins: a layout engine would draw every plot twice.
    draw(panel, figure.add_axes((0.15, 0.15, 0.81, 0.77)))
    return figure


def _data_url(figure: "Figure") -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _render(template: str, result: Result, plots: list[tuple[Panel, str]]) -> str:
    import jinja2

    loader = jinja2.PackageLoader("lookeverywhere.report")
    page = jinja2.Environment(loader=loader, autoescape=True).get_template(template)
    return page.render(result=result, summary=result.summary(), plots=plots)
