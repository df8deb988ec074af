"""Tracings of recordings outside a cohort's shards. One that `analyze` would refuse is None."""

from collections.abc import Iterable, Mapping, Sequence

from leadwise.tasks.errors import InputError
from leadwise.tasks.io.observe import keep_leads
from leadwise.tasks.io.recording import Recording
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.signal.median import BeatSettings
from leadwise.tasks.signal.survey import survey, survey_recording
from leadwise.tasks.signal.tracing import Tracing, Tracings

Traced = Mapping[str, Tracing | None]  # By record id.


def try_tracing(
    recording: Recording | RecordingSource, leads: Sequence[str] | None = None
) -> Tracing | None:
    """Return the tracing from these leads alone, or from all."""
    try:
        if isinstance(recording, Recording):
            kept = keep_leads(recording, leads) if leads else recording
            found = survey_recording(kept, BeatSettings())
        else:
            found = survey(recording, BeatSettings(), leads)
    except InputError:
        return None
    return None if found.faults else found.tracing


def trace_sources(
    sources: Mapping[str, RecordingSource], leads: Sequence[str] | None = None
) -> Traced:
    return {record_id: try_tracing(source, leads) for record_id, source in sources.items()}


def trace_lead_sets(
    source: RecordingSource, lead_sets: Sequence[Sequence[str] | None]
) -> list[Tracing | None]:
    """Return a short recording's tracing from each set of leads. It is read once."""
    try:
        recording = source.read()
    except InputError:
        return [None] * len(lead_sets)
    return [try_tracing(recording, leads) for leads in lead_sets]


def unpack_tracings(tracings: Tracings, record_ids: Sequence[str]) -> Traced:
    """Return a shard's tracings, given all its records. Those that it excludes are None."""
    return dict.fromkeys(record_ids) | dict(zip(tracings.record_id, tracings, strict=True))


def join_traced(blocks: Sequence[Traced], only: Iterable[str] | None = None) -> Traced:
    traced = {record_id: tracing for block in blocks for record_id, tracing in block.items()}
    return traced if only is None else {record_id: traced[record_id] for record_id in only}


def accepted(traced: Traced) -> dict[str, Tracing]:
    return {record_id: tracing for record_id, tracing in traced.items() if tracing}
