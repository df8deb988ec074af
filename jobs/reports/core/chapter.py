"""The chapter on `core`."""

from leadwise.jobs.reports.core import (
    beats,
    bounds,
    cohort,
    diagnosis,
    lead_choice,
    measurements,
    redrawing,
)
from leadwise.jobs.reports.section import Chapter

CORE = Chapter(
    "The core study",
    [
        cohort.cohort,
        redrawing.redrawing,
        beats.example_beats,
        measurements.measurements,
        measurements.measure_fidelity,
        diagnosis.diagnosis,
        diagnosis.classes,
        diagnosis.drivers,
        diagnosis.stability,
        lead_choice.lead_ranking,
        lead_choice.device_families,
        bounds.fewer_leads,
        bounds.parameter_tiers,
    ],
)
