import json
import os
import resource
import signal
import struct
import time
import zlib

import numpy as np
import pytest

from lookeverywhere.errors import InputError, ToyError
from lookeverywhere.options import Run
from lookeverywhere.runner import provenance
from lookeverywhere.runner.runner import StopAfter
from lookeverywhere.verbs.frame import run_verb


def checkpoint(out):
    (path,) = out.glob("checkpoints/*.toys")
    return path


def saved_indices(out):
    """Read the documented format, without the code under test."""
    indices = []
    for path in out.glob("checkpoints/*.toys"):
        rest = path.read_bytes().partition(b"\n")[2]
        while len(rest) >= 12:
            length, checksum = struct.unpack_from("<QI", rest)
            content, rest = rest[12 : 12 + length], rest[12 + length :]
            if not 0 < length == len(content) or zlib.crc32(content) != checksum:
                break
            first, _, count = struct.unpack_from("<3q", content)
            indices += range(first, first + count)
    return sorted(indices)


def contents(out):
    return {path: path.read_bytes() for path in out.rglob("[!.]*") if path.is_file()}


def fail_at(failing):
    def before(index):
        if index == failing:
            raise RuntimeError("broken")

    return before


@pytest.fixture
def assert_resumes(small_verb):
    """Running again computes just what is not saved, and gives the result of one clean run."""

    def check(out, toys=40, **options):
        saved, computed = saved_indices(out), []
        resumed = small_verb(out, toys=toys, before=computed.append, **options)
        assert sorted(saved + computed) == saved_indices(out) == list(range(toys))
        assert resumed == small_verb(toys=toys, **options)

    return check


@pytest.fixture
def unfinished(small_verb, tmp_path):
    with pytest.raises(ToyError, match="Toy 30 of the draws failed: RuntimeError: broken"):
        small_verb(tmp_path, before=fail_at(30))
    return tmp_path


def test_toy_that_raises_loses_no_earlier_toy(unfinished, assert_resumes):
    assert saved_indices(unfinished)[:30] == list(range(30))
    assert 30 not in saved_indices(unfinished)
    assert not (unfinished / "result.json").exists()
    assert_resumes(unfinished)


def test_same_run_again_and_then_more_toys(small_verb, tmp_path, assert_resumes, capsys):
    small_verb(tmp_path)
    assert_resumes(tmp_path)
    assert_resumes(tmp_path, toys=100, jobs=1)
    assert capsys.readouterr().err == "Going on from 40 saved draws.\n"
    with pytest.raises(InputError, match="toys was 100, not 40"):
        small_verb(tmp_path)


def test_unfinished_run_can_be_ended_at_fewer_toys(small_verb, unfinished):
    assert small_verb(unfinished, toys=20, before=fail_at(0)) == small_verb(toys=20)


def test_early_stop_is_the_same_after_resuming(small_verb, tmp_path):
    stop = StopAfter(5, lambda values: values[:, 0] < 0.1)
    clean = small_verb(toys=999, stop=stop)
    with pytest.raises(ToyError):
        small_verb(tmp_path, toys=999, stop=stop, before=fail_at(len(clean.values) // 2))
    for _ in range(2):
        assert small_verb(tmp_path, toys=999, stop=stop, before=fail_at(0)) == clean


def test_run_without_a_seed_goes_on_with_the_saved_one(small_verb, tmp_path):
    with pytest.raises(ToyError):
        small_verb(tmp_path, rng=None, before=fail_at(30))
    resumed = small_verb(tmp_path, rng=None, before=fail_at(0))
    assert resumed == small_verb(rng=resumed.provenance.seed)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"rng": 1}, "seed was 0, not 1"),
        ({"scale": 2}, "scale was 1, not 2"),
        ({"events": (1.0, 2.5)}, "the data input differs"),
    ],
)
def test_another_run_is_refused_with_the_difference(small_verb, unfinished, change, named):
    before = contents(unfinished)
    with pytest.raises(InputError, match=named):
        small_verb(unfinished, **change)
    assert contents(unfinished) == before
    assert small_verb(unfinished, overwrite=True, **change) == small_verb(**change)


def test_another_release_is_refused_but_not_a_patch(small_verb, unfinished, monkeypatch):
    versions = provenance.software_versions()
    monkeypatch.setitem(versions, "scipy", versions["scipy"] + ".1")
    small_verb(unfinished)
    monkeypatch.setitem(versions, "numpy", "99.0.0")
    with pytest.raises(InputError, match=f"numpy was version {np.__version__}, not 99"):
        small_verb(unfinished, toys=50)


def test_overwrite_destroys_nothing_until_there_is_something_new(small_verb, tmp_path):
    small_verb(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ToyError):
        small_verb(tmp_path, scale=2, overwrite=True, before=lambda index: 1 / 0)
    assert contents(tmp_path) == before


def test_stopped_overwrite_goes_on_without_asking_again(small_verb, tmp_path, assert_resumes):
    small_verb(tmp_path, name="others")
    with pytest.raises(ToyError):
        small_verb(tmp_path, scale=2, overwrite=True, before=fail_at(30))
    assert_resumes(tmp_path, scale=2)
    assert json.loads((tmp_path / "result.json").read_text())["provenance"]["options"]["scale"] == 2


def test_series_are_kept_apart_by_any_name(small_verb, tmp_path):
    for name in 2 * ["../at 5 events", "../at 5 events!", "µ" * 300]:
        assert small_verb(tmp_path, name=name) == small_verb(name=name)
    assert len(list(tmp_path.glob("checkpoints/*"))) == 3


def test_one_name_for_two_series_is_refused(tmp_path):
    def compute(runner, provenance):
        return [runner.run("draws", lambda index, rng: 0, 2) for _ in range(2)]

    with pytest.raises(ValueError, match="Two series"):
        run_verb("a", compute, options={}, inputs={}, run=Run(0, 1, out=tmp_path))


def test_truncated_anywhere(unfinished, assert_resumes):
    path = checkpoint(unfinished)
    whole = path.read_bytes()
    header = whole.index(b"\n") + 1
    for size in [0, header // 2, *range(header - 1, len(whole), 29), len(whole) - 1]:
        path.write_bytes(whole[:size])
        assert_resumes(unfinished)


def test_damaged_records_are_computed_again(unfinished, assert_resumes):
    path = checkpoint(unfinished)
    whole = path.read_bytes()
    for place in range(whole.index(b"\n") + 1, len(whole), 37):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        assert_resumes(unfinished)
    path.write_bytes(whole + bytes(100))  # as a power cut can leave it
    assert_resumes(unfinished)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b'"format_version": 1', b'"format_version": 2', "newer"), (b'{"', b"\xff", "damaged")],
)
def test_unreadable_header(small_verb, unfinished, old, new, message):
    path = checkpoint(unfinished)
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        small_verb(unfinished)
    assert small_verb(unfinished, overwrite=True) == small_verb()


def test_full_disk(start_small_verb, tmp_path, assert_resumes):
    process = start_small_verb(out=tmp_path, toys=2000, seconds=0.001)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
    assert f"InputError: Cannot write {tmp_path}/checkpoints/" in process.communicate()[1]
    assert checkpoint(tmp_path).stat().st_size == 20_000
    assert len(saved_indices(tmp_path)) > 500
    assert_resumes(tmp_path, toys=2000)


def test_unusable_folder_is_refused_before_the_work(small_verb, tmp_path):
    (tmp_path / "file").touch()
    for out, cause in [("file", "it is a file"), ("file/run", "Not a directory")]:
        with pytest.raises(InputError, match=f"Cannot write to .*{out}: {cause}"):
            small_verb(tmp_path / out, before=fail_at(0))


def test_result_that_cannot_be_read_is_kept(small_verb, unfinished):
    (unfinished / "result.json").write_text("{}")
    with pytest.raises(InputError, match="not a lookeverywhere result"):
        small_verb(unfinished, before=fail_at(30))
    assert small_verb(unfinished, overwrite=True) == small_verb()


@pytest.mark.parametrize("bad", [{"jobs": 0}, {"jobs": 10**6}, {"rng": -1}, {"rng": "one"}])
def test_bad_option_leaves_no_folder(small_verb, tmp_path, bad):
    with pytest.raises(InputError, match="whole number"):
        small_verb(tmp_path / "run", **bad)
    assert not (tmp_path / "run").exists()


def test_sigkill_at_random_moments(start_small_verb, tmp_path, assert_resumes):
    for delay in np.random.default_rng(0).uniform(0, 0.3, 6):
        saved = set(saved_indices(tmp_path))
        process = start_small_verb(out=tmp_path, toys=2000, seconds=0.06)
        first = process.stdout.readline()
        time.sleep(delay)
        process.kill()
        started = set(map(int, (first + process.stdout.read()).split()))
        assert process.wait() == -signal.SIGKILL
        assert not started & saved
        assert saved <= set(saved_indices(tmp_path))
        # These toys go one to a chunk, and each of two threads has two chunks in hand.
        assert len(started - set(saved_indices(tmp_path))) <= 4
    assert saved_indices(tmp_path)
    assert_resumes(tmp_path, toys=2000)


def test_second_run_is_refused_and_ctrl_c_keeps_the_first(
    small_verb, start_small_verb, tmp_path, assert_resumes, wait_until
):
    process = start_small_verb(out=tmp_path, toys=40, seconds=0.06, hang_from=6)
    wait_until(lambda: len(saved_indices(tmp_path)) == 6)
    for overwrite in (False, True):
        with pytest.raises(InputError, match="Another run is using"):
            small_verb(tmp_path, overwrite=overwrite)
    os.killpg(process.pid, signal.SIGINT)
    assert "run the same command again" in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert saved_indices(tmp_path) == list(range(6))
    assert_resumes(tmp_path)
