"""The predictor beside a published network's own predictions for the same records."""

from collections.abc import Mapping, Sequence

import numpy as np

from leadwise.jobs.studies.core.findings.held_out import HeldOutAnswers, join_answers
from leadwise.jobs.studies.core.findings.scores import (
    HeldOutTruth,
    compare_aurocs,
    resampled_aurocs,
)
from leadwise.tasks.diagnosis.findings.labels import implied_by
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey

NETWORK = "published network"


def network_probabilities(
    table: Sequence[Mapping[str, str]], names: Sequence[str]
) -> dict[str, list[float]]:
    """Return each record's, as 1 − Π(1 − p) over the network's statements of each finding."""
    _, *statements = table[0]
    absent = 1 - np.array([[row[code] for code in statements] for row in table], dtype=float)
    implies = [[name in implied_by({code}) for code in statements] for name in names]
    probabilities = np.column_stack([1 - absent[:, own].prod(axis=1) for own in implies])
    return dict(zip((row["ecg_id"] for row in table), probabilities.tolist(), strict=True))


def compare_with_network(
    key: ResultKey,
    truth: HeldOutTruth,
    blocks: Sequence[Sequence[HeldOutAnswers]],
    theirs: Mapping[str, Sequence[float]],
) -> list[Estimate]:
    truth = truth.among(np.isin(truth.labels.record_id, list(theirs)))
    record_id = truth.labels.record_id
    ours = resampled_aurocs(join_answers(blocks, 0, record_id).probabilities, truth)
    return compare_aurocs(key, NETWORK, ours, np.array([theirs[i] for i in record_id]), truth)
