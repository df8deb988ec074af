"""Which three leads keep the most information, and what a device's limits cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, product

from leadwise.jobs.reporting.blocks import (
    Blocks,
    Figure,
    Finding,
    Note,
    NothingToShowError,
    ReportTable,
)
from leadwise.jobs.reporting.estimates import Estimates, ReportedEstimate
from leadwise.jobs.reporting.plots import dot_plot, heat_map
from leadwise.jobs.reporting.results import Row, RunResults
from leadwise.jobs.reporting.tables import OutOf, grouped, pivot
from leadwise.jobs.reporting.words import capitalised, listed, natural, number, percent
from leadwise.jobs.studies.core.analyses import key_of
from leadwise.jobs.studies.core.lead_choice.selection import (
    Resampling,
    choose_leads,
    count_winners,
    per_record_margins,
    pooled_margins,
    rank_lead_sets,
    search_greedily,
    spread_margins_over_seeds,
    weigh_contributions,
)
from leadwise.jobs.studies.core.parts import Core, every_model, observability_of
from leadwise.jobs.studies.experiment import Experiment
from leadwise.orchestrator.task import step
from leadwise.tasks.devices.sets import CLINICAL_LEADS
from leadwise.tasks.leads.names import parse_subset
from leadwise.tasks.leads.standard import lead_set_name
from leadwise.tasks.observability.search import Pooling
from leadwise.tasks.terms import Split

CLINICAL = lead_set_name(CLINICAL_LEADS)
POOLINGS: dict[Pooling, str] = {"pooled": "Pooled", "per_record": "Per record"}

_NOISES = {
    "identity": "Unit noise",
    "diagonal": "Measured, by lead",
    "full": "Measured, correlated",
    "limb_artefact": "Limb artefact",
    "chest_artefact": "Chest artefact",
    "ar1": "Slow, AR(1)",
    "full_ar1": "Correlated and slow",
}
_FAMILIES = {
    "chest_only": "chest leads only",
    "at_most_one_chest_lead": "at most one chest lead",
    "containing_ii": "lead II required",
}
_OPTIMA = {"d_optimal": "By D", "a_optimal": "By A", "e_optimal": "By E"}
_SCORED_SPLITS: tuple[Split, ...] = ("validation", "test")
_TOP_PLACES = 2
_CLEAR_WIN_SHARE = 0.95


@dataclass(frozen=True)
class _Choices:
    """Rows of `lead_choices`, by model, pooling, noise model and rule: one for each seed."""

    rows: dict[tuple[str, str, str, str], list[Row]]  # The seed that is shown comes first.

    @staticmethod
    def read(results: RunResults) -> "_Choices":
        rows: dict[tuple[str, str, str, str], list[Row]] = {}
        query = "FROM lead_choices ORDER BY model, pooling DESC, list_position(?, seed), seed"
        for row in results.rows(query, results.seeds):
            rows.setdefault((row.model, row.pooling, row.noise_model, row.rule), []).append(row)
        return _Choices(rows)

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(model for model, *_ in self.rows))

    def of(self, model: str, rule: str, noise: str = "identity", pooling: str = "pooled") -> Row:
        if (model, pooling, noise, rule) not in self.rows:
            raise NothingToShowError(f"all triples tie for {model}")
        return self.rows[model, pooling, noise, rule][0]

    def seeds_agreeing(self, choice: Row) -> tuple[int, int]:
        seeds = self.rows[choice.model, choice.pooling, choice.noise_model, choice.rule]
        return sum(each.leads == choice.leads for each in seeds), len(seeds)


def _searches(core: Core) -> Iterator[object]:
    settings = core.settings.observability
    select_on, ridge = settings.select_on, settings.ridge
    resampling = Resampling(unit=settings.resample, draws=settings.draws, seed=settings.draw_seed)
    for seeds in every_model(core):
        margins = []
        for fitted in seeds:
            own, trained = observability_of(core, fitted), fitted.trained
            selection, test = own.design(select_on), own.design("test")
            yield step(search_greedily)(trained, selection, test, own.noise, ridge=ridge)
            yield step(weigh_contributions)(
                trained, own.search(select_on, "pooled"), test, ridge=ridge
            )
            yield step(count_winners)(trained, selection, ridge=ridge, resampling=resampling)
            for split, pooling in product(_SCORED_SPLITS, POOLINGS):
                yield step(rank_lead_sets)(own.search(split, pooling))
            key = key_of("selection_margin", core.sharded, fitted)
            margins += [
                step(pooled_margins)(
                    key,
                    trained,
                    own.search(select_on, "pooled"),
                    test,
                    own.noise,
                    ridge=ridge,
                    resampling=resampling,
                ),
                step(per_record_margins)(
                    key,
                    own.search(select_on, "per_record"),
                    own.search_design("test", "per_record"),
                    own.record_scores("test"),
                    resampling,
                ),
            ]
        yield [margins, step(spread_margins_over_seeds)(margins)]


def report_ranking(results: RunResults) -> Blocks:
    yield Note(
        "Each triple of I, II and V1 to V6 is scored by D, which sums up its Fisher information on "
        "the parameters that all leads share. A lead's own parameters, such as dipole's ST levels, "
        "earn nothing. D describes the model, not diagnostic accuracy, and can be compared within "
        "one surrogate and noise model only."
    )
    yield Note(
        "Pooled scores are of the mean information over records. Per-record scores ask what one "
        "patient's beat gives. For dipole they favour I, II and V2, whose view of the heart it "
        "takes as known."
    )
    found = results.estimates("selection_margin", "selection_stability")
    margins = found.where(experiment="selection_margin").known()
    choices = _Choices.read(results)
    for model in choices.models:
        yield from _ranking(results, choices.of(model, "clinical"))
    label = f"D of the chosen triple, less that of {CLINICAL}"
    shown = margins.where(condition=_NOISES, metric=POOLINGS)
    plot = dot_plot(
        shown, rows="condition", panel="metric", x_label=label, reference=0, share_x=False
    )
    yield Figure("selection margin", "The margin over the clinical triple, on test records.", plot)
    yield from (_choice_table(choices, margins, pooling) for pooling in POOLINGS)
    yield from _other_searches(results, choices)
    for model in choices.models:
        yield Finding(_best(choices, model, found) + _sureness(choices, model))


def _ranking(results: RunResults, clinical: Row) -> Blocks:
    model = clinical.model
    places = results.rows(
        """
        SELECT model, leads, noise_model, d_rank AS value FROM lead_sets
        WHERE model = ? AND seed = ? AND split = 'test' AND pooling = 'pooled' AND n_leads = 3
        ORDER BY avg(d_rank) OVER (PARTITION BY leads), leads, list_position(?, noise_model)
        """,
        model,
        clinical.seed,
        list(_NOISES),
    )
    places = [row._replace(noise_model=_NOISES[row.noise_model]) for row in places]
    top = {row.leads for row in places if row.value <= _TOP_PLACES} | {CLINICAL}
    plot = heat_map(
        [row for row in places if row.leads in top],
        rows="leads",
        columns="noise_model",
        panel="model",
        label="Place by pooled D (1 is best)",
        dark_is_low=True,
    )
    caption = (
        f"{model}: the place on test records, under each noise model, of the clinical triple "
        f"({CLINICAL}) and of every triple that comes first or second under one of them."
    )
    yield Figure(f"lead ranking {model}", caption, plot)
    caption = f"{model}: the place of every triple by pooled D on test records."
    yield pivot(f"lead ranking {model}", caption, places, rows="leads", columns="noise_model")


def _choice_table(choices: _Choices, margins: Estimates, pooling: Pooling) -> ReportTable:
    rows = []
    for model in choices.models:
        for noise, name in _NOISES.items():
            best, clinical = (
                choices.of(model, r, noise, pooling) for r in ("d_optimal", "clinical")
            )
            agreeing = OutOf(*choices.seeds_agreeing(best))
            margin = margins.get(model=model, condition=noise, metric=pooling)
            rows.append([model, name, best.leads, agreeing, best.d_rank, clinical.d_rank, margin])
    columns = [
        "Model",
        "Noise",
        "Chosen",
        "Seeds",
        "Its place",
        f"Place of {CLINICAL}",
        "Margin in D",
    ]
    caption = (
        f"{POOLINGS[pooling]}: the triple chosen on {best.selected_on} records, the seeds that "
        f"choose it, and how it and {CLINICAL} do on test records."
    )
    return ReportTable(f"lead choice {pooling}", caption, columns, rows, folded=pooling != "pooled")


def _other_searches(results: RunResults, choices: _Choices) -> Blocks:
    rows = []
    for model in choices.models:
        seed = choices.of(model, "clinical").seed
        query = "FROM greedy_paths WHERE model = ? AND seed = ? ORDER BY n_leads"
        paths = grouped(results.rows(query, model, seed), "noise_model")
        for noise, name in _NOISES.items():
            optima = [choices.rows.get((model, "pooled", noise, rule)) for rule in _OPTIMA]
            path = " → ".join(step.added_lead for step in paths.get(noise, []))
            rows.append([model, name, *(seeds and seeds[0].leads for seeds in optima), path])
    caption = (
        "The best triple by each pooled criterion, and the order in which a greedy search adds "
        "leads. A is the sum of the squared bounds, and E the weakest direction's information. "
        "A dash means that all triples tie."
    )
    columns = ["Model", "Noise", *_OPTIMA.values(), "Greedy"]
    yield ReportTable("lead criteria", caption, columns, rows, folded=True)
    if lost := results.estimates("lead_contribution"):
        caption = "The pooled D lost when a lead leaves the chosen triple, under unit noise."
        chosen = [e for e in lost if e.seed == choices.of(e.model or "", "clinical").seed]
        yield pivot(
            "lead contribution", caption, chosen, rows="lead", columns="model", heading="lead"
        )


def _best(choices: _Choices, model: str, found: Estimates) -> str:
    best, clinical = choices.of(model, "d_optimal"), choices.of(model, "clinical")
    sentence = f"For {model} under unit noise, {best.selected_on} records choose {best.leads}"
    if best.leads == CLINICAL:
        sentence += ", the clinical triple."
    else:
        margin = found.one(model=model, condition="identity", metric="pooled")
        verdict = margin.verdict()
        sentence += (
            f". On test records it {verdict} the clinical {CLINICAL}, which is in place "
            f"{clinical.d_rank}: the margin in information (D) is {margin}."
            f"{margin.over_seeds('the margin')}"
        )
    wins = found.where(model=model, seed=best.seed, metric="win_share")
    return sentence + _rivals(best, wins)


def _rivals(best: Row, wins: Estimates) -> str:
    if reason := next((each.null_because for each in wins if each.null_because), None):
        return f" How sure that choice is cannot be told: {reason} to choose on."
    rivals: list[ReportedEstimate] = [each for each in wins if each.leads != best.leads]
    if 1 - sum(each.value for each in rivals) >= _CLEAR_WIN_SHARE:
        return ""
    rival = max(rivals, key=lambda each: each.value)
    return f" It is no clear winner: {rival.leads} wins {percent(rival.value)} of resamples."


def _sureness(choices: _Choices, model: str) -> str:
    best = choices.of(model, "d_optimal")
    agreeing, n_seeds = choices.seeds_agreeing(best)
    sentences = (
        [f"{best.leads} is the choice of {agreeing} of {n_seeds} seeds."] if n_seeds > 1 else []
    )
    if (single := choices.of(model, "d_optimal", pooling="per_record").leads) != best.leads:
        sentences.append(f"Scored per record, the choice is {single}.")
    triples = {choices.of(model, "d_optimal", noise).leads for noise in _NOISES}
    common = sorted(set.intersection(*(set(parse_subset(each)) for each in triples)), key=natural)
    if len(triples) == 1:
        sentences.append("Every noise model makes the same choice.")
    else:
        shared = f"all with {listed(common)}" if common else "with no lead in common"
        sentences.append(f"The noise models choose {len(triples)} different triples, {shared}.")
    return "".join(f" {sentence}" for sentence in sentences)


LEAD_RANKING = Experiment[Core](
    name="lead_ranking",
    question="Which three leads tell the most?",
    calls=_searches,
    results=(
        "lead_sets",
        "selection_margin",
        "selection_stability",
        "greedy_paths",
        "lead_contribution",
    ),
    report=report_ranking,
)


def _choices(core: Core) -> Iterator[object]:
    for fitted, pooling in product(chain(*every_model(core)), POOLINGS):
        own = observability_of(core, fitted)
        selection = own.search(own.settings.select_on, pooling)
        yield step(choose_leads)(selection, own.search("test", pooling))


def report_families(results: RunResults) -> Blocks:
    choices = _Choices.read(results)
    rows = []
    for model in choices.models:
        for noise, name in _NOISES.items():
            best = [choices.of(model, rule, noise) for rule in _FAMILIES]
            cells = [cell for each in best for cell in (each.leads, each.loss_to_optimum)]
            rows.append([model, name, *cells])
    columns = ["Model", "Noise"]
    for name in map(capitalised, _FAMILIES.values()):
        columns += [name, f"{name}, loss"]
    caption = (
        "The best triple of each family of devices, and the pooled D that it loses on test records "
        "against the triple chosen freely. A loss below 0 means that it did better there."
    )
    yield ReportTable("device families", caption, columns, rows)
    for model in choices.models:
        family = {name: choices.of(model, rule) for rule, name in _FAMILIES.items()}
        losses = [
            f"{number(each.loss_to_optimum)} with {name} ({each.leads})"
            for name, each in family.items()
        ]
        yield Finding(
            f"For {model} under unit noise, the information (D) lost against the best triple "
            f"of all is {listed(losses)}."
        )


DEVICE_FAMILIES = Experiment[Core](
    name="device_families",
    question="What do a device's limits cost?",
    calls=_choices,
    results=("lead_choices",),
    report=report_families,
)
