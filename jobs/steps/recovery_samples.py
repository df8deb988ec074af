"""Steps that draw strips from a cohort and mark their waves."""

from leadwise.orchestrator.task import task
from leadwise.tasks.recovery.certificates import moments
from leadwise.tasks.recovery.strips import lead_ii_marks, reading, twelve_lead_marks

read_strip = task(reading.read_strip)
gather_strips = task(reading.gather_strips)
delineate_lead_ii = task(lead_ii_marks.delineate_lead_ii)
gather_lead_ii_marks = task(lead_ii_marks.gather_lead_ii_marks)
time_beats = task(twelve_lead_marks.time_beats)
outline_waves = task(twelve_lead_marks.outline_waves)
gather_twelve_lead_marks = task(twelve_lead_marks.gather_twelve_lead_marks)
fit_moments = task(moments.fit_moments)
