"""Shares batches between this process and Ray's actors, for work whose results are not stored.

This process never waits for Ray. An actor is given a batch only once it is ready, and a batch that
it cannot finish is computed here, so every error is raised as it would be without Ray.
"""

import contextlib
import heapq
import os
import pickle
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

from threadpoolctl import threadpool_limits

from leadwise.orchestrator import shipping
from leadwise.orchestrator.errors import RayStartError
from leadwise.orchestrator.files import stamp
from leadwise.orchestrator.libraries import version_here
from leadwise.orchestrator.local_ray import connect
from leadwise.orchestrator.memory import keep_freed_memory, rare_collections
from leadwise.orchestrator.modules import Modules
from leadwise.orchestrator.terminal import tell
from leadwise.storage.store import UsageError

Batch = TypeVar("Batch")
Result = TypeVar("Result")

_MOST_ACTORS = 64  # More would outrun this process, which takes in every result.
_MOST_AHEAD = 2 * _MOST_ACTORS  # Results wait in memory until those before them have come.


def share_with_actors(
    function: Callable[[Batch], Result],
    batches: Sequence[Batch],
    files_of: Callable[[Batch], Iterable[Path]],
    most_actors: int,
) -> Generator[Result, None, None]:
    """Yield `function(batch)` for each batch, in order.

    Args:
        files_of: What a batch reads. An actor that does not see those very files is not used.
    """
    queue = _Queue[Result](len(batches))
    team = _Team(pickle.dumps(function), batches, files_of, queue)
    module = getattr(function, "func", function).__module__
    count = min(most_actors, _MOST_ACTORS, len(batches) - 1)
    threading.Thread(target=team.start, args=(module, count), daemon=True).start()
    try:
        for at in range(len(batches)):
            while (own := queue.take(until=at)) is not None:
                queue.finish(own, function(batches[own]))
            yield queue.pop(at)
    finally:
        queue.close()
        team.stop()


class _Queue(Generic[Result]):
    """The batches that nobody has taken, and the results that are yet to be handed on."""

    def __init__(self, n_batches: int) -> None:
        self._waiting = list(range(n_batches))
        self._results: dict[int, Result] = {}
        self._n_popped = 0
        self._changed = threading.Condition()
        self.is_closed = False

    def take(self, until: int | None = None) -> int | None:
        """Wait for a batch to compute. Return None once closed, or once `until` has its result."""
        with self._changed:
            while not (self.is_closed or until in self._results):
                if self._waiting and self._waiting[0] < self._n_popped + _MOST_AHEAD:
                    return heapq.heappop(self._waiting)
                self._changed.wait()
        return None

    def put_back(self, at: int) -> None:
        with self._changing():
            heapq.heappush(self._waiting, at)

    def finish(self, at: int, result: Result) -> None:
        with self._changing():
            self._results[at] = result

    def pop(self, at: int) -> Result:
        with self._changing():
            self._n_popped += 1
            return self._results.pop(at)

    def close(self) -> None:
        with self._changing():
            self.is_closed = True

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        with self._changed:
            yield
            self._changed.notify_all()


class _Team(Generic[Batch, Result]):
    """The actors, each of which a thread of this process feeds."""

    def __init__(
        self,
        function: bytes,
        batches: Sequence[Batch],
        files_of: Callable[[Batch], Iterable[Path]],
        queue: _Queue[Result],
    ) -> None:
        self._function, self._batches, self._files_of = function, batches, files_of
        self._queue, self._folder = queue, Path.cwd()
        self._actors: list[Any] = []
        self._feeders: list[threading.Thread] = []
        self._hiring = threading.Lock()
        self._connected = threading.Event()
        self._told: set[str] = set()

    def start(self, module: str, most_actors: int) -> None:
        # Or on a busy machine an actor would starve while this process waits for its batch.
        os.environ.setdefault("RAY_worker_niceness", "0")
        try:
            is_local = connect(None)
            if is_local:  # This process keeps a core busy.
                n_cpus = int(sys.modules["ray"].cluster_resources()["CPU"])
                most_actors = min(most_actors, n_cpus - 1)
        except (RayStartError, UsageError) as error:
            self._tell(f"Going on without Ray. {error}")
            return
        finally:
            self._connected.set()
        sources, versions = ({}, {}) if is_local else _code_of(module)
        setup = sources, versions, sys.path if is_local else [], self._folder, self._function
        with self._hiring:
            for _ in range(0 if self._queue.is_closed else most_actors):
                self._feeders.append(threading.Thread(target=self._employ, args=setup, daemon=True))
                self._feeders[-1].start()
        if is_local:  # Linux ends Ray's processes with the thread that started them.
            del self, setup
            threading.Event().wait()

    def stop(self) -> None:
        self._connected.wait()  # Half a start would leave processes behind, and HOME changed.
        with self._hiring:
            for actor in self._actors:
                sys.modules["ray"].kill(actor)
        for feeder in self._feeders:  # A call to a Ray that has shut down would start another.
            feeder.join()

    def _employ(self, *setup: object) -> None:
        """Feed an actor anywhere, or else one on this node, which does see the files."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        for place in ("DEFAULT", here):
            with self._hiring:
                if self._queue.is_closed:
                    return
                options: dict[str, Any] = {"num_cpus": 1, "scheduling_strategy": place}
                remote: Any = ray.remote(**options)(_actor_class())
                self._actors.append(actor := remote.remote())
            try:
                ray.get(actor.prepare.remote(*setup))
                self._feed(actor)
                return
            except Exception as error:  # Whatever it is, this process can still do the work.
                if self._queue.is_closed:
                    return
                ray.kill(actor)
                if place is not here:  # This node may have no CPUs, which is no fault.
                    cause = str(getattr(error, "cause", None) or error).partition("\n")[0]
                    self._tell(f"A worker is not used. {cause}")

    def _feed(self, actor: Any) -> None:
        import ray

        while (at := self._queue.take()) is not None:
            try:
                batch = self._batches[at]
                stamps = {str(path): stamp(path) for path in self._files_of(batch)}
                reply = ray.get(actor.compute.remote(pickle.dumps((batch, stamps))))
                self._queue.finish(at, pickle.loads(reply))
            except BaseException:
                self._queue.put_back(at)
                raise

    def _tell(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            tell(text)


def _code_of(module: str) -> tuple[shipping.Sources, dict[str, str]]:
    """Return the source that another node needs, and the versions that it must have."""
    modules = Modules()
    # A batch holds values of classes that `module` need not import, such as readers.
    loaded = [name for name in sys.modules.copy() if name.startswith("leadwise.")]
    versions = modules.code_of([module, *loaded]).libraries
    found = modules.read.items()
    sources = {n: (m.path, m.source, m.folders) for n, m in found if m.source is not None}
    return sources, versions


def _actor_class() -> type:
    """Return a class that travels by value, as a node need not have Leadwise installed."""
    from ray import cloudpickle

    cloudpickle.register_pickle_by_value(shipping)
    hook, module = shipping.ShippedSources, __name__

    class LeadwiseActor:
        def prepare(self, sources: Any, versions: Any, search_path: list[str], *rest: Any) -> None:
            import importlib

            sys.path[:0] = search_path
            if sources:
                sys.meta_path.insert(0, hook(module, sources))
            self.function = importlib.import_module(module).load_function(versions, *rest)

        def compute(self, message: bytes) -> bytes:
            reply: bytes = sys.modules[module].compute_batch(self.function, message)
            return reply

    return LeadwiseActor


def load_function(versions: dict[str, str], folder: Path, function: bytes) -> Any:
    """Make an actor's process compute as the driver does."""
    for name, expected in versions.items():
        if (found := version_here(name)) not in (expected, None):
            raise RuntimeError(f"Its node has {name} {found}, and this one has {expected}.")
    with contextlib.suppress(OSError):
        os.chdir(folder)
    for library in ("OMP", "MKL", "OPENBLAS"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    keep_freed_memory()
    with rare_collections():
        loaded = pickle.loads(function)
    threadpool_limits(1)
    return loaded


def compute_batch(function: Callable[[Any], object], message: bytes) -> bytes:
    batch, stamps = pickle.loads(message)
    if any(stamp(path) != expected for path, expected in stamps.items()):
        raise RuntimeError("Its node does not see the recordings.")
    with rare_collections():
        return pickle.dumps(function(batch), pickle.HIGHEST_PROTOCOL)
