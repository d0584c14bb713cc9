"""Calibrate a 5-fold BDT search on a Slurm or HTCondor farm. Copy this file and adapt it.

    python batch_farm.py slurm background.parquet --events 120000 --toys 100000 \\
        --workers 200 --interface ib0 --out calibration

Run it on a machine that can submit jobs, from a folder that the jobs can read. If it is stopped,
the same command goes on from the toys saved in --out. docs/long-runs.md explains the settings.
"""

import argparse
import re
import sys
from pathlib import Path

from dask_jobqueue import HTCondorCluster, SLURMCluster
from distributed import Client

import lookeverywhere as le


def farm(options):
    """A Dask scheduler in this process, whose workers are batch jobs of one core each."""
    private = Path(plain(str(Path.cwd() / "dask-jobs")))  # for the jobs' keys and logs
    private.mkdir(mode=0o700, exist_ok=True)
    settings = {
        "cores": 1,
        "processes": 1,
        "memory": options.memory,
        # The farm replaces dead jobs. Dask's nanny would also slow down memory allocation.
        "nanny": False,
        "log_directory": str(private),
        # Without TLS, any user of the farm could run code as you. The keys last for this run.
        "security": True,
        "shared_temp_directory": str(private),
        "interface": options.interface,
        # Dask's HTTP servers have no TLS, and listen even with the dashboard off.
        "scheduler_options": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "worker_extra_args": [
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
            "--memory-limit=0",  # the farm enforces it; Dask would pause the worker for good
        ],
    }
    if options.system == "slurm":
        return SLURMCluster(queue=options.partition, walltime="04:00:00", **settings)
    return HTCondorCluster(disk="1GB", **settings)


def plain(text):
    """dask-jobqueue puts its settings into job scripts without quoting them."""
    if not re.fullmatch(r"[\w./+,:@-]+", text):
        sys.exit(f"Error: {text!r} cannot go into a job script. Avoid spaces and shell characters.")
    return text


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("system", choices=["slurm", "htcondor"])
    parser.add_argument("background", help="a file of background events, or 'gaussian'")
    parser.add_argument("--events", type=int, required=True, help="events per sample")
    parser.add_argument("--toys", type=int, required=True, help="number of pseudo-experiments")
    parser.add_argument("--out", required=True, help="folder for checkpoints and the result")
    parser.add_argument("--interface", type=plain, required=True, help="network to the nodes")
    parser.add_argument("--workers", type=int, default=100, help="number of jobs (default: 100)")
    parser.add_argument("--memory", default="2GB", help="of each job (default: 2GB)")
    parser.add_argument("--partition", type=plain, help="of Slurm")
    parser.add_argument("--dry-run", action="store_true", help="print a job, and submit nothing")
    options = parser.parse_args()
    if options.partition and options.system != "slurm":
        parser.error("--partition applies to Slurm only")
    return options


def main():
    options = parse_options()
    with farm(options) as cluster:
        if options.dry_run:
            print(cluster.job_script())
            return
        # Unlike `scale`, this submits a new job for each one that is killed or runs out of time.
        cluster.adapt(minimum_jobs=options.workers, maximum_jobs=options.workers)
        with Client(cluster) as client:
            calibration = le.calibrate(
                options.background,
                events=options.events,
                toys=options.toys,
                method="bdt",
                split="kfold",
                rng=0,
                client=client,
                out=options.out,
            )
    print(calibration)


if __name__ == "__main__":
    try:
        main()
    except (le.InputError, le.ToyError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
