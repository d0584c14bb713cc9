import os
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

from lookeverywhere.cli.app import main

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public samples that docs/data.md lists."""
    if not os.environ.get("LOOKEVERYWHERE_DATA"):
        pytest.skip("LOOKEVERYWHERE_DATA is not set to the folder of public samples")
    return Path(os.environ["LOOKEVERYWHERE_DATA"])


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str


@pytest.fixture
def command(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        return Finished(exit.value.code, *capsys.readouterr())

    return run
