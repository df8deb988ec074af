"""What holds for a lead set, and the files that hold a recording completed from it."""

import json
import math
import os
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from itertools import compress
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile, ZipInfo

import numpy as np

from leadwise.jobs.answers.completion.compute import Completed
from leadwise.jobs.answers.completion.spool import Spool
from leadwise.jobs.answers.output import RESEARCH_ONLY, refuse_overwriting, written
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.cohorts.open import Input
from leadwise.tasks.io.formats.wfdb_header import RECONSTRUCTED_MARK
from leadwise.tasks.io.formats.wfdb_writer import record_names, with_comments, write_samples
from leadwise.tasks.io.read import skim
from leadwise.tasks.leads.names import lead_vectors, undetermined
from leadwise.tasks.leads.sets import Leads
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.reconstruction.amplitudes import AmplitudeEstimator
from leadwise.tasks.reconstruction.calibration import Calibration, calibration_for
from leadwise.tasks.reconstruction.certificates import Certificate, certify_segments
from leadwise.tasks.reconstruction.pack import PackedCompleter
from leadwise.tasks.reconstruction.strips import SEGMENTS
from leadwise.tasks.signal.beats import RATE_HZ
from leadwise.tasks.signal.filtering import BAND_HZ

SUMMARY_NAME = "completion.csv"
ARRAYS = ("signal_mv", "low_mv", "high_mv")
FILTERED = f"at {RATE_HZ} Hz and {BAND_HZ[0]:g}-{BAND_HZ[1]:g} Hz"

FLAG_WORDS = {True: "raised", False: "not raised", None: "unknown"}

OBSERVED, DERIVED = "observed", "derived"

_TIER_STEPS_MV = (0.05, 0.1, 0.2, 0.3, 0.5, 1.0)
_TIERS = (*(f"within {mv:g} mV" for mv in _TIER_STEPS_MV), f"over {_TIER_STEPS_MV[-1]:g} mV")
_LONGEST_STEM_BYTES = 251


@dataclass(frozen=True, kw_only=True)
class LeadSet:
    observed: Leads
    reconstructed: Leads  # The standard leads that do not follow from those by arithmetic.
    certificates: dict[str, Certificate]  # By segment.
    calibration: Calibration
    estimator: AmplitudeEstimator
    origin: str  # Of the model.

    @classmethod
    def of(cls, leads: Leads, packed: PackedCompleter, origin: str) -> "LeadSet":
        assert packed.amplitudes
        return cls(
            observed=leads,
            reconstructed=tuple(compress(LEADS, undetermined(lead_vectors(leads)))),
            certificates=certify_segments(packed.moments, leads),
            calibration=calibration_for(packed.calibrations, leads),
            estimator=packed.amplitudes,
            origin=origin,
        )

    @property
    def calibrated_on(self) -> str:
        n_patients, n_lenders = self.calibration.n_patients, self.calibration.n_lenders
        if self.calibration.held is not None:
            return f"{n_patients:,} of your patients"
        whose = f"{n_patients:,} patients of the study's cohort"
        return f"{whose}, as the median of {n_lenders} other lead sets" if n_lenders else whose

    def about_bands(self) -> str:
        if not self.reconstructed:
            return "No lead was missing. To reconstruct some, name the others with --leads."
        share = "of a reconstructed lead's samples on average"
        if (held := self.calibration.held) is not None:
            return f"Bands were calibrated on {self.calibrated_on}, and hold {held:.0%} {share}."
        return (
            f"Bands hold {self.calibration.promises.coverage:.0%} {share}, with a margin for "
            "other hospitals."
        )

    def tiers(self, completed: Completed) -> list[list[str]]:
        """Label each lead in each segment. A reconstructed one's label is the reach of its band."""
        return [
            [
                _by_error(each_mv)
                if lead in self.reconstructed
                else (OBSERVED if lead in self.observed else DERIVED)
                for each_mv in reach_mv
            ]
            for lead, reach_mv in zip(LEADS, completed.segment_reach_mv.tolist(), strict=True)
        ]


def _by_error(reach_mv: float) -> str:
    return _TIERS[bisect_left(_TIER_STEPS_MV, reach_mv) if reach_mv < math.inf else -1]


@dataclass(frozen=True, kw_only=True)
class Files:
    """Where one recording's answers go."""

    record_id: str
    header: Path
    samples: Path
    arrays: Path
    drawing: Path | None

    @property
    def paths(self) -> list[Path]:
        return list(filter(None, (self.header, self.samples, self.arrays, self.drawing)))


@dataclass(frozen=True)
class OutputFolder:
    path: Path
    names: dict[str, str]  # Of each recording's WFDB record, by its id.

    @classmethod
    def of(cls, path: Path, inputs: Sequence[Input]) -> "OutputFolder":
        ids = [each.record_id for each in inputs]
        return cls(path, dict(zip(ids, record_names(ids), strict=True)))

    def files(self, record_id: str) -> Files:
        """Name the WFDB files as that format allows, and the others by the id if it is a name."""
        name = self.names[record_id]
        is_name = "/" not in record_id and len(os.fsencode(record_id)) <= _LONGEST_STEM_BYTES
        stem = record_id if is_name else name
        return Files(
            record_id=record_id,
            header=self.path / f"{name}.hea",
            samples=self.path / f"{name}.dat",
            arrays=self.path / f"{stem}.npz",
            drawing=self.path / f"{stem}.png" if len(self.names) == 1 else None,
        )

    def refuse_losing_files(self, inputs: Sequence[Input]) -> None:
        """Allow only an earlier completion to be replaced, and only if it is no input."""
        files = list(map(self.files, self.names)) if self.path.exists() else []
        outputs = [self.path / SUMMARY_NAME, *(path for each in files for path in each.paths)]
        refuse_overwriting(outputs, (path for each in inputs for path in each.source.paths))
        for each in files:
            there = next(filter(os.path.lexists, each.paths), None)
            if there and not any(
                line.startswith(RECONSTRUCTED_MARK) for line in skim(each.header).comments
            ):
                raise InputError(
                    f"{there} would be overwritten, and is no earlier completion. Choose another "
                    "--out."
                )

    def remove_earlier(self, record_ids: Iterable[str]) -> None:
        """Remove the completions of recordings that now fail, so that none passes for a new one."""
        for each in map(self.files, record_ids):
            for path in reversed(each.paths):  # The header's mark allows this, so it goes last.
                path.unlink(missing_ok=True)


def write_record(
    files: Files, completed: Completed, lead_set: LeadSet, whole: Mapping[str, Spool]
) -> None:
    """Write all three files or none. The header lands first, as its mark lets a run replace them.

    Args:
        whole: Each of `ARRAYS` of a long recording, of which `completed` holds only the opening.
    """
    arrays = {name: whole.get(name, getattr(completed, name)) for name in ARRAYS} | {
        "rate_hz": RATE_HZ,
        "record_id": files.record_id,
        "rebuilt": tuple(lead in lead_set.reconstructed for lead in LEADS),
        "coverage": lead_set.calibration.promises.coverage,
        "segments": SEGMENTS,
        "tier": np.array(lead_set.tiers(completed)),
        "off_dipole_flag": FLAG_WORDS[completed.off_dipole_flag],
        "notice": RESEARCH_ONLY,
        "origin": lead_set.origin,
    }
    blocks_mv = whole.get("signal_mv", [completed.signal_mv])
    comments = _comments(files.record_id, lead_set)
    with written(files.arrays) as npz:
        _write_npz(npz, arrays)
        with written(files.samples) as samples:
            text = write_samples(samples, blocks_mv, files.header.stem, LEADS, RATE_HZ)
            with written(files.header) as header:
                header.write(with_comments(text, comments))


def _write_npz(file: BinaryIO, arrays: Mapping[str, object]) -> None:
    """Write what `np.savez` would, if it could take a spool."""
    with ZipFile(file, "w") as archive:
        for name, value in arrays.items():
            if isinstance(value, Spool):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    value.write_npy(member)
            else:
                as_npy = _as_npy if isinstance(value, np.ndarray) else _as_npy_again
                archive.writestr(ZipInfo(f"{name}.npy"), as_npy(value))


def _as_npy(value: object) -> bytes:
    np.lib.format.write_array(file := BytesIO(), np.asarray(value), allow_pickle=False)
    return file.getvalue()


_as_npy_again = lru_cache(maxsize=64, typed=True)(_as_npy)  # Most records share the small values.


def _comments(record_id: str, lead_set: LeadSet) -> list[str]:
    return [
        " ".join([RECONSTRUCTED_MARK, *lead_set.reconstructed]),
        f"Observed: {' '.join(lead_set.observed)}",
        f"All leads are {FILTERED}.",
        f"Record id: {json.dumps(record_id)}",  # wfdb drops all but ASCII from a header.
        f"Model: {json.dumps(lead_set.origin)}",
        RESEARCH_ONLY,
    ]
