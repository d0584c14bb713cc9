"""A result as one self-contained HTML page, with its plots as PDF files beside it."""

import base64
import io
import re
from pathlib import Path

from lookeverywhere.files.atomic import atomic_write
from lookeverywhere.report.figures import lay_out, panels_of
from lookeverywhere.report.panel import Panel
from lookeverywhere.results.base import Result

REPORT_FILE = "report.html"


def write_report(result: Result, folder: Path) -> None:
    plots = _plots(result, folder)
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
    return _render("result.html", result, _plots(result))


def _plots(result: Result, folder: Path | None = None) -> list[tuple[Panel, str]]:
    """Each panel with its image as a URL. With a `folder`, they are saved there as PDF too."""
    from matplotlib.figure import Figure

    from lookeverywhere.report.style import freeze_ticks, paper_style

    plots = []
    with paper_style():
        for panel in (panel for panel in panels_of(result) if panel.in_report):
            figure, image = lay_out([panel], result.labels, Figure()), io.BytesIO()
            freeze_ticks(figure)
            figure.savefig(image, format="svg", metadata={"Date": None})
            encoded = base64.b64encode(image.getvalue()).decode()
            plots.append((panel, f"data:image/svg+xml;base64,{encoded}"))
            if folder is not None:
                with atomic_write(folder / f"{panel.name}.pdf") as file:
                    figure.savefig(file, format="pdf")
    return plots


def _render(template: str, result: Result, plots: list[tuple[Panel, str]]) -> str:
    import jinja2

    loader = jinja2.PackageLoader("lookeverywhere.report")
    page = jinja2.Environment(loader=loader, autoescape=True).get_template(template)
    return page.render(result=result, summary=result.summary(), plots=plots)
