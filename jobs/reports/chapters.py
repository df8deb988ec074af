"""The chapters of a report, in order. One without results is left out."""

from leadwise.jobs.reports.core.chapter import CORE

CHAPTERS = (CORE,)
