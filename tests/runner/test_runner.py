import os
import re
import signal
import sys
import threading
import time
import tracemalloc
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookeverywhere.errors import InputError, ToyError
from lookeverywhere.runner import progress
from lookeverywhere.runner.chunks import Series
from lookeverywhere.runner.runner import Runner, StopAfter
from lookeverywhere.runner.tally import Tally

INLINE = Runner.within_toy(np.random.default_rng(0))
every_runner = pytest.mark.parametrize(
    "runner", [Runner(7, 1), Runner(7, 2), Runner(7, 5), INLINE], ids=["1", "2", "5", "inline"]
)


def uniform(index, rng):
    return rng.random()


def one_by_one(seed, name, toy, count):
    key = zlib.crc32(name.encode())
    return np.array([toy(i, np.random.default_rng([seed, key, i])) for i in range(count)])


@every_runner
@pytest.mark.parametrize("shape", [(), (0,), (3, 2), (100_000,)])
def test_values_are_those_of_a_plain_loop(runner, shape):
    def toy(index, rng):
        return index + rng.random(shape)

    values = runner.run("draws", toy, 23)
    np.testing.assert_array_equal(values, one_by_one(runner.seed, "draws", toy, 23), strict=True)


@every_runner
def test_no_toys(runner):
    assert runner.run("draws", uniform, 0).shape == (0,)


@every_runner
@pytest.mark.parametrize(("hits", "rate"), [(1, 1.0), (10, 0.5), (10, 0.01), (500, 0.01)])
def test_early_stop_is_in_index_order_and_wastes_little(runner, hits, rate):
    calls = []

    def toy(index, rng):
        calls.append(index)
        return rng.random()

    values = runner.run("draws", toy, 3000, stop=StopAfter(hits, lambda values: values < rate))
    expected = one_by_one(runner.seed, "draws", uniform, 3000)
    where = np.flatnonzero(expected < rate)
    end = where[hits - 1] + 1 if len(where) >= hits else 3000
    np.testing.assert_array_equal(values, expected[:end])
    assert len(set(calls)) == len(calls) <= 1.25 * end + 2 * runner.jobs


@every_runner
def test_a_toy_can_hold_several_hits(runner):
    values = runner.run("batches", lambda index, rng: index, 99, stop=StopAfter(12, np.int64))
    assert list(values) == [0, 1, 2, 3, 4, 5]


@given(
    st.randoms(use_true_random=False), st.integers(1, 12), st.sets(st.integers(0, 59), max_size=2)
)
def test_outcome_is_the_same_in_any_order_of_arrival(random, hits, failing):
    """Also after a restart from any of the chunks, with some of them saved twice."""
    series = Series("draws", lambda index, rng: np.nan if index in failing else rng.random(), 0)
    stop = StopAfter(hits, lambda values: values < 0.2)
    saved = []
    for _ in range(2):
        tally, in_flight = Tally(series, 60, stop), []
        tally.restore(random.choices(saved, k=len(saved)))
        while not tally.is_complete:
            while len(in_flight) < 4 and (asked := tally.take(4, most=random.randint(1, 9))):
                in_flight.append(series.compute(asked, time_limit=random.choice([0, 60])))
            chunk = in_flight.pop(random.randrange(len(in_flight)))
            tally.record(chunk)
            saved.append((chunk.asked.start, chunk.values))

        expected = one_by_one(0, "draws", uniform, 60)
        end = min(60, np.searchsorted(np.cumsum(expected < 0.2), hits) + 1)
        if min(failing, default=end) < end:
            with pytest.raises(ToyError, match=f"Toy {min(failing)} of"):
                tally.values()
        else:
            np.testing.assert_array_equal(tally.values(), expected[:end])


@every_runner
def test_first_toy_that_raises_is_named(runner):
    with pytest.raises(ToyError, match="Toy 37 of the draws failed: ZeroDivisionError") as caught:
        runner.run("draws", lambda index, rng: 1 / (index < 37), 1000)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@every_runner
@pytest.mark.parametrize(
    ("value", "cause"),
    [([1, np.nan], "NaN"), ([1, None], "NaN"), (1, "shape"), ("a", "ValueError")],
)
def test_unusable_value_stops_the_run(runner, value, cause):
    with pytest.raises(ToyError, match=f"Toy 137 of the draws failed: .*{cause}"):
        runner.run("draws", lambda index, rng: value if index == 137 else [1, 2], 200)


@every_runner
def test_minus_infinity_is_a_value(runner):
    assert list(runner.run("draws", lambda index, rng: -np.inf, 3)) == [-np.inf] * 3


@every_runner
def test_input_error_stays_one_through_nested_toys(runner):
    def refuse(index, rng):
        raise InputError("Too few events.")

    with pytest.raises(InputError) as caught:
        runner.run("outer", lambda index, rng: Runner.within_toy(rng).run("inner", refuse, 2), 5)
    assert str(caught.value) == "Too few events."


def test_values_beyond_any_memory_are_refused():
    with pytest.raises(InputError, match="do not fit in memory"):
        Runner(0).run("draws", uniform, 10**18)


def test_toys_within_a_toy_stay_on_its_thread():
    threads = INLINE.run("draws", lambda index, rng: threading.get_native_id(), 3)
    assert {*threads, *INLINE.map(lambda _: threading.get_native_id(), "ab")} == {
        threading.get_native_id()
    }


def test_jobs_toys_run_at_once():
    together = threading.Barrier(3, timeout=60)
    assert sorted(Runner(0, 3).run("draws", lambda index, rng: together.wait(), 3)) == [0, 1, 2]


@every_runner
def test_map_keeps_order_and_errors(runner):
    assert runner.map(lambda x: time.sleep(x / 500) or x, iter([5, 0, 3, 1])) == [5, 0, 3, 1]
    assert runner.map(print, []) == []
    with pytest.raises(ZeroDivisionError):
        runner.map(lambda x: 1 / x, [1, 0, 2])


def test_memory_is_little_more_than_the_values():
    tracemalloc.start()
    values = Runner(0, 2).run("draws", lambda index, rng: np.zeros(1000), 10_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * values.nbytes


@pytest.mark.parametrize("call", ["run('draws', hang, 4)", "map(hang, range(4))"])
def test_ctrl_c_does_not_wait_for_long_work(start, call):
    process = start(
        "-c",
        "import time\nfrom lookeverywhere.runner.runner import Runner\n"
        f"def hang(*_): print(flush=True); time.sleep(3600)\nRunner(0, 1).{call}",
    )
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]


def test_interrupt_ends_the_toys_in_progress(wait_until):
    threads = []

    def toy(index, rng):
        if index == 0:
            wait_until(lambda: threads)
            raise KeyboardInterrupt
        threads.append(threading.current_thread())
        while True:
            time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        Runner(0, 2).run("draws", toy, 2)
    wait_until(lambda: not threads[0].is_alive())


def test_failure_does_not_wait_for_the_toys_within_other_toys(wait_until):
    inner_toys = []

    def toy(index, rng):
        if index == 0:
            wait_until(lambda: inner_toys)
            return np.nan
        inner = Runner.within_toy(rng)
        return inner.run("inner", lambda *_: inner_toys.append(time.sleep(0.01)) or 0, 10_000)[0]

    with pytest.raises(ToyError):
        Runner(0, 2).run("outer", toy, 2)
    assert len(inner_toys) < 10_000


def test_libraries_have_one_thread_in_toys_and_their_own_afterwards(start, monkeypatch):
    for name in [name for name in os.environ if name.endswith("_NUM_THREADS")]:
        monkeypatch.delenv(name)
    script = """
import os, threadpoolctl
from lookeverywhere.runner.runner import Runner, available_cores
def threads(*_):
    import sklearn.ensemble  # first loads OpenMP and SciPy's BLAS
    pools = threadpoolctl.threadpool_info()
    assert {pool["user_api"] for pool in pools} == {"blas", "openmp"}
    return [pool["num_threads"] for pool in pools]
assert (Runner(0, 1).run("draws", threads, 2) == 1).all()
assert set(threads()) == {available_cores()} and "OMP_NUM_THREADS" not in os.environ
assert (Runner(0, 2).run("draws", threads, 8) == 1).all()
assert set(Runner(0, 2).map(lambda _: max(threads()), range(8))) == {1}
"""
    process = start("-c", script)
    assert process.communicate()[1] == ""


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "LONG_SECONDS", 0.05)


def slow(index, rng):
    time.sleep(0.005)
    return 0


def test_expected_time_is_said_once_and_no_bar_in_a_log(impatient, capsys):
    Runner(0, 2).run("permutations", slow, 100)
    out, err = capsys.readouterr()
    assert out == ""
    assert re.fullmatch(r"\d+ permutations to go: about \d+ seconds on 2 cores\.\n", err)


def test_bar_on_a_terminal(impatient, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    Runner(0, 2).run("[/b] permutations", slow, 20)
    out, err = capsys.readouterr()
    assert out == ""
    assert "[/b] permutations" in err
    assert "20/20" in err


def test_short_runs_and_toys_within_toys_are_silent(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(progress, "LONG_SECONDS", 0)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 600)
    Runner(0, 2).run("draws", slow, 10)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    INLINE.run("draws", slow, 10)
    assert capsys.readouterr() == ("", "")
