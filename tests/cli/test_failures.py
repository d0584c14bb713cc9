"""A machine that fails gives one line."""

import errno
import json
import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from lookeverywhere.runner import progress, threads
from lookeverywhere.runner.runner import Runner


@pytest.fixture
def search(tmp_path):
    for seed, name in enumerate(["a.csv", "b.csv"]):
        events = np.random.default_rng(seed).normal(size=(200, 2))
        options = {
            "delimiter": ",",
            "header": "\u0394\u03c6,pt",
            "comments": "",
            "encoding": "utf-8",
        }
        np.savetxt(tmp_path / name, events, **options)
    return ["search", tmp_path / "a.csv", tmp_path / "b.csv", "--method", "binned"]


def run(arguments, redirection="", **options):
    command = [sys.executable, "-m", "lookeverywhere", *arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return subprocess.run(["sh", "-c", f'exec "$@" {redirection}', "sh", *command], **options)


needs_full_device = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")  # noqa: PTH110


def assert_one_line(finished, cause):
    assert finished.returncode == 2
    assert len(finished.stderr.splitlines()) == 1
    assert cause in finished.stderr


@needs_full_device
def test_full_stdout_leaves_the_saved_result(search, tmp_path):
    finished = run([*search, "--json", "--out", tmp_path / "out"], "> /dev/full")
    assert_one_line(finished, "standard output: No space left")
    assert (tmp_path / "out/result.json").exists()
    assert_one_line(run(["--help"], "> /dev/full"), "standard output: No space left")


def test_closed_stdout_and_closed_pipe():
    assert_one_line(run(["--version"], ">&-"), "Standard output is closed")
    reader, writer = os.pipe()
    os.close(reader)
    assert_one_line(run(["--version"], stdout=writer), "Broken pipe")
    os.close(writer)


def test_a_name_that_stdout_cannot_encode_is_escaped(search):
    finished = run(search, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert (finished.returncode, finished.stderr) == (0, "")
    assert r"\u0394\u03c6" in finished.stdout


@pytest.mark.parametrize("log", [None, pytest.param("/dev/full", marks=needs_full_device)])
def test_a_lost_log_neither_stops_a_run_nor_reaches_stdout(log, search, command, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "LONG_SECONDS", 0)
    with open(log or os.devnull, "w") as file, monkeypatch.context() as patch:  # noqa: PTH123
        patch.setattr(sys, "stderr", log and file)
        finished = command(*search, "--split", "all", "--json")
    assert finished.status == 0
    assert json.loads(finished.stdout)["toys"] > 0


def fail_with(error):
    def fail(*_, **__):
        raise error

    return fail


class ThreadWithoutAStack(threading.Thread):
    start = fail_with(RuntimeError("can't start new thread"))


@pytest.mark.parametrize(
    ("owner", "name", "replacement"),
    [
        (Runner, "map", lambda *_: np.empty(2**55)),
        (Runner, "map", fail_with(OSError(errno.ENOMEM, os.strerror(errno.ENOMEM)))),
        (Runner, "map", fail_with(ImportError("x.so: failed to map segment from shared object"))),
        (Runner, "within_toy", lambda *_: np.empty(2**55)),
        (threads, "threading", SimpleNamespace(Thread=ThreadWithoutAStack)),
    ],
    ids=["array", "system", "library", "toy", "thread"],
)
def test_out_of_memory(owner, name, replacement, search, command, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, replacement)
        finished = command(*search, "--split", "all", "--jobs", 2)
    assert finished.status == 1
    assert finished.stderr.startswith("Error: Out of memory.")
    assert len(finished.stderr.splitlines()) == 1


def test_a_fault_of_the_program_keeps_its_traceback(search, command, monkeypatch):
    monkeypatch.setattr(Runner, "map", fail_with(ZeroDivisionError()))
    with pytest.raises(ZeroDivisionError):
        command(*search)
