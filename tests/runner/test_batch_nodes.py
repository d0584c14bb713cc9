"""Machines with a share of the cores, and file systems without locks."""

import builtins
import errno
import io
import os

import pytest

from lookeverywhere.runner.cores import check_jobs

fcntl = pytest.importorskip("fcntl")


@pytest.mark.parametrize(
    ("files", "allowed", "cores"),
    [
        ({"cpu.max": "400000 100000"}, 64, 4),
        ({"cpu.max": "50000 100000"}, 64, 1),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 64, 3),
        ({"cpu.max": "max 100000"}, 64, 64),
        ({"cpu.max": "800000 100000"}, 5, 5),
    ],
)
def test_default_jobs_honour_quota_and_affinity(files, allowed, cores, monkeypatch):
    files = {f"/sys/fs/cgroup/{name}": text for name, text in files.items()}
    check_jobs(None)  # imports while files still open
    with monkeypatch.context() as patch:
        patch.delenv("LOKY_MAX_CPU_COUNT", raising=False)
        patch.setattr(os, "cpu_count", lambda: 64)
        patch.setattr(os, "sched_getaffinity", lambda _: range(allowed), raising=False)
        patch.setattr(os.path, "exists", files.__contains__)
        patch.setattr(builtins, "open", lambda path: io.StringIO(files[path]))
        found = check_jobs(None)
    assert found == cores


@pytest.mark.parametrize("code", ["ENOLCK", "ENOSYS", "EOPNOTSUPP"])
def test_out_works_without_locks(code, small_verb, tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(getattr(errno, code), code)

    monkeypatch.setattr(fcntl, "flock", flock)
    small_verb(tmp_path, toys=10)
    (tmp_path / ".lock").write_text("1\nanother-node\n")  # as a killed run could leave it
    assert small_verb(tmp_path) == small_verb()
