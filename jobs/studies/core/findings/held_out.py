"""Recordings that training never saw, read from some leads as `leadwise analyze` reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from leadwise.jobs.studies.core.tracings import accepted, trace_sources
from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.diagnosis.criteria import apply_criteria
from leadwise.tasks.diagnosis.findings.inputs import FindingInputs, finding_inputs
from leadwise.tasks.diagnosis.findings.interpretation import Interpretation, interpret_inputs
from leadwise.tasks.diagnosis.findings.names import NORMAL
from leadwise.tasks.diagnosis.findings.predictor import FindingsPredictor
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.measurements.examination import MeasurementModel, examine
from leadwise.tasks.terms import RULES


@dataclass(frozen=True, kw_only=True)
class HeldOutAnswers:
    """One predictor's answers. A refused record has probabilities of NaN, and nothing reported."""

    names: tuple[str, ...]
    record_id: tuple[str, ...]
    probabilities: Floats  # (n_records, n_findings)
    tree_logits: Floats  # The same shape: the trees on measurements alone, or NaN without them.
    is_assessed: Bools  # The same shape.
    is_reported: Bools  # (n_records, n_findings, n_rules)
    is_called_normal: Bools  # (n_records,), by the default rule.


def answer_sources(
    model: MeasurementModel,
    predictors: Sequence[FindingsPredictor],
    sources: Mapping[str, RecordingSource],
    leads: tuple[str, ...] | None,
) -> list[HeldOutAnswers]:
    """Return each predictor's answers, from these leads or from all. Age and sex are not given."""
    tracings = accepted(trace_sources(sources, leads))
    examinations = examine(model, tracings.keys(), tracings.values())
    inputs = finding_inputs(examinations)
    criteria = apply_criteria([each.measurement for each in examinations])
    found = (interpret_inputs(each, examinations, inputs, criteria) for each in predictors)
    return [
        _answers(predictor, tuple(sources), inputs, own, leads is None)
        for predictor, own in zip(predictors, found, strict=True)
    ]


def _answers(
    predictor: FindingsPredictor,
    record_id: tuple[str, ...],
    inputs: FindingInputs,
    interpretations: Sequence[Interpretation],
    with_trees: bool,
) -> HeldOutAnswers:
    shape = (len(record_id), len(predictor.names))
    answers = HeldOutAnswers(
        names=predictor.names,
        record_id=record_id,
        probabilities=np.full(shape, np.nan, np.float32),
        tree_logits=np.full(shape, np.nan, np.float32),
        is_assessed=np.zeros(shape, bool),
        is_reported=np.zeros((*shape, len(RULES)), bool),
        is_called_normal=np.zeros(len(record_id), bool),
    )
    rows = [record_id.index(name) for name in inputs.record_id]
    for row, found in zip(rows, interpretations, strict=True):
        answers.probabilities[row] = list(found.probabilities.values())
        answers.is_assessed[row] = [name not in found.cannot_assess for name in predictor.names]
        thresholds = [
            [at.threshold for at in own.rules.values()] for own in found.performance.values()
        ]
        answers.is_reported[row] = answers.probabilities[row, :, None] >= thresholds
        answers.is_called_normal[row] = found.call == NORMAL
    answers.is_reported[~answers.is_assessed] = False
    if with_trees and rows and (trees := predictor.ensembles[0].trees):
        answers.tree_logits[rows] = np.mean([each.logits(inputs) for each in trees], axis=0)
    return answers


def join_answers(
    blocks: Sequence[Sequence[HeldOutAnswers]], predictor: int, record_id: Sequence[str]
) -> HeldOutAnswers:
    """Return one predictor's answers for some of the blocks' records, in the order given."""
    own = [vars(block[predictor]) for block in blocks]
    row_of = {name: row for row, name in enumerate(i for each in own for i in each["record_id"])}
    rows = [row_of[name] for name in record_id]
    arrays = {
        name: np.concatenate([each[name] for each in own])[rows]
        for name in own[0].keys() - {"names", "record_id"}
    }
    return HeldOutAnswers(names=own[0]["names"], record_id=tuple(record_id), **arrays)
