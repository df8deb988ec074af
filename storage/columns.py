"""The store's own lists, as Parquet files whose damage shows when they are read."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq


def encode_columns(
    columns: Mapping[str, Sequence[object]], schema: pa.Schema | None = None
) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.table(columns, schema=schema),
        sink,
        use_dictionary=False,
        write_statistics=False,
        write_page_checksum=True,
    )
    return bytes(sink.getvalue())


def read_arrow(path: Path, names: Sequence[str]) -> pa.Table | None:
    """Return some columns of a file, or None if it is damaged."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            return file.read(names, use_threads=False).select(names)
    except (pa.ArrowException, KeyError, UnicodeDecodeError):
        return None
    except OSError as error:
        if error.errno:  # The disk failed, which says nothing of the file.
            raise
        return None


def read_columns(path: Path, names: Sequence[str]) -> list[list[Any]]:
    """Return some columns of a file as lists, which are empty if it is damaged."""
    table = read_arrow(path, names)
    return [[] if table is None else table[name].to_pylist() for name in names]
