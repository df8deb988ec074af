"""From a user's recordings to the answer of `analyze`, and its files."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from leadwise.jobs.answers.analysis.compute import Analysis, analyze_batch
from leadwise.jobs.answers.analysis.method import Method, choose_leads, load_method
from leadwise.jobs.answers.analysis.page import PAGE_SIGNATURE, write_page
from leadwise.jobs.answers.analysis.tables import SIGNATURES, Tables
from leadwise.jobs.answers.analysis.terminal import Tally, about_many, about_one
from leadwise.jobs.answers.analysis.wording import NOTICE, about_sensitivity
from leadwise.jobs.answers.batches import Batches
from leadwise.jobs.answers.inputs import Recordings, find_inputs, paths_among
from leadwise.jobs.answers.models import Models
from leadwise.jobs.answers.output import about_written, refuse_losing, refuse_overwriting, wrapped
from leadwise.orchestrator.terminal import printable
from leadwise.storage.store import DEFAULT_STORE
from leadwise.tasks.diagnosis.findings.interpretation import rule_notes
from leadwise.tasks.errors import InputError, refuse_urls
from leadwise.tasks.io.cohorts.open import Input
from leadwise.tasks.io.patients import Patient
from leadwise.tasks.io.recording import Reading
from leadwise.tasks.terms import MOST_PROBABLE

if TYPE_CHECKING:
    import pandas as pd

_SECONDS_EACH = 0.006  # To analyse a recording of 10 s.


@dataclass(kw_only=True)
class Analyses:
    """What `analyze` found. A path is None if that file was not written."""

    table: Path | None = None  # analysis.csv
    beats: Path | None = None  # beats.npz
    page: Path | None = None
    files: list[Path] = field(default_factory=list)  # All that was written.
    only: Analysis | None = field(repr=False)  # Of a single recording.
    method: Method = field(repr=False)
    tables: Tables = field(repr=False)
    tally: Tally = field(repr=False)

    @property
    def failures(self) -> dict[str, str]:
        """Why each recording that has no values failed, by its id."""
        return self.tally.failures

    def to_pandas(
        self, table: Literal["analysis", "beats", "windows"] = "analysis"
    ) -> "pd.DataFrame":
        """Return a row for each recording, for each QRS, or for each 30 s of the long ones."""
        if table not in self.tables.by_name:
            raise InputError(f"There is no table {table!r}. Choose analysis, beats or windows.")
        return self.tables.by_name[table].to_pandas()

    def as_text(self, *, details: bool = False) -> str:
        method, limits = self.method, NOTICE
        if self.only:
            blocks = list(about_one(self.only, method, details=details))
            limits = f"{NOTICE} {about_sensitivity(self.only, method.rule)}"
        else:
            blocks = list(about_many(self.tally, details=details))
        written = "Add --out DIR for the tables and the page, or --details for more here."
        if self.files:
            written = about_written(self.files)
        closing = wrapped(
            *rule_notes(method.predictor, method.rule), limits, method.origin, written
        )
        return "\n\n".join(filter(None, [*blocks, closing]))

    __str__ = as_text


def analyze(
    path: Recordings,
    *,
    out: str | Path | None = None,
    leads: str | Sequence[str] | None = None,
    device: str | Path | None = None,
    rule: str = MOST_PROBABLE,
    age: float | None = None,
    sex: str | None = None,
    store: str | Path = DEFAULT_STORE,
    run: str | None = None,
    model: str | Path | None = None,
    **reading: Unpack[Reading],
) -> Analyses:
    """Measure recordings and report their findings, as `leadwise analyze` does.

    Args:
        path: A file, a folder, a `Recording`, an array or a list of these. An array is in mV, needs
            `rate_hz`, and is (n_samples,), (n_leads, n_samples) or (n_records, n_leads, n_samples).
        out: The folder for the tables, beats.npz and a single recording's page. Without it nothing
            is written.
        leads: Those to use, such as ``"II"`` or ``"I,V2-V1"``; by default, all that are there.
            They also name the rows of an array that has as many.
        device: A device's file or a profile's name. Its leads are used, with the predictor that
            the study `devices` fitted for it.
        rule: Sets each finding's threshold: ``"most-probable"``, ``"sensitivity-70"``,
            ``"sensitivity-80"`` or ``"sensitivity-90"``.
        age: In years, in place of a manifest's or a header's. Some criteria depend on it.
        sex: ``"female"`` or ``"male"``, likewise.
        model: A file from `leadwise.export`, in place of the store.
        reading: How to read the files, as in `ReadOptions`: `rate_hz`, `units_per_mv`,
            `override_units_per_mv`, `high_pass_hz`, `channels`, `start_s`, `duration_s`, `array`
            and `record`.

    Returns:
        `to_pandas()` gives the table, and `failures` says why any recording has no values.

    Raises:
        InputError: If no recording could be analysed, or a file would be lost.
    """
    refuse_urls(out)
    models = Models(store, run, model)
    folder = None if out is None else Path(out).expanduser()
    stated = Patient.stated(age, sex)
    choice = choose_leads(leads, device, models)
    signatures = {folder / name: mark for name, mark in SIGNATURES.items()} if folder else {}
    refuse_losing(signatures, "analysis")
    options = choice.options(reading)
    inputs = find_inputs(path, options, without={file.resolve() for file in signatures})
    is_single = len(inputs) == 1 and not any(each.is_dir() for each in paths_among(path))
    page = (
        folder / f"{inputs[0].record_id.replace('/', '_')}.html" if folder and is_single else None
    )
    refuse_losing({page: PAGE_SIGNATURE} if page else {}, "analysis")
    refuse_overwriting(signatures, (file for each in inputs for file in each.source.paths))
    method = load_method(rule, choice, models)
    analyses = analyze_inputs(inputs, method, stated, is_single=is_single)
    if folder and (analyses.only or not is_single):
        _write(analyses, folder, page, inputs[0])
    require_some(analyses, len(inputs))
    return analyses


def analyze_inputs(
    inputs: Sequence[Input], method: Method, stated: Patient, *, is_single: bool = False
) -> Analyses:
    """Fill the tables as each batch arrives, so that no signal stays in memory."""
    batches = Batches(inputs, _SECONDS_EACH)
    shared = {"method": method, "stated": stated, "n_threads": batches.n_threads}
    tables = Tables(method, len(inputs), (name for each in inputs for name in each.details))
    tally, only = Tally(), None
    with closing(batches.map(analyze_batch, "Analysing", **shared)) as answers:
        for batch, found in answers:
            for each, answer in zip(batch, found, strict=True):
                tables.add(answer, each.details)
                tally.add(answer)
                only = answer if is_single and isinstance(answer, Analysis) else None
    return Analyses(only=only, method=method, tables=tables, tally=tally)


def require_some(analyses: Analyses, n_inputs: int) -> None:
    """Raise an InputError if every recording failed."""
    if len(analyses.failures) < n_inputs:
        return
    first = printable(next(iter(analyses.failures.values())))
    if n_inputs == 1 and not analyses.table:
        raise InputError(first)
    table = f", and {analyses.table} says why" if analyses.table else ""
    raise InputError(f"No recording could be analysed{table}. The first is {first}")


def _write(analyses: Analyses, folder: Path, page: Path | None, first: Input) -> None:
    if page and analyses.only:
        write_page(page, analyses.only, analyses.method, first.source)
        analyses.page = page
    analyses.files = [*filter(None, [analyses.page]), *analyses.tables.write(folder)]
    analyses.table, analyses.beats = folder / "analysis.csv", folder / "beats.npz"
