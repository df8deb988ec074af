"""Commands that answer questions on recordings and leads, and that get a cohort."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from typer import Argument, Exit, Option, echo

from leadwise.commands.options import (
    DEFAULT_STORE,
    ChosenLeads,
    Details,
    DeviceFile,
    ModelFile,
    OutFolder,
    Recordings,
    RowFormat,
    RunId,
    StoreFolder,
    ThresholdRule,
    reads_recordings,
)
from leadwise.tasks.io.physionet import PHYSIONET_URL, SOURCES, find_source
from leadwise.tasks.terms import MOST_PROBABLE

if TYPE_CHECKING:
    from leadwise.tasks.io.recording import Reading


@reads_recordings
def inspect(
    file: Annotated[Path, Argument(metavar="FILE", help="A recording in any known format.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
    plot: Annotated[
        Path | None, Option(help="Draw it on ECG paper, to this .png, .pdf or .svg file.")
    ] = None,
    **reading: "Unpack[Reading]",
) -> None:
    """Show what a recording holds, as we read it, and any quality problem."""
    from leadwise.jobs.answers.inspection import inspect_file
    from leadwise.tasks.io.recording import ReadOptions

    inspection = inspect_file(file, ReadOptions().updated(reading))
    if plot:
        inspection.as_sheet().save(plot)
    echo(inspection.as_json() if as_json else inspection.as_text())


_GOAL_HELP = (
    "A finding such as AF, or a list such as AMI,IMI; a measurement (rate, pr, qrs, qt, st); "
    "diagnosis, for the mean AUROC; reconstruction; or parameters. The default is findings, "
    "which ranks by the worst loss over all of them."
)


def advise(
    n_leads: Annotated[int | None, Option(help="How many leads the device records.")] = None,
    electrodes: Annotated[
        int | None, Option(help="How many electrodes it has, less a driven right-leg one.")
    ] = None,
    goal: Annotated[list[str] | None, Option("--for", metavar="GOAL", help=_GOAL_HELP)] = None,
    require: Annotated[
        list[str] | None,
        Option(metavar="LEADS", help="Leads that it must give, such as II or aVL,V5-RA."),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        Option(metavar="LEADS", help="Leads to do without. A chest lead takes its electrode too."),
    ] = None,
    top: Annotated[int, Option(min=1, help="Sets shown in the table. CSV and JSON hold all.")] = 5,
    details: Details = False,
    output: RowFormat = "table",
    store: StoreFolder = DEFAULT_STORE,
    run: RunId = None,
    model: ModelFile = None,
) -> None:
    """Rank lead sets for a device, by its count of leads or of electrodes."""
    from leadwise.jobs.answers import advice, advice_text
    from leadwise.jobs.answers.output import wrapped
    from leadwise.jobs.reporting.text_tables import WRITERS

    found = advice.advise(
        n_leads=n_leads,
        electrodes=electrodes,
        goal=goal or None,
        require=require or (),
        exclude=exclude or (),
        store=store,
        run=run,
        model=model,
    )
    if output == "table":
        echo(advice_text.as_text(found, top, details=details))
    else:
        echo(wrapped(*advice_text.verdict(found), *advice_text.limits(found)), err=True)
        WRITERS[output](*advice_text.flat_rows(found), sys.stdout)


Age = Annotated[
    float | None, Option(metavar="YEARS", help="The age, in place of a table's or a header's.")
]
Sex = Annotated[str | None, Option("--sex", metavar="SEX", help="female or male, likewise.")]


@reads_recordings
def analyze(
    path: Recordings,
    out: OutFolder = None,
    leads: ChosenLeads = None,
    device: DeviceFile = None,
    rule: ThresholdRule = MOST_PROBABLE,
    age: Age = None,
    sex: Sex = None,
    details: Details = False,
    store: StoreFolder = DEFAULT_STORE,
    run: RunId = None,
    model: ModelFile = None,
    **reading: "Unpack[Reading]",
) -> None:
    """Measure recordings of any leads, and report their findings. For research, not diagnosis."""
    from leadwise.jobs.answers.analysis import answer

    analyses = answer.analyze(
        path,
        out=out,
        leads=leads,
        device=device,
        rule=rule,
        age=age,
        sex=sex,
        store=store,
        run=run,
        model=model,
        **reading,
    )
    echo(analyses.as_text(details=details))


@reads_recordings
def validate(
    path: Recordings,
    reference: Annotated[
        Path,
        Option(metavar="FILE", help="A table with record_id, and columns such as qt_ms or AF."),
    ],
    out: OutFolder = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Make subgroups by it, as by sex and age. May be repeated."),
    ] = None,
    leads: ChosenLeads = None,
    device: DeviceFile = None,
    rule: ThresholdRule = MOST_PROBABLE,
    details: Details = False,
    store: StoreFolder = DEFAULT_STORE,
    run: RunId = None,
    model: ModelFile = None,
    **reading: "Unpack[Reading]",
) -> None:
    """Score the measurements and findings of `analyze` against your own reference values."""
    from leadwise.jobs.answers.validation import answer

    validation = answer.validate(
        path,
        reference=reference,
        out=out,
        by=by or (),
        leads=leads,
        device=device,
        rule=rule,
        store=store,
        run=run,
        model=model,
        **reading,
    )
    echo(validation.as_text(details=details))


@reads_recordings
def complete(
    path: Recordings,
    out: OutFolder = None,
    leads: ChosenLeads = None,
    calibrate: Annotated[
        Path | None,
        Option(metavar="PATH", help="Tighten the bands, on your own 12-lead recordings."),
    ] = None,
    age: Age = None,
    sex: Sex = None,
    store: StoreFolder = DEFAULT_STORE,
    run: RunId = None,
    model: ModelFile = None,
    **reading: "Unpack[Reading]",
) -> None:
    """Reconstruct the missing leads of recordings, with bands. For research, not diagnosis."""
    from leadwise.jobs.answers.completion import answer

    completions = answer.complete(
        path,
        out=out,
        leads=leads,
        calibrate=calibrate,
        age=age,
        sex=sex,
        keep_signals=False,
        store=store,
        run=run,
        model=model,
        **reading,
    )
    echo(completions.as_text())


def fetch(
    name: Annotated[str, Argument(metavar="NAME", help=f"One of {', '.join(SOURCES)}.")],
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder to fill.")],
    base_url: Annotated[
        str, Option(help="A mirror: the part of its address before /ptb-xl/1.0.3.")
    ] = PHYSIONET_URL,
    rate: Annotated[
        int | None, Option(help="For PTB-XL, 100 (the default) or 500 samples a second.")
    ] = None,
) -> None:
    """Download public recordings from PhysioNet. Run it again to resume or to verify."""
    from leadwise.tasks.io.fetch import fetch_cohort, show_progress

    source = find_source(name, rate)
    with show_progress(source.title) as on_progress:
        fetched = fetch_cohort(source, folder, base_url, on_progress)
    echo(fetched.summary())
    if fetched.failures:
        echo(fetched.complaint(), err=True)
        raise Exit(1)


def synthesize(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write the cohort.")],
    records: Annotated[int, Option(min=1, metavar="N", help="How many recordings.")] = 600,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same files.")] = 42,
) -> None:
    """Write a labelled cohort of synthetic recordings, to try Leadwise without data."""
    from leadwise.tasks.signal.synthetic import write_synthetic_cohort

    write_synthetic_cohort(folder, records, seed)
    print(f"Wrote {records:,} synthetic recordings to {folder}.")
