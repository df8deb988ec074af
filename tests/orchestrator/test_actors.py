import json
import os
import subprocess
import sys

import pytest

from leadwise.orchestrator import actors
from leadwise.orchestrator.errors import RayStartError
from tests.support.cluster import REPOSITORY, can_mount, start_cluster

# The driver holds its first batch until an actor has been given up. One dies of its third.
READER = """
import os, time

def read(path, *, driver, told):
    deadline = time.monotonic() + 200
    while os.getpid() == driver and not told.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    if os.getpid() != driver and path.name == "3":
        os._exit(1)
    return path.read_text(), os.getpid() == driver
"""
DRIVER = """
import functools, json, os, pathlib
import joblib, reader
from leadwise.orchestrator import actors

joblib.cpu_count = lambda: 2
paths, told = sorted(pathlib.Path("data").iterdir()), pathlib.Path("told").absolute()
actors.tell = told.write_text
read = functools.partial(reader.read, driver=os.getpid(), told=told)
print(json.dumps(list(actors.share_with_actors(read, paths, lambda path: [path], 1))))
"""


def read_files(folder, environment):
    (folder / "data").mkdir(parents=True)
    (folder / "reader.py").write_text(READER)
    for number in range(6):
        (folder / f"data/{number}").write_text(str(number))
    command = [sys.executable, "-c", DRIVER]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    texts, by_driver = zip(*json.loads(done.stdout.splitlines()[-1]), strict=True)
    assert texts == tuple("012345")
    return by_driver, (folder / "told").read_text()


def test_the_driver_works_beside_an_actor_and_takes_over_when_that_dies(tmp_path):
    by_driver, told = read_files(tmp_path, os.environ)
    assert by_driver[:4] == (True, False, False, True)
    assert "A worker is not used" in told


@pytest.mark.skipif(not can_mount(), reason="It needs a mount namespace.")
def test_a_node_gets_the_code_but_no_work_on_files_that_it_cannot_see(tmp_path):
    with start_cluster(num_cpus=0) as cluster:
        cluster.hide(tmp_path, REPOSITORY / "leadwise")
        cluster.add_node(num_cpus=1)
        by_driver, told = read_files(tmp_path, cluster.environment)
    assert all(by_driver)
    assert told == "A worker is not used. Its node does not see the recordings."


def test_the_work_is_done_even_if_ray_does_not_start(monkeypatch, capsys):
    def fail(_):
        raise RayStartError("It timed out.")

    monkeypatch.setattr(actors, "connect", fail)
    assert list(actors.share_with_actors(abs, [-1, -2], lambda _: [], 1)) == [1, 2]
    assert "Going on without Ray. It timed out." in capsys.readouterr().err
