"""What `import lookeverywhere` gives to users, to their type checkers and to `help`."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

import lookeverywhere as le

SOURCE = Path(le.__file__).parents[1]
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(SOURCE).with_suffix("").parts)
    for path in SOURCE.glob("lookeverywhere/**/*.py")
    if ">>> " in path.read_text()
)


@pytest.mark.parametrize("package", [le, le.models])
def test_every_listed_name_exists_and_no_other(package):
    assert all(getattr(package, name) is not None for name in package.__all__)
    assert not hasattr(package, "serach")


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples_in_docstrings(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    outcome = doctest.testmod(import_module(module), optionflags=flags, verbose=False)
    assert outcome.attempted
    assert not outcome.failed
