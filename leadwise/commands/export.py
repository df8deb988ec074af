"""`leadwise export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from leadwise.commands.options import DEFAULT_STORE, RunId, StoreFolder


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
