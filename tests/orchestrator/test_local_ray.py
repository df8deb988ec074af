import json
import os
import subprocess
import sys

import pytest

# Ray is imported first, as in a notebook, which is when its loopback switch is easily missed.
SCRIPT = """
import json, os, pathlib, ray, leadwise, psutil

from ray._private.node import Node

def time_out_once(node, start=Node.start_ray_processes):
    Node.start_ray_processes = start
    raise Exception("The current node timed out during startup.")

Node.start_ray_processes = time_out_once

@leadwise.task
def home():
    return os.environ["HOME"]

outcome = leadwise.run(lambda: home(), store="store")
processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
sockets = [socket for process in processes for socket in process.net_connections("inet")]
(raylet,) = [process for process in processes if process.name() == "raylet"]
print(json.dumps({
    "addresses": [end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end],
    "homes": [outcome.value(home()), os.environ["HOME"]],
    "ray_config": pathlib.Path(raylet.environ()["HOME"], "ray_bootstrap_config.yaml").exists(),
    "token": len(raylet.environ()["RAY_AUTH_TOKEN"]),
    "servers": [process.name() for process in processes].count("gcs_server"),
    "cpus": ray.cluster_resources()["CPU"],
}))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it sets the cores that a process may use")
def test_local_ray_starts_at_the_second_attempt_on_loopback_and_on_its_own_cores(tmp_path):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("RAY_")}
    long_folder = tmp_path / ("x" * 80)
    long_folder.mkdir()
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]

    finished = subprocess.run(
        [*one_core, sys.executable, "-c", SCRIPT],
        cwd=tmp_path,
        env=environment | {"TMPDIR": str(long_folder)},
        stdout=subprocess.PIPE,
        check=True,
    )

    seen = json.loads(finished.stdout)
    assert {ip.removeprefix("::ffff:") for ip in seen["addresses"]} - {"::1"} == {"127.0.0.1"}
    assert seen["homes"] == [os.environ["HOME"]] * 2
    assert seen["ray_config"]  # Without it, Ray asks cloud metadata addresses.
    assert (seen["token"], seen["cpus"]) == (64, 1)
    assert seen["servers"] == 1  # The attempt that failed left none behind.
