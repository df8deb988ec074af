"""Sends batches of calls to Ray, with their code and their inputs."""

import functools
import pickle
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import ray
from ray import cloudpickle

from leadwise.orchestrator import shipping
from leadwise.orchestrator.keys import Keys
from leadwise.orchestrator.messages import Job, Program, Request, Step, Unread
from leadwise.orchestrator.placement import Demand
from leadwise.orchestrator.plan import Plan, Work
from leadwise.orchestrator.task import Task, TaskCall, is_found_by_name
from leadwise.orchestrator.terminal import tell
from leadwise.storage.packs import Entry
from leadwise.storage.runs import run_file

if TYPE_CHECKING:
    from leadwise.orchestrator.gpus import Kind

_MOST_KEPT_BYTES = 2**28  # The driver writes them to shared memory, which then counts as its own.
_LARGEST_INLINE_PROGRAM_BYTES = 2**20  # Ray refuses a function whose closure is very large.
_MOST_THREADS_ON_A_GPU = 32

# Each version that a library has had in this process. Workers outlive a notebook's `pip install`.
_versions_seen: dict[str, list[str]] = {}


class LargeInput:
    """An input in Ray's object store. It is freed once nothing holds this."""

    def __init__(self, data: bytes) -> None:
        self.n_bytes = len(data)
        self.reference = ray.put(np.frombuffer(data, np.uint8))


class Sent(NamedTuple):
    """A Ray task. Hold this until it ends, or its inputs may be freed."""

    reference: Any
    inputs: list[LargeInput]
    n_bytes: int  # What sending it added to Ray's object store.


class Packer:
    """Puts a run's code and its calls in the form that a worker takes."""

    def __init__(self, plan: Plan, keys: Keys, noticeboard: str | None) -> None:
        self._plan, self._files = plan, keys.files
        # Workers read large inputs from the store, but for these, which the driver sends.
        self._sends_all = noticeboard is None
        self._unread: set[str] = set()
        self._index = {task: index for index, task in enumerate(keys.task_code)}
        definitions, modules = keys.definitions, keys.definitions.modules
        modules.code_of([shipping.WORKER_MODULE])
        self.sources: shipping.Sources = {
            name: (module.path, module.source, module.folders)
            for name, module in modules.read.items()
            if module.source is not None
        }
        steps = list(map(_step, keys.task_code))
        self.program = Program(
            steps=cloudpickle.dumps((steps, definitions.local_types)),
            variables=cloudpickle.dumps(definitions.variables),
            libraries=[code.libraries for code in keys.task_code.values()],
            library_paths=modules.library_paths,
            users_modules=[name for name in self.sources if name.partition(".")[0] != "leadwise"],
            noticeboard=noticeboard,
            run_file=run_file(plan.results.store, plan.run_id) if noticeboard else None,
        )

    def note_unread(self, unread: Unread) -> None:
        self._unread.add(unread.digest)
        if not (unread.reaches_store or self._sends_all):
            tell("A worker cannot reach the store, so large inputs go by way of the driver.")
            self._sends_all = True

    def request(self, batch: Sequence[Work], **how: Any) -> tuple[bytes, list[tuple[str, Entry]]]:
        """Return a worker's message, and the large inputs to go with it, with their calls' ids."""
        small: dict[str, bytes] = {}
        large: dict[str, tuple[str, Entry]] = {}
        stored: dict[str, str] = {}
        files: dict[str, tuple[str, str]] = {}

        def offer(entry: Entry, call_id: str = "") -> str:
            if entry.file and (self._sends_all or entry.digest in self._unread):
                large[entry.digest] = call_id, entry
            elif entry.file:
                stored[entry.digest] = entry.file
            elif entry.digest not in small:
                small[entry.digest] = self._plan.results.read(entry.key)
            return entry.digest

        def locate(item: TaskCall[Any] | str) -> str:
            if isinstance(item, TaskCall):
                return offer(self._plan.entries[item.id], item.id)
            files[item] = self._files.as_keyed(item)
            return item

        def job_of(work: Work) -> Job:
            call, earlier = work.call, self._plan.earlier_block(work)
            return Job(
                {name: (a.data, list(map(locate, a.places))) for name, a in call.arguments.items()},
                call.snapshot.folder if call.snapshot else None,
                call.block.parameter if call.block else None,
                offer(earlier) if earlier else None,
            )

        step, jobs = self._index[batch[0].call.task], list(map(job_of, batch))
        request = Request(step, jobs, small, list(large), stored, files, **how)
        return pickle.dumps(request), list(large.values())


class Dispatcher:
    def __init__(self, plan: Plan, keys: Keys, noticeboard: str) -> None:
        self._plan, self._packer = plan, Packer(plan, keys, noticeboard)
        self._shipment = shipping.Shipment(
            noticeboard, self._packer.sources, _lazy(self._packer.program)
        )
        self._environment = _environment_for(keys.code.libraries)
        self._large: weakref.WeakValueDictionary[str, LargeInput] = weakref.WeakValueDictionary()
        self._kept: dict[str, LargeInput] = {}  # By call id, for calls that are yet to be sent.
        self._kept_bytes = self._put_bytes = 0
        self._remote = functools.cache(self._make_remote)
        cloudpickle.register_pickle_by_value(shipping)

    def send(
        self,
        batch: Sequence[Work],
        number: int,
        demand: Demand,
        gpu_process: Any,
        *,
        is_timed: bool,
    ) -> Sent:
        """Start one Ray task, or one call of a GPU process's actor."""
        put_before = self._put_bytes
        device = "cuda" if gpu_process else "cpu"
        message, large = self._packer.request(
            batch, flight=number, device=device, is_timed=is_timed
        )
        inputs = [self._large_input(*each) for each in large]
        target = gpu_process.run if gpu_process else self._remote(demand)
        reference = target.remote(message, *[held.reference for held in inputs])
        return Sent(reference, inputs, len(message) + self._put_bytes - put_before)

    def note_unread(self, unread: Unread) -> None:
        self._packer.note_unread(unread)

    def start_gpu_process(self, kind: "Kind") -> Any:
        threads = _MOST_THREADS_ON_A_GPU if kind.is_shared else 1
        options = kind.demand.ray_options() | self._environment
        options["max_concurrency"] = threads
        actor: Any = ray.remote(**options)(shipping.GpuProcess)
        return actor.remote(self._shipment)

    def release_spent_inputs(self) -> None:
        for call_id in [call_id for call_id in self._kept if not self._plan.is_awaited(call_id)]:
            self._kept_bytes -= self._kept.pop(call_id).n_bytes

    def _large_input(self, call_id: str, entry: Entry) -> LargeInput:
        """Keep it while there is room: dozens of tasks take each shard, at different times."""
        if not (held := self._large.get(entry.digest)):
            held = self._large[entry.digest] = LargeInput(self._plan.results.read(entry.key))
            self._put_bytes += held.n_bytes
        if call_id not in self._kept and self._kept_bytes + held.n_bytes <= _MOST_KEPT_BYTES:
            self._kept[call_id] = held
            self._kept_bytes += held.n_bytes
        return held

    def _make_remote(self, demand: Demand) -> Any:
        function = shipping.entry_point(self._shipment, str(demand))
        # The scheduler counts retries itself: Ray's own, after memory runs out, have no limit.
        return ray.remote(max_retries=0, **demand.ray_options(), **self._environment)(function)


def _lazy(program: Program) -> Callable[[], Any]:
    data = pickle.dumps(program)
    if len(data) > _LARGEST_INLINE_PROGRAM_BYTES:
        return functools.partial(ray.get, ray.put(data))
    return functools.partial(bytes, data)


def _environment_for(libraries: dict[str, str]) -> dict[str, Any]:
    """Once a library has changed, ask for an environment that no older worker has."""
    for name, version in libraries.items():
        if (seen := _versions_seen.setdefault(name, [version]))[-1] != version:
            seen.append(version)
    n_changes = sum(len(seen) - 1 for seen in _versions_seen.values())
    return {"runtime_env": {"env_vars": {"LEADWISE_INSTALLS": str(n_changes)}}} if n_changes else {}


def _step(task: Task[Any]) -> Step:
    return Step(
        function=task.step if is_found_by_name(task.function) else task.function,
        rows=task.rows if task.table else None,
        takes_device=task.takes_device,
        threads=task.resources.cpus,
    )
