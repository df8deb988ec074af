"""Tasks, and the calls to them from which a study builds its graph."""

import bisect
import functools
import inspect
import json
import re
import reprlib
import sys
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar, overload

from leadwise.orchestrator.blocks import Block, BlockSpan
from leadwise.orchestrator.compact import compact
from leadwise.orchestrator.resources import Resources
from leadwise.orchestrator.variables import Snapshot, is_ours, note_import
from leadwise.storage import codec
from leadwise.storage.rows import RowLayout
from leadwise.storage.store import UsageError, digest
from leadwise.storage.views import RUN_TABLES

Result_co = TypeVar("Result_co", covariant=True)
Result = TypeVar("Result")


class Call(Generic[Result_co]):
    """A value that is yet to be computed. Pass it to another task, which receives the value."""

    __slots__ = ()


@dataclass(frozen=True)
class Skipped:
    """Stands for a part of a study that cannot run, so that the run can say why."""

    what: str
    because: str


class Argument:
    """One argument, encoded when the call is made. Calls and paths in it are its `externals`."""

    __slots__ = ("_data", "_paths", "digest", "identity", "inputs", "types", "users_types")

    def __init__(self, value: object) -> None:
        data, self.types, externals = codec.encode(value, (TaskCall, Path))
        self._data, self.digest = compact(data)
        self.users_types = tuple([cls for cls in self.types if not is_ours(cls)])
        self.inputs = tuple([item for item in externals if isinstance(item, TaskCall)])
        self._paths, paths_digest = None, ""
        if len(externals) > len(self.inputs):
            paths = [None if isinstance(p, TaskCall) else str(p.absolute()) for p in externals]
            self._paths, paths_digest = compact(json.dumps(paths).encode())
        # A notebook can hold two classes of one name, so a class counts by its address.
        addresses = [str(id(cls)) for cls in self.types]
        self.identity = _digest_of(
            [self.digest, paths_digest, *[call.id for call in self.inputs], *addresses]
        )

    @property
    def data(self) -> bytes:
        return bytes(self._data)

    @property
    def has_paths(self) -> bool:
        return self._paths is not None

    @property
    def places(self) -> "Sequence[TaskCall[Any] | str]":
        """Its externals, with each path as text."""
        if self._paths is None:
            return self.inputs
        inputs = iter(self.inputs)
        return [path or next(inputs) for path in json.loads(bytes(self._paths))]

    @property
    def externals(self) -> "list[TaskCall[Any] | Path]":
        return [Path(item) if isinstance(item, str) else item for item in self.places]


class BlockName(NamedTuple):
    parameter: str  # The one that is given a list of items, where the function takes one.
    name: str  # It outlasts changes to the items.


class TaskCall(Call[Result_co]):
    """One call of one task. Equal calls have equal ids, within one process."""

    __slots__ = ("arguments", "batched", "block", "id", "inputs", "snapshot", "task")

    def __init__(
        self,
        task: "Task[Result_co]",
        arguments: Mapping[str, Argument],
        *,
        batched: bool = False,
        block: "BlockName | None" = None,
        take: Callable[[tuple[Any, ...]], Snapshot] = Snapshot.take,
    ) -> None:
        self.task = task
        self.batched, self.block = batched, block
        self.arguments = dict(sorted(arguments.items()))
        parts = [f"{id(task.function)} {task.table} {block}"]
        inputs: dict[str, TaskCall[Any]] = {}
        users_code: list[Any] = [] if task.is_ours else [task.function]
        for name, argument in self.arguments.items():
            parts += name, argument.identity
            users_code += argument.users_types
            for source in argument.inputs:
                inputs[source.id] = source
        self.inputs: tuple[TaskCall[Any], ...] = tuple(inputs.values())
        # An input may bring a user's class with it, and so their code.
        self.snapshot: Snapshot | None = None
        if users_code or any(source.snapshot for source in self.inputs):
            self.snapshot, identity = _shared(take(tuple(users_code)))
            parts.append(identity)
        self.id: str = _digest_of(parts)

    @property
    def has_paths(self) -> bool:
        return any(argument.has_paths for argument in self.arguments.values())

    @property
    def paths(self) -> list[str]:
        places = (item for a in self.arguments.values() if a.has_paths for item in a.places)
        return [item for item in places if isinstance(item, str)]

    def __repr__(self) -> str:
        return f"{self.task.name}(…)"

    def __bool__(self) -> bool:
        raise UsageError(
            f"The value of {self!r} is not known while the study is being laid out. "
            "Pass the call to a task, and make the choice there."
        )

    def describe_arguments(self) -> str:
        """Return the arguments, abridged, for a person who is reading about a failure."""
        abridge = reprlib.Repr()
        abridge.maxstring = abridge.maxother = 400
        described = []
        for name, argument in self.arguments.items():
            types = {codec.type_name(cls): cls for cls in argument.types}
            value = codec.decode(argument.data, types, argument.externals)
            described.append(f"{name}={abridge.repr(value)}")
        return ", ".join(described)


class Mapped(list[TaskCall[Result]], Call[list[Result]]):
    """A task's calls on each of many items. Another task receives the list of their values."""


@dataclass(frozen=True)
class MappedBlocks(Generic[Result]):
    """A task's calls on blocks of items."""

    calls: list[TaskCall[Block[Result]]]
    starts: list[int]  # Each block's first item.

    def span(self, start: int, stop: int) -> BlockSpan[Result]:
        """Return an argument by which a task can iterate over the values of some items."""
        if start == stop:
            return BlockSpan(blocks=(), start=0, stop=0)
        first = bisect.bisect_right(self.starts, start) - 1
        calls: Any = self.calls[first : bisect.bisect_left(self.starts, stop)]
        return BlockSpan(
            blocks=calls, start=start - self.starts[first], stop=stop - self.starts[first]
        )


class Task(Generic[Result_co]):
    """A pure function whose results are kept. Calling it computes nothing, and gives a `Call`."""

    def __init__(
        self,
        function: Callable[..., Result_co],
        table: str | None,
        resources: Resources,
        *,
        cpu_s: float = 0,
        is_copy: bool = False,
    ) -> None:
        if not inspect.isfunction(function):
            raise UsageError(f"A task is made from a plain function, not from {function!r}.")
        if table is not None and (table in RUN_TABLES or not re.fullmatch(r"[a-z]\w*", table)):
            raise UsageError(
                f"{table!r} cannot name a table. Use lower-case letters, digits and _, "
                f"and none of {', '.join(RUN_TABLES)}."
            )
        self.function = self.__wrapped__ = function
        self.is_ours = is_ours(function)
        if not self.is_ours:
            note_import(function.__module__)
        self.table = table and table.lower()
        self.resources = resources
        self.cpu_s, self.is_copy = cpu_s, is_copy
        self.name, self.__qualname__ = function.__name__, function.__qualname__
        self.step = f"{function.__module__}:{function.__qualname__}"
        self.__doc__ = function.__doc__
        self._signature = inspect.signature(function)
        parameters = self._signature.parameters
        if any(p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL) for p in parameters.values()):
            raise UsageError(f"Every parameter of the task {self.name} needs a name. Pass a list.")
        self.takes_device = resources.gpus > 0 and "device" in parameters

    def __repr__(self) -> str:
        return f"<task {self.name}>"

    def __call__(self, *args: object, **kwargs: object) -> Call[Result_co]:
        named = self._bind(args, kwargs)
        return TaskCall(self, {name: self._encode(name, value) for name, value in named.items()})

    def map(self, items: Iterable[object], /, **shared: object) -> Mapped[Result_co]:
        """Call the task on each item. Items are keyed one by one, and run in batches."""
        _, call = self._mapper(shared)
        return Mapped(call(item, None) for item in items)

    def map_blocks(
        self, blocks: Iterable[tuple[str, Sequence[object]]], /, **shared: object
    ) -> MappedBlocks[Result_co]:
        """Call the task on each item, with one call for each of `cut_into_blocks`.

        When a block changes, its worker is given its last result, and computes only new items.
        """
        if self.table:
            raise UsageError(f"The task {self.name} fills a table, so it cannot run in blocks.")
        first, call = self._mapper(shared)
        mapped: MappedBlocks[Result_co] = MappedBlocks([], [])
        n_items = 0
        for name, items in blocks:
            # A string of its own: holding one record id in 64 would pin all of a cohort's memory.
            mapped.calls.append(call(items, BlockName(first, _digest_of([name]))))
            mapped.starts.append(n_items)
            n_items += len(items)
        return mapped

    @functools.cached_property
    def rows(self) -> RowLayout:
        """The columns of a task that has a table."""
        try:
            return RowLayout.of(typing.get_type_hints(self.function).get("return"))
        except (TypeError, NameError) as error:
            raise UsageError(f"The task {self.name} cannot fill {self.table}. {error}") from None

    def _mapper(
        self, shared: dict[str, object]
    ) -> tuple[str, Callable[[object, BlockName | None], TaskCall[Any]]]:
        """Return the parameter that varies, and the function that makes a call from its value."""
        (first,) = self._bind((None,), shared).keys() - shared.keys()
        common = {name: self._encode(name, value) for name, value in shared.items()}
        take = functools.cache(Snapshot.take)  # One look at the globals serves all the items.

        def call(value: object, block: BlockName | None) -> TaskCall[Any]:
            arguments = {first: self._encode(first, value), **common}
            return TaskCall(self, arguments, batched=True, block=block, take=take)

        return first, call

    def _bind(self, args: tuple[object, ...], kwargs: dict[str, object]) -> dict[str, object]:
        supplied = {"device": None} if self.takes_device else {}
        try:
            self._signature.bind(*args, **kwargs, **supplied)
        except TypeError as error:
            raise UsageError(f"Cannot call the task {self.name}: {error}.") from None
        return dict(zip(self._signature.parameters, args, strict=False)) | kwargs

    def _encode(self, name: str, value: object) -> Argument:
        try:
            return Argument(value)
        except TypeError as error:
            raise UsageError(f"Cannot pass {name} to the task {self.name}. {error}") from None


@functools.lru_cache(maxsize=64)
def _shared(snapshot: Snapshot) -> tuple[Snapshot, str]:
    """Return one copy of equal snapshots, and what tells it from others."""
    return snapshot, repr([snapshot.folder, sorted(snapshot.digests)])


def _digest_of(parts: list[str]) -> str:
    return digest("\0".join(parts).encode(errors="surrogatepass"))


def is_found_by_name(function: Any) -> bool:
    """Whether importing a function's name gives it, or its task, and not what it wraps."""
    if not callable(function):
        return False
    found = sys.modules.get(getattr(function, "__module__", ""))
    for name in getattr(function, "__qualname__", "?").split("."):
        found = getattr(found, name, None)
    is_same = found is function or (isinstance(found, Task) and found.function is function)
    return is_same and codec.is_importable(function)


@overload
def task(
    function: Callable[..., Result],
    *,
    table: str | None = None,
    cpus: int = 1,
    gpus: float = 0,
    memory_gb: float = 0,
    timeout_s: float | None = None,
) -> Task[Result]: ...
@overload
def task(
    *,
    table: str | None = None,
    cpus: int = 1,
    gpus: float = 0,
    memory_gb: float = 0,
    timeout_s: float | None = None,
) -> Callable[[Callable[..., Result]], Task[Result]]: ...
def task(
    function: Callable[..., Result] | None = None,
    *,
    table: str | None = None,
    cpus: int = 1,
    gpus: float = 0,
    memory_gb: float = 0,
    timeout_s: float | None = None,
) -> Task[Result] | Callable[[Callable[..., Result]], Task[Result]]:
    """Make a pure function a task. Use it as `@task`, `@task(...)` or `task(function, ...)`.

    Args:
        table: The SQL table for its result, which is annotated as `Row`, `list[Row]` or
            `pandas.DataFrame`.
        cpus: Cores to reserve, and threads that numeric libraries may use.
        gpus: The share of a GPU to take where Ray has one. The function's parameter `device`,
            if it has one, is then "cuda" or "cpu".
        memory_gb: Memory to reserve, so that fewer such tasks share a node.
        timeout_s: How long one call may run before it is stopped, and fails.
    """
    resources = Resources(cpus=cpus, gpus=gpus, memory_gb=memory_gb, timeout_s=timeout_s)
    wrap = functools.partial(Task, table=table, resources=resources)
    return wrap(function) if function else wrap


@functools.cache  # A graph tells tasks apart by identity.
def step(
    function: Callable[..., Result], *, gpus: float = 0, cpu_s: float = 0, is_copy: bool = False
) -> Task[Result]:
    """Return one of our functions as a task. Its rows go to the `TABLE` that their type names.

    Args:
        gpus: Its share of a GPU. Steps on one GPU run side by side, as threads of one process.
        cpu_s: About how long a call takes on one core, by which `gpu=auto` judges a GPU's worth.
        is_copy: It only rearranges its inputs, so its value is freed once it has been used.
    """
    returned = typing.get_type_hints(function).get("return")
    (row_type,) = typing.get_args(returned) if typing.get_origin(returned) is list else (returned,)
    table = getattr(row_type, "TABLE", None)
    return Task(function, table, Resources(gpus=gpus), cpu_s=cpu_s, is_copy=is_copy)
