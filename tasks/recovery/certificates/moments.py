"""The mean and covariance of each segment's samples: all that a linear method needs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.leads import LEADS
from leadwise.tasks.recovery.strips.marks import SEGMENTS, Marks
from leadwise.tasks.recovery.strips.strips import Strips
from leadwise.tasks.seeding import random_stream

ANY_TIME = "any time"
PARTS = (*SEGMENTS, ANY_TIME)

_SEED = 42


@dataclass(frozen=True, kw_only=True)
class Moments:
    """Sums of products of samples with a 1 in front, (..., 13, 13). Those of records add up."""

    products: Floats

    @classmethod
    def of(cls, samples_mv: Floats) -> "Moments":
        """Return the moments of samples, (..., 12, n_samples)."""
        ones = np.ones((*samples_mv.shape[:-2], 1, samples_mv.shape[-1]))
        padded = np.concatenate([ones, samples_mv], axis=-2)
        return cls(products=padded @ padded.mT)

    @classmethod
    def pooled(cls, parts: Iterable["Moments"]) -> "Moments":
        return cls(products=np.sum([part.products for part in parts], axis=0))

    @property
    def n_samples(self) -> Floats:
        return self.products[..., 0, 0]

    @property
    def mean_mv(self) -> Floats:
        """(..., 12); zero if there is no sample."""
        return self.products[..., 0, 1:] / np.maximum(self.n_samples, 1)[..., None]

    @property
    def covariance_mv2(self) -> Floats:
        """(..., 12, 12); zero if there is no sample."""
        second = self.products[..., 1:, 1:] / np.maximum(self.n_samples, 1)[..., None, None]
        return second - self.mean_mv[..., :, None] * self.mean_mv[..., None, :]


def record_moments(strips: Strips, segments: Bools, per_segment: int = 40) -> Moments:
    """Return each record's moments in each of `PARTS`, (n_records, 5, 13, 13).

    A record gives at most `per_segment` samples of a segment, and twice as many of any time, so
    that a slow heart or a long wave counts no more than another.
    """
    products = np.zeros((len(segments), len(PARTS), len(LEADS) + 1, len(LEADS) + 1))
    limits = [per_segment] * len(SEGMENTS) + [2 * per_segment]
    for index, signal_mv in enumerate(strips.signal_mv):
        order = random_stream(_SEED, "samples", strips.record_id[index]).permutation(
            np.flatnonzero(np.abs(signal_mv).max(axis=0) <= (strips.artefact_mv or np.inf))
        )
        parts = [order[inside[order]] for inside in segments[index]] + [order]
        for part, (times, limit) in enumerate(zip(parts, limits, strict=True)):
            products[index, part] = Moments.of(signal_mv[:, times[:limit]]).products
    return Moments(products=products)


def fit_moments(strips: Strips, marks: Marks, per_segment: int = 40) -> dict[str, Moments]:
    """Return the moments of all records together, for each of `PARTS`."""
    records = record_moments(strips, marks.segments, per_segment)
    totals = records.products.sum(axis=0)
    return {part: Moments(products=total) for part, total in zip(PARTS, totals, strict=True)}
