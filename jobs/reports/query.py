"""A user's own SQL, run on the store."""

import itertools
import sys

import duckdb

from leadwise.jobs.reports.status import describe_run, describe_shown
from leadwise.jobs.reports.text_tables import write_aligned, write_csv, write_json
from leadwise.storage.database import find_run, read_results, write_results
from leadwise.storage.errors import UsageError
from leadwise.storage.store import Store

_WRITERS = {"table": write_aligned, "csv": write_csv, "json": write_json}
_READING = {duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN}


def print_query(store: Store, query: str, *, run: str | None, output: str) -> None:
    """Print the rows to stdout, and the runs that they come from to stderr."""
    try:
        kinds = {statement.type for statement in duckdb.extract_statements(query)}
        if not kinds:
            raise UsageError('The query is empty. Try "SHOW TABLES".')
        open_results = read_results if kinds <= _READING else write_results
        with open_results(store, run) as connection:
            source = describe_run(connection, find_run(connection, run)) if run else None
            print(source or describe_shown(connection), file=sys.stderr)
            result = connection.execute(query)
            columns = [column[0] for column in result.description]
            rows = itertools.chain.from_iterable(iter(lambda: result.fetchmany(2048), []))
            _WRITERS[output](columns, rows, sys.stdout)
    except duckdb.Error as error:
        raise UsageError(str(error)) from None
