"""Clinical measurements, as tasks."""

from leadwise.orchestrator.task import task
from leadwise.tasks.measurements import measure

measure_shard = task(measure.measure_shard, table="measurements")
