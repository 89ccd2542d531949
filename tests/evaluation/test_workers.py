import contextlib
import importlib
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import distributed
import numpy as np
import pytest
import torch

from bare_training import carry_out, planned
from own_maps import room, saved
from own_tasks import BLOCKS, TINY_RUN
from steer_gym import SteerGymError, benchmark, evaluate, export, load_scenario, train, tune
from steer_gym.evaluation.workers import open_executor
from steer_gym.policies.sb3_files import load_sb3_model

# Dask leaves its own sockets and loops for the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def started_cluster(folder):
    """A real scheduler and two workers, in a folder where none of the tests' files are."""
    port = free_port()
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    worker = ["worker", address, "--nthreads", "1", "--no-nanny", *local]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *words], cwd=folder, stderr=subprocess.DEVNULL)
        for words in (["scheduler", "--port", str(port), *local], worker, worker)
    ]
    try:
        with distributed.Client(address, timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
            yield address, client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started_cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture
def own_cluster(tmp_path):
    with started_cluster(tmp_path) as started:
        yield started


@pytest.mark.slow
def test_a_benchmark_of_a_module_and_a_file_is_the_same_on_a_cluster(cluster, tmp_path):
    module = torch.nn.Linear(167, 2)
    export(module, tmp_path / "mine" / "Pursuit.onnx", "Pursuit")
    policies = {"seek": "seek", "module": module, "file": tmp_path / "mine"}
    here, there = (benchmark(policies, 5, tasks=["Pursuit", "PursuitHard"], cluster=at) for at in (None, cluster[0]))
    assert there.to_dict() == here.to_dict() and list(here.policies) == ["seek", "module"]


def test_rows_are_identical_here_in_processes_and_on_a_cluster(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "walk.csv").write_text(
        "t,id,x,y\n" + "".join(f"{t + p},{p},{t},{p % 3}\n" for p in range(40) for t in range(9))
    )
    (tmp_path / "travelling.py").write_text(
        "import numpy as np\ndef ahead(observation):\n    return np.array([1.0, 0.1])\n"
    )
    scenario, names = (
        load_scenario("Replay", obstacles={"recording": "walk.csv"}),
        ["random", "reynolds", "travelling:ahead"],
    )
    here = evaluate(scenario, names, 600).episodes
    for name in ("walk.csv", "travelling.py"):
        (tmp_path / name).unlink()
    np.testing.assert_equal(evaluate(scenario, names, 600, jobs=2).episodes, here)
    np.testing.assert_equal(evaluate(scenario, names, 600, cluster=cluster[0]).episodes, here)

    # With teams, the opponent's file and its task travel too.
    (tmp_path / "flee.toml").write_text('[steering]\ntype = "flee"\n')
    (tmp_path / "tiring.py").write_text(
        "import steer_gym\nclass Tiring(steer_gym.Task):\n"
        "    def outcome(self, state):\n        return {'failure': state.speed > 3.5}\n"
    )
    runners = {"policy": "flee.toml", "task": {"type": "tiring:Tiring", "duration": 3}}
    scenario = load_scenario("Tag", teams={"runners": runners}, randomize={"obstacles.count": [4, 12]})
    here = evaluate(scenario, "reynolds", 100).episodes
    np.testing.assert_equal(evaluate(scenario, "reynolds", 100, jobs=2).episodes, here)
    np.testing.assert_equal(evaluate(scenario, "reynolds", 100, num_envs=7, cluster=cluster[0]).episodes, here)
    tuned = [tune(scenario, "reynolds", trials=2, episodes=2, cluster=each) for each in (None, cluster[0])]
    assert tuned[0].policy_file == tuned[1].policy_file

    saved(room(12, 8, (6, 0, 6.2, 6)), tmp_path)
    on_map = load_scenario("Navigate", world={"map": "map.yaml", "time_limit": 3})
    there, here = (evaluate(on_map, "random", 6, cluster=each).episodes for each in (cluster[0], None))
    np.testing.assert_equal(there, here)


@pytest.mark.slow
def test_a_task_travels_with_its_jobs_however_it_was_given(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("named", "imported"):
        (tmp_path / f"{name}.py").write_text(BLOCKS["python"][0])
    notebook = {"__name__": "notebook"}
    exec(BLOCKS["python"][0], notebook)
    sources = ["named:Escort", importlib.import_module("imported").Escort(), notebook["Escort"]]
    sections = {"randomize": {"obstacles.count": [8, 24]}, "world": {"time_limit": 3}, "seeds": {"test_episodes": 4}}
    scenarios = [load_scenario(task={"type": source, "goal": "none"}, **sections) for source in sources]
    here = evaluate(scenarios[0], "random", 600).episodes
    np.testing.assert_equal(evaluate(scenarios[0], "random", 600, jobs=2).episodes, here)
    for scenario in scenarios:
        np.testing.assert_equal(evaluate(scenario, "random", 600, cluster=cluster[0]).episodes, here)
    places = {"here": None, "there": cluster[0]}
    tuned = [tune(scenarios[1], "reynolds", trials=4, episodes=5, cluster=each) for each in places.values()]
    assert tuned[0].policy_file == tuned[1].policy_file
    run = train(scenarios[1], "run", cluster=cluster[0], **TINY_RUN)
    assert run.steps == 2048 and run.best["objective_value"] == pytest.approx(run.best["mean_reward"])


@pytest.mark.slow
def test_a_worker_killed_midway_loses_no_rows(own_cluster):
    (address, client, workers), pending = own_cluster, []

    def kill_a_busy_worker():
        deadline = time.monotonic() + 90
        while time.monotonic() < deadline and not pending:
            counts = [len(tasks) for tasks in client.processing().values()]
            if min(counts) > 0:
                workers[0].kill()
                pending.append(sum(counts))
            time.sleep(0.02)

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    there = evaluate("Pursuit", ["reynolds", "random"], 4000, cluster=address).episodes
    killer.join()
    assert pending and workers[0].poll() is not None
    np.testing.assert_equal(there, evaluate("Pursuit", ["reynolds", "random"], 4000).episodes)


SMALL = {
    "steps": 2048,
    "seeds": [0, 1],
    "num_envs": 16,
    "hyperparameters.batch_size": 256,
    "validation": {"checks": 2, "episodes": 4},
}


def train_on(executor, folder):
    return carry_out(planned("Pursuit", folder, SMALL | {"plain": True}), executor)


@pytest.mark.slow
def test_tuning_and_training_run_on_a_cluster(cluster, tmp_path):
    here, there = (tune("Pursuit", "reynolds", trials=4, episodes=20, cluster=each) for each in (None, cluster[0]))
    assert here.policy_file == there.policy_file
    with open_executor(cluster=cluster[0]) as executor:
        runs = train_on(executor, tmp_path)
    assert [(run.record["finished"], run.record["steps"]) for run in runs] == [(True, 2048)] * 2
    # A header holds the CPU time, so it differs in any case.
    with pytest.raises(AssertionError):
        np.testing.assert_equal(*(dict(np.load(run.folder / "policy.npz"), header=None) for run in runs))


def test_a_worker_with_several_threads_trains_the_same_weights(tmp_path):
    """Such a Dask worker runs its jobs in a thread pool like this one."""
    weights = []
    for threads in (1, 2):
        began = time.process_time()
        with ThreadPoolExecutor(threads) as executor:
            runs = train_on(executor, tmp_path / str(threads))
        assert sum(run.record["cpu_seconds"] for run in runs) <= time.process_time() - began + 0.3  # each is rounded
        weights.append([load_sb3_model(run.folder / "latest.zip").policy.parameters_to_vector() for run in runs])
    np.testing.assert_equal(*weights)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM")
def test_workers_end_with_a_parent_that_is_terminated():
    code = (
        "import os, time; from steer_gym.evaluation.workers import open_executor\n"
        "with open_executor(2) as pool:\n"
        "    print(pool.submit(os.getpid).result(), flush=True)\n"
        "    pool.submit(time.sleep, 100).result()"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        assert int(parent.stdout.readline()) != parent.pid
        parent.terminate()
        parent.communicate(timeout=60)  # the pipe stays open while any worker lives
    assert parent.returncode == -signal.SIGTERM


def test_an_unreachable_scheduler_gives_a_clear_error():
    with pytest.raises(SteerGymError, match="Cannot reach a Dask scheduler"):
        evaluate("Pursuit", "seek", 5, cluster=f"tcp://127.0.0.1:{free_port()}")
