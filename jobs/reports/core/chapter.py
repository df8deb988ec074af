"""The chapter on `core`."""

from leadwise.jobs.reports.core import redrawing
from leadwise.jobs.reports.section import Chapter

CORE = Chapter("The core study", [redrawing.redrawing])
