"""Gaussian noise on the eight independent leads, white or AR(1) in time.

It comes from two places. The published search assumes seven shapes of it, in scaled units. A
device has it at an absolute level on each electrode.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.leads.sets import CHEST_ELECTRODES, EIGHT_FROM_ELECTRODES, ELECTRODES
from leadwise.tasks.leads.standard import INDEPENDENT_LEADS, INDEPENDENT_ROWS, TWELVE_FROM_EIGHT
from leadwise.tasks.seeding import random_stream
from leadwise.tasks.signal.beats import N_SAMPLES, SAMPLE_MS, Beats, samples_in
from leadwise.tasks.signal.filtering import band_pass
from leadwise.tasks.surrogate.trained import Trained

_EARLY_SAMPLES = slice(0, samples_in(200))
_AUTOCORRELATION = 0.8 ** (SAMPLE_MS / 10)  # Of AR(1) noise, between neighbouring samples.
# Lets a covariance be inverted even if the leads are exact sums of each other.
_NOISE_FLOOR_MV = 1e-5
_ARTEFACT_GAIN = 2.0
_SETTLING_SAMPLES = samples_in(3000)  # Drawn beyond each end, where the filters ring.
_MEDIAN_VARIANCE = np.pi / 2  # Of a median of Gaussian values, over that of their mean.


@dataclass(frozen=True, kw_only=True)
class NoiseModel:
    """Gaussian noise whose covariance is one over leads times one over time."""

    name: str
    lead_covariance: Floats  # (8, 8)
    autocorrelated: bool = False  # AR(1) in time, or else white.

    def lead_precision(self, leads: Sequence[str]) -> Floats:
        """Return the (8, 8) precision when only `leads` are seen, zero for the others."""
        rows = [INDEPENDENT_LEADS.index(lead) for lead in leads]
        seen = np.ix_(rows, rows)
        precision = np.zeros_like(self.lead_covariance)
        # A block of the whole precision would assume that the unseen leads' noise is known.
        precision[seen] = np.linalg.inv(self.lead_covariance[seen])
        return precision


UNIT_NOISE = NoiseModel(name="identity", lead_covariance=np.eye(len(INDEPENDENT_LEADS)))


@dataclass(frozen=True, kw_only=True)
class NoiseSums:
    """A shard's share of the covariance between leads, early in the beat."""

    products_mv2: Floats  # (8, 8), summed over records and samples.
    n_samples: int


def sum_noise(beats: Beats) -> NoiseSums:
    """Return the sums over each beat's first 200 ms, less that stretch's mean in each lead."""
    early_mv = beats.beat_mv[:, INDEPENDENT_ROWS, _EARLY_SAMPLES].astype(np.float64)
    samples_mv = (early_mv - early_mv.mean(2, keepdims=True)).mT.reshape(-1, len(INDEPENDENT_ROWS))
    return NoiseSums(products_mv2=samples_mv.T @ samples_mv, n_samples=len(samples_mv))


def measured_covariance(sums: Sequence[NoiseSums], trained: Trained) -> Floats:
    """Return the (8, 8) covariance between leads early in the beat, in scaled units."""
    n_samples = max(1, sum(shard.n_samples for shard in sums))
    covariance_mv2 = sum(shard.products_mv2 for shard in sums) / n_samples
    iqr_mv = trained.scaler.iqr_mv[INDEPENDENT_ROWS]
    floor_mv2 = _NOISE_FLOOR_MV**2 * UNIT_NOISE.lead_covariance
    return np.asarray((covariance_mv2 + floor_mv2) / np.outer(iqr_mv, iqr_mv))


def fit_noise_models(sums: Sequence[NoiseSums], trained: Trained) -> list[NoiseModel]:
    """Return the seven models, unit noise first, from the sums of the training shards.

    The inverse of each covariance has a mean diagonal of 1.
    """
    identity, measured = UNIT_NOISE.lead_covariance, measured_covariance(sums, trained)
    on_chest = np.isin(INDEPENDENT_LEADS, CHEST_ELECTRODES)

    def model(name: str, covariance: Floats, *, autocorrelated: bool = False) -> NoiseModel:
        scaled = covariance * np.linalg.inv(covariance).diagonal().mean()
        return NoiseModel(name=name, lead_covariance=scaled, autocorrelated=autocorrelated)

    return [
        UNIT_NOISE,
        model("diagonal", np.diag(measured.diagonal())),
        model("full", measured),
        model("limb_artefact", np.diag(np.where(on_chest, 1, _ARTEFACT_GAIN**2))),
        model("chest_artefact", np.diag(np.where(on_chest, _ARTEFACT_GAIN**2, 1))),
        model("ar1", identity, autocorrelated=True),
        model("full_ar1", measured, autocorrelated=True),
    ]


@cache
def ar1_whitener() -> Floats:
    """Return W, where WWᵀ is the precision in time of AR(1) noise, with a mean diagonal of 1."""
    sample = np.arange(N_SAMPLES)
    precision = np.linalg.inv(_AUTOCORRELATION ** np.abs(sample[:, None] - sample))
    return np.asarray(np.linalg.cholesky(precision / precision.diagonal().mean()))


@dataclass(frozen=True, kw_only=True)
class DeviceNoise:
    """A device's noise, independent between electrodes, and the seed of its draws.

    Leads that share an electrode share its noise: I and II through the right arm, and the chest
    leads through Wilson's terminal. The level is the RMS that is left within 0.5 to 40 Hz, so it
    does not depend on the device's sampling rate.
    """

    rms_uv: float
    seed: int = 42

    def add_to(self, signal_mv: Floats, record_id: Sequence[str]) -> Floats:
        """Return band-passed (n_records, 12, n_samples) strips as the device would record them.

        A record's noise depends on its id and the seed alone, so all lead sets meet the same.
        """
        noisy_mv = signal_mv.copy()
        for strip_mv, name in zip(noisy_mv, record_id, strict=True):
            strip_mv += self.draw_mv(name, signal_mv.shape[2])
        return noisy_mv

    def draw_mv(self, record_id: str, n_samples: int) -> Floats:
        """Return a record's noise in the twelve leads, at the strips' rate."""
        stream = random_stream(self.seed, "device noise", record_id)
        drawn = stream.standard_normal((len(ELECTRODES), n_samples + 2 * _SETTLING_SAMPLES))
        passed = band_pass(drawn)[:, _SETTLING_SAMPLES:-_SETTLING_SAMPLES]
        return np.asarray(TWELVE_FROM_EIGHT @ self._mixing_mv @ passed)

    @property
    def covariance_mv2(self) -> Floats:
        """(8, 8): the covariance of one filtered sample of the independent leads."""
        return self._mixing_mv @ self._mixing_mv.T * _power_gain()

    def on_median_beat_mv2(self, n_beats: int) -> Floats:
        """Return the (8, 8) covariance of the noise in a median of so many beats.

        It is the noise before the band-pass. That scales the beat and the noise alike, and so
        takes no information away.
        """
        return min(1, _MEDIAN_VARIANCE / n_beats) * self._mixing_mv @ self._mixing_mv.T

    @property
    def _mixing_mv(self) -> Floats:
        """(8, 9): from each electrode's band-passed unit draws to the independent leads."""
        return np.asarray(EIGHT_FROM_ELECTRODES * self.rms_uv / 1000 / np.sqrt(_power_gain()))


@cache
def _power_gain() -> float:
    """Return the variance that the band-pass makes of unit draws."""
    impulse = np.zeros(samples_in(20_000))
    impulse[len(impulse) // 2] = 1
    return float(np.sum(band_pass(impulse) ** 2))
