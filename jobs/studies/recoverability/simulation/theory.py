"""Checks of the theory on made-up samples, where every tier's content is known."""

import numpy as np
import scipy

from leadwise.jobs.studies.recoverability.guarantees.intervals import Bounds
from leadwise.jobs.studies.recoverability.scoring import least_squares_gain
from leadwise.tasks.arrays import Floats
from leadwise.tasks.leads.sets import THREE_CHEST, THREE_SPANNING, missing_from, rows_of
from leadwise.tasks.leads.standard import DOWER, LEADS, TWELVE_FROM_EIGHT, lead_set_name
from leadwise.tasks.reconstruction.bases import Basis, Moments
from leadwise.tasks.reconstruction.calibration import flag_threshold_mv
from leadwise.tasks.reconstruction.certificates import certify
from leadwise.tasks.seeding import random_stream
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey

_SD_MV = np.array([1.0, 0.7, 0.5])
_DIRECTIONS = np.linalg.qr(TWELVE_FROM_EIGHT @ DOWER).Q
_COMPLEMENT = np.linalg.svd(_DIRECTIONS.T).Vh[3:].T  # Its null space.
_OBSERVED = rows_of(THREE_SPANNING)

DOWER_BASIS = Basis(
    mean_mv=np.zeros(len(LEADS)),
    directions=_DIRECTIONS,
    covariance_mv2=_DIRECTIONS * _SD_MV**2 @ _DIRECTIONS.T,
)


def draw_samples(
    rng: np.random.Generator, n_samples: int, predictable: float = 0, independent: float = 0
) -> Floats:
    """Return (n_samples, 12): a dipole, a part off it that follows it, and one that does not."""
    dipole = rng.normal(0, _SD_MV, (n_samples, 3))
    follower = predictable * (dipole[:, :1] + dipole[:, 1:2] / 2)
    noise = independent * rng.normal(size=(n_samples, _COMPLEMENT.shape[1] - 1))
    return np.asarray(dipole @ _DIRECTIONS.T + np.hstack([follower, noise]) @ _COMPLEMENT.T)


def simulate_noise_gain(seed: int) -> list[Estimate]:
    """Add noise to the observed leads. The error follows G's Frobenius norm; κ only bounds it."""
    rng, rows = random_stream(seed, "noise gain"), []
    truth_mv = draw_samples(rng, 8000)
    for leads in (THREE_SPANNING, THREE_CHEST):
        certificate = certify(DOWER_BASIS, leads, cutoff=1e-12)
        key = ResultKey("simulated_noise_gain").under(leads=lead_set_name(leads))
        gain, slope = float(certificate.noise_gain), float(np.linalg.norm(certificate.gain))
        rows += key.estimates({"noise_gain": gain, "slope": slope})
        for sd_mv in (0, 0.02, 0.05, 0.1, 0.2):
            seen_mv = rng.normal(truth_mv[:, rows_of(leads)], sd_mv)
            error_mv = np.linalg.norm(seen_mv @ certificate.gain.T - truth_mv, axis=1)
            statistics = {
                "error_mv": np.sqrt(np.mean(error_mv**2)),
                "expected_error_mv": sd_mv * slope,
                "bound_mv": sd_mv * gain * np.sqrt(len(leads)),
            }
            rows += key.under(condition=f"{sd_mv:g}").estimates(statistics)
    return rows


def simulate_error_floor(seed: int) -> list[Estimate]:
    """Hide a part from the observed leads. Bayes errs by its variance, a guess by twice that."""
    rng, rows = random_stream(seed, "error floor"), []
    # A signal that twelve leads can hold, normal to the dipole, and zero in those observed.
    constraints = np.vstack([_DIRECTIONS.T, np.eye(len(LEADS))[_OBSERVED]]) @ TWELVE_FROM_EIGHT
    hidden = TWELVE_FROM_EIGHT @ scipy.linalg.null_space(constraints)[:, 0]
    hidden /= np.linalg.norm(hidden)
    for sd_mv in (0, 0.1, 0.2, 0.4, 0.8):
        fit_mv, truth_mv = (
            draw_samples(rng, 6000) + rng.normal(0, sd_mv, (6000, 1)) * hidden for _ in range(2)
        )
        gain = least_squares_gain(Moments.of(fit_mv.T), THREE_SPANNING)
        bayes_mv = truth_mv[:, _OBSERVED] @ gain.T
        error_mv = (bayes_mv - truth_mv) @ hidden
        statistics = {
            "floor_mv2": sd_mv**2,
            "bayes_error_mv2": np.mean(error_mv**2),
            "guess_error_mv2": np.mean(rng.normal(error_mv, sd_mv) ** 2),
        }
        rows += (
            ResultKey("simulated_error_floor").under(condition=f"{sd_mv:g}").estimates(statistics)
        )
    return rows


def simulate_flag(seed: int, alpha: float) -> list[Estimate]:
    """Calibrate the flag on OLS, which is faithful here, and then add content off the dipole."""
    rng = random_stream(seed, "flag")
    gain = least_squares_gain(Moments.of(draw_samples(rng, 1000, 0.15).T), THREE_SPANNING)
    unsupported = np.eye(len(LEADS)) - certify(DOWER_BASIS, THREE_SPANNING).supported

    def energy_mv(added_sd_mv: float) -> Floats:
        estimate_mv = draw_samples(rng, 1000, 0.15)[:, _OBSERVED] @ gain.T
        estimate_mv += rng.normal(0, added_sd_mv, (1000, 1)) * _COMPLEMENT[:, 1]
        missing = rows_of(missing_from(THREE_SPANNING))
        return np.asarray(np.abs(estimate_mv @ unsupported)[:, missing].max(axis=1))

    threshold_mv = flag_threshold_mv(energy_mv(0), alpha)
    faithful = {
        "threshold_mv": threshold_mv,
        "false_flag_rate": float(np.mean(energy_mv(0) > threshold_mv)),
    }
    rows = ResultKey("simulated_flag").under(condition="faithful").estimates(faithful)
    for sd_mv in (0, 0.05, 0.1, 0.2, 0.4, 0.8):
        power = float(np.mean(energy_mv(sd_mv) > threshold_mv))
        rows += (
            ResultKey("simulated_flag").under(condition=f"{sd_mv:g}").estimates({"power": power})
        )
    return rows


def simulate_coverage(seed: int, alpha: float) -> list[Estimate]:
    """Calibrate an interval around the dipolar estimate of V3."""
    rng, row = random_stream(seed, "coverage"), LEADS.index("V3")
    samples_mv = draw_samples(rng, 12_000, 0.2, 0.1).reshape(2, 6000, -1)
    centre_mv = samples_mv[..., _OBSERVED] @ certify(DOWER_BASIS, THREE_SPANNING).gain[row]
    sd_mv = np.std(samples_mv[0, :, row] - centre_mv[0])
    calibration, test = (
        Bounds(low=centre - sd_mv, high=centre + sd_mv, truth=samples[:, row])
        for centre, samples in zip(centre_mv, samples_mv, strict=True)
    )
    bounds = test.conformalised(calibration, alpha)
    statistics = {"coverage": bounds.covered.mean(), "width_mv": bounds.width.mean()}
    return ResultKey("simulated_coverage").under(lead="V3").estimates(statistics)
