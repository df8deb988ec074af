"""Teach the beat corrector on random beats, each seen through a random lead set.

A cohort has few hearts, so every beat is stretched in time, scaled and mixed with another's.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from leadwise.tasks.arrays import Floats
from leadwise.tasks.gpu import constant
from leadwise.tasks.io.patients import Patient
from leadwise.tasks.leads.names import lead_vectors
from leadwise.tasks.leads.regression import filling
from leadwise.tasks.leads.sets import CHEST, THREE_SPANNING, Leads, rows_of
from leadwise.tasks.leads.standard import (
    INDEPENDENT_LEADS,
    INDEPENDENT_ROWS,
    LEADS,
    TWELVE_FROM_EIGHT,
)
from leadwise.tasks.reconstruction import windows
from leadwise.tasks.reconstruction.corrector import (
    BeatCorrector,
    CompleterRecipe,
    Windows,
    interpolation,
)
from leadwise.tasks.reconstruction.ensemble import add_optimisers, learn, patient_features
from leadwise.tasks.reconstruction.strips import Strips
from leadwise.tasks.reconstruction.windows import Places
from leadwise.tasks.seeding import random_stream
from leadwise.tasks.signal.beats import N_SAMPLES, R_SAMPLE, SAMPLE_MS, samples_in
from leadwise.tasks.signal.qrs import find_qrs
from leadwise.tasks.training import Draws, Trainer, one_cycle, torch_stream

_BEATS_PER_RECORD = 10
_RECORDS_AT_ONCE = 16
_WARM_UP_SHARE = 0.08
_SLACK = samples_in(140)  # Cut beyond each end of a window, for stretching.
_SHIFT_SD_MS = 4
_GAIN_JITTER, _LIMB_GAIN_JITTER = 0.1, 0.15
_DRIFT = interpolation(-300, -50, 200, 450, 690)
_IS_LIMB = np.tile(np.isin(INDEPENDENT_LEADS, CHEST, invert=True), 2)[:, None]
UNKNOWN_SHARE = 0.3  # Of beats, whose age and sex are withheld.
_SPREAD_LOSS_WEIGHT = 0.02
_NOISE_MV = 0.002  # No lead is known better. It keeps losses and the covariance well behaved.
_LARGEST_MV = 5.0  # Beyond it lie artefacts, which would turn the covariance.


class CorrectorTrainer(Trainer):
    def __init__(
        self, corrector: BeatCorrector, strips: Strips, recipe: CompleterRecipe, seed: int
    ) -> None:
        super().__init__(corrector)
        self.corrector, self.recipe, self.seed = corrector, recipe, seed
        covariance_mv2 = lead_covariance_mv2(strips.signal_mv)
        corrector.covariance_mv2.copy_(torch.tensor(covariance_mv2))
        rng, on_device = random_stream(seed, "views"), corrector.covariance_mv2.new_tensor
        sets = [lead_vectors(draw_leads(rng)) for _ in range(1000)]
        self.fillings = on_device(np.array([filling(each, covariance_mv2) for each in sets]))
        self.warps = on_device(np.array([_draw_warp(rng) for _ in range(200)]))
        self.trust = on_device((windows.TRUST + 0.05) / (windows.TRUST + 0.05).sum())
        known = strips.patients or [Patient()] * len(strips.signal_mv)
        self.patients = on_device(patient_features(known))

        rows, places = _prepared(strips.signal_mv)
        self.stretches = torch.from_numpy(rows).to(self.device).unfold(2, N_SAMPLES + 2 * _SLACK, 1)
        self.starts = torch.tensor(places.start) - _SLACK
        self.n_windows = torch.tensor(np.bincount(places.record))
        self.first_window = self.n_windows.cumsum(0) - self.n_windows
        add_optimisers(self, recipe.weight_decay)

    def draw_epoch(self, epoch: int) -> Iterator[Draws]:
        recipe, generator = self.recipe, torch_stream(self.seed, "epoch", epoch)
        n_beats = _BEATS_PER_RECORD * len(self.stretches)
        orders = [torch.randperm(n_beats, generator=generator) for _ in range(recipe.members)]
        batches = (torch.stack(orders) % len(self.stretches)).split(recipe.batch_size, dim=1)
        for step, records in enumerate(batch.flatten() for batch in batches):
            progress = (epoch + (step + 0.5) / len(batches)) / recipe.epochs
            rate = one_cycle(progress, _WARM_UP_SHARE) * recipe.learning_rate
            place = torch.randint(1 << 30, records.shape, generator=generator)
            yield (
                torch.tensor([rate], dtype=torch.float64),
                records,
                self.starts[self.first_window[records] + place % self.n_windows[records]],
                torch.randint(len(self.warps), (1,), generator=generator),
                torch.randint(len(self.fillings), records.shape, generator=generator),
                *_draw_variations(len(records), generator),
                *self.dropout_masks(len(records), generator),
            )

    def step(self, draws: Draws) -> None:
        rate, records, starts, warp, lead_sets, share, log_gain, limb_gain, is_told = draws
        rows = self.stretches[records, :, starts].float() @ self.warps[warp].squeeze(0)
        drift = constant(_DRIFT, rows)
        rows = rows.lerp(rows.roll(1, 0), share @ drift)
        rows[:, :-1] *= (log_gain @ drift).exp()
        rows[:, :-1] *= 1 + constant(_IS_LIMB, rows) * (limb_gain - 1)
        told = self.patients[records]
        told = told.lerp(told.roll(1, 0), share.mean(dim=2, keepdim=True)) * is_told
        learn(self, self._loss(Windows(rows, self.fillings[lead_sets], told)), rate)

    def _loss(self, beats: Windows) -> Tensor:
        guess = self.corrector(beats)
        error_mv = guess.signal_mv - beats.rows[:, : len(INDEPENDENT_LEADS)]
        # The root of each beat's RMSE, so that a few odd records do not steer the rest.
        squared = (error_mv.square() @ self.trust).mean(dim=1)
        accuracy = (squared + _NOISE_MV**2).pow(0.25).mean()
        # Laplace's likelihood, which is highest where the spread is the mean absolute error.
        twelve_mv = (
            constant(TWELVE_FROM_EIGHT, error_mv) @ error_mv[: len(guess.spread_mv)].detach()
        )
        size_mv, spread_mv = twelve_mv.abs() + _NOISE_MV, guess.spread_mv + _NOISE_MV
        honesty = ((size_mv / spread_mv + spread_mv.log()) @ self.trust).mean()
        loss: Tensor = accuracy + _SPREAD_LOSS_WEIGHT * honesty
        return loss


def _prepared(signal_mv: Floats) -> tuple[Floats, Places]:
    """Return the records' padded rows as `Windows` has them, and where their windows lie."""
    n_records, _, n_samples = signal_mv.shape
    qrs_sample = [find_qrs(each[rows_of(THREE_SPANNING)].astype(np.float64)) for each in signal_mv]
    shape = n_records, len(_IS_LIMB) + 1, n_samples + 2 * windows.MARGIN
    rows = np.empty(shape, np.float16)  # Half the memory, to within 1 µV.
    for first in range(0, n_records, _RECORDS_AT_ONCE):
        some = slice(first, first + _RECORDS_AT_ONCE)
        eight_mv = signal_mv[some, INDEPENDENT_ROWS]
        repeating_mv = windows.repeating_part(eight_mv, Places.around(qrs_sample[some], n_samples))
        rows[some] = windows.padded(np.hstack([eight_mv, repeating_mv])).clip(-100, 100)
    return rows, Places.around(qrs_sample, n_samples)


def _draw_variations(n_beats: int, generator: torch.Generator) -> tuple[Tensor, ...]:
    """Return the other beat's share, the gain's logarithm, the limb leads' gain, and what is told.

    The first two drift along the beat, so that one heart's QRS meets another's T wave.
    """
    whole, at_knots = (n_beats, 1, 1), (n_beats, 1, len(_DRIFT))
    share, share_drift, withheld, each_withheld = (
        torch.rand(shape, generator=generator)
        for shape in (whole, at_knots, whole, (n_beats, 2, 1))
    )
    gain, gain_drift, limb_gain = (
        torch.randn(shape, generator=generator) for shape in (whole, at_knots, whole)
    )
    return (
        0.3 * share + 0.3 * share_drift - 0.2,
        _GAIN_JITTER * (gain + gain_drift),
        (_LIMB_GAIN_JITTER * limb_gain).exp(),
        ((withheld > UNKNOWN_SHARE) & (each_withheld > UNKNOWN_SHARE / 5)).float(),
    )


def lead_covariance_mv2(signals_mv: Iterable[Floats]) -> Floats:
    """Return that of the independent leads, (8, 8), from some records' (12, n_samples)."""
    clipped_mv = (each[INDEPENDENT_ROWS].clip(-_LARGEST_MV, _LARGEST_MV) for each in signals_mv)
    products = np.mean([(mv @ mv.T).astype(float) / mv.shape[1] for mv in clipped_mv], axis=0)
    return np.asarray(products + _NOISE_MV**2 * np.eye(len(products)))


def draw_leads(rng: np.random.Generator) -> Leads:
    """Return a lead set. Those that devices record come up most, and I, II, V2 most of all."""

    def some(among: tuple[str, ...], least: int, most: int) -> list[str]:
        return list(rng.choice(among, rng.integers(least, most + 1), replace=False))

    kinds = [
        (0.42, list(THREE_SPANNING)),
        (0.12, ["I", "II"]),
        (0.13, ["I", "II", *some(CHEST, 1, 4)]),
        (0.15, some(INDEPENDENT_LEADS, 1, 7)),
        (0.09, some(LEADS, 1, 3)),
        (0.09, ["-".join(some(INDEPENDENT_LEADS, 2, 2)), *some(LEADS, 0, 2)]),
    ]
    return tuple(map(str, kinds[rng.choice(len(kinds), p=[share for share, _ in kinds])][1]))


def _draw_warp(rng: np.random.Generator) -> Floats:
    """Return the Lanczos matrix that stretches a window about its QRS, and shifts it a little."""
    stretch = np.exp(np.clip(rng.normal(0, 0.07), -0.15, 0.15))
    shift = rng.normal(0, _SHIFT_SD_MS / SAMPLE_MS)
    time = (np.arange(N_SAMPLES) - R_SAMPLE) * stretch + R_SAMPLE + shift
    distance = np.arange(-_SLACK, N_SAMPLES + _SLACK)[:, None] - time
    taps = np.sinc(distance) * np.sinc(distance / 6) * (np.abs(distance) < 6)
    return np.asarray(taps / taps.sum(axis=0))
