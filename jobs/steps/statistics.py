"""Summaries that several parts of `core` take."""

from leadwise.orchestrator.task import task
from leadwise.tasks.statistics import seeds

spread_over_seeds = task(seeds.spread_over_seeds, table="estimates")
