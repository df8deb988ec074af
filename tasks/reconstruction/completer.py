"""The default reconstructor: any lead set from one trained model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
import scipy
import torch
from torch import Tensor, nn

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.errors import InputError
from leadwise.tasks.gpu import constant, on_gpu, own_stream
from leadwise.tasks.io.patients import Patient
from leadwise.tasks.leads.names import lead_vectors, undetermined
from leadwise.tasks.leads.regression import filling
from leadwise.tasks.leads.sets import CHEST
from leadwise.tasks.leads.standard import INDEPENDENT_ROWS, LEADS, TWELVE_FROM_EIGHT
from leadwise.tasks.reconstruction import windows
from leadwise.tasks.reconstruction.corrector import BeatCorrector, CompleterRecipe, Windows
from leadwise.tasks.reconstruction.corrector_training import CorrectorTrainer
from leadwise.tasks.reconstruction.ensemble import patient_features
from leadwise.tasks.reconstruction.reconstructors import Observed
from leadwise.tasks.reconstruction.strips import Strips
from leadwise.tasks.reconstruction.training import Network
from leadwise.tasks.reconstruction.windows import Excerpts, Places
from leadwise.tasks.signal.beats import N_SAMPLES, RATE_HZ
from leadwise.tasks.signal.qrs import find_qrs
from leadwise.tasks.training import Trainer

_BATCH_SECONDS, _GPU_BATCH_SECONDS = 144, 8_000
_BATCH_WINDOWS, _GPU_BATCH_WINDOWS = 256, 8_192
_IS_CHEST = np.isin(LEADS, CHEST)
_NOISE_SAMPLES = 10 * RATE_HZ + 1
_NOISE_WEIGHT, _LEAST_SPREAD_MV = 1.5, 0.012


@dataclass(frozen=True, kw_only=True)
class Completion:
    """Twelve leads, and doubts about them that promise nothing until they are calibrated."""

    signal_mv: Floats  # (n_records, 12, n_samples), in the precision of the observed leads.
    spread_mv: Floats  # The absolute error to expect; zero where arithmetic gives the lead.
    qrs_sample: tuple[Ints, ...]  # Each record's complexes, from the start of the whole strip.


class Batch(NamedTuple):
    """Records that are completed together."""

    seen_mv: Floats
    places: Places
    patients: Floats  # As the network takes them.
    excerpts: Excerpts


@dataclass(frozen=True, kw_only=True)
class Completer(Network):
    """Corrects the linear estimate beat by beat. It finds the beats in the observed leads."""

    recipe: CompleterRecipe = field(default_factory=CompleterRecipe)

    @property
    def cpu_s_per_record(self) -> float:
        return 7e-6 * self.recipe.width * self.recipe.members

    def build(self) -> nn.Module:
        return BeatCorrector(self.recipe.width, self.recipe.members)

    def trainer(self, module: nn.Module, strips: Strips) -> Trainer:
        return CorrectorTrainer(cast(BeatCorrector, module), strips, self.recipe, self.seed)

    def reconstruct(self, observed: Observed) -> Floats:
        return self.complete(observed.signal_mv, observed.leads).signal_mv

    def complete(
        self,
        signal_mv: Floats,
        leads: Sequence[str],
        excerpts: Excerpts | None = None,
        device: str = "cpu",
        *,
        patients: Sequence[Patient] = (),
        qrs_sample: Sequence[Floats] | None = None,
    ) -> Completion:
        """Return all twelve leads, with those observed untouched.

        Args:
            signal_mv: (n_records, len(leads), n_samples), at 100 Hz and 0.5 to 40 Hz.
            leads: Any combinations of leads, such as ``("I", "III", "V2-V1")``.
            excerpts: Complete only these, which costs less and gives them the same values.
            patients: Each record's age and sex, which make the estimate better if they are known.
            qrs_sample: Each record's complexes, as `find_qrs` would find them in these leads.
        """
        if not self.weights:
            raise InputError("This completer is untrained. Pass it through train_network first.")
        vectors = lead_vectors(leads)
        _check(signal_mv, len(leads))
        n_records, _, n_samples = signal_mv.shape
        excerpts = excerpts or Excerpts.spaced(n_records, n_samples)
        if qrs_sample is None:
            qrs_sample = [find_qrs(record_mv.astype(np.float64)) for record_mv in signal_mv]
        told = patient_features(patients or [Patient()] * n_records)
        shape = (n_records, 2 * len(LEADS), excerpts.n_samples)
        both_mv = np.empty(shape, dtype=np.result_type(signal_mv, np.float32))
        batch_seconds = _GPU_BATCH_SECONDS if on_gpu(device) else _BATCH_SECONDS
        n_together = max(1, batch_seconds * RATE_HZ // (excerpts.n_samples + N_SAMPLES))
        for start in range(0, n_records, n_together):
            rows = slice(start, start + n_together)
            some = excerpts._replace(first=excerpts.first[rows])
            places = Places.around(qrs_sample[rows], n_samples)
            batch = Batch(signal_mv[rows], places, told[rows], some)
            both_mv[rows] = self._correct(batch, vectors, device)
        estimate_mv, spread_mv = np.split(both_mv, 2, axis=1)
        spread_mv[:, ~undetermined(vectors)] = 0
        for lead, lead_mv in zip(leads, excerpts.of(signal_mv).swapaxes(0, 1), strict=True):
            if lead in LEADS:
                estimate_mv[:, LEADS.index(lead)] = lead_mv
        at_qrs = tuple(np.rint(each).astype(int) for each in qrs_sample)
        return Completion(signal_mv=estimate_mv, spread_mv=spread_mv, qrs_sample=at_qrs)

    def _correct(self, batch: Batch, vectors: Floats, device: str) -> Floats:
        """Return each record's twelve leads over their spreads."""
        fill = filling(vectors, self.weights["covariance_mv2"].astype(np.float64))
        rows_mv, excerpts = self._rows_mv(batch, fill @ np.linalg.pinv(vectors)), batch.excerpts
        places = batch.places.reaching(excerpts)
        cut = places.cut(windows.padded(rows_mv))
        guessed_mv = self._guess(cut, fill, batch.patients[places.record], device)
        both_mv = windows.blend(guessed_mv, places, excerpts)
        self._widen(both_mv[:, len(LEADS) :], rows_mv, undetermined(vectors), excerpts)
        return both_mv

    def _widen(
        self, spread_mv: Floats, rows_mv: Floats, missing: Bools, excerpts: Excerpts
    ) -> None:
        """Allow, in place, for two ways in which hospitals differ, and that no one cohort teaches.

        Chest electrodes lie elsewhere, so a chest lead may err as much as the others do. And where
        the observed electrodes are noisy, so may the missing ones be.
        """
        np.square(spread_mv, out=spread_mv)
        if (chest := missing & _IS_CHEST).any():
            own_mv2 = spread_mv[:, chest]
            spread_mv[:, chest] = (own_mv2 + own_mv2.mean(axis=1, keepdims=True)) / 2
        passing_mv = np.abs(np.subtract(*np.split(rows_mv, 2, axis=1)))
        for kind in (_IS_CHEST, ~_IS_CHEST):
            own_mv = passing_mv[:, kind[INDEPENDENT_ROWS]].max(axis=1, keepdims=True)
            # The mean of roots is near the median, which an ectopic beat does not move.
            root = scipy.ndimage.uniform_filter1d(np.sqrt(own_mv), _NOISE_SAMPLES)
            spread_mv[:, kind] += (_NOISE_WEIGHT * excerpts.of(root) ** 2) ** 2
        np.sqrt(spread_mv + _LEAST_SPREAD_MV**2, out=spread_mv)

    def _rows_mv(self, batch: Batch, to_eight: Floats) -> Floats:
        """Return what the network reads of each record, (n_records, n_rows, n_samples)."""
        # In these coordinates, beats are as alike as their eight leads are, whatever was observed.
        directions, to_coordinates = np.linalg.qr(to_eight)
        coordinates_mv = (to_coordinates @ batch.seen_mv).astype(np.float32)
        repeating_mv = windows.repeating_part(coordinates_mv, batch.places)
        both_mv = directions.astype(np.float32) @ np.stack([coordinates_mv, repeating_mv], axis=1)
        return np.asarray(both_mv.reshape(len(both_mv), -1, both_mv.shape[3]))

    def _guess(self, cut: Floats, fill: Floats, patients: Floats, device: str) -> Floats:
        """Return, on the host, the twelve leads of some windows over their spreads."""
        size = _GPU_BATCH_WINDOWS if on_gpu(device) else _BATCH_WINDOWS
        with own_stream(device):
            corrector = self.module(device) if on_gpu(device) else self._corrector
            with torch.inference_mode():
                lead_set = torch.tensor(fill[None], dtype=torch.float32, device=device)
                parts = (torch.from_numpy(each).split(size) for each in (cut, patients))
                found = [
                    self._apply(corrector, Windows(rows.to(device), lead_set, told.to(device)))
                    for rows, told in zip(*parts, strict=True)
                ]
                return torch.cat(found).cpu().numpy()

    def _apply(self, corrector: nn.Module, beats: Windows) -> Tensor:
        eight_mv, spread_mv = corrector(beats)
        return torch.cat([constant(TWELVE_FROM_EIGHT, eight_mv) @ eight_mv, spread_mv], dim=1)

    @cached_property
    def _corrector(self) -> nn.Module:
        return self.module()


def _check(signal_mv: Floats, n_leads: int) -> None:
    if signal_mv.ndim != 3 or signal_mv.shape[1] != n_leads or signal_mv.shape[2] < N_SAMPLES:
        raise InputError(
            f"The signal has shape {signal_mv.shape}. "
            f"Give (n_records, {n_leads}, n_samples), with {N_SAMPLES} samples or more."
        )
    if not np.isfinite(signal_mv).all():
        raise InputError("The signal holds NaN or infinity. Leave a missing lead out of `leads`.")
