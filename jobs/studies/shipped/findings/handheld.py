"""Real handheld recordings, of which only fibrillation is known: half train, and half test."""

from collections.abc import Sequence

import numpy as np

from leadwise.jobs.studies.core.findings.held_out import HeldOutAnswers, join_answers
from leadwise.jobs.studies.core.tracings import Traced
from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.diagnosis.findings.inputs import FindingInputs, finding_inputs, join_inputs
from leadwise.tasks.diagnosis.findings.labels import Labels, join_labels
from leadwise.tasks.diagnosis.findings.training import TrainingSet, training_set
from leadwise.tasks.measurements.examination import MeasurementModel, examine
from leadwise.tasks.seeding import stream_seed
from leadwise.tasks.statistics.auroc import RocCurve
from leadwise.tasks.statistics.bootstrap import Statistic, bootstrap, ratio
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey
from leadwise.tasks.terms import MOST_PROBABLE, RULES

AF = "AF"
METHODS = ("the shipped predictor", "trained on PTB-XL alone")
_METRICS = ("f1", "sensitivity", "precision", "auroc")


def is_test(record_id: str) -> bool:
    return stream_seed(0, "findings handheld", record_id) % 2 == 1


def read_training_half(model: MeasurementModel, traced: Traced) -> FindingInputs:
    own = {name: tracing for name, tracing in traced.items() if tracing and not is_test(name)}
    return finding_inputs(examine(model, own.keys(), own.values()))


def add_handhelds(
    data: TrainingSet, blocks: Sequence[FindingInputs], labels: Labels
) -> TrainingSet:
    inputs = join_inputs([data.inputs, *blocks])
    return training_set(inputs, join_labels([data.labels, labels]), data.n_findings)


def score_handhelds(
    key: ResultKey, blocks: Sequence[Sequence[HeldOutAnswers]], labels: Labels, n_draws: int
) -> list[Estimate]:
    """Score each of `METHODS` on the test half, by the default rule."""
    labels = labels.of(list(filter(is_test, labels.record_id)))
    has = labels.columns([AF])[:, 0] == 1
    rows = []
    for place, method in enumerate(METHODS):
        answers, own = join_answers(blocks, place, labels.record_id), key.under(method=method)
        column = answers.names.index(AF)
        scores = answers.probabilities[:, column]
        said = answers.is_reported[:, column, RULES.index(MOST_PROBABLE)]
        found = bootstrap(_detection(scores, said, has), labels.patient_id, draws=n_draws)
        rows += own.estimates({name: found[at] for at, name in enumerate(_METRICS)})
        counts = {"n_records": len(has), "n_cases": has.sum(), "n_refused": np.isnan(scores).sum()}
        rows += own.exact(counts)
    return rows


def _detection(scores: Floats, said: Bools, has: Bools) -> Statistic:
    curve = RocCurve(np.nan_to_num(scores, nan=-1), has)

    def statistic(weights: Floats) -> Floats:
        hits, n_said, n_cases = (weights @ each for each in (said & has, said, has))
        shares = ratio(2 * hits, n_said + n_cases), ratio(hits, n_cases), ratio(hits, n_said)
        return np.column_stack([*shares, curve.auroc(weights)])

    return statistic
