"""Starts Ray so that it listens and connects on loopback only, or joins a cluster if told to."""

import atexit
import logging
import os
import secrets
import shutil
import site
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from leadwise.orchestrator.errors import RayStartError
from leadwise.orchestrator.terminal import tell
from leadwise.storage.store import UsageError

# Ray's sockets lie some 70 characters below its temporary folder, and a socket's path holds 107.
_LONGEST_TEMPORARY_FOLDER = 30
_START_ATTEMPTS = 3
_RAY_DEFAULTS = {
    # Workers that start ahead have the stand-in home, so Ray would end them unused.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    # Patience with a busy machine.
    "RAY_gcs_server_port_wait_time_s": "120",
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_worker_register_timeout_seconds": "300",
}
_own_sessions: set[str] = set()


def connect(local_cpus: int | None) -> bool:
    """Use the Ray that this process has, else the cluster in `RAY_ADDRESS`, else a local one.

    Returns:
        Whether it is a local Ray of our own, which no node can join.
    """
    if not _is_connected():
        if address := _address():
            _join(address)
        else:
            with stay_on_this_machine() as true_home:
                _start(local_cpus or _usable_cpus(), true_home)
            _own_sessions.add(_session())
    return _session() in _own_sessions


def has_cluster() -> bool:
    """Whether `connect` would find a Ray that is running, and so start none."""
    return _is_connected() or bool(_address())


def _is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def _address() -> str | None:
    address = os.environ.get("RAY_ADDRESS")
    return None if address == "local" else address


def _session() -> str:
    name: str = sys.modules["ray"].get_runtime_context().get_session_name()
    return name


@contextmanager
def stay_on_this_machine() -> Iterator[str]:
    """Keep any Ray that starts in this block off the network. Yields the true home folder."""
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())
    from ray._private import ray_constants

    ray_constants.ENABLE_RAY_CLUSTER = False  # A notebook may have imported Ray already.

    # Without this file in its home, Ray asks cloud metadata addresses who hosts it.
    home = tempfile.mkdtemp(prefix="leadwise-home-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    Path(home, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n", encoding="utf-8")
    true_home = str(Path.home())
    os.environ["HOME"] = home
    try:
        yield true_home
    finally:
        os.environ["HOME"] = true_home


def _start(n_cpus: int, true_home: str) -> None:
    """Ray gives its helpers 15 s to start, which no setting raises, so a busy machine retries."""
    import ray

    for name, value in _RAY_DEFAULTS.items():
        os.environ.setdefault(name, value)
    if len(os.environ.get("RAY_TMPDIR", tempfile.gettempdir())) > _LONGEST_TEMPORARY_FOLDER:
        os.environ["RAY_TMPDIR"] = f"/tmp/ray-{os.getuid()}"
    for attempt in range(1, _START_ATTEMPTS + 1):
        try:
            with _without_cluster_services():
                ray.init(
                    address="local",
                    num_cpus=n_cpus,
                    include_dashboard=False,
                    logging_level=logging.ERROR,
                    runtime_env={"env_vars": {"HOME": true_home}},
                )
        except Exception as error:  # Ray's timeout is a bare Exception.
            stop_half_started(error)
            if attempt == _START_ATTEMPTS:
                raise RayStartError(
                    f"Local Ray did not start in {attempt} attempts: {error}\n"
                    "If the machine is busy, run the command again when it has a core to spare."
                ) from error
            tell("Local Ray did not start. Trying again.")
        else:
            atexit.register(ray.shutdown)  # Before the stand-in home is removed.
            return


@contextmanager
def _without_cluster_services() -> Iterator[None]:
    """Start no autoscaler, API server or reporter of metrics. `ray.init` has no option for that.

    One machine needs none of them, and each is slow to start and to stop. Ray's agent does without
    its reporter if it is told that the dashboard's packages are missing.
    """
    from ray._private import node, utils

    with (
        mock.patch.multiple(node.Node, start_monitor=mock.DEFAULT, start_api_server=mock.DEFAULT),
        mock.patch.object(utils, "get_dashboard_dependency_error", return_value=ImportError()),
    ):
        yield


def stop_half_started(error: Exception) -> None:
    """End the processes of a failed start. Only its traceback still leads to them."""
    import ray
    from ray._private.node import Node

    owners = (frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__))
    for node in {owner for owner in owners if isinstance(owner, Node)}:
        if hasattr(node, "all_processes"):
            node.kill_all_processes(check_alive=False, wait=True)
    ray.shutdown()


def _usable_cpus() -> int:
    """Ray counts a container's quota, but not the cores that Slurm or taskset allows."""
    from joblib import cpu_count

    return int(cpu_count())


def _join(address: str) -> None:
    if "://" in address:
        raise UsageError(
            f"RAY_ADDRESS is {address}, which is for submitting jobs. Start the run with "
            "`ray job submit`, or unset RAY_ADDRESS to run on this machine."
        )
    # Ray would keep calling requests infeasible while their nodes boot.
    os.environ.setdefault("RAY_SCHEDULER_EVENTS", "0")
    os.environ.setdefault("RAY_DEDUP_LOGS_SKIP_REGEX", "tasks with infeasible resource requests")
    import ray

    try:
        ray.init(address=address, logging_level=logging.ERROR)
    except ConnectionError as error:
        raise UsageError(
            f"Cannot join the Ray cluster in RAY_ADDRESS, {address}: {error}"
        ) from None
