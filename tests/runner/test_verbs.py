"""What the runner promises, through the real verbs and the command."""

import os
import signal
import time

import numpy as np
import pytest

import lookeverywhere as le

BDT = {"method": "bdt", "split": "kfold", "folds": 2}
BACKGROUND = np.random.default_rng(0).normal(size=(1200, 2))
SIGNAL = np.random.default_rng(1).normal(1.5, 0.1, size=(100, 2))
DATA, TEMPLATE = np.vstack([BACKGROUND[:400], SIGNAL[:40]]), BACKGROUND[400:]

VERBS = {
    "kernel search": lambda size, **run: le.search(DATA, TEMPLATE, toys=100 * size, **run),
    "permutations": lambda size, **run: le.search(DATA, TEMPLATE, toys=20 * size, **BDT, **run),
    "calibrate": lambda size, **run: le.calibrate(
        BACKGROUND, events=300, toys=20 * size, **BDT, **run
    ),
    "inject": lambda size, **run: le.inject(
        BACKGROUND, SIGNAL, events=300, signal_events=[0, 30], repeats=size, toys=10 * size,
        **BDT, **run
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", VERBS)
def test_same_bits_on_threads_on_dask_and_extended(name, client, tmp_path, no_report, capsys):
    verb = VERBS[name]
    expected = verb(2, rng=0, jobs=1)
    assert verb(2, rng=0, jobs=2) == expected
    verb(1, rng=0, client=client, out=tmp_path)
    assert verb(2, rng=0, client=client, out=tmp_path) == expected
    assert "Going on from" in capsys.readouterr().err


def test_command_killed_and_interrupted_ends_with_the_same_bits(
    start, command, tmp_path, wait_until, no_report
):
    arguments = ["calibrate", "gaussian", "--events", "300", "--out", tmp_path]
    arguments += [f"--{name}={value}" for name, value in BDT.items()]

    def saved_bytes():
        return sum(path.stat().st_size for path in tmp_path.glob("checkpoints/*.toys"))

    delays = np.random.default_rng(0).uniform(0, 0.1, 2)
    for ending, delay in zip([signal.SIGKILL, signal.SIGINT], delays, strict=True):
        enough = saved_bytes() + 1000
        process = start("-m", "lookeverywhere", *arguments, "--toys", 10**6)
        wait_until(lambda: saved_bytes() > enough)  # noqa: B023
        time.sleep(delay)
        os.killpg(process.pid, ending)
        output, errors = process.communicate(timeout=60)
    assert (process.returncode, output) == (130, "")
    assert "run the same command again" in errors.splitlines()[-1]

    refused = command(*arguments, "--seed", 1)
    assert refused.status == 2
    assert "seed was 0, not 1" in refused.stderr
    toys = saved_bytes() // 8  # more than are saved
    finished = command(*arguments, "--toys", toys)
    assert "Going on from" in finished.stderr
    assert le.load(tmp_path) == le.calibrate("gaussian", events=300, toys=toys, rng=0, **BDT)
