"""A user's own SQL, run on the store."""

import itertools
import sys

import duckdb

from leadwise.jobs.reports.status import describe_run, describe_shown
from leadwise.jobs.reports.text_tables import WRITERS
from leadwise.storage.database import find_run, read_results, write_results
from leadwise.storage.errors import UsageError
from leadwise.storage.store import Store


def print_query(store: Store, query: str, *, run: str | None, output: str) -> None:
    """Print the rows to stdout, and the runs that they come from to stderr."""
    try:
        if not duckdb.extract_statements(query):
            raise UsageError('The query is empty. Try "SHOW TABLES".')
        with read_results(store, run) as connection:
            source = describe_run(connection, find_run(connection, run)) if run else None
            print(source or describe_shown(connection), file=sys.stderr)
            try:
                return _print_rows(connection.execute(query), output)
            except duckdb.InvalidInputException as error:
                if "read-only mode" not in str(error):
                    raise
        with write_results(store, run) as connection:
            return _print_rows(connection.execute(query), output)
    except duckdb.Error as error:
        raise UsageError(str(error)) from None


def _print_rows(result: duckdb.DuckDBPyConnection, output: str) -> None:
    columns = [column[0] for column in result.description]
    rows = itertools.chain.from_iterable(iter(lambda: result.fetchmany(2048), []))
    WRITERS[output](columns, rows, sys.stdout)
