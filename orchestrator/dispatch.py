"""Sends batches of calls to Ray, with their code and their inputs."""

import functools
import pickle
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import ray
from ray import cloudpickle

from leadwise.orchestrator import shipping
from leadwise.orchestrator.keys import Keys
from leadwise.orchestrator.placement import Demand
from leadwise.orchestrator.plan import Plan
from leadwise.orchestrator.task import Task, TaskCall, is_found_by_name
from leadwise.orchestrator.worker import Program, Request, Step

_MOST_KEPT_BYTES = 2**28  # The driver writes them to shared memory, which then counts as its own.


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


class Dispatcher:
    def __init__(self, run_id: str, plan: Plan, keys: Keys) -> None:
        self._run_id, self._plan = run_id, plan
        self._files = keys.files
        self._index = {task: index for index, task in enumerate(keys.task_code)}
        steps = [_step(task, code.libraries) for task, code in keys.task_code.items()]
        self._program = cloudpickle.dumps(Program(steps, keys.definitions.local_types))
        modules = keys.definitions.modules
        modules.code_of([shipping.WORKER_MODULE])
        self._sources: shipping.Sources = {
            name: (module.path, module.source, module.folders)
            for name, module in modules.read.items()
            if module.source is not None
        }
        self._large: weakref.WeakValueDictionary[str, LargeInput] = weakref.WeakValueDictionary()
        self._kept: dict[str, LargeInput] = {}  # By call id, for calls that are yet to be sent.
        self._kept_bytes = self._put_bytes = 0
        self._remote = functools.cache(self._make_remote)
        cloudpickle.register_pickle_by_value(shipping)

    def send(self, calls: Sequence[TaskCall[Any]], demand: Demand) -> Sent:
        """Start one Ray task."""
        put_before = self._put_bytes
        small: dict[str, bytes] = {}
        large: dict[str, LargeInput] = {}
        stamps: dict[Path, str] = {}

        def locate(item: TaskCall[Any] | Path) -> Path | str:
            if isinstance(item, Path):
                stamps[item] = self._files.stamp_when_keyed(item)
                return item
            entry = self._plan.entries[item.id]
            if entry.file:
                large[entry.digest] = self._large_input(item.id)
            elif entry.digest not in small:
                small[entry.digest] = self._plan.results.read(entry.key)
            return entry.digest

        arguments = [
            {name: (a.data, [locate(i) for i in a.externals]) for name, a in call.arguments.items()}
            for call in calls
        ]
        request = Request(self._index[calls[0].task], arguments, small, list(large), stamps)
        message, inputs = pickle.dumps(request), list(large.values())
        reference = self._remote(demand).remote(message, *[held.reference for held in inputs])
        return Sent(reference, inputs, len(message) + self._put_bytes - put_before)

    def release_spent_inputs(self) -> None:
        for call_id in [call_id for call_id in self._kept if not self._plan.is_awaited(call_id)]:
            self._kept_bytes -= self._kept.pop(call_id).n_bytes

    def _large_input(self, call_id: str) -> LargeInput:
        """Keep it while there is room: dozens of tasks take each shard, at different times."""
        entry = self._plan.entries[call_id]
        if not (held := self._large.get(entry.digest)):
            held = self._large[entry.digest] = LargeInput(self._plan.results.read(entry.key))
            self._put_bytes += held.n_bytes
        if call_id not in self._kept and self._kept_bytes + held.n_bytes <= _MOST_KEPT_BYTES:
            self._kept[call_id] = held
            self._kept_bytes += held.n_bytes
        return held

    def _make_remote(self, demand: Demand) -> Any:
        function = shipping.entry_point(self._run_id, self._sources, self._program, str(demand))
        # The scheduler counts retries itself: Ray's own, after memory runs out, have no limit.
        return ray.remote(max_retries=0, **demand.ray_options())(function)


def _step(task: Task[Any], libraries: dict[str, str]) -> Step:
    return Step(
        function=task.step if is_found_by_name(task.function) else task.function,
        rows=task.rows if task.table else None,
        takes_device=task.takes_device,
        threads=task.resources.cpus,
        libraries=libraries,
    )
