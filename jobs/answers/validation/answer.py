"""From recordings and a table of their reference values to the answer of `validate`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal, Unpack

import numpy as np
import pandas as pd

from leadwise.jobs.answers.analysis.answer import analyze_inputs, require_some
from leadwise.jobs.answers.analysis.method import choose_leads, load_method
from leadwise.jobs.answers.analysis.tables import MEASUREMENT_COLUMNS
from leadwise.jobs.answers.inputs import Recordings, find_inputs
from leadwise.jobs.answers.models import Models
from leadwise.jobs.answers.output import (
    RESEARCH_ONLY,
    about_written,
    aligned,
    refuse_losing,
    refuse_overwriting,
    some,
    wrapped,
    written_text,
)
from leadwise.jobs.answers.validation.page import PAGE_SIGNATURE, by_subgroup, rows_of, write_page
from leadwise.jobs.answers.validation.pairs import pair_values, subgroups_of, with_reference_cells
from leadwise.jobs.answers.validation.reference import Reference, read_reference
from leadwise.jobs.answers.validation.scores import ValidationScore, ValuePairs, score_pairs
from leadwise.jobs.reporting.text_tables import write_csv
from leadwise.jobs.reporting.words import count
from leadwise.storage.store import DEFAULT_STORE
from leadwise.tasks.errors import InputError, refuse_urls
from leadwise.tasks.io.patients import Patient
from leadwise.tasks.io.recording import Reading
from leadwise.tasks.terms import MOST_PROBABLE

_PAGE_NAME = "validation.html"
# What each file holds near its start.
_SIGNATURES = {
    "validation.csv": b"quantity,by,subgroup,metric",
    "pairs.csv": b"record_id,quantity,reference,ours",
    _PAGE_NAME: PAGE_SIGNATURE,
}
_MOST_ROWS = 6
# Our fiducial points count from our own R time, which no other method shares.
_SCORED = [name for name in MEASUREMENT_COLUMNS if not name.endswith(("onset_ms", "offset_ms"))]


@dataclass(kw_only=True)
class Validation:
    """What `validate` found."""

    files: list[Path] = field(default_factory=list)  # All that was written.
    failures: dict[str, str]  # Why each recording that has no values failed, by its id.
    record_id: list[str] = field(repr=False)
    pairs: list[ValuePairs] = field(repr=False)
    scores: list[ValidationScore] = field(repr=False)
    headline: str = field(repr=False)
    notes: list[str] = field(repr=False)
    origin: str = field(repr=False)

    def to_pandas(self, table: Literal["scores", "pairs"] = "scores") -> pd.DataFrame:
        """Return the scores, or each reference value beside ours."""
        if table == "scores":
            return pd.DataFrame(map(asdict, self.scores))
        if table != "pairs":
            raise InputError(f"There is no table {table!r}. Choose scores or pairs.")
        each = (
            {"record_id": self.record_id, "quantity": own.quantity, "reference": own.reference}
            | {"ours": own.ours, "error": own.error, "sd": own.sd, "probability": own.probability}
            for own in self.pairs
        )
        return pd.concat(map(pd.DataFrame, each)).dropna(subset="reference", ignore_index=True)

    def as_text(self, *, details: bool = False) -> str:
        blocks, tables = [wrapped(self.headline)], by_subgroup(self.scores)
        for is_finding in (False, True):
            names = [each.quantity for each in self.pairs if each.is_finding == is_finding]
            shown = {name: tables[name] for name in names[: None if details else _MOST_ROWS]}
            if shown:
                columns, *rows = rows_of(shown, is_finding=is_finding, with_subgroups=details)
                rest = f"\nAnd {len(names) - len(shown)} more." * (len(names) > len(shown))
                blocks.append(aligned(list(map(str, columns)), rows) + rest)
        written = "Add --out DIR for the Bland–Altman plots, or --details for the subgroups."
        if self.files:
            written = about_written(self.files)
        failures = some("Failed", self.failures, every=details)
        closing = wrapped(*failures, *self.notes, f"{RESEARCH_ONLY} {self.origin}", written)
        return "\n\n".join([*blocks, closing])

    __str__ = as_text


def validate(
    path: Recordings,
    *,
    reference: str | Path,
    out: str | Path | None = None,
    by: str | Sequence[str] = (),
    leads: str | Sequence[str] | None = None,
    device: str | Path | None = None,
    rule: str = MOST_PROBABLE,
    store: str | Path = DEFAULT_STORE,
    run: str | None = None,
    model: str | Path | None = None,
    **reading: Unpack[Reading],
) -> Validation:
    """Score measurements and findings against reference values, as `leadwise validate` does.

    Args:
        path: The recordings. This and the options that are not named here are as for `analyze`.
        reference: A table with `record_id`, and columns named after measurements or findings.
        out: The folder for validation.csv, pairs.csv and the page. Without it nothing is written.
        by: Columns of the reference or of a manifest that make subgroups, besides sex and age.

    Returns:
        `to_pandas()` gives the scores, and `to_pandas("pairs")` each value beside its reference.

    Raises:
        InputError: If the reference cannot be read, no recording could be analysed, or a file
            would be lost.
    """
    refuse_urls(reference, out)
    models = Models(store, run, model)
    file, folder = Path(reference).expanduser(), None if out is None else Path(out).expanduser()
    outputs = {folder / name: mark for name, mark in _SIGNATURES.items()} if folder else {}
    refuse_losing(outputs, "validation")
    refuse_overwriting(outputs, [file])
    choice = choose_leads(leads, device, models)
    options = choice.options(reading)
    found = find_inputs(path, options, without={each.resolve() for each in (file, *outputs)})
    method = load_method(rule, choice, models)
    # A manifest's own id for a record comes before the name of another record's file.
    ids = {each.record_id: each.record_id for each in found}
    ids |= {str(own): each.record_id for each in found if (own := each.details.get("record_id"))}
    given = read_reference(file, ids, _SCORED, method.finding_names)
    inputs = with_reference_cells(found, given)
    subgroups = subgroups_of(inputs, [by] if isinstance(by, str) else by)
    analyses = analyze_inputs(inputs, method, Patient())
    require_some(analyses, len(inputs))
    pairs = list(pair_values(given, analyses.to_pandas()))
    patients = [str(each.details.get("patient_id") or each.patient_id) for each in inputs]
    validation = Validation(
        failures=analyses.failures,
        record_id=given.record_id,
        pairs=pairs,
        scores=[score for each in pairs for score in score_pairs(each, patients, subgroups)],
        headline=f"Scored {count(len(inputs), 'recording')} against {file.name}. An error is our "
        "value less the reference's.",
        notes=list(_notes(given, len(found), subgroups)),
        origin=method.origin,
    )
    return _written(validation, folder) if folder else validation


def _notes(given: Reference, n_recordings: int, subgroups: Mapping[str, object]) -> Iterator[str]:
    if n_without := n_recordings - len(given.record_id):
        yield f"Not in the reference: {count(n_without, 'recording')}."
    for what, names in {
        "Rows without a recording": given.unmatched,
        "Columns that are not scored": given.unscored(subgroups),
        "Labels that are no finding of ours": given.unknown_labels,
    }.items():
        if names:
            rest = f" and {len(names) - _MOST_ROWS:,} more" * (len(names) > _MOST_ROWS)
            yield f"{what}: {', '.join(names[:_MOST_ROWS])}{rest}."


def _written(validation: Validation, folder: Path) -> Validation:
    page = folder / _PAGE_NAME
    sentences = [validation.headline, *some("Failed", validation.failures), *validation.notes]
    write_page(page, validation.pairs, validation.scores, sentences, validation.origin)
    tables = {
        folder / "validation.csv": validation.to_pandas("scores"),
        folder / "pairs.csv": validation.to_pandas("pairs"),
    }
    for path, table in tables.items():
        cells = table.round(6).astype(object).replace({np.nan: None})
        with written_text(path) as file:
            write_csv(list(table), cells.itertuples(index=False), file)
    return replace(validation, files=[page, *tables])
