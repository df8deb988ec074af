"""Steps that draw strips from a cohort and mark their waves."""

from leadwise.orchestrator.task import task
from leadwise.tasks.recovery.certificates import moments
from leadwise.tasks.recovery.strips import lead_ii_marks, reading

read_strip = task(reading.read_strip)
gather_strips = task(reading.gather_strips)
delineate_lead_ii = task(lead_ii_marks.delineate_lead_ii)
gather_lead_ii_marks = task(lead_ii_marks.gather_lead_ii_marks)
fit_moments = task(moments.fit_moments)
