"""The main job: beats, surrogates, diagnosis, and what each set of leads can observe."""

from pathlib import Path

from leadwise.jobs.studies.comparison import (
    GRAPH_SURROGATE_PAPER,
    Publication,
    calls_filling,
    published_tables,
)
from leadwise.jobs.studies.core.bounds.experiment import LEAD_INFORMATION, PARAMETER_TIERS
from leadwise.jobs.studies.core.cohort.experiment import RECORDS
from leadwise.jobs.studies.core.diagnosis.experiment import (
    CONFUSIONS,
    DESCRIPTOR_GROUPS,
    SHAP_CONTRIBUTIONS,
    STABILITY,
)
from leadwise.jobs.studies.core.findings.experiment import PREDICTED_FINDINGS
from leadwise.jobs.studies.core.fit.experiment import (
    EXAMPLE_BEATS,
    FIT_QUALITY,
    PARAMETER_CHECKS,
    TRAINING,
)
from leadwise.jobs.studies.core.lead_choice.experiment import DEVICE_FAMILIES, LEAD_RANKING
from leadwise.jobs.studies.core.measurements.experiment import MEASURE_FIDELITY, MEASUREMENTS
from leadwise.jobs.studies.core.parts import Core
from leadwise.jobs.studies.core.quoted import compare_core
from leadwise.jobs.studies.experiment import chapter, lay_out
from leadwise.orchestrator.task import step

EXPERIMENTS = (
    RECORDS,
    TRAINING,
    FIT_QUALITY,
    EXAMPLE_BEATS,
    PARAMETER_CHECKS,
    MEASUREMENTS,
    PREDICTED_FINDINGS,
    MEASURE_FIDELITY,
    DESCRIPTOR_GROUPS,
    CONFUSIONS,
    SHAP_CONTRIBUTIONS,
    STABILITY,
    LEAD_RANKING,
    DEVICE_FAMILIES,
    LEAD_INFORMATION,
    PARAMETER_TIERS,
)

# Every study lists its records, so that section opens the report, as a chapter of its own.
COHORT_CHAPTER = chapter("The cohort", [RECORDS])
CHAPTER = chapter(
    "The core study",
    [PREDICTED_FINDINGS, *(e for e in EXPERIMENTS if e not in (RECORDS, PREDICTED_FINDINGS))],
    "The study first asks how well findings are detected. Then each record's median beat is fitted "
    "by a surrogate, a model with a few named parameters: dipole is ours, and graph47 the "
    "published one. How well do those parameters describe the beat, what do they say of its "
    "class, and which leads fix them?",
)


def study(core: Core) -> list[object]:
    return with_comparison(core, lay_out(EXPERIMENTS, core))


def with_comparison(core: Core, parts: list[object]) -> list[object]:
    """Add the dipole part of the model, and the experiments' values beside the paper's."""
    paper = Publication(
        GRAPH_SURROGATE_PAPER, published_tables(Path(__file__).parent), core.departures()
    )
    tables = "estimates", "lead_sets", "lead_choices", "parameter_bounds", "parameter_tiers"
    comparison = step(compare_core)(paper, *(calls_filling(table, parts) for table in tables))
    return [*parts, core.analyzer, comparison]
