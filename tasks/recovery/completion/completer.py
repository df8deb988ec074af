"""The default reconstructor: any lead set from one trained model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from leadwise.tasks.arrays import Floats
from leadwise.tasks.beats.window import N_SAMPLES, RATE_HZ
from leadwise.tasks.errors import InputError
from leadwise.tasks.leads import LEADS
from leadwise.tasks.recovery.completion import windows
from leadwise.tasks.recovery.completion.layers import BeatCorrector, Guess, log_size
from leadwise.tasks.recovery.completion.lead_vectors import filling, lead_vectors, undetermined
from leadwise.tasks.recovery.completion.recipe import CompleterRecipe
from leadwise.tasks.recovery.completion.trainer import CorrectorTrainer
from leadwise.tasks.recovery.networks.training import Network, Trainer
from leadwise.tasks.recovery.reconstructors.interface import Observed
from leadwise.tasks.recovery.strips.st_level import ST_EVENT_MV

_BATCH_SECONDS = 128
_BATCH_WINDOWS = 256


@dataclass(frozen=True, kw_only=True)
class Completion:
    """Twelve leads, and doubts about them that promise nothing until they are calibrated."""

    signal_mv: Floats  # (n_records, 12, n_samples), in the precision of the observed leads.
    spread_mv: Floats  # The absolute error to expect; zero where arithmetic gives the lead.
    # (n_records,): by how many SDs the chest leads' ST level passes 0.1 mV; NaN without beats.
    st_score: Floats


@dataclass(frozen=True, kw_only=True)
class Completer(Network):
    """Corrects the linear estimate beat by beat. It finds the beats in the observed leads."""

    recipe: CompleterRecipe = field(default_factory=CompleterRecipe)

    def build(self) -> nn.Module:
        return BeatCorrector(self.recipe.width)

    def trainer(self, module: nn.Module, signal_mv: Tensor) -> Trainer:
        return CorrectorTrainer(cast(BeatCorrector, module), signal_mv, self.recipe, self.seed)

    def reconstruct(self, observed: Observed) -> Floats:
        return self.complete(observed.signal_mv, observed.leads).signal_mv

    def complete(self, signal_mv: Floats, leads: Sequence[str]) -> Completion:
        """Return all twelve leads, with those observed untouched.

        Args:
            signal_mv: (n_records, len(leads), n_samples), at 100 Hz and 0.5 to 40 Hz.
            leads: Any combinations of leads, such as ``("I", "III", "V2-V1")``.
        """
        if not self.weights:
            raise InputError("This completer is untrained. Pass it through train_network first.")
        vectors = lead_vectors(leads)
        _check(signal_mv, len(leads))
        corrector = cast(BeatCorrector, self.module())
        fill = filling(vectors, corrector.covariance_mv2.double().numpy())
        to_eight = fill @ np.linalg.pinv(vectors)
        shape = (2, len(signal_mv), len(LEADS), signal_mv.shape[2])
        estimate_mv, spread_mv = np.empty(shape, dtype=np.result_type(signal_mv, np.float32))
        st_score = np.empty(len(signal_mv))
        n_together = max(1, _BATCH_SECONDS * RATE_HZ // signal_mv.shape[2])
        for start in range(0, len(signal_mv), n_together):
            rows = slice(start, start + n_together)
            found = _correct(corrector, signal_mv[rows], to_eight @ signal_mv[rows], fill)
            for index, (both_mv, score) in enumerate(found, start):
                estimate_mv[index], spread_mv[index] = np.split(both_mv, 2)
                st_score[index] = score
        spread_mv[:, ~undetermined(vectors)] = 0
        for row, lead in enumerate(leads):
            if lead in LEADS:
                estimate_mv[:, LEADS.index(lead)] = signal_mv[:, row]
        return Completion(signal_mv=estimate_mv, spread_mv=spread_mv, st_score=st_score)


@torch.inference_mode()
def _correct(
    corrector: BeatCorrector, seen_mv: Floats, linear_mv: Floats, fill: Floats
) -> Iterator[tuple[Floats, float]]:
    """Yield each record's twelve leads over their spreads, (24, n_samples), and its ST score."""
    found = [windows.window_starts(record_mv) for record_mv in seen_mv]
    starts = [np.concatenate(each) for each in found]
    stretches = torch.from_numpy(windows.padded(linear_mv)).unfold(2, N_SAMPLES, 1).transpose(1, 2)
    cut = torch.cat([record[at] for record, at in zip(stretches, starts, strict=True)])
    lead_set = torch.tensor(fill[None], dtype=torch.float32)
    guesses = [corrector(batch, lead_set) for batch in cut.split(_BATCH_WINDOWS)]
    guess = Guess(*map(torch.cat, zip(*guesses, strict=True)))
    both_mv = torch.cat([guess.signal_mv, guess.spread_mv], dim=1).numpy()
    scores = ((guess.st_size - log_size(torch.tensor(ST_EVENT_MV))) / guess.st_size_sd).numpy()
    first = 0
    for (at_beats, _), at in zip(found, starts, strict=True):
        score = np.median(scores[first : first + len(at_beats)]) if len(at_beats) else np.nan
        yield windows.blend(both_mv[first : first + len(at)], at, seen_mv.shape[2]), float(score)
        first += len(at)


def _check(signal_mv: Floats, n_leads: int) -> None:
    if signal_mv.ndim != 3 or signal_mv.shape[1] != n_leads or signal_mv.shape[2] < N_SAMPLES:
        raise InputError(
            f"The signal has shape {signal_mv.shape}. "
            f"Give (n_records, {n_leads}, n_samples), with {N_SAMPLES} samples or more."
        )
    if not np.isfinite(signal_mv).all():
        raise InputError("The signal holds NaN or infinity. Leave a missing lead out of `leads`.")
