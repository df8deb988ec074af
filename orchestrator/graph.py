"""The calls that a study returned, with all that they depend on."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from leadwise.orchestrator.task import Skipped, Task, TaskCall
from leadwise.orchestrator.variables import refuse_changed
from leadwise.storage.store import UsageError

_USUAL_CALL_S = 0.2  # For a task that declares no time.


class Graph:
    """Each distinct call once, after its inputs."""

    def __init__(self, outputs_by_variant: Mapping[str | None, object]) -> None:
        self.calls: dict[str, TaskCall[Any]] = {}
        self.skipped: dict[Skipped, None] = {}
        # The points of the sweep that use each call id or skip; empty outside a sweep.
        self.variants: dict[str | Skipped, list[str]] = defaultdict(list)
        self.outputs: set[str] = set()  # The ids of the calls that the study itself returned.
        for variant, returned in outputs_by_variant.items():
            outputs = list(outputs_in(returned))
            skipped = dict.fromkeys(output for output in outputs if isinstance(output, Skipped))
            roots = [output for output in outputs if isinstance(output, TaskCall)]
            calls = _with_inputs(roots)
            self.outputs.update(call.id for call in roots)
            self.skipped |= skipped
            self.calls |= calls
            if variant is not None:
                used: list[str | Skipped] = [*calls, *skipped]
                for each in used:
                    self.variants[each].append(variant)
        if not self.calls and not self.skipped:
            raise UsageError("The study has no tasks. It must return or yield their calls.")
        snapshots = ((call.task.name, call.snapshot) for call in self.calls.values())
        refuse_changed({(name, snapshot): None for name, snapshot in snapshots if snapshot})
        self.tasks = list(dict.fromkeys(call.task for call in self.calls.values()))
        self.argument_types = {
            cls
            for call in self.calls.values()
            for argument in call.arguments.values()
            for cls in argument.types
        }


def outputs_in(value: object) -> Iterator[TaskCall[Any] | Skipped]:
    """Yield the calls and skips in a value, however they are nested."""
    if isinstance(value, TaskCall | Skipped):
        yield value
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        yield from outputs_in([getattr(value, field.name) for field in dataclasses.fields(value)])
    elif isinstance(value, Iterable) and not isinstance(value, str | bytes):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from outputs_in(item)


def longest_chains_s(calls: Sequence[TaskCall[Any]]) -> dict[Task[Any], float]:
    """Return the time of each task's longest chain of calls to the end. Inputs must come first."""
    longest: dict[Task[Any], float] = {}
    after_s: dict[str, float] = {}
    for call in reversed(calls):
        chain_s = after_s.pop(call.id, 0.0) + (call.task.cpu_s or _USUAL_CALL_S)
        longest[call.task] = max(chain_s, longest.get(call.task, 0.0))
        for source in call.inputs:
            if chain_s > after_s.get(source.id, 0.0):
                after_s[source.id] = chain_s
    return longest


def _with_inputs(roots: list[TaskCall[Any]]) -> dict[str, TaskCall[Any]]:
    ordered: dict[str, TaskCall[Any]] = {}
    stack = roots[::-1]  # Not recursion: a chain of training stages can be long.
    while stack:
        call = stack[-1]
        unseen = [source for source in call.inputs if source.id not in ordered]
        if unseen:
            stack += unseen[::-1]
        else:
            ordered.setdefault(stack.pop().id, call)
    return ordered
