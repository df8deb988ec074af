"""The chapter on `core`."""

from leadwise.jobs.reports.core import beats, cohort, diagnosis, redrawing
from leadwise.jobs.reports.section import Chapter

CORE = Chapter(
    "The core study",
    [
        cohort.cohort,
        redrawing.redrawing,
        beats.example_beats,
        diagnosis.diagnosis,
        diagnosis.classes,
        diagnosis.drivers,
        diagnosis.stability,
    ],
)
