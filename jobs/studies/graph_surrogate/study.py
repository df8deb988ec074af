"""Joins `core` and the other experiments of the graph-surrogate study."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from leadwise.jobs.steps import graph_surrogate as steps
from leadwise.jobs.studies import core as core_study
from leadwise.jobs.studies.comparison import tables_among
from leadwise.jobs.studies.core import Core
from leadwise.jobs.studies.diagnosis import NEEDS_LABELS
from leadwise.jobs.studies.graph_surrogate import (
    classification,
    cohorts,
    few_leads,
    information,
    redrawing,
    retraining,
)
from leadwise.jobs.studies.graph_surrogate.plan import Parts, Plan
from leadwise.jobs.studies.shards import by_name
from leadwise.orchestrator.task import Skipped
from leadwise.tasks.cohorts.cohort import Cohort
from leadwise.tasks.comparison.externals import recognise
from leadwise.tasks.comparison.graph_surrogate_tables import GraphTables
from leadwise.tasks.comparison.published import GRAPH_SURROGATE
from leadwise.tasks.graph_surrogate.settings import GraphSettings, graph_settings
from leadwise.tasks.terms import Protocol, Size

Experiment = Callable[[Plan], Parts]

# Each is named as in the catalogue. `core` alone answers the catalogue's other three.
_OF_ANY_COHORT: tuple[Experiment, ...] = (
    redrawing.limb_relations,
    redrawing.reconstruction,
    redrawing.per_record_fit,
    retraining.p_window_loss,
    retraining.structural_ablations,
    information.st_source,
    information.best_triple,
    information.noise_models,
    information.recovery_multiplier,
    cohorts.multi_label,
)
_OF_CLASSES: tuple[Experiment, ...] = (
    cohorts.cohort,
    classification.baselines,
    classification.descriptor_substitution,
    classification.recall_by_fit,
    classification.decision_rules,
    classification.effect_sizes,
    information.weak_directions,
    few_leads.reduced_leads,
    few_leads.single_lead,
)


def default_settings(protocol: Protocol, size: Size) -> GraphSettings:
    return graph_settings(protocol, size)


def study(core: Core, externals: list[Cohort], settings: GraphSettings) -> list[object]:
    plan, named = Plan.of(core, settings), by_name(externals)
    experiments = {each.__name__: each for each in _OF_ANY_COHORT}
    experiments["external_cohorts"] = partial(cohorts.external_cohorts, externals=named)
    for each in _OF_CLASSES:
        experiments[each.__name__] = each if plan.classes else partial(_skip, each.__name__)
    parts = [
        core_study.study(core),
        [
            list(lay_out(plan))
            for name, lay_out in experiments.items()
            if name in settings.experiments
        ],
    ]
    return [*parts, steps.list_experiments(), _compare(plan, parts, named)]


def _skip(name: str, plan: Plan) -> Parts:
    yield Skipped(name, NEEDS_LABELS)


def _compare(plan: Plan, parts: object, externals: dict[str, Cohort]) -> object:
    core = plan.core
    usual = replace(graph_settings(core.protocol, core.size), experiments=plan.settings.experiments)
    return steps.compare_graph_surrogate(
        GRAPH_SURROGATE,
        tables_among(GraphTables, parts),
        recognise(externals),
        core.departures(own_settings_unchanged=plan.settings == usual),
    )
