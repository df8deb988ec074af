"""The chapters of a report, in order. One without results is left out."""

from leadwise.jobs.reports.cohort import COHORT
from leadwise.jobs.reports.core.chapter import CORE
from leadwise.jobs.reports.graph_surrogate.chapter import GRAPH_SURROGATE
from leadwise.jobs.reports.lead_advice.chapter import LEAD_ADVICE
from leadwise.jobs.reports.recoverability.chapter import RECOVERABILITY

CHAPTERS = (COHORT, LEAD_ADVICE, CORE, GRAPH_SURROGATE, RECOVERABILITY)
