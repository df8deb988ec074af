"""`leadwise complete`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from leadwise.commands.options import (
    DEFAULT_STORE,
    ChosenLeads,
    ModelFile,
    OutFolder,
    OverrideUnitsPerMv,
    Rate,
    Recordings,
    RunId,
    StoreFolder,
    UnitsPerMv,
)


def complete(
    path: Recordings,
    out: OutFolder,
    leads: ChosenLeads = None,
    calibrate: Annotated[
        Path | None,
        Option(metavar="PATH", help="Refit the bands on 12-lead recordings from your own device."),
    ] = None,
    store: StoreFolder = DEFAULT_STORE,
    run: RunId = None,
    model: ModelFile = None,
    rate: Rate = None,
    units_per_mv: UnitsPerMv = None,
    override_units_per_mv: OverrideUnitsPerMv = None,
) -> None:
    """Rebuild the missing leads of recordings, with bands. For research, not diagnosis."""
    from leadwise.jobs.answers.completion import answer

    completions = answer.complete(
        path,
        out=out,
        leads=leads,
        calibrate=calibrate,
        store=store,
        run=run,
        model=model,
        rate_hz=rate,
        units_per_mv=units_per_mv,
        override_units_per_mv=override_units_per_mv,
    )
    echo(completions.as_text())
