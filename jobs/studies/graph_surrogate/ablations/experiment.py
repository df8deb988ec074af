"""Train `graph47` again with one change to its loss or its structure.

Any other model stands beside the variants as it is: they remove parts that it does not have, and
its refinement would undo what another training loss did.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

from leadwise.jobs.reporting.blocks import Blocks, Figure, Finding, Note
from leadwise.jobs.reporting.estimates import Estimates, ReportedEstimate
from leadwise.jobs.reporting.plots import dot_plot
from leadwise.jobs.reporting.results import RunResults
from leadwise.jobs.reporting.words import number
from leadwise.jobs.studies.core.training import (
    FittedSurrogate,
    fit_surrogate,
    fitted_to,
    train_from,
    training_set_of,
)
from leadwise.jobs.studies.experiment import Experiment
from leadwise.jobs.studies.graph_surrogate.ablations import checks, variants
from leadwise.jobs.studies.graph_surrogate.cohorts.summaries import (
    FIRST_DEGREE_BLOCK,
    codes_of,
    has_finding,
)
from leadwise.jobs.studies.graph_surrogate.inputs import SharedSettings, SurrogateStudy
from leadwise.jobs.studies.graph_surrogate.run_tables import (
    AUROC,
    BOTH_AUROCS,
    NRMSE,
    by_run,
    runs_table,
    stalls,
)
from leadwise.jobs.studies.graph_surrogate.scores import list_effective_ranks
from leadwise.orchestrator.task import step
from leadwise.tasks.surrogate.graph47 import Graph47
from leadwise.tasks.surrogate.model import Surrogate
from leadwise.tasks.surrogate.recipe import Recipe
from leadwise.tasks.surrogate.training import start_training

_FULL_RANK = 8


@dataclass(frozen=True, kw_only=True)
class AblationSettings(SharedSettings):
    p_window_weights: Annotated[tuple[float, ...], "Weights of the P window's loss"] = (0.5, 2.0)
    lead_field_ranks: Annotated[tuple[int, ...], "Ranks to try in place of three"] = (1, 5, 8)


def _weigh_p_window(study: SurrogateStudy[AblationSettings]) -> Iterator[object]:
    runs = [(0.0, fitted) for fitted in study.first_seed]
    if original := study.graph47:
        for weight in study.settings.p_window_weights:
            usual = vars(study.core.settings.recipe(Graph47.name))
            recipe = variants.PWindowRecipe(**usual, p_window_weight=weight)
            runs.append((weight, _train(study, original.model, recipe, original.seed)))
    blocked = [
        record.record_id
        for record in study.cohort.records
        if record.split == "test" and has_finding(codes_of(record), FIRST_DEGREE_BLOCK)
    ]
    for weight, fitted in runs:
        key = study.key("p_window_loss", fitted).under(condition=f"weight {weight:g}")
        run = study.score_run(key, fitted)
        yield run.main_rows
        for main in run.classified[-1:]:
            test = study.diagnosis.of_split("test", study.diagnosis.described(fitted))
            yield step(checks.score_av_delay)(
                run.key,
                test,
                main.predictions,
                delay=study.diagnosis.describer(fitted.model).av_delay,
                blocked=blocked,
                draws=study.draws,
            )


def _report_p_window(results: RunResults) -> Blocks:
    found = results.estimates("p_window_loss")
    yield from stalls(found)
    scores = {
        "NRMSE": NRMSE,
        "NRMSE, P wave": {"metric": "median_p_nrmse"},
        "NRMSE, QRS": {"metric": "median_qrs_nrmse"},
        "NRMSE, ST": {"metric": "median_st_nrmse"},
        "NRMSE, T wave": {"metric": "median_t_nrmse"},
    }
    caption = "graph47 trained again with the P window's squared error in its loss."
    errors = by_run(found, scores)
    yield runs_table("P-window loss", caption, errors, "loss")
    errors = errors.where(model=Graph47.name)
    p_wave, whole = (errors.where(metric=name) for name in ("NRMSE, P wave", "NRMSE"))
    if len(p_wave) > 1 and all(each.is_known for each in errors):
        yield Finding(
            f"From {p_wave[0].condition} to {p_wave[-1].condition}, graph47's NRMSE goes from "
            f"{number(p_wave[0].value)} to {number(p_wave[-1].value)} on the P wave, and from "
            f"{number(whole[0].value)} to {number(whole[-1].value)} on the whole beat."
        )
    scores = {
        "AUROC": AUROC,
        "SD of the AV delay (ms)": {"metric": "av_delay_sd_ms"},
        "Recall, first-degree block": {"metric": "recall_first_degree_block"},
    }
    if shown := by_run(found, scores):
        yield runs_table(
            "P-window predictions", "What that does to the predictions.", shown, "loss"
        )


P_WINDOW_LOSS = Experiment(
    name="p_window_loss",
    question="Does a loss on the P wave help?",
    in_paper="Table S15",
    calls=_weigh_p_window,
    report=_report_p_window,
)


def _ablate(study: SurrogateStudy[AblationSettings]) -> Iterator[object]:
    runs = [("unchanged", fitted) for fitted in study.first_seed]
    if original := study.graph47:
        for name, model, recipe in _ablations(study):
            runs.append((name, _train(study, model, recipe, original.seed)))
    for name, fitted in runs:
        describer = None
        if isinstance(fitted.model, variants.NoGraph):
            describer = checks.NoGraphDescriber(unscale_st=study.diagnosis.settings.unscale_st)
        key = study.key("structural_ablations", fitted).under(condition=name)
        run = study.score_run(key, fitted, describer=describer)
        yield run.rows
        design = study.observability(fitted).design("test")
        yield step(list_effective_ranks)(run.key, fitted.trained, design)
        if isinstance(fitted.model, Graph47):
            checked = [step(checks.check_structure)(fitted.trained, fit) for fit in fitted.fits]
            test = study.diagnosis.of_split("test", checked)
            yield step(checks.summarise_structure)(run.key, test, study.draws)


def _ablations(study: SurrogateStudy[AblationSettings]) -> Iterator[tuple[str, Graph47, Recipe]]:
    recipe = study.core.settings.recipe(Graph47.name)
    for rank in study.settings.lead_field_ranks:
        # Under early stopping a field of full rank is slow to settle, so the paper gave it longer.
        own = recipe
        if rank >= _FULL_RANK and recipe.patience:
            own = replace(recipe, epochs=recipe.epochs * 8 // 3, patience=2 * recipe.patience)
        yield f"rank {rank}", variants.OtherRank(rank=rank), own
    yield "no prior", Graph47(), replace(recipe, parameter_penalty=0.0)
    yield "naive limbs", variants.NaiveLimbs(), recipe
    yield "free limbs", variants.FreeLimbs(), recipe
    yield "no graph", variants.NoGraph(), recipe


def _train(
    study: SurrogateStudy[AblationSettings], model: Surrogate, recipe: Recipe, seed: int
) -> FittedSurrogate:
    sharded = study.core.sharded
    if not isinstance(model, variants.OwnLimbs):
        return fit_surrogate(sharded, model, seed, recipe)
    data = training_set_of(sharded, recipe)
    start = step(start_training, is_copy=True)(data, model=model, seed=seed, recipe=recipe)
    trained = train_from(sharded, step(variants.draw_own_limbs)(start), data, recipe)
    return fitted_to(sharded, model, seed, trained, recipe.refinement_steps)


def _report_ablations(results: RunResults) -> Blocks:
    yield Note(
        "graph47 is trained again with one change: another rank of the lead field; no prior on the "
        "parameters; the limb relations misapplied, or left free; or no graph, so that sources "
        "fire in any order. Limb error is the derived leads' distance from their relations in mV."
    )
    found = results.estimates("structural_ablations")
    yield from stalls(found)
    first = ("unchanged", "rank 1", "rank 5", "rank 8")
    shown = by_run(found, {"NRMSE": NRMSE} | BOTH_AUROCS, first)
    yield runs_table("ablations", "Median NRMSE and macro-AUROC of test records.", shown, "variant")
    scores = {
        f"Rank, {leads}": {"metric": "effective_rank", "leads": leads}
        for leads in ("12 leads", "8 leads", "II")
    } | {
        "At a bound": {"metric": "boundary_rate"},
        "Limb error": {"metric": "limb_error"},
        "Out of order": {"metric": "order_violation"},
    }
    caption = (
        "Effective rank; the share of parameters at a bound; limb error; and the share of records "
        "in which a source fires before its parent."
    )
    structure = Estimates(map(_rounded, by_run(found, scores, first)))
    yield replace(runs_table("ablations structure", caption, structure, "variant"), folded=True)
    plot = dot_plot(
        shown.where(metric=["NRMSE", "AUROC, main"]),
        rows=("model", "condition"),
        panel="metric",
        x_label="On test records",
        share_x=False,
    )
    yield Figure("ablations", "Fit and diagnosis under each change.", plot)
    if disorder := found.get(condition="no graph", metric="order_violation"):
        yield Finding(
            f"Without its graph, graph47 fires a source before its parent in "
            f"{disorder.as_percent()} of records."
        )


def _rounded(estimate: ReportedEstimate) -> ReportedEstimate:
    """Show rounding error as the zero that it is."""
    value, low, high = (round(each, 6) for each in (estimate.value, estimate.low, estimate.high))
    return replace(estimate, value=value, low=low, high=high)


STRUCTURAL_ABLATIONS = Experiment(
    name="structural_ablations",
    question="Which parts of the model matter?",
    in_paper="Table S20",
    calls=_ablate,
    report=_report_ablations,
)
