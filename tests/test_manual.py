"""Run the manual's examples, and check that it names what exists."""

import inspect
import re
import runpy
import shlex
import sys
from pathlib import Path
from string import Template

import pytest
import typer

import lookeverywhere as le
from lookeverywhere.cli.app import VERBS, app

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def run_page(page, command=None):
    """Python and `lookeverywhere` blocks run in order. A text block quotes the last output."""
    namespace, variables, output, ran = {}, {}, "", 0
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            exec(block, namespace)
            ran += 1
        elif language == "text":
            assert block.split("\n")[0].split(":")[0] in " ".join(output.split())
        elif language == "sh" and command:
            for line in block.replace("\\\n", " ").splitlines():
                first, *arguments = shlex.split(
                    Template(line).safe_substitute(variables), comments=True
                )
                if "=" in first:
                    variables.update([first.split("=", 1)])
                elif first == "lookeverywhere":
                    finished = command(*arguments)
                    assert finished.status == 0, finished.stderr
                    output, ran = finished.stdout, ran + 1
    assert ran


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/tutorial-search.md", "docs/tutorial-simulation.md", "docs/publishing.md"],
)
def test_examples_on_generated_events(page, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(ROOT / page, command)


@pytest.mark.parametrize("page", ["bdt.md", "limits.md", "scan.md", "significance.md", "train.md"])
def test_python_examples(page):
    run_page(ROOT / "docs" / page)


def test_the_dimuon_tutorial(real_data, command, tmp_path, monkeypatch):
    (tmp_path / "MuRun2010B_0.csv").symlink_to(real_data.resolve() / "cms/MuRun2010B_0.csv")
    monkeypatch.chdir(tmp_path)
    run_page(ROOT / "docs/tutorial-dimuons.md", command)


def test_the_script_for_the_papers_figures(tmp_path, monkeypatch, no_report):
    arguments = str(tmp_path), "--size", "tiny", "--figures", "3", "4", "5"
    monkeypatch.setattr(sys, "argv", ["script", *arguments])
    runpy.run_path(str(ROOT / "examples/look_everywhere_figures.py"), run_name="__main__")
    assert len(list(tmp_path.glob("figure-*.png"))) == 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in titles]


@pytest.mark.parametrize("verb", VERBS)
def test_the_reference_names_every_option(verb):
    # Names count only whole, and only where the page sets them as code.
    code = " ".join(re.findall(r"`([^`]+)`", (ROOT / "docs/reference.md").read_text()))
    named = set(re.findall(r"[\w-]+", code))
    flags = typer.main.get_command(app).commands[verb].params
    assert not {name for flag in flags for name in flag.opts if name.startswith("--")} - named
    if verb != "score":
        parameters = inspect.signature(getattr(le, verb)).parameters.values()
        keywords = {each.name for each in parameters if each.kind != each.VAR_KEYWORD}
        as_keywords = {re.sub("^--(no-)?", "", name).replace("-", "_") for name in named}
        assert not keywords - as_keywords


def test_the_reference_names_no_option_that_does_not_exist():
    commands = typer.main.get_command(app).commands.values()
    flags = {
        n for each in commands for flag in each.params for n in flag.opts + flag.secondary_opts
    }
    named = re.findall(r"(?<![\w-])--\w[\w-]*", (ROOT / "docs/reference.md").read_text())
    assert not set(named) - flags - {"--help"}
