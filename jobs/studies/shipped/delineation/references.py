"""Median beats with the times that annotators or a machine gave their recordings."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.leads.standard import INDEPENDENT_ROWS, LEADS
from leadwise.tasks.measurements.delineation import TIMES, with_intervals
from leadwise.tasks.measurements.delineation_network import P_ONSET, QRS_ONSET, rr_context
from leadwise.tasks.signal.diagnostic import DIAGNOSTIC_TIME_MS
from leadwise.tasks.signal.kinds import measured_beats
from leadwise.tasks.signal.rhythm import QrsComplexes
from leadwise.tasks.signal.tracing import Tracing

# Each of P, QRS and T: (n_waves, 2), onsets and offsets in ms from the recording's start.
Waves = dict[str, Floats]
Annotations = Mapping[str, Sequence[Waves]]  # By record, for each annotated lead.
Table = Sequence[Mapping[str, str]]

FIBRILLATION, FLUTTER = "fibrillation", "flutter"
# By the letters that start an RDB record's name, and by GE's label of a Chapman record.
RHYTHMS = {
    "SR": "sinus rhythm",
    "SB": "sinus bradycardia",
    "ST": "sinus tachycardia",
    "SI": "sinus irregularity",
    "AT": "atrial tachycardia",
    "VT": "supraventricular tachycardia",
    "AFIB": FIBRILLATION,
    "AF": FLUTTER,
}
_SINUS_STATEMENTS = {"SR", "SBRAD", "STACH", "SARRH"}
_UNCONDUCTED_STATEMENTS = {"PACE", "2AVB", "3AVB", "SVTAC", "PSVT"}
_LUDB_WAVES = {"p": "P", "N": "QRS", "t": "T"}
_RDB_MS_PER_SAMPLE = 1000 / 500
_NEAR_QRS_MS = 150
_LONGEST_PR_MS = 500
_LONGEST_QT_MS = 800


@dataclass(frozen=True, kw_only=True)
class Reference:
    """What is known of one recording."""

    rhythm: str
    times_ms: Floats  # (len(TIMES),), points from the QRS's time. NaN if unknown or absent.
    has_p: float  # 1 or 0, and NaN if unknown.


@dataclass(frozen=True, kw_only=True)
class ReferenceBeats:
    """Records that hold every lead, each with its `Reference`."""

    record_id: tuple[str, ...]
    rhythm: tuple[str, ...]
    beat_mv: Floats  # (n_records, 12, n_times)
    rr_context: Floats  # (n_records, 3)
    times_ms: Floats  # (n_records, len(TIMES))
    has_p: Floats  # (n_records,)

    def __len__(self) -> int:
        return len(self.record_id)

    def take(self, records: Bools | Ints) -> "ReferenceBeats":
        places = np.arange(len(self))[records]
        return ReferenceBeats(
            record_id=tuple(self.record_id[place] for place in places),
            rhythm=tuple(self.rhythm[place] for place in places),
            beat_mv=self.beat_mv[places],
            rr_context=self.rr_context[places],
            times_ms=self.times_ms[places],
            has_p=self.has_p[places],
        )


def join(parts: Sequence[ReferenceBeats]) -> ReferenceBeats:
    return ReferenceBeats(
        record_id=tuple(chain.from_iterable(part.record_id for part in parts)),
        rhythm=tuple(chain.from_iterable(part.rhythm for part in parts)),
        beat_mv=np.concatenate([part.beat_mv for part in parts]),
        rr_context=np.concatenate([part.rr_context for part in parts]),
        times_ms=np.concatenate([part.times_ms for part in parts]),
        has_p=np.concatenate([part.has_p for part in parts]),
    )


def gather(records: Sequence[tuple[str, Tracing, Reference]]) -> ReferenceBeats:
    kept = [each for each in records if np.isfinite(each[1].beat.beat_mv[INDEPENDENT_ROWS]).all()]
    tracings, references = [each[1] for each in kept], [each[2] for each in kept]
    beats_mv = [each.beat.beat_mv[: len(LEADS)] for each in tracings]
    return ReferenceBeats(
        record_id=tuple(each[0] for each in kept),
        rhythm=tuple(each.rhythm for each in references),
        beat_mv=np.array(beats_mv, np.float32).reshape(-1, len(LEADS), len(DIAGNOSTIC_TIME_MS)),
        rr_context=np.array([rr_context(each.complexes) for each in tracings]).reshape(-1, 3),
        times_ms=np.array([each.times_ms for each in references]).reshape(-1, len(TIMES)),
        has_p=np.array([each.has_p for each in references], float),
    )


def rdb_waves(table: Table) -> dict[str, Waves]:
    found: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    for row in table:
        found[row["record"]][row["wave"]].append((float(row["onset"]), float(row["offset"])))
    return {
        record: {
            wave: _RDB_MS_PER_SAMPLE * np.reshape(own[wave], (-1, 2)) for wave in ("P", "QRS", "T")
        }
        for record, own in found.items()
    }


def ludb_files(header: Path) -> list[Path]:
    """Return a record's annotation files, one for each lead."""
    return [header.with_suffix(f".{lead.lower()}") for lead in LEADS]


def read_ludb_waves(files: Sequence[Path]) -> list[Waves]:
    """Return the waves in each lead's file. An end that the cardiologists did not mark is NaN."""
    import wfdb

    by_lead = []
    for file in files:
        notes = wfdb.rdann(str(file.with_suffix("")), file.suffix.removeprefix("."))
        symbol = np.array([*notes.symbol, ""])
        time_ms = np.append(1000 * notes.sample / notes.fs, np.nan)
        onset_ms, offset_ms = (np.where(symbol == end, time_ms, np.nan) for end in "()")
        peaks = {wave: np.flatnonzero(symbol == peak) for peak, wave in _LUDB_WAVES.items()}
        by_lead.append(
            {wave: np.c_[onset_ms[at - 1], offset_ms[at + 1]] for wave, at in peaks.items()}
        )
    return by_lead


def annotated(by_lead: Sequence[Waves], complexes: QrsComplexes, rhythm: str) -> Reference:
    """Return the median over the measured beats, of the annotations' median over leads.

    A record has a P wave if more than half of those beats have one.
    """
    r_ms = 1000 * complexes.time_s
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Unmarked waves.
        by_beat = np.nanmedian([_points_by_beat(waves, r_ms) for waves in by_lead], axis=0)
        marked = np.isfinite(by_beat[:, QRS_ONSET])
        measured = marked & measured_beats(complexes.kind)
        by_beat = by_beat[measured if measured.any() else marked]
        has_p = len(by_beat) < 2 * np.isfinite(by_beat[:, P_ONSET]).sum()
        by_beat[:, :QRS_ONSET] *= 1 if has_p else np.nan
        times_ms = np.nanmedian(with_intervals(by_beat), axis=0)
    return Reference(rhythm=rhythm, times_ms=times_ms, has_p=has_p if len(by_beat) else np.nan)


def _points_by_beat(waves: Waves, r_ms: Floats) -> Floats:
    """Return (n_complexes, len(POINTS)), from each complex's time."""
    before_ms, after_ms = np.diff(r_ms, prepend=-np.inf), np.diff(r_ms, append=np.inf)
    near_ms = np.full(len(r_ms), _NEAR_QRS_MS)
    spans_ms = {
        "P": (-np.minimum(before_ms, _LONGEST_PR_MS), 0 * near_ms),
        "QRS": (-near_ms, near_ms),
        "T": (0 * near_ms, np.minimum(after_ms, _LONGEST_QT_MS)),
    }
    ends_ms = []
    for wave, (earliest_ms, latest_ms) in spans_ms.items():
        lags_ms = np.vstack([waves[wave], [np.nan, np.nan]]) - r_ms[:, None, None]
        middle_ms = np.nanmean(lags_ms, axis=2)
        inside = (earliest_ms[:, None] < middle_ms) & (middle_ms < latest_ms[:, None])
        nearest = np.where(inside, np.abs(middle_ms), np.inf).argmin(axis=1)
        ends_ms.append(lags_ms[np.arange(len(r_ms)), np.where(inside.any(axis=1), nearest, -1)])
    return np.delete(np.hstack(ends_ms), -2, axis=1)  # We give no T onset.


def machine_values(table: Table) -> dict[str, Reference]:
    """Return the GE machine's QRS and QT for Chapman's records. It gives no PR."""
    references = {}
    for row in table:
        known = {"qrs_ms": float(row["QRSDuration"]), "qt_ms": float(row["QTInterval"])}
        rhythm = RHYTHMS.get(row["Rhythm"], row["Rhythm"])
        references[row["record"]] = Reference(
            rhythm=rhythm,
            times_ms=np.array([known.get(name, np.nan) for name in TIMES]),
            has_p=rhythm.startswith("sinus"),
        )
    return references


def from_statements(statements: Mapping[str, str]) -> dict[str, Reference]:
    """Return what PTB-XL's statements tell of each record: only whether it has a P wave."""
    references = {}
    for record_id, codes in statements.items():
        own, rhythm, has_p = set(codes.split(",")), "other", np.nan
        if own & {"AFIB", "AFLT"}:
            rhythm, has_p = FIBRILLATION if "AFIB" in own else FLUTTER, 0.0
        elif own & _SINUS_STATEMENTS and not own & _UNCONDUCTED_STATEMENTS:
            rhythm, has_p = "first-degree block" if "1AVB" in own else "sinus", 1.0
        unknown_ms = np.full(len(TIMES), np.nan)
        references[record_id] = Reference(rhythm=rhythm, times_ms=unknown_ms, has_p=has_p)
    return references
