"""Which findings a record has: by PTB-XL's statements, by SNOMED codes, or by its own labels."""

import re
from collections import Counter
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.diagnosis.findings.names import FINDINGS, NORMAL, SUPERCLASS_OF
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.cohorts.cohort import Detail, Record
from leadwise.tasks.seeding import stream_seed

LEAST_CASES = 10  # A finding is learnt from so many records with it, and as many without.

# As in PTB-XL's scp_statements.csv. A subclass implies its superclass.
_STATEMENTS = {
    NORMAL: "NORM",
    "MI": "LMI PMI",
    "STTC": "NDT NST_ DIG LNGQT ANEUR EL",
    "CD": "LAFB LPFB IRBBB ILBBB IVCD WPW 2AVB 3AVB",
    "HYP": "LAO/LAE RAO/RAE RVH SEHYP",
    "AF": "AFIB AFLT",
    "AMI": "AMI ASMI ALMI INJAS INJAL INJLA",
    "IMI": "IMI ILMI IPMI IPLMI INJIN INJIL",
    "ISCHAEMIA": "ISC_ ISCAL ISCAS ISCLA ISCAN ISCIN ISCIL",
    "LVH": "LVH",
    "LBBB": "CLBBB",
    "RBBB": "CRBBB",
    "AVB1": "1AVB",
    "PACED": "PACE",
}
# As in the Challenge's tables, which score a bundle branch block as a complete one.
_SNOMED_CODES = {
    "MI": "164865005 57054005 164867002",
    "STTC": "164934002 59931005 428750005 164930006 429622005 164931005 55930002 111975006 "
    "704997005",
    "CD": "195042002 27885002 233917008 713426002 251120003 445118002 445211001 6374002 698252002 "
    "82226007 74390002 195060002 54016002 426183003",
    "HYP": "89792004 266249003 195126007 446813000 446358003 67741000119109",
    "AF": "164889003 164890007 195080001 426749004 282825002 314208002",
    "AMI": "54329005",
    "ISCHAEMIA": "164861001 413444003 413844008 425623009 425419005 426434006",
    "LVH": "164873001",
    "LBBB": "164909002 733534002",
    "RBBB": "59118001 713427006",
    "AVB1": "270492004",
    "PACED": "10370003 251268003 251266004",
}
_SINUS_CODES = {"426783006", "426177001", "427084000", "427393009"}
_KINDS_HELD = 8_192  # A large cohort has few distinct sets of labels.
_FINDING_OF_CODE = {
    code: name
    for table in (_STATEMENTS, _SNOMED_CODES)
    for name, codes in table.items()
    for code in codes.split()
}
_SPELLINGS = {name.casefold(): name for name in FINDINGS}
_SPELLINGS |= dict.fromkeys(("normal", "healthy"), NORMAL) | {"ischemia": "ISCHAEMIA"}
# These say that a record lacks the cohort's findings, which is less than to say that it is normal.
_NO_FINDINGS = {"control", "negative", "none", "nsr", "sr", "sinus", "sinus rhythm"}
_UNMAPPED_CODES = "Other"  # The label of a record whose SNOMED codes are in no class.
_CODE = re.compile(r"\d*[A-Z][A-Z_/()]*|\d{6,}")


@dataclass(frozen=True, kw_only=True)
class Labels:
    """What is true of some records."""

    names: tuple[str, ...]
    record_id: tuple[str, ...]
    patient_id: tuple[str, ...]
    truth: Floats  # (n_records, n_names): 1 or 0, or NaN if unknown.

    @property
    def is_labelled(self) -> Bools:
        return np.asarray(np.isfinite(self.truth).any(axis=1))

    def of(self, record_id: Sequence[str]) -> Self:
        """Return the labels of these records, in this order."""
        row_of = {name: row for row, name in enumerate(self.record_id)}
        rows = [row_of[name] for name in record_id]
        patients = tuple(self.patient_id[row] for row in rows)
        return replace(
            self, record_id=tuple(record_id), patient_id=patients, truth=self.truth[rows]
        )

    def sample(self, n_records: int) -> Self:
        """Return at most so many labelled records, in order. Their patients' ids choose them."""
        rows = np.flatnonzero(self.is_labelled)
        if len(rows) > n_records:
            draws = [stream_seed(0, "findings sample", self.patient_id[row]) for row in rows]
            rows = np.sort(rows[np.argsort(draws, kind="stable")[:n_records]])
        return self.of([self.record_id[row] for row in rows])

    def columns(self, names: Sequence[str]) -> Floats:
        """Return (n_records, n_names), unknown throughout for a name that is not here."""
        padded = np.pad(self.truth, [(0, 0), (0, 1)], constant_values=np.nan)
        return padded[:, [self.names.index(name) if name in self.names else -1 for name in names]]


def join_labels(parts: Sequence[Labels]) -> Labels:
    """Return several cohorts' labels as one, under the first one's names."""
    return Labels(
        names=parts[0].names,
        record_id=tuple(name for part in parts for name in part.record_id),
        patient_id=tuple(name for part in parts for name in part.patient_id),
        truth=np.concatenate([part.columns(parts[0].names) for part in parts]),
    )


def codes_of(record: Record) -> frozenset[str]:
    """Return a record's PTB-XL statements or SNOMED codes."""
    return _codes_in(record.details.get("scp_codes") or record.details.get("snomed_codes"))


@lru_cache(maxsize=_KINDS_HELD, typed=True)
def _codes_in(cell: Detail) -> frozenset[str]:
    return frozenset(_CODE.findall(str(cell or "")))


def implied_by(codes: AbstractSet[str]) -> set[str]:
    """Return the standard findings of a record that has these codes and no others."""
    if codes and codes <= _SINUS_CODES:
        return {NORMAL}
    found = {_FINDING_OF_CODE[code] for code in codes if code in _FINDING_OF_CODE}
    return found | {SUPERCLASS_OF[name] for name in found if name in SUPERCLASS_OF}


def findings_of(record: Record) -> frozenset[str]:
    """Return the standard findings that a record's codes imply, and its own labels."""
    return _findings(record.labels, codes_of(record))


@lru_cache(maxsize=_KINDS_HELD)
def _findings(labels: tuple[str, ...], codes: frozenset[str]) -> frozenset[str]:
    own = {_SPELLINGS.get(label.casefold(), label) for label in labels}
    return frozenset(implied_by(codes) | (own - {_UNMAPPED_CODES} if codes else own))


def label_records(records: Sequence[Record], names: Sequence[str]) -> Labels:
    """Tell which records have each finding or code. One with no label at all is unknown."""
    kinds: dict[frozenset[str], int] = {}
    rows = [kinds.setdefault(findings_of(each) | codes_of(each), len(kinds)) for each in records]
    truth = np.full((len(kinds), len(names)), np.nan, np.float32)
    for row, held in zip(truth, kinds, strict=True):
        if held:
            row[:] = [name in held for name in names]
    return Labels(
        names=tuple(names),
        record_id=tuple(record.record_id for record in records),
        patient_id=tuple(record.patient_id for record in records),
        truth=truth[rows],
    )


@dataclass(frozen=True, kw_only=True)
class LabelPlan:
    """What a cohort's labels can teach."""

    findings: tuple[str, ...]
    auxiliary: tuple[str, ...]  # Other codes, which the networks learn too and never report.
    too_rare: dict[str, str]  # Why each of the remaining findings is not learnt.


def plan_labels(records: Sequence[Record], added: Sequence[str] = ()) -> LabelPlan:
    """Sort a cohort's findings by whether its training and validation records can teach them.

    Args:
        added: PTB-XL statements or SNOMED codes to learn as findings.
    """
    kinds = Counter((findings_of(each), codes_of(each), each.split) for each in records)
    own = {name for findings, _, _ in kinds for name in findings}
    all_codes = {code for _, codes, _ in kinds for code in codes}
    if unknown := [name for name in added if name not in own | all_codes]:
        some = ", ".join(sorted(all_codes or own)[:80]) or "none, as it has no labels"
        raise InputError(
            f"findings.labels names {unknown[0]}, which no record has. The cohort's are: {some}."
        )
    standard = [name for name in FINDINGS if all_codes or name in own]
    others = sorted(name for name in own if name.casefold() not in _NO_FINDINGS)
    wanted = dict.fromkeys([*standard, *others, *added])
    n_cases, n_labelled = Counter[str](), 0
    for (findings, codes, split), n_records in kinds.items():
        if split != "test" and (held := findings | codes):
            n_cases.update(dict.fromkeys(held, n_records))
            n_labelled += n_records
    reasons = {name: _too_rare(n_cases[name], n_labelled) for name in {*wanted, *all_codes}}
    return LabelPlan(
        findings=tuple(name for name in wanted if not reasons[name]),
        auxiliary=tuple(name for name in sorted(all_codes - {*wanted}) if not reasons[name]),
        too_rare={name: reason for name in wanted if (reason := reasons[name])},
    )


def _too_rare(n_cases: int, n_labelled: int) -> str | None:
    if n_cases < LEAST_CASES:
        return f"it is too rare to learn: {LEAST_CASES} cases are needed, and it has {n_cases}"
    if n_labelled - n_cases < LEAST_CASES:
        return (
            f"under {LEAST_CASES} labelled records are without it. "
            "Give the others a label too, such as control"
        )
    return None
