"""Is a beat redrawn as well as the cohort's are, and is it like them?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from leadwise.tasks.analysis.analyzer import Usual
from leadwise.tasks.arrays import Floats
from leadwise.tasks.surrogate.combinations import NO_COMBINATIONS, widen_scaler, with_combinations
from leadwise.tasks.surrogate.fitting import prior_distance
from leadwise.tasks.surrogate.losses import nrmse
from leadwise.tasks.surrogate.trained import Trained, redraw_mv

# Each limit leaves out this share of the cohort.
UNUSUAL_SHARE = 0.01


@dataclass(frozen=True, kw_only=True)
class Likeness:
    """Three scores of some fits, each (n_records,)."""

    nrmse: Floats  # Over the leads that were seen, in scaled units.
    distance: Floats  # Mahalanobis's, of the parameters from the training records'.
    size: Floats  # RMS of the twelve redrawn leads, scaled. A tiny beat is near the mean too.

    def usual(self) -> Usual:
        return Usual(
            most_nrmse=float(np.quantile(self.nrmse, 1 - UNUSUAL_SHARE)),
            most_distance=float(np.quantile(self.distance, 1 - UNUSUAL_SHARE)),
            least_size=float(np.quantile(self.size, UNUSUAL_SHARE)),
        )

    def flags(self, record: int, usual: Usual) -> Iterator[tuple[str, str]]:
        """Yield the name of each limit that a record passes, and what that means."""
        most = f"{1 - UNUSUAL_SHARE:.0%} of the cohort's"
        unlike = "it is unlike the training cohort:"
        if (error := self.nrmse[record]) > usual.most_nrmse:
            yield (
                "poor_fit",
                f"it has a poor fit: its NRMSE is {error:.2f}, and {most} are within "
                f"{usual.most_nrmse:.2f}.",
            )
        if self.size[record] < usual.least_size:
            yield "unlike_cohort", f"{unlike} its beat is smaller than {most}. Check its gain."
        elif self.distance[record] > usual.most_distance:
            yield (
                "unlike_cohort",
                f"{unlike} its beat is more unusual than {most}. A rare heart, misplaced "
                "electrodes, or a wrong gain or rate can each cause that.",
            )


def score_likeness(
    trained: Trained, beat_mv: Floats, parameters: Floats, combinations: Floats = NO_COMBINATIONS
) -> Likeness:
    """Score fits to (n_records, 12 + n_combinations, n_samples) beats, NaN in rows not seen."""
    redrawn_mv, scaler = redraw_mv(trained, parameters), widen_scaler(trained.scaler, combinations)
    observed, redrawn = (
        torch.from_numpy(np.where(np.isnan(beat_mv), 0, scaler.scale(each)))
        for each in (beat_mv.astype(np.float64), with_combinations(redrawn_mv, combinations))
    )
    return Likeness(
        nrmse=nrmse(observed, redrawn).numpy(),
        distance=prior_distance(trained, parameters),
        size=np.sqrt(np.mean(trained.scaler.scale(redrawn_mv) ** 2, axis=(1, 2))),
    )
