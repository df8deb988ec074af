"""From a user's recordings and a trained model to the files of `analyze`."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from leadwise.jobs.answers.analysis.files import (
    BEATS_NAME,
    TABLE_NAME,
    is_earlier_table,
    write_files,
)
from leadwise.jobs.answers.analysis.page import write_page
from leadwise.jobs.answers.analysis.setting import Setting
from leadwise.jobs.answers.analysis.summary import Analyses
from leadwise.jobs.answers.batches import in_batches
from leadwise.jobs.answers.models import load_model
from leadwise.jobs.answers.outputs import refuse_overwriting
from leadwise.jobs.reports.text_tables import printable
from leadwise.storage.store import DEFAULT_STORE
from leadwise.tasks.analysis.analysis import analyze_batch
from leadwise.tasks.analysis.analyzer import Analyzer
from leadwise.tasks.analysis.reading import Failure
from leadwise.tasks.analysis.rule_names import MOST_PROBABLE
from leadwise.tasks.cohorts.inputs import Input, find_recordings
from leadwise.tasks.errors import InputError
from leadwise.tasks.lead_names import parse_leads
from leadwise.tasks.recordings.recording import ReadOptions

_SECONDS_EACH = 0.015  # To analyse a recording of 10 s.


def analyze(
    path: str | Path,
    *,
    out: str | Path,
    leads: str | Sequence[str] | None = None,
    rule: str = MOST_PROBABLE,
    store: str | Path = DEFAULT_STORE,
    run: str | None = None,
    model: str | Path | None = None,
    rate_hz: float | None = None,
    units_per_mv: float | None = None,
    override_units_per_mv: float | None = None,
) -> Analyses:
    """Measure and classify a recording or a folder of them, as `leadwise analyze` does.

    Args:
        out: The folder for analysis.csv, beats.npz and, for a single file, its page.
        leads: Those to use, such as ``"II"`` or ``"I,V2-V1"``; by default, all that a file holds.
        rule: How probabilities become a call: ``"most-probable"``, or ``"sensitivity-70"``,
            ``"sensitivity-80"`` or ``"sensitivity-90"`` for a threshold on the target class.
        model: A file from `leadwise.export`, in place of the store.

    Returns:
        The paths of the `table`, the `beats` and the `page`, and the `failures` by record id.

    Raises:
        InputError: If no recording could be analysed, or a file would be lost.
    """
    path, out = Path(path).expanduser(), Path(out).expanduser()
    named = None if leads is None else parse_leads(leads)
    options = ReadOptions(
        rate_hz=rate_hz, units_per_mv=units_per_mv, override_units_per_mv=override_units_per_mv
    )
    inputs = _find(path, options, out)
    is_single = len(inputs) == 1 and not path.is_dir()
    page = out / f"{inputs[0].record_id}.html" if is_single else None
    refuse_overwriting(filter(None, (out / TABLE_NAME, out / BEATS_NAME, page)), inputs)
    loaded = load_model("pack_analyzer", Analyzer, store=store, run=run, model=model)
    setting = Setting(analyzer=loaded.value, origin=loaded.origin, rule_name=rule)

    shared = {"analyzer": setting.analyzer, "leads": named, "rule": rule}
    answers = chain.from_iterable(
        in_batches(analyze_batch, inputs, seconds_each=_SECONDS_EACH, **shared)
    )
    summary = Analyses(setting=setting, table=out / TABLE_NAME, beats=out / BEATS_NAME, page=page)
    if page:
        (only,) = answers
        if isinstance(only, Failure):
            raise InputError(printable(only.because))
        write_page(page, only, setting)
        answers = chain([only])
    write_files(out, map(summary.count, answers), len(inputs), setting)
    if len(summary.failures) == len(inputs):
        first = printable(next(iter(summary.failures.values())))
        raise InputError(
            f"No recording could be analysed, and {summary.table} says why. The first is {first}"
        )
    return summary


def _find(path: Path, options: ReadOptions, out: Path) -> list[Input]:
    """List the recordings. An earlier table is none of them, and any other file is kept."""
    table = out / TABLE_NAME
    if table.is_file() and not is_earlier_table(table):
        raise InputError(f"{table} exists, and is not an earlier analysis. Choose another --out.")
    return find_recordings(path, options, without={table.resolve()})
