"""Confidence intervals from 1,000 resamples of patients, beside vectorised NumPy.

The peer holds the resamples as a matrix of weights, sorts each score once, and takes cumulative
sums. It works in blocks that stay in the CPU's cache. Both sides take the same resamples, count a
tie as a half, and must give the same intervals. A first statistic includes drawing the resamples.
For a further one of the same patients, which is most of what a study asks, both sides keep them.
"""

import time
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from benchmarks.timing import best_seconds, one_thread, report
from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.seeding import random_stream
from leadwise.tasks.statistics import bootstrap as resampling
from leadwise.tasks.statistics.auroc import auroc_of
from leadwise.tasks.statistics.bootstrap import Statistic, bootstrap, mean_of, median_of

DRAWS = 1000
BLOCK_WEIGHTS = 1 << 18
CLASS_SHARES = (0.57, 0.16, 0.15, 0.12)  # As in the published PTB-XL cohort.
FINDING_SHARES = np.geomspace(0.4, 0.01, 20)


def plain_weights(patient_id: list[str]) -> Iterator[Ints]:
    patients, patient_of_record = np.unique(patient_id, return_inverse=True)
    n, rng = len(patients), random_stream(42, "bootstrap")
    per_block = BLOCK_WEIGHTS // len(patient_id)
    for start in range(0, DRAWS, per_block):
        picks = rng.integers(n, size=(min(per_block, DRAWS - start), n))
        counts = np.array([np.bincount(row, minlength=n) for row in picks], np.int32)
        yield counts.take(patient_of_record, axis=1)


def plain_intervals(statistic: Statistic, blocks: Iterable[Ints]) -> Floats:
    return np.percentile(np.concatenate(list(map(statistic, blocks))), (2.5, 97.5), axis=0).T


def plain_aurocs(scores: Floats, positive: Bools) -> Statistic:
    def one(score: Floats, is_case: Bools) -> Statistic:
        order = np.argsort(score)
        cases, others = order[is_case[order]], order[~is_case[order]]
        below, up_to = (score[others].searchsorted(score[cases], s) for s in ("left", "right"))

        def auroc(weights: Floats) -> Floats:
            totals = np.zeros((len(weights), len(others) + 1), np.int32)
            np.cumsum(weights.take(others, axis=1), axis=1, dtype=np.int32, out=totals[:, 1:])
            own = weights.take(cases, axis=1)
            twice_won = own * (totals.take(below, axis=1) + totals.take(up_to, axis=1))
            return twice_won.sum(axis=1) / (2 * own.sum(axis=1) * totals[:, -1])

        return auroc

    columns = list(map(one, scores.T, positive.T))
    return lambda weights: np.column_stack([auroc(weights) for auroc in columns])


def plain_medians(values: Floats) -> Statistic:
    orders = np.argsort(values.T)

    def median(weights: Floats, column: Floats, order: Floats) -> Floats:
        totals = weights.take(order, axis=1).cumsum(axis=1, dtype=np.int32)
        total = totals[:, -1:]
        middles = [(totals >= half).argmax(axis=1) for half in ((total + 1) // 2, total // 2 + 1)]
        return column[order[middles]].mean(axis=0)

    return lambda w: np.column_stack(
        [median(w, *each) for each in zip(values.T, orders, strict=True)]
    )


def plain_means(values: Floats) -> Statistic:
    return lambda weights: weights.astype(float) @ values / weights.sum(axis=1, keepdims=True)


def paired(statistic: Statistic) -> Statistic:
    """Return the first half of a statistic's columns less the second."""
    return lambda weights: np.subtract(*np.hsplit(statistic(weights), 2))


def cpu_seconds(work: Callable[[], object]) -> float:
    return best_seconds(work, clock=time.process_time)


def compare_one(
    what: str, ours: Callable[[], Statistic], plain: Callable[[], Statistic], patient_id: list[str]
) -> None:
    def further() -> list[object]:
        found = bootstrap(ours(), patient_id, draws=DRAWS)
        return [found[at].interval() for at in range(len(found.value))]

    def first() -> None:
        resampling._kept_counts.cache_clear()
        resampling._number_patients.cache_clear()
        further()

    kept = list(plain_weights(patient_id))
    np.testing.assert_allclose(further(), plain_intervals(plain(), kept), atol=1e-9)
    for name, with_ours, with_peer in (
        ("first", first, lambda: plain_intervals(plain(), plain_weights(patient_id))),
        ("further", further, lambda: plain_intervals(plain(), kept)),
    ):
        ours_s, peer_s = cpu_seconds(with_ours), cpu_seconds(with_peer)
        report(f"{what}, {name}", ours_s=ours_s, peer="NumPy", peer_s=peer_s, target=2)


def compare(n_records: int) -> None:
    rng = np.random.default_rng(0)
    patient_id = [str(number) for number in rng.integers(5 * n_records, size=n_records)]
    classes = np.eye(4, dtype=bool)[rng.choice(4, n_records, p=CLASS_SHARES)]
    findings = np.tile(rng.random((n_records, 20)) < FINDING_SHARES, 2)
    values = rng.lognormal(size=(n_records, 12))

    def scored(truth: Bools) -> tuple[Floats, Bools]:
        return (rng.normal(size=truth.shape) + 2 * truth).round(3), truth

    one, four, two_models = scored(classes[:, 1:2]), scored(classes), scored(findings)
    cases = {
        "One AUROC": (lambda: auroc_of(*one), lambda: plain_aurocs(*one)),
        "AUROCs of 4 classes": (lambda: auroc_of(*four), lambda: plain_aurocs(*four)),
        "Paired gains in the AUROCs of 20 findings": (
            lambda: paired(auroc_of(*two_models)),
            lambda: paired(plain_aurocs(*two_models)),
        ),
        "Medians of 12 leads": (lambda: median_of(values), lambda: plain_medians(values)),
        "Means of 12 leads": (lambda: mean_of(values), lambda: plain_means(values)),
    }
    for name, (ours, plain) in cases.items():
        compare_one(f"{name}, {n_records:,} records", ours, plain, patient_id)


if __name__ == "__main__":
    with one_thread():
        compare(1_594)
        compare(20_000)
