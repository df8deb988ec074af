"""Draws each experiment's records, by the role of their patients.

Records are drawn in one seeded order, so a smaller sample lies within a larger one. Only those
drawn are read and marked, each once, and no task holds more than one experiment's strips.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from leadwise.jobs.steps import recovery_samples as steps
from leadwise.jobs.studies.core import Core
from leadwise.jobs.studies.shards import ShardedCohort, shard_cohort
from leadwise.orchestrator.task import Call
from leadwise.tasks.cohorts.cohort import Cohort, Record
from leadwise.tasks.recovery.certificates.moments import Moments
from leadwise.tasks.recovery.strips.marks import Marks
from leadwise.tasks.recovery.strips.settings import StripSettings
from leadwise.tasks.recovery.strips.strips import Strips
from leadwise.tasks.seeding import stream_seed

Role = Literal["fit", "tune", "calibrate", "test"]
ROLES: tuple[Role, ...] = ("fit", "tune", "calibrate", "test")

_SPARE_SHARE = 0.05  # Drawn beyond the ceiling, to stand in for records that prove unusable.


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Some strips and their marks. They travel apart, so that new marks retrain no network."""

    strips: Call[Strips]
    marks: Call[Marks]
    lent_marks: Call[Marks] | None  # The marks again, where the protocol lets reconstructors see.
    candidates: tuple[Record, ...]  # The strips are among these.

    def moments(self, per_segment: int = 40) -> Call[dict[str, Moments]]:
        return steps.fit_moments(self.strips, self.marks, per_segment=per_segment)


class Sampler:
    """Draws samples from one cohort. A patient has one role: fit, tune, calibrate or test."""

    def __init__(self, cohort: Cohort, sharded: ShardedCohort, settings: StripSettings) -> None:
        self.cohort, self.settings = cohort, settings
        # The class that the protocol fits on and mostly tests on; None stands for all records.
        self.usual_label = cohort.reference_class if settings.classes == "reference" else None
        self._sharded = sharded
        self._records = sorted(
            cohort.records, key=lambda record: stream_seed(settings.seed, "draw", record.record_id)
        )
        self._roles = {record.patient_id: self._role(record) for record in cohort.records}

    def draw(
        self,
        *roles: Role,
        at_most: int,
        label: str | None = None,
        where: Callable[[Record], bool] = lambda _: True,
    ) -> Sample:
        """Return up to `at_most` usable records of these roles, of one class if `label` is set."""
        records = [
            record
            for record in self._records
            if self._roles[record.patient_id] in roles
            and label in (None, record.label)
            and where(record)
        ][: at_most + int(at_most * _SPARE_SHARE) + 1]
        ids, splits = [r.record_id for r in records], {r.split for r in records}
        seconds = self.settings.seconds
        signals = steps.read_strip.map(
            [self.cohort.sources[i] for i in ids], seconds=seconds, filtered=self.settings.filtered
        )
        strips = steps.gather_strips(
            {record.record_id: record.device for record in records},
            signals,
            [shard.roster for shard in self._sharded.shards if shard.split in splits],
            at_most=min(at_most, len(records)),
            seconds=seconds,
        )
        found = steps.delineate_lead_ii.map(signals)
        marks = steps.gather_lead_ii_marks(strips, ids, found, self.settings.pairing)
        lent = marks if self.settings.marks == "lead_ii" else None
        return Sample(strips=strips, marks=marks, lent_marks=lent, candidates=tuple(records))

    def _role(self, record: Record) -> Role:
        if record.split != "train":
            return "test" if record.split == "test" else "calibrate"
        draw = stream_seed(self.settings.seed, "tune", record.patient_id) / 2**63
        return "tune" if draw < self.settings.tuning_share else "fit"


def open_sampler(core: Core, settings: StripSettings, external: Cohort | None = None) -> Sampler:
    """Return the sampler of `core`'s cohort, or of an external one that is treated alike."""
    if external is None:
        return Sampler(core.cohort, core.sharded, settings)
    return Sampler(external, shard_cohort(external, core.settings.beats), settings)
