"""A worker whose tasks cost next to nothing, and give results and rows of the sizes of `core`'s.

Only a task's body is stood in for: values are random bytes, and rows have the task's own columns
with random cells. Files are hashed for real. The sizes are those of a run on 4,825 records.
"""

import os
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.driver import COUNTS_VARIABLE
from leadwise.orchestrator import worker
from leadwise.orchestrator.messages import Done, Request
from leadwise.orchestrator.reach import Inputs

ROWS_PER_SHARD_RECORD = {
    **dict.fromkeys(["describe_records", "measure_shard", "score_fit_quality"], 1),
    **{"list_record_parameters": 1, "list_beats": 12, "measure_windows": 0},
}
ROWS_PER_TEST_RECORD = {
    "list_predictions": 1,
    "explain_predictions": 5,
    "list_finding_predictions": 42,
}
BYTES_PER_SHARD_RECORD = {"list_roster": 21, "flag_records": 0.6, "sum_noise": 0.4}
# These give over 32 KiB, so workers write and read them, and the driver sees only a digest.
LARGE = {
    *("extract_beat", "list_signals", "gather_beats", "gather_tracings", "gather_training_set"),
    *("train_stage", "fit_shard", "describe_fit", "extract_hand_features", "read_finding_inputs"),
    *("answer_sources", "train_classifier", "predict_classes", "pick_run", "refit_shard"),
}
_LARGE_BYTES, _OTHER_BYTES, _OTHER_ROWS = 70_000, 10_000, 150
# A field that is a dict has a column for each key. Parameters are the mean of the two models'.
_KEYS_OF_DICT = {"list_record_parameters": 127, "measure_shard": 72}
_OTHER_KEYS = 6
_WORDS = pa.array(["NORM", "validation", "graph47", "I+II+V2"])


class Worker(worker.Worker):
    def _compute(self, request: Request, index: int, inputs: Inputs) -> Any:
        function, rows = self._prepare(request.step)
        name, rng = function.__name__, np.random.default_rng()
        if name == "hash_files":
            return super()._compute(request, index, inputs)
        n_shard, n_test = map(int, os.environ[COUNTS_VARIABLE].split())
        if rows is None and name in BYTES_PER_SHARD_RECORD:
            data = rng.bytes(int(BYTES_PER_SHARD_RECORD[name] * n_shard))
        elif rows is None:
            data = rng.bytes(_LARGE_BYTES if name in LARGE else _OTHER_BYTES)
        elif name in ROWS_PER_SHARD_RECORD:
            data = _rows(name, rows.schema, n_shard, ROWS_PER_SHARD_RECORD[name], rng)
        elif name in ROWS_PER_TEST_RECORD:
            data = _rows(name, rows.schema, n_test, ROWS_PER_TEST_RECORD[name], rng)
        else:
            data = _rows(name, rows.schema, 1, _OTHER_ROWS, rng)
        return Done(self._store.keep(data), "", "", 0.0)


def _rows(name: str, schema: pa.Schema, n_records: int, each: int, rng: Any) -> bytes:
    n_rows = n_records * each

    def cells(kind: pa.DataType, n_cells: int = n_rows) -> pa.Array:
        if kind == pa.null():
            keys = [f"key_{at}" for at in range(_KEYS_OF_DICT.get(name, _OTHER_KEYS))]
            return pa.StructArray.from_arrays([cells(pa.float64()) for _ in keys], keys)
        if pa.types.is_list(kind):
            width = 0 if kind.value_type == pa.string() else 12
            values = cells(kind.value_type, width * n_rows)
            return pa.ListArray.from_arrays(width * np.arange(n_rows + 1), values)
        if kind == pa.float64():
            return pa.array(rng.random(n_cells, np.float32)).cast(kind)
        draws = pa.array(rng.integers(len(_WORDS), size=n_cells))
        return _WORDS.take(draws) if kind == pa.string() else draws.cast(kind)

    ids = pa.array(rng.integers(10**6, size=n_records).repeat(each)).cast(pa.string())
    columns = [ids if f.name in ("record_id", "patient_id") else cells(f.type) for f in schema]
    fields = [field.with_type(column.type) for field, column in zip(schema, columns, strict=True)]
    table, sink = pa.table(columns, pa.schema(fields, schema.metadata)), pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", write_statistics=False)
    return bytes(sink.getvalue())
