"""Whatever has become of Numba's cache, a kernel gives the answer of today's source."""

import os
import shutil
import subprocess
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import numba
import pytest

from lookeverywhere import jit

CALLER = """
from lookeverywhere.jit import compiled
from lookeverywhere.inner import (
    callee,
)
add = callee.add
@compiled
def answer(x):
    return add(x)
"""
CALLEE = """
from lookeverywhere.inner.constants import STEP
from lookeverywhere.jit import compiled
@compiled
def add(x):
    return x + STEP
"""


@pytest.fixture
def new_process(tmp_path, monkeypatch):
    """Imports a kernel afresh, and gives its answers and the number that came from the cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    source = tmp_path / "one_kernel.py"
    source.write_text("from lookeverywhere.jit import compiled\n@compiled\ndef f(x): return x + 1")

    def run():
        spec = spec_from_file_location("one_kernel", source)
        module = module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "one_kernel", module)
        spec.loader.exec_module(module)
        return [module.f(1), module.f(0.5)], module.f.stats.cache_hits.total()

    return run


def flip_a_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda own, other: b"",
        lambda own, other: own[:-100],
        lambda own, other: flip_a_bit(own),
        lambda own, other: other,
    ],
    ids=["empty", "cut short", "one bit", "swapped"],
)
def test_damaged_files_are_compiled_again_and_replaced(new_process, tmp_path, damage):
    assert new_process() == ([2, 1.5], 0)
    files = list(tmp_path.glob("cache/*/*"))
    contents = [file.read_bytes() for file in files]
    for file, own, other in zip(files, contents, contents[::-1], strict=True):
        file.write_bytes(damage(own, other))
    assert new_process() == ([2, 1.5], 0)
    assert new_process() == ([2, 1.5], 2)


@pytest.mark.parametrize(
    "block",
    [Path.mkdir, lambda file: file.symlink_to(file)],
    ids=["folder", "loop"],
)
def test_files_that_cannot_be_read_or_written_cost_only_time(new_process, tmp_path, block):
    new_process()
    for file in list(tmp_path.glob("cache/*/*")):
        file.unlink()
        block(file)
    assert new_process() == ([2, 1.5], 0)


@pytest.fixture
def installation(tmp_path):
    """A package with our decorator, in which a kernel calls one in another file."""
    package = tmp_path / "lookeverywhere"
    (package / "inner").mkdir(parents=True)
    shutil.copy(jit.__file__, package)
    files = {"__init__": "", "version": "__version__ = '1'", "caller": CALLER}
    files |= {"inner/__init__": "", "inner/callee": CALLEE, "inner/constants": "STEP = 1"}
    for name, text in files.items():
        (package / f"{name}.py").write_text(text)
    return package


def answer_and_hits(package, before=""):
    script = (
        "from lookeverywhere.caller import answer as f; print(f(10), f.stats.cache_hits.total())"
    )
    unset = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    environment |= {"HOME": str(package / "version.py"), "PYTHONPATH": str(package.parent)}
    command = [sys.executable, "-B", "-c", before + script]
    return tuple(map(int, subprocess.check_output(command, env=environment).split()))


def test_an_upgrade_never_runs_the_old_code(installation):
    assert answer_and_hits(installation) == (11, 0)
    assert answer_and_hits(installation) == (11, 1)
    (installation / "inner/callee.py").write_text(CALLEE.replace("x + STEP", "x - STEP"))
    assert answer_and_hits(installation) == (9, 0)

    # A constant two imports away changes, and the disk is too full to save the new code.
    (installation / "inner/constants.py").write_text("STEP = 5")
    quota = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); "
    assert answer_and_hits(installation, quota) == (5, 0)
    assert answer_and_hits(installation) == (5, 0)


def test_no_folder_for_the_cache(installation):
    for folder in (installation, installation / "inner"):
        (folder / "__pycache__").touch()  # a plain file blocks the folder even for root
    assert answer_and_hits(installation) == (11, 0)
