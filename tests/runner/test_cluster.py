import os
import signal
import socket
import threading
import time

import numpy as np
import pytest

from lookeverywhere.errors import InputError, ToyError
from lookeverywhere.runner.provenance import software_versions
from lookeverywhere.runner.runner import Runner, StopAfter

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
cluster = pytest.importorskip("lookeverywhere.runner.cluster")


def shipments(client):
    names = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    return [name for plugins in names for name in plugins if name.startswith("lookeverywhere")]


def test_same_bits_as_on_threads(small_verb, client, tmp_path):
    stop = StopAfter(20, lambda values: values[:, 0] < 0.1)
    assert small_verb(toys=999, stop=stop, client=client) == small_verb(toys=999, stop=stop)
    small_verb(tmp_path, toys=300, client=client)
    assert small_verb(tmp_path, toys=600) == small_verb(toys=600, jobs=1)
    assert small_verb(tmp_path, toys=900, client=client) == small_verb(toys=900)


def test_events_reach_each_worker_once_and_leave_afterwards(client, tmp_path):
    class Toy:
        def __init__(self):
            self.events = np.ones(10**6)

        def __setstate__(self, state):
            with (tmp_path / "arrivals").open("a") as log:
                print(os.getpid(), file=log)

        def __call__(self, index, rng):
            import threadpoolctl

            pools = threadpoolctl.threadpool_info()
            trims = "MALLOC_TRIM_THRESHOLD_" in os.environ
            return os.getpid(), max(pool["num_threads"] for pool in pools), trims

    pids, threads, trims = Runner(0, client=client).run("draws", Toy(), 200).T
    assert sorted(map(int, (tmp_path / "arrivals").read_text().split())) == sorted(set(pids))
    assert len(set(pids)) == 2
    assert set(threads) == {1}
    assert not trims.any()
    assert not shipments(client)


def test_failures_come_back_with_index_and_cause(client):
    class Unpicklable(Exception):
        def __init__(self):
            super().__init__("no good", threading.Lock())

    def toy(index, rng):
        if index >= 17:
            raise Unpicklable
        return 0

    with pytest.raises(ToyError, match=r"Toy 17 of the draws failed: Unpicklable: .*no good"):
        Runner(0, client=client).run("draws", toy, 100)


def test_toy_that_cannot_travel(client, tmp_path, monkeypatch):
    lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be sent to Dask workers"):
        Runner(0, client=client).run("draws", lambda index, rng: lock.locked(), 3)

    (tmp_path / "only_here.py").write_text("def toy(index, rng): return 0")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="No module named 'only_here'"):
        Runner(0, client=client).run("draws", __import__("only_here").toy, 3)


def test_vanished_client_leaves_no_events_on_the_workers(client, wait_until):
    series = cluster.Series("draws", lambda index, rng: 0, 0)
    with distributed.Client(client.cluster, set_as_default=False) as other:
        cluster.DaskWorkers(other, series).__enter__()
        assert len(shipments(client)) == 2
    wait_until(lambda: not shipments(client))
    with pytest.raises(InputError, match="connection to the Dask scheduler is lost"):
        Runner(0, client=other).run("draws", series.toy, 3)


def test_every_worker_killed(small_verb, own_client, tmp_path):
    doomed = set(own_client.run(os.getpid).values())

    def before(index):
        if index >= 100 and os.getpid() in doomed:
            os.kill(os.getpid(), signal.SIGKILL)

    assert small_verb(tmp_path, toys=500, before=before, client=own_client) == small_verb(toys=500)
    own_client.wait_for_workers(2, timeout=120)
    assert not doomed & set(own_client.run(os.getpid).values())


def test_a_worker_that_is_lost_just_after_its_result(small_verb, client, monkeypatch):
    fetch, lost = distributed.Future._result, []

    async def fetch_and_lose(future, **options):
        result = await fetch(future, **options)
        if not lost:
            lost.append(future.key)
            future._state.lose()
        return result

    monkeypatch.setattr(distributed.Future, "_result", fetch_and_lose)
    assert small_verb(client=client) == small_verb()
    assert lost


def test_toy_that_kills_every_worker_stops_the_run(own_client, monkeypatch):
    monkeypatch.setattr(own_client.cluster.scheduler, "allowed_failures", 0)
    monkeypatch.setattr(cluster, "ATTEMPTS", 2)
    with pytest.raises(ToyError, match="Every worker that took toys 0 to 0 of the draws died"):
        Runner(0, client=own_client).run(
            "draws", lambda *_: os.kill(os.getpid(), signal.SIGKILL), 1
        )


def test_a_worker_with_other_versions_is_refused(own_client):
    def pretend_versions(**versions):
        software_versions().update(versions)

    one_worker = [next(iter(own_client.nthreads()))]
    runner, toy = Runner(0, client=own_client), lambda index, rng: time.sleep(0.01) or 0
    own_client.run(pretend_versions, workers=one_worker, numpy=np.__version__ + ".1")
    assert len(runner.run("draws", toy, 20)) == 20
    for name in ("lookeverywhere", "numba", "python"):
        own_client.run(pretend_versions, workers=one_worker, **{name: "0.0.1"})
        with pytest.raises(InputError, match=f"A Dask worker has .*{name} 0.0.1, not "):
            runner.run("draws", toy, 10_000)

    missing = {"lookeverywhere.runner.cluster": None}
    own_client.run(lambda: __import__("sys").modules.update(missing), workers=one_worker)
    with pytest.raises(InputError, match="the same packages, in the same versions"):
        runner.run("draws", toy, 20)


def test_a_worker_that_joins_late_is_checked_too(own_client):
    other_version = (
        "from lookeverywhere.runner.provenance import software_versions\n"
        "software_versions()['scipy'] = '0.0.1'"
    )
    local = own_client.cluster
    local.new_spec["options"]["preload"] = [other_version]
    series = cluster.Series("draws", lambda index, rng: time.sleep(0.01) or 0, 0)
    with cluster.DaskWorkers(own_client, series) as workers:
        local.scale(3)
        own_client.wait_for_workers(3, timeout=120)
        for index in range(30):
            workers.submit(range(index, index + 9), 1.0)
        with pytest.raises(InputError, match=r"scipy 0\.0\.1, not "):
            for _ in range(30):
                while workers.collect() is None:
                    pass


def test_local_workers_that_are_gone_for_good_are_not_waited_for(own_client):
    for nanny in list(own_client.cluster.workers.values()):
        own_client.cluster.sync(nanny.close)
    with pytest.raises(ToyError, match="worker processes have died"):
        Runner(0, client=own_client).run("draws", lambda index, rng: 0, 3)


def test_local_cluster_refuses_a_client_without_its_key(client, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    address = client.scheduler.address
    assert address.startswith("tls://127.0.0.1:")
    with pytest.raises(InputError, match="Cannot reach"), cluster.connect(address, None):
        pass


def test_tls_scheduler_is_reached_with_keys_from_the_environment(
    client, start_small_verb, tmp_path, monkeypatch
):
    keys = client.security.get_tls_config_for_role("client")
    for key, name in [("ca_file", "CA_FILE"), ("cert", "CLIENT__CERT"), ("key", "CLIENT__KEY")]:
        (tmp_path / key).write_text(keys[key])
        monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{name}", str(tmp_path / key))
    process = start_small_verb(out=tmp_path, toys=3, scheduler=client.scheduler.address)
    process.communicate(timeout=120)
    assert process.returncode == 0
    assert (tmp_path / "result.json").exists()


def test_bad_scheduler_or_client(small_verb, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for address in (
            f"tcp://127.0.0.1:{unused.getsockname()[1]}",
            "no://127.0.0.1:0",
            "",
            "Local",
        ):
            with pytest.raises(InputError, match="Cannot reach"), cluster.connect(address, None):
                pass
    with pytest.raises(InputError, match=r"distributed\.Client, not 'local'"):
        small_verb(client="local")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_local_cluster_listens_on_loopback_and_ends_with_the_run(
    start_small_verb, tmp_path, wait_until, ending
):
    process = start_small_verb(out=tmp_path, toys=40, hang_from=8, scheduler="local")
    wait_until(lambda: list(tmp_path.glob("checkpoints/*.toys")))
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    sockets = [each for member in family for each in member.net_connections()]
    listening = [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
    assert len(listening) >= 5  # a scheduler, two workers and their nannies
    assert set(listening) == {"127.0.0.1"}

    (os.killpg if ending == signal.SIGINT else os.kill)(process.pid, ending)
    # The workers hold the pipes open, so this returns only when they have ended too.
    errors = process.communicate(timeout=60)[1]
    if ending == signal.SIGINT:
        assert "run the same command again" in errors
        assert len(errors.splitlines()) == 1
