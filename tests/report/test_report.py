import re

import numpy as np
import pytest
from matplotlib import pyplot

import lookeverywhere as le

NAMES = ["<script>alert(1)</script>", "[bold]$x^$\x1b[31m"]


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    data, template = rng.normal(size=(2, 2, 2000))
    data[:, :150] = rng.normal(1, 0.1, (2, 150))
    return le.search(*(dict(zip(NAMES, x, strict=True)) for x in (data, template)), rng=0)


def test_users_text_stays_text_in_the_page(result, tmp_path):
    result.save(tmp_path)
    for page in ((tmp_path / "report.html").read_text(), result._repr_html_()):
        assert "<script" not in page
        assert "&lt;script&gt;alert(1)&lt;/script&gt;" in page
        assert result.summary().verdict in page
        assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:"}


def test_users_text_stays_text_in_the_terminal(result):
    assert "[bold]$x^$\\x1b[31m" in repr(result)
    assert "\x1b" not in repr(result)


def test_plots_go_on_the_users_axes(result):
    figure, ax = pyplot.subplots()
    assert result.plot("feature-2", ax=ax) is figure
    assert figure.axes[-1].get_xlabel().startswith(r"[bold]\$x^\$")
    assert len(result.plot().axes) == 9  # four of the five have a ratio
    with pytest.raises(le.InputError, match="null"):
        result.plot("nul")
