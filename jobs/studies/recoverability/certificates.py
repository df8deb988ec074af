"""Experiments on the segment bases, and on what lead sets see of them."""

from collections.abc import Iterator
from dataclasses import replace

from leadwise.jobs.steps import recovery as steps
from leadwise.jobs.studies.recoverability.plan import TRAINING, Plan
from leadwise.jobs.studies.recoverability.samples import ROLES, Sample
from leadwise.orchestrator.task import Skipped
from leadwise.tasks.recovery.lead_sets import (
    FIVE_SPANNING,
    LEAD_I,
    LEAD_II,
    LIMB,
    THREE_CHEST,
    THREE_LIMB,
    THREE_SPANNING,
    Leads,
)

NO_EXTERNAL = (
    "no external cohort was given. Get one with `leadwise fetch chapman DIR`, "
    "and add `--external DIR`"
)


def wave_marks(plan: Plan) -> object:
    sample = plan.usual(1500, *TRAINING)
    return steps.audit_marks(sample.strips, sample.marks, len(sample.candidates))


def near_rank_three(plan: Plan) -> Iterator[object]:
    for label in (None, *plan.sampler.cohort.classes):
        sample = plan.pure(300, *TRAINING, label=label)
        yield steps.measure_rank_three(
            sample.strips,
            sample.marks,
            label,
            draws=plan.settings.resamples,
            both_pairings=plan.sampler.settings.pairing == "next_mark",
        )


def directions_seen(plan: Plan) -> object:
    sets = plan.settings.with_own_sets(LEAD_I, THREE_SPANNING, THREE_CHEST, THREE_LIMB, LIMB)
    sample = plan.pure(300, *TRAINING, label=plan.sampler.usual_label)
    return _count_directions(plan, sample, sets, "directions_seen")


def lead_identifiability(plan: Plan) -> Iterator[object]:
    sample, draws = plan.usual(1500, *TRAINING), plan.settings.resamples
    sets = plan.settings.with_own_sets(LEAD_I, LEAD_II, THREE_SPANNING, FIVE_SPANNING, LIMB)
    yield steps.identify_leads(sample.strips, sample.marks, sets, draws)
    yield steps.sweep_certificates(sample.strips, sample.moments(), [*sets, THREE_CHEST])
    yield steps.certify_all_sets(sample.strips, sample.marks, draws)
    yield steps.certify_all_leads(sample.strips, sample.marks, draws)


def angles_to_dower(plan: Plan) -> object:
    sample = plan.usual(3000, *TRAINING)
    return steps.compare_with_dower(sample.strips, sample.marks, plan.settings.resamples)


def basis_transfer(plan: Plan, externals: dict[str, Plan]) -> Iterator[object]:
    """Compare all records with all and, where both cohorts have it, the reference class."""
    if not externals:
        yield Skipped("basis_transfer", NO_EXTERNAL)
        return
    plan = _cutting_artefacts(plan)
    reference = plan.sampler.cohort.reference_class
    sets = plan.settings.with_own_sets(THREE_SPANNING, FIVE_SPANNING, THREE_CHEST, LIMB)
    own = plan.usual(1500, *TRAINING)
    yield _count_directions(plan, own, sets, "directions_by_cohort", "own cohort")
    for name, given in externals.items():
        external = _cutting_artefacts(given)
        labels: dict[str, str | None] = {"all": None}
        if any(reference in record.labels for record in external.sampler.cohort.records):
            labels["reference class"] = reference
        for records, label in labels.items():
            pair = plan.draw(1500, *TRAINING, label=label), external.draw(350, *ROLES, label=label)
            both = [(sample.strips, sample.marks) for sample in pair]
            yield steps.compare_cohorts(*both, name, records, plan.settings.resamples)
        other = external.draw(350, *ROLES)
        yield _count_directions(plan, other, sets, "directions_by_cohort", name)


def simulation(plan: Plan) -> Iterator[object]:
    seed, alpha = plan.sampler.settings.seed, plan.settings.alpha
    yield steps.simulate_noise_gain(seed)
    yield steps.simulate_error_floor(seed)
    yield steps.simulate_flag(seed, alpha)
    yield steps.simulate_coverage(seed, alpha)


def _cutting_artefacts(plan: Plan) -> Plan:
    """The published study leaves artefacts out too, but only when it compares cohorts."""
    return replace(plan, sampler=plan.sampler.cutting_artefacts())


def _count_directions(
    plan: Plan, sample: Sample, sets: list[Leads], experiment: str, *suffix: str
) -> object:
    return steps.count_directions(
        sample.strips,
        sample.marks,
        sets,
        experiment=experiment,
        suffix=suffix,
        draws=plan.settings.resamples,
        first_version=plan.settings.first_version,
    )
