"""Strips: whole recordings of one length, at the beats' rate of 100 Hz."""

from dataclasses import dataclass

from leadwise.tasks.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class Strips:
    """Some records' strips. No lead is missing, and there may be no records at all."""

    record_id: tuple[str, ...]
    patient_id: tuple[str, ...]
    label: tuple[str | None, ...]
    device: tuple[str | None, ...]
    signal_mv: Floats  # (n_records, 12, n_samples), float32.
    artefact_mv: float | None = 10.0  # Beyond it lie artefacts, one of which would turn a basis.
