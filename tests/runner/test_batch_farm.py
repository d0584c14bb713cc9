"""The example as far as its jobs. examples/one_node_slurm.sh submits them to a real Slurm."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("dask_jobqueue")
EXAMPLE = Path(__file__).parents[2] / "examples" / "batch_farm.py"


def dry_run(system, folder):
    options = "gaussian --events 100 --toys 100 --out run --interface lo --dry-run"
    command = [sys.executable, EXAMPLE, system, *options.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("system", "one_core"),
    [("slurm", "#SBATCH --cpus-per-task=1"), ("htcondor", "MY.DaskWorkerCores = 1")],
)
def test_job_uses_tls_with_private_keys_and_keeps_http_on_loopback(tmp_path, system, one_core):
    finished = dry_run(system, tmp_path)
    job = finished.stdout
    assert (finished.returncode, finished.stderr) == (0, "")
    assert one_core in job.splitlines()
    assert "dask_worker tls://127.0.0.1:" in job
    assert "--nthreads 1 " in job
    assert "--dashboard-address=127.0.0.1:0" in job
    key = Path(re.search(r"--tls-key ([^\s']+)", job)[1])
    assert key.parent.stat().st_mode & 0o777 == 0o700
    assert not key.exists()


def test_folder_that_a_shell_would_misread_is_refused(tmp_path):
    folder = tmp_path / "my runs"
    folder.mkdir()
    finished = dry_run("slurm", folder)
    assert finished.returncode == 1
    assert "cannot go into a job script" in finished.stderr
