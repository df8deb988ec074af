"""Train the network that tells misplaced cables, on faults simulated from sound records."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy
import torch
from torch import Tensor, nn

from leadwise.jobs.studies.core.tracings import Traced, accepted
from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.leads.standard import DOWER, LEADS, TWELVE_FROM_EIGHT
from leadwise.tasks.measurements.faults import FAULTS
from leadwise.tasks.measurements.plausibility import (
    COARSE_TIME_MS,
    UNDOING_SIGN,
    UNDOING_SOURCE,
    WEIGHT_SHAPES,
    CoarseBeats,
    Rewirings,
    coarse_beats,
    rewirings,
    score_beats,
    wave_sampler,
)
from leadwise.tasks.seeding import random_stream
from leadwise.tasks.training import (
    Checkpoint,
    Draws,
    Trainer,
    Weights,
    descend,
    one_cycle,
    set_rates,
    train_epochs,
    weights_of,
)

_BATCH = 64
_PEAK_RATE = 6e-3
_WEIGHT_DECAY = 0.1
_N_CHEST_FAULTS = 6  # In a step, beside all of the others.
_N_DOUBLE_FAULTS = 2  # Undoing the wrong fault makes these, so they too must score low.
_MISWIRED_SHARE = 0.003  # Of the hospitals' records, which are all taken for sound.
_ALL_LEADS_SHARE = 0.6
_N_VARIANTS = 256
_INJURED_SHARE = 0.15
_ST_AND_T = np.interp(COARSE_TIME_MS, [0, 50, 240, 360], [0, 1, 1, 0])
_CHEST = slice(LEADS.index("V1"), None)
_IS_CHEST = np.array([fault.flag == "chest_swapped" for fault in FAULTS])


def _initial_weights(seed: int) -> nn.ParameterDict:
    drawn = {
        name: random_stream(seed, name).normal(0, shape[0] ** -0.5, shape).astype(np.float32)
        for name, shape in WEIGHT_SHAPES.items()
    }
    return nn.ParameterDict({name: torch.tensor(each) for name, each in drawn.items()})


def _varied_sampler(rng: np.random.Generator) -> Floats:
    """Read a beat as if it were timed otherwise, slower or faster, or from a monitor's filter."""
    sampler = wave_sampler(COARSE_TIME_MS * rng.lognormal(0, 0.07) + rng.normal(0, 7))
    if rng.random() < 0.25:
        rate_hz = 1000 / (COARSE_TIME_MS[1] - COARSE_TIME_MS[0])
        high_pass = scipy.signal.butter(1, rng.uniform(0.3, 1), "highpass", fs=rate_hz)
        identity = np.eye(len(sampler))
        sampler = scipy.signal.lfilter(*high_pass, identity - identity[:, :1]) @ sampler
    return sampler.astype(np.float32)


def _injury_mv(n_records: int, rng: np.random.Generator) -> Floats:
    """Draw (n_records, 12, 1) shifts of the ST segment.

    The cohorts hold few acute infarctions, and taking one for a fault would delay its care.
    """
    vectors_mv = rng.normal(0, 0.25, (n_records, 3)) * (rng.random((n_records, 1)) < _INJURED_SHARE)
    return np.asarray(vectors_mv @ (TWELVE_FROM_EIGHT @ DOWER).T)[..., None]


def _some_leads(n_records: int, rng: np.random.Generator) -> Bools:
    """Draw sets of leads. Two limb leads give all six."""
    held = rng.random((n_records, len(LEADS))) < rng.random((n_records, 1))
    one_limb = np.arange(6) == rng.choice(7, (n_records, 1), p=[0.3, 0.3, *[0.05] * 4, 0.2])
    held[:, :6] = one_limb | (rng.random((n_records, 1)) < 0.65)
    return np.asarray(held | (rng.random((n_records, 1)) < _ALL_LEADS_SHARE))


class _WiringTrainer(Trainer):
    def __init__(self, beats: CoarseBeats, n_epochs: int, seed: int) -> None:
        self.weights = _initial_weights(seed)
        super().__init__(self.weights)
        self.beats, self.n_epochs, self.seed = beats, n_epochs, seed
        rng = random_stream(seed, "samplers")
        self.samplers = [_varied_sampler(rng) for _ in range(_N_VARIANTS)]
        self.optimiser = self.adamw(self.weights.parameters(), weight_decay=_WEIGHT_DECAY)

    def draw_epoch(self, epoch: int) -> Iterator[Draws]:
        rng, n_records = random_stream(self.seed, "wiring", epoch), len(self.beats.beat_mv)
        batches = np.array_split(rng.permutation(n_records), -(-n_records // _BATCH))
        for done, batch in enumerate(batches):
            waves_mv = self._varied_waves(self.beats.beat_mv[batch], rng)
            held = _some_leads(len(batch), rng)
            ways, shown = _draw_faults(held, rng)
            progress = (epoch + (done + 0.5) / len(batches)) / self.n_epochs
            yield (
                torch.tensor([_PEAK_RATE * one_cycle(progress, 0.1)], dtype=torch.float64),
                torch.tensor(waves_mv),
                torch.tensor(self.beats.heart_rate_bpm[batch]),
                torch.tensor(held, dtype=torch.float32),
                torch.tensor(shown),
                *map(torch.tensor, (ways.rows, ways.pairs, ways.pair_signs)),
            )

    def _varied_waves(self, beat_mv: Floats, rng: np.random.Generator) -> Floats:
        n_records, sampler = len(beat_mv), self.samplers[rng.integers(_N_VARIANTS)]
        # Some recorders give the limb and chest leads another gain, or a little delay.
        beat_mv[:, _CHEST] *= rng.lognormal(0, 0.2, (n_records, 1, 1))
        delay = rng.normal(0, 0.3, (n_records, 1, 1)).astype(np.float32)  # In coarse samples.
        beat_mv[:, _CHEST, 1:] -= delay * np.diff(beat_mv[:, _CHEST])
        waves_mv = beat_mv @ sampler + _injury_mv(n_records, rng) * (_ST_AND_T @ sampler)
        waves_mv *= rng.lognormal(0, 0.2, (n_records, 1, 1))
        waves_mv *= rng.lognormal(0, 0.07, (n_records, len(LEADS), 1))
        return np.asarray(waves_mv + 0.004 * rng.standard_normal(waves_mv.shape), np.float32)

    def step(self, draws: Draws) -> None:
        rate, waves_mv, rate_bpm, held, shown, *ways = draws
        scores, inverted = score_beats(
            torch, dict(self.weights), waves_mv, rate_bpm, held, Rewirings(*ways)
        )
        loss = (_surprise(scores[:, 1:] - scores[:, :1]) * shown).mean()
        set_rates(self.optimiser, rate)
        descend(self.optimiser, loss + 0.5 * _surprise(inverted).mean(), max_gradient_norm=1)


def _draw_faults(held: Bools, rng: np.random.Generator) -> tuple[Rewirings, Bools]:
    """Return no fault and then some, and whether each record's leads show each of those."""
    chest = rng.choice(np.flatnonzero(_IS_CHEST), _N_CHEST_FAULTS, replace=False)
    ways = np.concatenate([[0], 1 + np.flatnonzero(~_IS_CHEST), 1 + chest])
    first, then = rng.choice(ways[1:], (2, _N_DOUBLE_FAULTS))
    twice = first[:, None], UNDOING_SOURCE[then]
    source = np.vstack([UNDOING_SOURCE[ways], UNDOING_SOURCE[twice]])
    sign = np.vstack([UNDOING_SIGN[ways], UNDOING_SIGN[twice] * UNDOING_SIGN[then]])
    return rewirings(source, sign), (held[:, source[1:]] == held[:, None]).all(axis=2)


def _surprise(log_odds: Tensor) -> Tensor:
    """The logistic loss of calling a sound record faulty, capped for those that truly are."""
    return -(_MISWIRED_SHARE + (1 - 2 * _MISWIRED_SHARE) * torch.sigmoid(-log_odds)).log()


def sound_beats(traced: Traced) -> CoarseBeats:
    """Return the beats of the records that hold all twelve leads."""
    tracings = accepted(traced).values()
    return coarse_beats([each for each in tracings if np.isfinite(each.beat.beat_mv).any(1).all()])


def train_wiring(blocks: Sequence[CoarseBeats], n_epochs: int, seed: int) -> Weights:
    beats = CoarseBeats(
        beat_mv=np.concatenate([block.beat_mv for block in blocks]),
        heart_rate_bpm=np.concatenate([block.heart_rate_bpm for block in blocks]),
    )
    trainer = _WiringTrainer(beats, n_epochs, seed)
    train_epochs(trainer, Checkpoint(), n_epochs)
    return weights_of(trainer.module)
