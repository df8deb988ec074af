"""The units of the redrawing, its error lead by lead, and whose fault that error is."""

from leadwise.jobs.steps import graph_surrogate as steps
from leadwise.jobs.steps.surrogates import fit_shard, refit_shard
from leadwise.jobs.studies.graph_surrogate.plan import Parts, Plan, Rows, Sample, heading_of
from leadwise.jobs.studies.surrogates import FittedSurrogate
from leadwise.orchestrator.task import Call
from leadwise.tasks.beats.shard import Beats
from leadwise.tasks.graph_surrogate.free_fit import FreeFit
from leadwise.tasks.surrogate.trained import Fit, Trained


def limb_relations(plan: Plan) -> Parts:
    for fitted in plan.first_seed:
        yield steps.list_lead_scales(heading_of("lead_scales", fitted), fitted.trained)
        yield steps.list_limb_relations(heading_of("limb_relations", fitted), fitted.trained)


def reconstruction(plan: Plan) -> Parts:
    for fitted in plan.first_seed:
        pairs = zip(plan.sharded.shards, fitted.fits, strict=True)
        by_lead = [steps.correlate_leads(fitted.trained, shard.beats, fit) for shard, fit in pairs]
        test = plan.diagnosis.of_split("test", by_lead)
        yield steps.summarise_leads(heading_of("lead_correlation", fitted), test, plan.draws)


def per_record_fit(plan: Plan) -> Parts:
    beats, _ = sample = plan.sample("test", plan.settings.max_refitted_records)
    for fitted in plan.first_seed:
        trained = fitted.trained
        encoded = steps.encode_shard(trained, beats)
        if fitted is plan.graph47:
            refined = steps.free_parameters(_fit_freely(plan, trained, beats, start=encoded))
            yield from _other_lead_fields(plan, fitted, sample)
        else:
            refined = fit_shard(trained, beats)
        arms = {
            "encoder": encoded,
            "refined from the encoder": refined,
            "from a neutral start": neutral_fit(plan, fitted, beats),
        }
        yield from (_score(plan, fitted, arm, sample, trained, fit) for arm, fit in arms.items())


def neutral_fit(plan: Plan, fitted: FittedSurrogate, beats: Call[Beats]) -> Call[Fit]:
    """Fit from the middle of each range: by Adam, as published, or by a model's own refinement."""
    if fitted is plan.graph47:
        return steps.free_parameters(_fit_freely(plan, fitted.trained, beats))
    return refit_shard(fitted.trained, beats)


def _other_lead_fields(plan: Plan, fitted: FittedSurrogate, sample: Sample) -> Parts:
    """A lead field that is refitted on test records is a diagnosis of the model, and never kept."""
    patients = None if plan.core.protocol == "published" else sample[1]
    even, odd = (steps.take_every_other(sample[0], patients, first=first) for first in (0, 1))
    other_half = plan.with_roster(odd, "test")
    transferred = steps.free_decoder(_fit_freely(plan, fitted.trained, even, refit_field=True))
    arms = {
        "lead field refitted": (sample, fitted.trained, True),
        "odd records, field refitted on even": (other_half, transferred, False),
        "odd records, trained field": (other_half, fitted.trained, False),
    }
    for arm, (records, trained, refit_field) in arms.items():
        free = _fit_freely(plan, trained, records[0], refit_field=refit_field)
        yield _score(
            plan, fitted, arm, records, steps.free_decoder(free), steps.free_parameters(free)
        )


def _fit_freely(
    plan: Plan,
    trained: Call[Trained],
    beats: Call[Beats],
    *,
    start: Call[Fit] | None = None,
    refit_field: bool = False,
) -> Call[FreeFit]:
    recipe, settings = plan.core.settings.graph47, plan.settings.free_fit
    return steps.fit_freely(
        trained, beats, recipe=recipe, settings=settings, start=start, refit_field=refit_field
    )


def _score(
    plan: Plan,
    fitted: FittedSurrogate,
    arm: str,
    sample: Sample,
    trained: Call[Trained],
    fit: Call[Fit],
) -> Rows:
    beats, roster = sample
    errors = [(steps.measure_fit(trained, beats, fit), roster)]
    return steps.summarise_fit(heading_of("per_record_fit", fitted, arm), errors, plan.draws)
