"""ROC statistics: of one score in many resamples, and of many scores on the same records.

In the second case, scores are (n_classes, n_sets, n_records), and the truth is
(n_records, n_classes).
"""

import numpy as np

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.statistics.bootstrap import RankedSums, Statistic, ratio

SPECIFICITY = 0.9


class RocCurve:
    """How a score, (n_records,), ranks the positive records among the negative ones.

    Its methods are statistics: weights (n_draws, n_records) in, (n_draws,) out, NaN for a
    resample that lacks the records that the statistic needs.
    """

    def __init__(self, score: Floats, positive: Bools) -> None:
        order = np.argsort(-score)
        self._positives, negatives = order[positive[order]], order[~positive[order]]
        self._key, negative_key = -score[self._positives], -score[negatives]
        # For each positive record, how many negative ones score higher, and at least as high.
        above = np.searchsorted(negative_key, self._key, side="left")
        reaching = np.searchsorted(negative_key, self._key, side="right")
        # Records of one side are summed as a run, if none of the other side ranks between them.
        ends = np.unique(np.concatenate([above, reaching, [len(negatives)]]))
        self._negative_runs = RankedSums(negatives, ends, len(score))
        _, firsts, sizes = np.unique(above + reaching, return_index=True, return_counts=True)
        self._positive_runs = RankedSums(self._positives, firsts + sizes, len(score))
        self._above, self._reaching = np.searchsorted(ends, [above[firsts], reaching[firsts]])
        self._run_sizes = sizes

    def auroc(self, weights: Floats) -> Floats:
        """Return the chance that a positive outscores a negative. A tie counts as a half."""
        positives = self._positive_runs.each(weights).astype(np.float64)
        negatives = self._negative_runs.cumulative(weights)
        twice_ahead = negatives.take(self._above, axis=0) + negatives.take(self._reaching, axis=0)
        twice_lost = np.einsum("rd,rd->d", positives, twice_ahead.astype(np.float64))
        pairs = positives.sum(axis=0) * negatives[-1]
        return 1 - ratio(twice_lost, 2 * pairs)

    def sensitivity(self, weights: Floats) -> Floats:
        """Return the share of positives that outscore `SPECIFICITY` of the negatives."""
        positives = self._positive_runs.each(weights)
        negatives = self._negative_runs.cumulative(weights)
        is_found = negatives[-1] - negatives[self._reaching] >= SPECIFICITY * negatives[-1]
        return ratio((positives * is_found).sum(axis=0), positives.sum(axis=0))

    def average_precision(self, weights: Floats) -> Floats:
        """Return the mean, over positives, of the precision with that score as the threshold."""
        positives = weights.T[self._positives]
        last_tied = np.searchsorted(self._key, self._key, side="right") - 1
        true_positives = positives.cumsum(axis=0)[last_tied]
        reaching = self._reaching.repeat(self._run_sizes)
        false_positives = self._negative_runs.cumulative(weights)[reaching]
        precision = true_positives / np.maximum(
            true_positives + false_positives, 1, dtype=np.float64
        )
        return ratio((positives * precision).sum(axis=0), positives.sum(axis=0))


def auroc_of(scores: Floats, positive: Bools) -> Statistic:
    """Return each column's AUROC, (n_draws, k). Both arguments are (n_records, k)."""
    rankings = [RocCurve(*column) for column in zip(scores.T, positive.T, strict=True)]
    return lambda weights: np.stack([ranking.auroc(weights) for ranking in rankings], axis=1)


def placements(scores: Floats, truth: Bools) -> Floats:
    """Return the share of the other side that each record is rightly ranked against (DeLong).

    Their mean over a class's members is its AUROC, and so is that over the other records.
    """
    shares = np.empty_like(scores)
    for share, score, member in zip(shares, scores, truth.T, strict=True):
        share[:, member] = _share_below(score[:, member], score[:, ~member])
        share[:, ~member] = 1 - _share_below(score[:, ~member], score[:, member])
    return shares


def aurocs(scores: Floats, truth: Bools) -> Floats:
    """Return (n_classes, n_sets); NaN for a class that has no member, or no other record."""
    result = np.full(scores.shape[:2], np.nan)
    for row, score, member in zip(result, scores, truth.T, strict=True):
        if member.any() and not member.all():
            row[:] = _share_below(np.sort(score[:, member]), score[:, ~member]).mean(axis=1)
    return result


def sensitivities(scores: Floats, truth: Bools) -> Floats:
    """Return (n_classes, n_sets): the share of members above `SPECIFICITY` of the others."""
    result = np.empty(scores.shape[:2])
    for row, score, member in zip(result, scores, truth.T, strict=True):
        threshold = np.quantile(score[:, ~member], SPECIFICITY, axis=1, method="inverted_cdf")
        row[:] = (score[:, member] > threshold[:, None]).mean(axis=1)
    return result


def _share_below(values: Floats, others: Floats) -> Floats:
    """Return, row by row, the share of `others` below each value. An equal one counts a half."""
    twice_below = [
        ordered.searchsorted(row, "left") + ordered.searchsorted(row, "right")
        for ordered, row in zip(np.sort(others), values, strict=True)
    ]
    return np.asarray(np.array(twice_below) / (2 * others.shape[1]))
