"""The list of a run's tasks, as it is kept in a file."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from leadwise.storage.runs import Run, run_file, tasks_file
from leadwise.storage.store import Store, write_durably

TaskStatus = Literal["computed", "cached", "failed", "skipped", "pending"]


class TaskRun(NamedTuple):
    """A row of `task_runs`, whose columns `schema` describes."""

    task: str
    step: str | None
    table_name: str | None
    variants: list[str] | None
    status: TaskStatus
    task_key: str | None = None
    because: str | None = None
    seconds: float | None = None
    node: str | None = None
    device: str | None = None
    arguments: str | None = None
    traceback: str | None = None


_NOT_TEXT = {"seconds": pa.float64(), "variants": pa.list_(pa.string())}
_SCHEMA = pa.schema([(name, _NOT_TEXT.get(name, pa.string())) for name in TaskRun._fields])


def save_run(store: Store, run: Run, tasks: Sequence[TaskRun]) -> None:
    columns = list(zip(*tasks, strict=True))
    table = pa.table(columns, schema=_SCHEMA) if tasks else _SCHEMA.empty_table()
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, write_statistics=False)
    with store.lock("results"):
        write_durably(
            {
                tasks_file(store, run.run_id): bytes(sink.getvalue()),
                run_file(store, run.run_id): run.to_json(),
            }
        )


def read_tasks(store: Store, run_id: str) -> pa.Table:
    """Return a run's tasks, or none if their file is lost."""
    try:
        with pq.ParquetFile(tasks_file(store, run_id)) as file:
            return file.read()
    except (FileNotFoundError, pa.ArrowInvalid):
        return _SCHEMA.empty_table()
