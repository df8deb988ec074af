"""The shipped model's scores, which travel in its file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import scipy

from leadwise.tasks.arrays import Bools
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey


def wilson_shares(key: ResultKey, **outcomes: Sequence[bool] | Bools) -> list[Estimate]:
    """Return each metric's share of true outcomes, with Wilson's interval, if it has any."""
    rows = []
    for metric, each in outcomes.items():
        if n_all := len(each):
            n_true = int(sum(each))
            low, high = scipy.stats.binomtest(n_true, n_all).proportion_ci(method="wilson")
            rows += key.estimates({metric: (n_true / n_all, float(low), float(high))}, n_all)
    return rows


def pack_model_card(results: Iterable[Sequence[Estimate] | Estimate]) -> dict[str, list[Any]]:
    """Return the estimates by column, which takes a third of the space."""
    rows = [row for each in results for row in (each if isinstance(each, Sequence) else [each])]
    return {each.name: [getattr(row, each.name) for row in rows] for each in fields(Estimate)}


def card_estimates(columns: Mapping[str, Sequence[Any]]) -> list[Estimate]:
    rows = zip(*columns.values(), strict=True)
    return [Estimate(**dict(zip(columns, row, strict=True))) for row in rows]
