"""The graph-surrogate study: `core`, and the paper's other experiments."""

import difflib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from leadwise.jobs.reporting.blocks import Blocks
from leadwise.jobs.reporting.results import RunResults
from leadwise.jobs.reporting.sections import Section
from leadwise.jobs.studies.comparison import (
    GRAPH_SURROGATE_PAPER,
    Publication,
    calls_filling,
    published_tables,
    recognise,
)
from leadwise.jobs.studies.core import study as core_study
from leadwise.jobs.studies.core.bounds.experiment import LEAD_INFORMATION, PARAMETER_TIERS
from leadwise.jobs.studies.core.diagnosis.experiment import DESCRIPTOR_GROUPS
from leadwise.jobs.studies.core.parts import Core
from leadwise.jobs.studies.core.shards import by_name
from leadwise.jobs.studies.experiment import (
    Experiment,
    catalogue,
    chapter,
    lay_out,
    list_experiments,
)
from leadwise.jobs.studies.graph_surrogate.ablations import experiment as ablations
from leadwise.jobs.studies.graph_surrogate.baselines import experiment as baselines
from leadwise.jobs.studies.graph_surrogate.cohorts import experiment as cohorts
from leadwise.jobs.studies.graph_surrogate.descriptors import experiment as descriptors
from leadwise.jobs.studies.graph_surrogate.few_leads import experiment as few_leads
from leadwise.jobs.studies.graph_surrogate.few_leads.settings import FewLeadSettings
from leadwise.jobs.studies.graph_surrogate.fit import experiment as fit
from leadwise.jobs.studies.graph_surrogate.information import experiment as information
from leadwise.jobs.studies.graph_surrogate.inputs import SurrogateStudy, relabelled
from leadwise.jobs.studies.graph_surrogate.quoted import compare_graph_surrogate
from leadwise.jobs.studies.graph_surrogate.recall import experiment as recall
from leadwise.jobs.studies.graph_surrogate.recovery import experiment as recovery
from leadwise.orchestrator.task import step
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.cohorts.cohort import Cohort
from leadwise.tasks.terms import Protocol, Size


def _left_to_core(experiment: Experiment[Any]) -> Experiment[Any]:
    """`core`, which always runs, lays it out and reports it."""
    return replace(experiment, needs=(), calls=lambda _: (), report=None)


# In the paper's order.
EXPERIMENTS: "tuple[Experiment[SurrogateStudy[GraphSettings]], ...]" = (
    cohorts.COHORT,
    baselines.BASELINES,
    fit.LIMB_RELATIONS,
    fit.RECONSTRUCTION,
    ablations.P_WINDOW_LOSS,
    fit.PER_RECORD_FIT,
    descriptors.DESCRIPTOR_SUBSTITUTION,
    recall.RECALL_BY_FIT,
    _left_to_core(DESCRIPTOR_GROUPS),
    ablations.STRUCTURAL_ABLATIONS,
    recall.DECISION_RULES,
    descriptors.EFFECT_SIZES,
    _left_to_core(LEAD_INFORMATION),
    _left_to_core(PARAMETER_TIERS),
    information.WEAK_DIRECTIONS,
    information.ST_SOURCE,
    information.BEST_TRIPLE,
    information.NOISE_MODELS,
    few_leads.REDUCED_LEADS,
    few_leads.SINGLE_LEAD,
    cohorts.MULTI_LABEL,
    cohorts.EXTERNAL_COHORTS,
    recovery.RECOVERY_MULTIPLIER,
)
_NAMES = tuple(each.name for each in EXPERIMENTS)


@dataclass(frozen=True, kw_only=True)
class GraphSettings(
    recovery.RecoverySettings,
    FewLeadSettings,
    cohorts.OtherCohortSettings,
    fit.RefitSettings,
    recall.RuleSettings,
    ablations.AblationSettings,
    baselines.BaselineSettings,
):
    experiments: Annotated[tuple[str, ...], "The experiments to run; `core` always runs"] = _NAMES

    def __post_init__(self) -> None:
        super().__post_init__()
        for unknown in (name for name in self.experiments if name not in _NAMES):
            close = difflib.get_close_matches(unknown, _NAMES, n=1)
            fix = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(_NAMES)}."
            raise InputError(f"There is no experiment {unknown}. {fix}")


def default_settings(protocol: Protocol, size: Size) -> GraphSettings:
    return GraphSettings.of(protocol, size)


def study(core: Core, externals: list[Cohort], settings: GraphSettings) -> list[object]:
    # The records that have a class are scored, or all of them if the cohort has no classes.
    scored = core.sharded if core.cohort.classes else relabelled(core.sharded, lambda _: "all")
    inputs = SurrogateStudy(core, settings, scored, by_name(externals))
    parts = [core_study.study(core), lay_out(EXPERIMENTS, inputs, settings.experiments)]
    return [*parts, step(list_experiments)(list(catalogue(EXPERIMENTS))), _compare(inputs, parts)]


def _compare(inputs: SurrogateStudy[GraphSettings], parts: object) -> object:
    core, settings = inputs.core, inputs.settings
    usual = replace(default_settings(core.protocol, core.size), experiments=settings.experiments)
    paper = Publication(
        GRAPH_SURROGATE_PAPER,
        published_tables(Path(__file__).parent),
        core.departures(own_settings_unchanged=settings == usual),
        recognise(inputs.externals),
    )
    tables = "estimates", "triple_checks", "parameter_bounds", "parameter_tiers"
    return step(compare_graph_surrogate)(paper, *(calls_filling(table, parts) for table in tables))


def _report_catalogue(results: RunResults) -> Blocks:
    table = results.table(
        "experiments",
        "Our name for each experiment, and where the paper and the store have its results.",
        """
        SELECT experiment AS Name, question AS Question, in_paper AS "In the paper",
            results AS "In the store" FROM experiments
        """,
    )
    yield replace(table, folded=True)


_CATALOGUE = Section("Which experiment is which in the paper?", ("experiments",), _report_catalogue)
_ANSWERS = chapter(
    "The graph-surrogate study",
    EXPERIMENTS,
    "These are the published experiments on graph47 that the core study leaves out, repeated on "
    "the other models where they apply. Test statistics are of the records with a single class. A "
    "model's main descriptors are the group C5 for graph47, and the measurements for dipole.",
)
CHAPTER = replace(_ANSWERS, sections=[_CATALOGUE, *_ANSWERS.sections])
