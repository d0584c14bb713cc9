import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from unittest import mock

import pytest

SCRIPT = Path(__file__).with_name("small_verb.py")


@pytest.fixture(scope="session")
def small_verb():
    # Absent from sys.modules, its functions travel to Dask workers by value.
    spec = spec_from_file_location("small_verb", SCRIPT)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.small_verb


@contextmanager
def local_cluster():
    pytest.importorskip("distributed")
    from lookeverywhere.runner.cluster import connect

    # Dask sets its workers' variables in this process too.
    with mock.patch.dict(os.environ), connect("local", 2) as client:
        yield client


@pytest.fixture(scope="module")
def client():
    """Shared by a file's tests, so none of them may harm its workers."""
    with local_cluster() as client:
        yield client


@pytest.fixture
def own_client():
    """For a test that kills workers, which do not always come back."""
    with local_cluster() as client:
        yield client


@pytest.fixture
def start():
    """Start Python with these arguments, in a process group of its own as a shell would."""
    processes = []

    def start(*arguments):
        # A shell's background jobs ignore Ctrl-C, and so would their children without a handler.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        processes.append(
            subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                process_group=0,
            )
        )
        return processes[-1]

    yield start
    for process in processes:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        process.stdout.close()
        process.stderr.close()


@pytest.fixture
def start_small_verb(start):
    return lambda **options: start(SCRIPT, json.dumps(options, default=str))


@pytest.fixture
def wait_until():
    def wait_until(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait_until
