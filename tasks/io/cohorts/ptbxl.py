"""A PTB-XL folder: its label table, its folds and its superclasses."""

import re
import sys
from collections.abc import Callable, Container
from functools import cache, lru_cache
from operator import itemgetter

from leadwise.tasks.errors import InputError
from leadwise.tasks.io.cohorts.cohort import Detail
from leadwise.tasks.io.cohorts.listing import (
    ListedRecord,
    Listing,
    PackedSource,
    Place,
    details_maker,
)
from leadwise.tasks.io.delimited import open_table
from leadwise.tasks.io.formats.wfdb import WfdbSource
from leadwise.tasks.io.read import Location, entries_of, file_at
from leadwise.tasks.io.recording import ReadOptions
from leadwise.tasks.terms import Split

LABEL_TABLE = "ptbxl_database.csv"
CLASSES = ("NORM", "MI", "STTC", "CD")

_COLUMNS = ("ecg_id", "patient_id", "strat_fold", "scp_codes", "device", "age", "sex", "site")
_DETAILS = ("age", "age_over_89", "sex", "site", "fold", "scp_codes")
_SPLIT_OF_FOLD: dict[int, Split] = {9: "validation", 10: "test"}
_SEXES = {"0": "male", "1": "female"}
_STATEMENT = re.compile(r"""['"]([^'"]+)['"]\s*:""")
_OLDEST_STATED_AGE = 89
_FOLDERS_HELD = 48  # All of PTB-XL's, so that a shuffled table lists each just once.


def list_ptbxl(folder: Location, options: ReadOptions, rate_hz: int) -> Listing:
    """List every row of the label table. A record is read at `rate_hz`, or else at the other."""
    read_statements = _statement_reader(folder / "scp_statements.csv")
    source_of = _file_finder(folder, options, rate_hz)
    entries, make_details = [], details_maker(_DETAILS)
    with open_table(file_at(folder / LABEL_TABLE), _COLUMNS) as table:
        pick = itemgetter(*map(table.columns.index, _COLUMNS))
        for line, cells in table.rows():
            ecg_id, patient_id, fold, codes, device, age, sex, site = pick(cells)
            labels, statements = read_statements(codes)
            try:
                source, split = source_of(ecg_id), _SPLIT_OF_FOLD.get(int(fold), "train")
                details = make_details([*_patient(age, sex, site), int(fold), statements])
            except ValueError:
                raise InputError(f"line {line} is damaged. Fetch the table again.") from None
            entries.append(
                ListedRecord(
                    record_id=ecg_id,
                    source=source,
                    patient_id=patient_id.removesuffix(".0"),
                    split=split,
                    labels=labels,
                    device=sys.intern(device) or None,
                    details=details,
                )
            )
    return Listing(name=folder.name, entries=entries, classes=CLASSES)


def _statement_reader(path: Location) -> Callable[[str], tuple[tuple[str, ...], str | None]]:
    """Return the function from a cell of statements to its labels, and to its bare codes."""
    with open_table(file_at(path), ["diagnostic_class"]) as table:
        column = table.columns.index("diagnostic_class")
        class_of = {cells[0]: cells[column] for _, cells in table.rows() if cells[column]}

    @cache
    def read(cell: str) -> tuple[tuple[str, ...], str | None]:
        codes = _STATEMENT.findall(cell)  # A statement counts whatever its likelihood.
        return tuple(class_of[code] for code in codes if code in class_of), ",".join(codes) or None

    return read


def _file_finder(
    folder: Location, options: ReadOptions, rate_hz: int
) -> Callable[[str], PackedSource | None]:
    """Return the function from an `ecg_id` to its source."""
    trees = [("records100", "lr"), ("records500", "hr")][:: 1 if rate_hz == 100 else -1]

    @lru_cache(maxsize=_FOLDERS_HELD)
    def contents(tree: str, tag: str, thousand: int) -> tuple[Container[str], Place, Place]:
        group, endings = folder / tree / f"{thousand:02}000", (f"_{tag}.hea", f"_{tag}.dat")
        present = entries_of(group) if group.is_dir() else ()
        whole = Place(WfdbSource, options, group, endings)
        return present, whole, whole._replace(endings=endings[:1])

    def source_of(ecg_id: str) -> PackedSource | None:
        number = int(ecg_id)
        stem = ecg_id if (padded := f"{number:05}") == ecg_id else padded  # One string, if it can.
        for tree, tag in trees:
            present, whole, header_alone = contents(tree, tag, number // 1000)
            if f"{stem}_{tag}.hea" in present:
                return PackedSource(whole if f"{stem}_{tag}.dat" in present else header_alone, stem)
        return None

    return source_of


@lru_cache(maxsize=4_096)
def _patient(age: str, sex: str, site: str) -> tuple[Detail, ...]:
    # The table hides every age over 89 behind 300, which would wreck a mean.
    years = float(age) if age else None
    return (
        years and min(years, _OLDEST_STATED_AGE + 1.0),
        None if years is None else years > _OLDEST_STATED_AGE,
        _SEXES.get(sex),
        sys.intern(site.removesuffix(".0")) or None,
    )
