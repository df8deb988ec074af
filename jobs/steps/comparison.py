"""Setting our figures beside the published ones."""

from leadwise.orchestrator.task import task
from leadwise.tasks.comparison import core

compare_core = task(core.compare_core, table="comparison")
