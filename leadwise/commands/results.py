"""Commands that read a store's results, or tidy it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from leadwise.commands.options import DEFAULT_STORE, RowFormat, RunId, StoreFolder

_StoreOrCopy = Annotated[
    Path,
    Option("--store", metavar="PATH", help="The store's folder, or a copy of its results.duckdb."),
]


def sql(
    query: Annotated[
        str, Argument(metavar="QUERY", help='Such as "SHOW TABLES" or "FROM estimates".')
    ],
    output: RowFormat = "table",
    run: RunId = None,
    store: _StoreOrCopy = DEFAULT_STORE,
) -> None:
    """Query the results."""
    from leadwise.jobs.reporting.query import print_query
    from leadwise.storage.database import open_rows

    print_query(open_rows(store), query, run=run, output=output)


def report(
    out: Annotated[Path, Option(help="The folder to write into.")] = Path("leadwise-report"),
    run: RunId = None,
    compare: Annotated[
        tuple[str, str] | None, Option(metavar="RUN RUN", help="Set two runs side by side.")
    ] = None,
    store: _StoreOrCopy = DEFAULT_STORE,
) -> None:
    """Write the results as one HTML page, with each table and figure in files for a paper."""
    from leadwise.jobs.reporting.figure_files import drawing_workers
    from leadwise.storage.database import open_rows

    rows = open_rows(store)
    with drawing_workers() as workers:  # They start while this process imports the studies.
        from leadwise.jobs.report import write_report

        print(write_report(rows, out, run=run, compare=compare, workers=workers))


def export(
    file: Annotated[Path, Argument(metavar="FILE", help="The file to write.")],
    store: StoreFolder = DEFAULT_STORE,
    run: RunId = None,
    allow_small_cohort: Annotated[
        bool,
        Option("--allow-small-cohort", help="Export models that may give away who trained them."),
    ] = False,
) -> None:
    """Write the trained models as one file, for --model. It holds no recording and no id."""
    from leadwise.jobs.answers import models

    origins = models.export(file, store=store, run=run, allow_small_cohort=allow_small_cohort)
    for command, origin in origins.items():
        echo(f"{command}: {origin}")
    echo(f"Wrote {file}, {file.stat().st_size / 1e6:,.1f} MB.")


def gc(
    keep: Annotated[
        int,
        Option(
            min=0,
            metavar="N",
            help="Finished runs to keep, of each study, cohort, protocol and size. With 0, the "
            "models for advise, analyze and complete stay, and a rerun computes nearly all again.",
        ),
    ] = 1,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    store: StoreFolder = DEFAULT_STORE,
) -> None:
    """Free the cached results that no kept run needs. Rows in the database stay."""
    from leadwise.jobs.summary import print_garbage
    from leadwise.storage.cleanup import collect_garbage
    from leadwise.storage.store import Store

    collect_garbage(Store.open(store), keep=keep, announce=print_garbage, remove=not dry_run)
    print("Nothing was removed." if dry_run else "Done.")
