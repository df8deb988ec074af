"""The model that `analyze` uses, as a task."""

from leadwise.orchestrator.task import task
from leadwise.tasks.analysis import packing

pack_analyzer = task(packing.pack_analyzer)
