"""The start of every study: a cohort's median beats, in shards."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from leadwise.jobs.studies.core.cohort.assembly import (
    RecordRow,
    count_classes,
    describe_records,
    find_duplicates,
    gather_beats,
    gather_tracings,
    list_roster,
    list_signals,
)
from leadwise.jobs.studies.core.cohort.flags import flag_records
from leadwise.orchestrator.blocks import cut_into_blocks
from leadwise.orchestrator.task import Call, step
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.cohorts.cohort import Cohort, Record
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.measurements.electrodes import ElectrodeChecks
from leadwise.tasks.signal.beats import Beats, Roster
from leadwise.tasks.signal.extraction import extract_beat
from leadwise.tasks.signal.median import BeatSettings
from leadwise.tasks.signal.tracing import Tracings
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.terms import SPLITS, Split

SHARD_SIZE = 2_048
_SHARD_BYTES = 2**31  # Of recordings. A shard holds a window for every 30 s of a long one.
_BLOCK_BYTES = 2**23  # Of recordings. A longer one is a call of its own.
_N_WEIGHED = 8


@dataclass(frozen=True, kw_only=True)
class Shard:
    """Up to `SHARD_SIZE` usable records of one split."""

    split: Split
    beats: Call[Beats]
    tracings: Call[Tracings]  # Of the same records, in the same order.
    roster: Call[Roster]
    records: tuple[Record, ...] = ()  # Those that it is made from, excluded ones too.


@dataclass(frozen=True, kw_only=True)
class ShardedCohort:
    """A cohort's shards. Every split has one at least, which may be empty."""

    shards: tuple[Shard, ...]
    records: tuple[Call[list[RecordRow]], ...]
    counts: Call[list[Estimate]]

    def of(self, split: Split) -> list[Shard]:
        return [shard for shard in self.shards if shard.split == split]

    def n_records(self, split: Split, at_most: int) -> int:
        """Return a bound on a sample's size, since exclusions are not known while laying out."""
        return min(at_most, sum(len(shard.records) for shard in self.of(split)))

    def places(self, split: Split) -> list[int]:
        """Return where a split's shards are in `shards`, and so in any list with one for each."""
        return [index for index, shard in enumerate(self.shards) if shard.split == split]


def shard_cohort(
    cohort: Cohort,
    settings: BeatSettings,
    checks: Call[ElectrodeChecks] | ElectrodeChecks | None = None,
) -> ShardedCohort:
    """Make every record's beat and tracing, and exclude the faulty and the repeated.

    Args:
        checks: Those that flag the records' rows. Whoever wants only beats needs none.
    """
    if not cohort.records:
        raise InputError(f"No record of {cohort.name} has a file. Put the recordings in place.")
    shards, rows, signals = [], [], []
    for split in SPLITS:
        chunks = list(_chunks(cohort, split))
        blocks = cut_into_blocks(_weighed(cohort, chain(*chunks)))
        extracted = step(extract_beat).map_blocks(blocks, settings=settings)
        parts, stop = [], 0
        for records in chunks:
            ids = [record.record_id for record in records]
            extractions = extracted.span(stop, stop := stop + len(ids))
            signals.append(step(list_signals)(ids, extractions))
            parts.append((records, ids, extractions))
        # Only this split and earlier ones are searched, so training never depends on test records.
        duplicates = step(find_duplicates)(tuple(signals))
        for records, ids, extractions in parts:
            beats = step(gather_beats)(split, ids, extractions, duplicates)
            roster = step(list_roster)(_roster_of(records, split), beats)
            tracings = step(gather_tracings)(ids, extractions, duplicates)
            shards.append(
                Shard(
                    split=split,
                    beats=beats,
                    tracings=tracings,
                    roster=roster,
                    records=tuple(records),
                )
            )
            flags: object = {} if checks is None else step(flag_records)(checks, tracings)
            rows.append(step(describe_records)(records, extractions, duplicates, flags))
    counts = step(count_classes)(cohort.n_listed, [shard.roster for shard in shards])
    return ShardedCohort(shards=tuple(shards), records=tuple(rows), counts=counts)


def by_name(cohorts: Sequence[Cohort]) -> dict[str, Cohort]:
    """Return cohorts by their names, numbered where two folders share one."""
    names = [cohort.name for cohort in cohorts]
    return {
        name if names.count(name) == 1 else f"{name} {index + 1}": cohorts[index]
        for index, name in enumerate(names)
    }


def _roster_of(records: Sequence[Record], split: Split) -> Roster:
    """Leave out the details, which are slow to encode and of no concern to a roster."""
    return Roster(
        split=split,
        record_id=tuple(record.record_id for record in records),
        patient_id=tuple(record.patient_id for record in records),
        label=tuple(record.label for record in records),
    )


def _weighed(
    cohort: Cohort, records: Iterable[Record]
) -> Iterator[tuple[str, RecordingSource, float]]:
    for record in records:
        source = cohort.sources[record.record_id]
        yield record.record_id, source, source.n_bytes / _BLOCK_BYTES


def _chunks(cohort: Cohort, split: Split) -> Iterator[list[Record]]:
    records = [record for record in cohort.records if record.split == split]
    weighed = (
        cohort.sources[each.record_id] for each in records[:: 1 + len(records) // _N_WEIGHED]
    )
    n_bytes = max((each.n_bytes for each in weighed if not each.options.duration_s), default=0)
    size = max(1, min(SHARD_SIZE, _SHARD_BYTES >> n_bytes.bit_length()))
    for start in range(0, max(1, len(records)), size):
        yield records[start : start + size]
