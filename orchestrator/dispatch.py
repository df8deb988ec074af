"""Sends batches of calls to Ray, with their code and their inputs."""

import functools
import pickle
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import ray
from ray import cloudpickle

from leadwise.orchestrator import shipping
from leadwise.orchestrator.keys import Keys
from leadwise.orchestrator.placement import Demand
from leadwise.orchestrator.task import Task, TaskCall, is_found_by_name
from leadwise.orchestrator.worker import Program, Request, Step
from leadwise.storage.packs import Entry
from leadwise.storage.results import Results


class LargeInput:
    """An input in Ray's object store. It is freed with the last batch that holds this."""

    def __init__(self, data: bytes) -> None:
        self.reference = ray.put(np.frombuffer(data, np.uint8))


class Dispatcher:
    def __init__(self, run_id: str, keys: Keys) -> None:
        self._run_id = run_id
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
        self._remote = functools.cache(self._make_remote)
        cloudpickle.register_pickle_by_value(shipping)

    def send(
        self,
        calls: Sequence[TaskCall[Any]],
        demand: Demand,
        entries: Mapping[str, Entry],
        results: Results,
    ) -> tuple[Any, list[LargeInput]]:
        """Start one Ray task. Return its reference, and the inputs to hold until it ends."""
        small: dict[str, bytes] = {}
        large: dict[str, LargeInput] = {}
        stamps: dict[Path, str] = {}

        def locate(item: TaskCall[Any] | Path) -> Path | str:
            if isinstance(item, Path):
                stamps[item] = self._files.stamp_when_keyed(item)
                return item
            entry = entries[item.id]
            if entry.file:
                held = self._large.get(entry.digest) or LargeInput(results.read(entry.key))
                large[entry.digest] = self._large[entry.digest] = held
            elif entry.digest not in small:
                small[entry.digest] = results.read(entry.key)
            return entry.digest

        arguments = [
            {name: (a.data, [locate(i) for i in a.externals]) for name, a in call.arguments.items()}
            for call in calls
        ]
        request = Request(self._index[calls[0].task], arguments, small, list(large), stamps)
        references = [held.reference for held in large.values()]
        return self._remote(demand).remote(pickle.dumps(request), *references), list(large.values())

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
