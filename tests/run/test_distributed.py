import importlib
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
from distributed import Client, Future, KilledWorker
from factories import COMMAND, EXAMPLES, PLUGIN, get_outcome_counts, read_rows, run_command, write_clips, write_text

import mmengine_music as mm
from mmengine_music.engine.run import cluster, pool

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def inputs_and_rows(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    for name in "a", "b":  # both directories contain the same relative paths
        write_clips(root / name, 30, 1.1 if name == "a" else 1.2)
        write_text(root / name / "007.txt", name)
        write_text(root / name / "bad.mp3")
    mm.extract([root / "a", root / "b"], root / "store")
    return [root / "a", root / "b"], read_rows(root / "store")


def test_sharded_runs_write_the_same_rows_as_one_run(inputs_and_rows, store):
    directories, expected_rows = inputs_and_rows
    for _ in range(2):
        shard_processes = [
            subprocess.Popen([*COMMAND, "extract", *directories, "-o", store, "--shard", f"{index}/4"])
            for index in range(4)
        ]
        assert sorted(process.wait() for process in shard_processes) == [0, 0, 0, 1]
        assert read_rows(store) == expected_rows
        assert len(mm.open_store(store).failures) == 2
        for path in directories[0].glob("*.flac"):  # makes the shards replace rows in the second iteration
            os.utime(path)
    assert mm.extract(directories, store).unchanged == 30
    trh_processes = [
        subprocess.Popen([*COMMAND, "extract", *directories, "-o", store, "--shard", f"{index}/2", "--features", "trh"])
        for index in range(2)
    ]
    assert sorted(process.wait() for process in trh_processes) == [0, 1]
    assert mm.open_store(store).info()["incomplete"] == {}
    assert not np.isnan(mm.open_store(store).matrix("trh")).any()


@pytest.fixture
def dask_cluster(tmp_path):
    """A real scheduler and two worker processes on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe_socket:
        port = probe_socket.getsockname()[1]
    address, command = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    loopback_flags = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    argument_lists = [["scheduler", "--port", str(port)], *[["worker", address, "--nthreads", "1", "--no-nanny"]] * 2]
    processes = [
        subprocess.Popen([*command, *arguments, *loopback_flags], cwd=tmp_path, stderr=subprocess.DEVNULL)
        for arguments in argument_lists
    ]
    try:
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield address, client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_writes_the_same_rows_after_a_worker_is_killed(inputs_and_rows, dask_cluster, tmp_path, monkeypatch):
    (directories, expected_rows), (address, client, workers) = inputs_and_rows, dask_cluster
    assert run_command("extract", *directories, "-o", tmp_path / "expected", "--scheduler", address).returncode == 1
    assert read_rows(tmp_path / "expected") == expected_rows
    monkeypatch.setattr(pool, "_TARGET_BATCH_COST", 1)
    original_submit, submitted_futures = client.submit, []

    def submit_and_kill(*arguments, **options):
        # Several threads call this function concurrently.
        submitted_futures.append(future := original_submit(*arguments, **options))
        if len(submitted_futures) >= 20:
            workers[0].kill()
        return future

    monkeypatch.setattr(client, "submit", submit_and_kill)
    assert mm.extract(directories, tmp_path / "store", client=client).failed == 2
    assert workers[0].wait(10) == -9
    assert read_rows(tmp_path / "store") == expected_rows


def test_a_cluster_writes_the_same_frames_as_a_local_run(dask_cluster, tmp_path):
    mm.extract(EXAMPLES / "folk", tmp_path / "remote", features=mm.MFCC(), client=dask_cluster[1])
    mm.extract(EXAMPLES / "folk", tmp_path / "local", features=mm.MFCC())
    assert read_rows(tmp_path / "remote") == read_rows(tmp_path / "local")


def test_workers_run_a_users_function_that_they_cannot_import(dask_cluster, tmp_path, monkeypatch):
    address, client, _ = dask_cluster
    plugin_path = write_text(tmp_path / "plugins/user_features.py", PLUGIN)
    mm.extract(EXAMPLES, tmp_path / "local", plugins=plugin_path, features="rh")
    assert (
        run_command(
            "extract",
            EXAMPLES,
            "-o",
            tmp_path / "a",
            "--plugin",
            plugin_path,
            "--features",
            "rh",
            "--scheduler",
            address,
        ).returncode
        == 0
    )
    monkeypatch.syspath_prepend(plugin_path.parent)
    plugin_module = importlib.import_module("user_features")
    mm.extract(EXAMPLES, tmp_path / "b", features=["rh", plugin_module.level, plugin_module.size], client=client)
    assert read_rows(tmp_path / "a") == read_rows(tmp_path / "b") == read_rows(tmp_path / "local")


def test_externally_killed_workers_do_not_mark_a_file_as_failed(inputs_and_rows, dask_cluster, store, monkeypatch):
    def raise_killed_worker(future):
        raise KilledWorker(future.key, None, 3)

    monkeypatch.setattr(Future, "result", raise_killed_worker)
    assert get_outcome_counts(mm.extract(inputs_and_rows[0][0] / "000.flac", store, client=dask_cluster[1])) == {
        "added": 1
    }


def test_incompatible_workers_raise_an_error(inputs_and_rows, dask_cluster, store, monkeypatch):
    (directories, _), (_, client, _) = inputs_and_rows, dask_cluster
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "_get_package_version", lambda: "99.0")
        with pytest.raises(mm.MusicError, match=r"has version .* install 99\.0"):
            mm.extract(directories, store, client=client)

    def hide_directory(directory):
        import os

        original_open, original_exists = os.open, os.path.exists
        os.open = lambda path, *arguments: original_open(str(path).replace(directory, "/nowhere"), *arguments)
        os.path.exists = lambda path: original_exists(str(path).replace(directory, "/nowhere"))

    client.run(hide_directory, str(directories[0]))
    with pytest.raises(mm.MusicError, match="cannot access"):
        mm.extract(directories[0], store, client=client)


def test_an_unreachable_scheduler_raises_an_error(inputs_and_rows, store, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        with pytest.raises(mm.MusicError, match="cannot connect to a Dask scheduler"):
            mm.extract(inputs_and_rows[0], store, scheduler=f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}")
    assert not store.exists()
