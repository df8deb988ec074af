"""Trains the predictor fold by fold, and adapts it to a device's recordings.

Each fold's models learn from the other folds' patients. Their predictions for their own fold set
the calibration and the thresholds, and their mean predicts for new patients.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.diagnosis.criteria import ABSENT, criteria_between
from leadwise.tasks.diagnosis.findings.calibration import (
    LeadSetTable,
    NormalCall,
    calibrated,
    join_tables,
    set_normal_call,
    tabulate,
)
from leadwise.tasks.diagnosis.findings.evidence import learn_evidence
from leadwise.tasks.diagnosis.findings.inputs import FindingInputs
from leadwise.tasks.diagnosis.findings.labels import LEAST_CASES, Labels
from leadwise.tasks.diagnosis.findings.lead_sets import distinct, lead_set, usual_sets
from leadwise.tasks.diagnosis.findings.network import LeadSetNetwork, Networks, rhythm_scale
from leadwise.tasks.diagnosis.findings.network_training import NetworkRecipe, train_network
from leadwise.tasks.diagnosis.findings.normality import CRITERIA_FINDINGS
from leadwise.tasks.diagnosis.findings.predictor import (
    Ensemble,
    FindingsPredictor,
    lacks_leads,
    mean_logits,
)
from leadwise.tasks.diagnosis.findings.trees import FindingTrees, fit_trees
from leadwise.tasks.errors import InputError, require_positive
from leadwise.tasks.seeding import random_stream, stream_seed
from leadwise.tasks.terms import Size
from leadwise.tasks.training import seeded

_MOST_CALIBRATION_RECORDS = 20_000
_MOST_LOGITS = 2**26  # Held at once, over sets of leads, records and findings.
_ADAPTING = NetworkRecipe(epochs=8, most_steps=400, rate=1.5e-3)


@dataclass(frozen=True, kw_only=True)
class FindingsRecipe(NetworkRecipe):
    """How the predictor of findings is trained."""

    folds: Annotated[int, "Folds of patients; each gives one network and one set of trees"] = 5
    rounds: Annotated[int, "Boosting rounds of the trees on measurements"] = 100

    def __post_init__(self) -> None:
        require_positive(self)
        if self.folds < 2:
            raise InputError(f"folds is {self.folds}. Make it 2 or more.")


def findings_recipe(size: Size) -> FindingsRecipe:
    if size == "quick":
        return FindingsRecipe(width=32, epochs=8, most_steps=100, folds=2, rounds=15)
    return FindingsRecipe()


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """Records with a label, in the same order in both fields."""

    inputs: FindingInputs
    labels: Labels  # The findings first, and then the auxiliary labels.
    n_findings: int

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels.names[: self.n_findings]

    @property
    def truth(self) -> Floats:
        return self.labels.truth[:, : self.n_findings]

    def folds(self, seed: int, n_folds: int) -> Ints:
        """Return each record's fold, which follows from its patient's id and the seed alone."""
        draws = (stream_seed(seed, "findings fold", each) for each in self.labels.patient_id)
        return np.array([draw % n_folds for draw in draws], dtype=int)


def training_set(inputs: FindingInputs, labels: Labels, n_findings: int) -> TrainingSet:
    """Match labels to inputs by their records' ids, and leave out records that have none."""
    labelled = inputs.take(labels.of(inputs.record_id).is_labelled)
    return TrainingSet(inputs=labelled, labels=labels.of(labelled.record_id), n_findings=n_findings)


def train_fold_network(data: TrainingSet, recipe: FindingsRecipe, seed: int, fold: int) -> Networks:
    """Return the one network that does not learn from this fold."""
    others = data.folds(seed, recipe.folds) != fold
    blank = Networks(
        targets=data.labels.names,
        width=recipe.width,
        weights=(),
        rr_scale=rhythm_scale(data.inputs.rr_statistics),
        atrial_scale=rhythm_scale(data.inputs.atrial_activity),
    )
    truth, own_seed = data.labels.truth[others], stream_seed(seed, "findings network", fold)
    with seeded(own_seed):
        module = LeadSetNetwork(recipe.width, truth.shape[1])
    odds = ((truth == 1).sum(axis=0) + 1) / ((truth == 0).sum(axis=0) + 1)
    module.last.bias.data[:] = module.last.bias.new_tensor(np.log(odds))
    weights = train_network(
        module,
        blank,
        data.inputs.take(others),
        truth,
        n_findings=data.n_findings,
        recipe=recipe,
        seed=own_seed,
    )
    return replace(blank, weights=(weights,))


def train_fold_trees(
    data: TrainingSet, recipe: FindingsRecipe, seed: int, fold: int
) -> FindingTrees | None:
    """Return the trees that do not learn from this fold, or None if too few records are left."""
    usable = data.inputs.has_twelve & np.isfinite(data.truth).all(axis=1)
    usable &= data.folds(seed, recipe.folds) != fold
    if usable.sum() < LEAST_CASES:
        return None
    own_seed = stream_seed(seed, "findings trees", fold)
    inputs, truth = data.inputs.take(usable), data.truth[usable]
    return fit_trees(inputs, truth, rounds=recipe.rounds, seed=own_seed)


def assemble_predictor(
    data: TrainingSet,
    networks: Sequence[Networks],
    trees: Sequence[FindingTrees | None],
    seed: int,
    lead_sets: Sequence[Sequence[str]] = (),
) -> FindingsPredictor:
    """Join the folds' models, and calibrate them for `lead_sets`, or else for the usual ones."""
    joined = replace(networks[0], weights=tuple(each.weights[0] for each in networks))
    forest = () if None in trees else tuple(filter(None, trees))
    sets = np.array([lead_set(leads) for leads in lead_sets]) if lead_sets else usual_sets()
    table, normal_call = _cross_validate(data, joined, forest, seed, sets)
    ensemble = Ensemble(
        names=data.names,
        seed=seed,
        n_records=len(data.inputs),
        networks=joined,
        trees=forest,
        table=table,
        best_auroc=table.auroc[table.sets.sum(axis=1).argmax()],
        normal_call=normal_call,
        guide=learn_evidence(data.inputs, data.truth, data.names),
    )
    return FindingsPredictor(ensembles=(ensemble,), source=dict.fromkeys(data.names, 0))


def adapt(predictor: FindingsPredictor, inputs: FindingInputs, labels: Labels) -> FindingsPredictor:
    """Train the networks further on a device's recordings, and calibrate them anew for its leads.

    Patients keep their folds, so these may be the very patients that the predictor learnt from.
    A predictor is returned as it is if the recordings have too few labels.
    """
    ensembles = tuple(_adapt(each, inputs, labels) for each in predictor.ensembles)
    return replace(predictor, ensembles=ensembles)


def _adapt(ensemble: Ensemble, inputs: FindingInputs, labels: Labels) -> Ensemble:
    networks, n_findings = ensemble.networks, len(ensemble.names)
    labels = replace(labels, names=networks.targets, truth=labels.columns(networks.targets))
    data = training_set(inputs, labels, n_findings)
    if len(data.inputs) < 2 * LEAST_CASES:
        return ensemble
    fold_of = data.folds(ensemble.seed, len(networks.weights))
    weights = tuple(
        train_network(
            networks.module(fold),
            networks,
            data.inputs.take(fold_of != fold),
            data.labels.truth[fold_of != fold],
            n_findings=n_findings,
            recipe=_ADAPTING,
            seed=stream_seed(ensemble.seed, "adapting", fold),
        )
        for fold in range(len(networks.weights))
    )
    networks = replace(networks, weights=weights)
    table, normal_call = _cross_validate(
        data, networks, ensemble.trees, ensemble.seed, usual_sets()
    )
    return replace(ensemble, networks=networks, table=table, normal_call=normal_call)


def _cross_validate(
    data: TrainingSet, networks: Networks, trees: Sequence[FindingTrees], seed: int, sets: Bools
) -> tuple[LeadSetTable, NormalCall]:
    """Tabulate the commonest set of leads, and those of `sets` that a quarter of records have."""
    order = random_stream(seed, "findings calibration").permutation(len(data.inputs))
    rows = np.sort(order[:_MOST_CALIBRATION_RECORDS])
    inputs, truth = data.inputs.take(rows), data.truth[rows]
    if len(inputs):
        own, place = distinct(inputs.held)
        usual = sets[lacks_leads(inputs, sets).mean(axis=1) <= 0.75]
        sets = distinct(np.vstack([usual, own[np.bincount(place).argmax()]]))[0]
    fold_of = data.folds(seed, len(networks.weights))[rows]

    def out_of_fold(some: Bools) -> Floats:
        logits = np.empty((len(some), *truth.shape), np.float16)
        for fold in range(len(networks.weights)):
            held_out = inputs.take(fold_of == fold)
            logits[:, fold_of == fold] = mean_logits(
                networks, trees, [fold], held_out, some, data.n_findings
            )
        logits[lacks_leads(inputs, some)] = np.nan
        return logits

    parts = np.array_split(sets, 1 + len(sets) * truth.size // _MOST_LOGITS)
    table = join_tables([tabulate(some, out_of_fold(some), truth, data.names) for some in parts])
    widest, twelve = sets.sum(axis=1).argmax(), inputs.has_twelve
    logits = out_of_fold(sets[[widest]])[0, twelve].astype(np.float32)
    scores = calibrated(logits, table.platt[widest], data.names)
    is_open = (inputs.may_be_normal & _meets_no_criterion(inputs))[twelve]
    return table, set_normal_call(scores, truth[twelve], data.names, is_open)


def _meets_no_criterion(inputs: FindingInputs) -> Bools:
    values = dict(zip(inputs.measurement_names, inputs.measurements.T, strict=True))
    states = criteria_between(values, values, names=CRITERIA_FINDINGS).values()
    return np.asarray(np.all([state == ABSENT for state in states], axis=0))
