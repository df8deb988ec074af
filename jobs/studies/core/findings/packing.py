"""The tasks at either end of the findings' training."""

from collections.abc import Sequence

from leadwise.tasks.diagnosis.findings.inputs import FindingInputs, finding_inputs, join_inputs
from leadwise.tasks.diagnosis.findings.labels import Labels
from leadwise.tasks.diagnosis.findings.network import Networks
from leadwise.tasks.diagnosis.findings.predictor import FindingsPredictor
from leadwise.tasks.diagnosis.findings.training import (
    TrainingSet,
    assemble_predictor,
    training_set,
)
from leadwise.tasks.diagnosis.findings.trees import FindingTrees
from leadwise.tasks.measurements.examination import MeasurementModel, examine
from leadwise.tasks.signal.tracing import Tracings


def read_finding_inputs(
    model: MeasurementModel, tracings: Tracings, record_ids: Sequence[str]
) -> FindingInputs:
    """Return the inputs of those of these records that the shard has."""
    wanted = set(record_ids)
    rows = [row for row, name in enumerate(tracings.record_id) if name in wanted]
    names = [tracings.record_id[row] for row in rows]
    return finding_inputs(examine(model, names, (tracings[row] for row in rows)))


def gather_training_set(
    blocks: Sequence[FindingInputs], labels: Labels, n_findings: int
) -> TrainingSet:
    return training_set(join_inputs(blocks), labels, n_findings)


def pack_findings(
    data: TrainingSet, networks: Sequence[Networks], trees: Sequence[FindingTrees | None], seed: int
) -> FindingsPredictor:
    """Return the predictor that answers use. A run has one call of this task."""
    return assemble_predictor(data, networks, trees, seed)
