"""The chapters of a report, in order. One without results is left out."""

from leadwise.jobs.reports.core.chapter import CORE
from leadwise.jobs.reports.recoverability.chapter import RECOVERABILITY

CHAPTERS = (CORE, RECOVERABILITY)
