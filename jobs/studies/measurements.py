"""Every record's intervals, axes and amplitudes."""

from leadwise.jobs.steps import measurements as steps
from leadwise.jobs.studies.shards import ShardedCohort
from leadwise.jobs.studies.surrogates import FittedSurrogate
from leadwise.orchestrator.task import Call
from leadwise.tasks.measurements.measure import Measurement


def measure_cohort(
    sharded: ShardedCohort, dipole: FittedSurrogate
) -> list[Call[list[Measurement]]]:
    """Measure every shard with a fitted dipole model. It needs no labels."""
    return [
        steps.measure_shard(dipole.trained, shard.beats, fit)
        for shard, fit in zip(sharded.shards, dipole.fits, strict=True)
    ]
