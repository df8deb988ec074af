"""Tasks that give each cohort's references, and the beats that train or calibrate."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from leadwise.jobs.studies.core.tracings import Traced, accepted, join_traced
from leadwise.jobs.studies.shipped.delineation.references import (
    Annotations,
    Reference,
    ReferenceBeats,
    Waves,
    annotated,
    gather,
    join,
    read_ludb_waves,
)
from leadwise.jobs.studies.shipped.delineation.splits import is_among
from leadwise.tasks.signal.kinds import DOMINANT
from leadwise.tasks.signal.rhythm import QrsComplexes
from leadwise.tasks.signal.tracing import Tracing


def annotated_references(
    blocks: Sequence[Traced], waves: Annotations, rhythms: Mapping[str, str]
) -> dict[str, Reference]:
    """Return the reference of each record that has waves."""
    return {
        record_id: _reference(waves[record_id], tracing, rhythms.get(record_id, "any"))
        for record_id, tracing in join_traced(blocks).items()
        if record_id in waves
    }


def read_ludb(files: Mapping[str, Sequence[Path]]) -> Annotations:
    return {record_id: read_ludb_waves(own) for record_id, own in files.items()}


def _reference(by_lead: Sequence[Waves], tracing: Tracing | None, rhythm: str) -> Reference:
    """A refused recording has intervals too, from the annotated complexes."""
    time_s = by_lead[0]["QRS"].mean(axis=1) / 1000
    marked = QrsComplexes(time_s=time_s, kind=np.full(len(time_s), DOMINANT))
    return annotated(by_lead, tracing.complexes if tracing else marked, rhythm)


def reference_beats(
    blocks: Sequence[Traced], references: Mapping[str, Reference], record_ids: Sequence[str]
) -> ReferenceBeats:
    """Return those of the records that have a reference and a beat."""
    wanted = references.keys() & record_ids
    tracings = accepted(join_traced(blocks)).items()
    return gather([(i, tracing, references[i]) for i, tracing in tracings if i in wanted])


def without_patients(beats: ReferenceBeats, others: Sequence[ReferenceBeats]) -> ReferenceBeats:
    return beats.take(~is_among(beats, join(others)))
