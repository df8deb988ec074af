"""Estimate each record's parameters, and their uncertainty, from whichever leads it holds.

Beats are (n_records, 12, n_samples) in mV, with NaN in missing leads. Given `combinations`,
(n_combinations, 8), they have a further row for each. Parameters are (n_records, n_parameters),
each in its own unit.

The encoder's estimate is refined by damped Gauss–Newton steps. Their cost is twice the negative
log posterior, with the record's noise level profiled out:

    n_effective · log(squared error + floor) + (latent − mean)ᵀ precision (latent − mean)

So the prior counts for little in a clean beat, and steadies a noisy beat or a poor start.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.gpu import on_gpu, own_stream
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.signal.beats import BEAT_MS, N_SAMPLES, Beats
from leadwise.tasks.surrogate.model import Decoder, Surrogate, differentiate
from leadwise.tasks.surrogate.scaler import (
    NO_COMBINATIONS,
    fill_twelve,
    scaled_rows,
    widen_scaler,
)
from leadwise.tasks.surrogate.trained import BATCH_SIZE, Fit, Prior, Trained
from leadwise.tasks.surrogate.training import TrainingSet

# A search for a wave's time needs its shape, so a fit from nothing is refined in rounds.
ROUNDS_FROM_NEUTRAL = (2, 8)
# The most records that the prior is learned from, and how many more the model's own counts as.
PRIOR_RECORDS = 800
_STATED_PRIOR_RECORDS = 60
# Errors are smooth in time, so a lead holds an independent one about every 40 ms.
_EFFECTIVE_SAMPLES = BEAT_MS // 40
# No beat is trusted beyond this RMS error, in scaled units: about 1 µV.
_NOISE_FLOOR = 0.01
_FIRST_DAMPING = 0.3
_LEAST_DAMPING = 0.02
# A trial costs a twentieth of finding a step, so a shorter one is always tried too.
_SHORTER_STEP = 0.4
_TRIAL_BEATS = 256  # Drawn at a time. Fewer leave the time to torch's overhead.
# A GPU takes as long over a few beats as over thousands.
_GPU_BATCH_SIZE, _GPU_TRIAL_BEATS = 2_048, 16_384


def fit_shard(
    trained: Trained,
    beats: Beats,
    leads: Sequence[str] = LEADS,
    n_steps: int | None = None,
    device: str = "cpu",
) -> Fit:
    """Return the parameters that a shard's records get when only `leads` are seen."""
    seen_mv = np.where(np.isin(LEADS, leads)[:, None], beats.beat_mv, np.nan)
    parameters = fit_beats(trained, seen_mv, n_steps=n_steps, device=device)
    return Fit(record_id=beats.record_id, parameters=parameters)


def refit_shard(trained: Trained, beats: Beats, device: str = "cpu") -> Fit:
    """Return a shard's parameters as found without the encoder, from the middle of each range."""
    scaled = _scaled(trained, beats.beat_mv)
    latent = torch.zeros(len(scaled), len(trained.model.parameters))
    for n_steps in ROUNDS_FROM_NEUTRAL:
        latent = _refined(trained, scaled, latent, n_steps, NO_COMBINATIONS, device)
    return Fit(record_id=beats.record_id, parameters=_in_units(trained, latent))


def fit_beats(
    trained: Trained,
    beat_mv: Floats,
    *,
    combinations: Floats = NO_COMBINATIONS,
    n_steps: int | None = None,
    device: str = "cpu",
) -> Floats:
    """Return the encoder's estimate after `n_steps` of refinement; by default, the recipe's."""
    n_steps = trained.refinement_steps if n_steps is None else n_steps
    scaled = _scaled(trained, beat_mv, combinations)
    return _in_units(trained, _fitted_latent(trained, scaled, n_steps, combinations, device))


def parameter_sd(
    trained: Trained,
    beat_mv: Floats,
    parameters: Floats,
    *,
    combinations: Floats = NO_COMBINATIONS,
    device: str = "cpu",
) -> Floats:
    """Return the posterior SD of each fitted parameter, in its own unit.

    It follows the record's own residual and leads, and is the prior's where they say nothing.
    """
    position = _inner_position(trained, parameters)
    scaled, latent = _scaled(trained, beat_mv, combinations), position.atanh().float()
    with own_stream(device):
        batches = _posteriors(trained, scaled, latent, combinations, device)
        variance = torch.cat([posterior.variance(part).cpu() for posterior, part in batches])
    position_sd = variance.sqrt() * (1 - position.square())
    return np.asarray(trained.model.half_range * position_sd.numpy())


def prior_distance(trained: Trained, parameters: Floats) -> Floats:
    """Return (n_records,): each fit's Mahalanobis distance from the training records' fits."""
    departure = _inner_position(trained, parameters).atanh().numpy() - trained.prior.mean
    pull = np.linalg.solve(trained.prior.covariance, departure.T).T
    return np.asarray(np.sqrt(np.vecdot(departure, pull)))


def learn_prior(
    trained: Trained, data: TrainingSet, *, refinement_steps: int, device: str = "cpu"
) -> Trained:
    """Return a model that is ready to refine: its prior is the spread of its training fits."""
    beats = data.train[:: math.ceil(len(data.train) / PRIOR_RECORDS)]
    latent = (
        _fitted_latent(trained, beats, refinement_steps, NO_COMBINATIONS, device).double().numpy()
    )
    share = len(latent) / (len(latent) + _STATED_PRIOR_RECORDS)
    prior = Prior(
        mean=share * latent.mean(axis=0) + (1 - share) * trained.prior.mean,
        covariance=share * np.cov(latent.T) + (1 - share) * trained.prior.covariance,
    )
    return replace(trained, prior=prior, refinement_steps=refinement_steps)


def _scaled(trained: Trained, beat_mv: Floats, combinations: Floats = NO_COMBINATIONS) -> Floats:
    scaler = widen_scaler(trained.scaler, combinations)
    if beat_mv.shape[1:] != (n_rows := len(scaler.iqr_mv), N_SAMPLES):
        raise InputError(
            f"The beats have shape {beat_mv.shape}. Give (n_records, {n_rows}, {N_SAMPLES}), "
            "with NaN in missing leads."
        )
    seen = np.asarray(np.isfinite(beat_mv).all(axis=2, keepdims=True))
    if len(empty := np.flatnonzero(seen.sum(axis=1) == 0)):
        raise InputError(f"Beat {empty[0]} has no whole lead. Give at least one without NaN.")
    return np.where(seen, scaler.scale(beat_mv), np.nan).astype(np.float32)


def _fitted_latent(
    trained: Trained, beats: Floats, n_steps: int, combinations: Floats, device: str
) -> Tensor:
    filled = fill_twelve(trained.lead_moments, scaled_rows(trained.scaler, combinations), beats)
    with own_stream(device):
        network = trained.network().to(device)
        batches = _batches(torch.tensor(filled), device)
        latent = torch.cat([network(batch).cpu() for batch in batches])
    return _refined(trained, beats, latent, n_steps, combinations, device) if n_steps else latent


def _refined(
    trained: Trained, beats: Floats, start: Tensor, n_steps: int, combinations: Floats, device: str
) -> Tensor:
    with own_stream(device):
        batches = _posteriors(trained, beats, start, combinations, device)
        return torch.cat([refine(posterior, part, n_steps).cpu() for posterior, part in batches])


def _posteriors(
    trained: Trained, beats: Floats, latent: Tensor, combinations: Floats, device: str
) -> Iterator[tuple["Posterior", Tensor]]:
    device = device if len(beats) else "cpu"  # CUDA's solvers may refuse an empty batch.
    decoder = trained.decoder().to(device, torch.float32)
    rows = None
    if len(combinations):
        rows = torch.tensor(scaled_rows(trained.scaler, combinations), device=device).float()
    for batch, part in zip(
        _batches(torch.tensor(beats), device), _batches(latent, device), strict=True
    ):
        yield Posterior(decoder, trained.prior, batch, rows), part


def _batches(records: Tensor, device: str) -> Iterator[Tensor]:
    for batch in records.split(_GPU_BATCH_SIZE if on_gpu(device) else BATCH_SIZE):
        yield batch.to(device)


def _inner_position(trained: Trained, parameters: Floats) -> Tensor:
    """Return positions just short of their bounds, where latents are finite."""
    return trained.position(parameters).clamp(-1 + 1e-6, 1 - 1e-6)


def _in_units(trained: Trained, latent: Tensor) -> Floats:
    position: Floats = latent.double().tanh().numpy()
    return trained.model.midpoint + trained.model.half_range * position


class Posterior:
    """The posterior of each of (n_records, n_rows, n_samples) scaled beats, NaN in missing rows.

    It is a function of *latents*, (n_records, n_parameters): the positions before their tanh.
    The rows are the twelve leads, or else `rows`, (n_rows, 12), gives them from those.
    """

    def __init__(
        self, decoder: Decoder, prior: Prior, beats: Tensor, rows: Tensor | None = None
    ) -> None:
        self.decoder = decoder
        self._rows = rows
        self._rows_from_eight = self._in_rows(decoder.twelve_from_eight)
        self.prior_mean = beats.new_tensor(prior.mean)
        self.prior_precision = beats.new_tensor(np.linalg.inv(prior.covariance))
        self._seen = beats.isfinite().all(2, keepdim=True).to(beats.dtype)
        self._beats = beats.nan_to_num()
        views = self._seen * self._rows_from_eight
        self._lead_precision = views.mT @ views
        self._n_effective = _EFFECTIVE_SAMPLES * torch.linalg.matrix_rank(views)
        self._floor = N_SAMPLES * _NOISE_FLOOR**2 * self._seen.sum((1, 2))

    def cost(self, latent: Tensor) -> Tensor:
        """Return (..., n_records), for one latent of each record or a stack of them."""
        departure = latent - self.prior_mean
        _, squared_error = self._errors(latent)
        misfit: Tensor = self._n_effective * squared_error.log()
        return misfit + (departure @ self.prior_precision * departure).sum(-1)

    def normal_equations(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        """Return half the cost's Gauss–Newton curvature, and half its downhill slope."""
        position = latent.tanh()
        error, squared_error = self._errors(latent)
        jacobian = differentiate(self.decoder, position)
        noise_precision = (self._n_effective / squared_error)[:, None, None]
        information = jacobian.information(noise_precision * self._lead_precision)
        pull = jacobian.transpose_times(noise_precision * (self._rows_from_eight.T @ error))
        tanh_slope = 1 - position.square()
        information *= tanh_slope[:, None] * tanh_slope[..., None]
        prior_pull = (self.prior_mean - latent) @ self.prior_precision
        return information + self.prior_precision, tanh_slope * pull + prior_pull

    def variance(self, latent: Tensor) -> Tensor:
        """Return (n_records, n_parameters), by Laplace's approximation at a mode."""
        curvature, _ = self.normal_equations(latent)
        covariance: Tensor = torch.linalg.inv(curvature.double())
        return covariance.diagonal(dim1=1, dim2=2)

    def _errors(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        fitted = self.decoder(latent.flatten(0, -2).tanh()).unflatten(0, latent.shape[:-1])
        error = (self._beats - self._in_rows(fitted)).mul_(self._seen)
        return error, error.square().sum((-2, -1)) + self._floor

    def _in_rows(self, twelve: Tensor) -> Tensor:
        return twelve if self._rows is None else self._rows @ twelve


def refine(posterior: Posterior, latent: Tensor, n_steps: int) -> Tensor:
    """Return (n_records, n_parameters) latents, none of which costs more than at the start."""
    cost = posterior.cost(latent)
    # A narrow wave far from its place feels no slope, so its time is searched first.
    for column, grid in _scan_grids(posterior.decoder.model):
        trials = latent.repeat(len(grid), 1, 1)
        trials[..., column] = grid[:, None].to(latent.device)
        latent, cost = _cheapest(latent, cost, trials, _costs(posterior, trials))

    damping = torch.full_like(cost, _FIRST_DAMPING)
    for _ in range(n_steps):
        step = _damped_step(posterior, latent, damping)
        trials = torch.stack([latent + step, latent + _SHORTER_STEP * step])
        costs = _costs(posterior, trials)
        damping = torch.where(costs[0] < cost, damping / 4, damping * 10).clamp(min=_LEAST_DAMPING)
        latent, cost = _cheapest(latent, cost, trials, costs)
    return latent


def _costs(posterior: Posterior, trials: Tensor) -> Tensor:
    """Return (n_trials, n_records)."""
    n_beats = _GPU_TRIAL_BEATS if on_gpu(trials.device) else _TRIAL_BEATS
    at_a_time = 1 + n_beats // (trials.shape[1] + 1)
    return torch.cat([posterior.cost(some) for some in trials.split(at_a_time)])


def _cheapest(latent: Tensor, cost: Tensor, trials: Tensor, costs: Tensor) -> tuple[Tensor, Tensor]:
    """Return each record's best trial and its cost, or what it had if no trial is better."""
    least, best = torch.cat([cost[None], costs.nan_to_num(torch.inf)]).min(dim=0)
    records = torch.arange(len(latent), device=latent.device)
    return torch.cat([latent[None], trials])[best, records], least


def _damped_step(posterior: Posterior, latent: Tensor, damping: Tensor) -> Tensor:
    curvature, pull = posterior.normal_equations(latent)
    # The prior holds back what the beat hardly fixes, and Marquardt's diagonal all the rest.
    brake = posterior.prior_precision + 0.01 * curvature.diagonal(dim1=1, dim2=2).diag_embed()
    # A failed factorisation gives a step that costs more, and so is refused.
    factor, _ = torch.linalg.cholesky_ex(curvature.addcmul_(damping[:, None, None], brake))
    return torch.cholesky_solve(pull[..., None], factor)[..., 0]


def _scan_grids(model: Surrogate) -> Iterator[tuple[int, Tensor]]:
    """Yield the column of each parameter that is searched, and the latents to try."""
    for column, parameter in enumerate(model.parameters):
        if parameter.scan_step:
            n_points = round((parameter.high - parameter.low) / parameter.scan_step)
            yield column, ((2 * torch.arange(n_points) + 1) / n_points - 1).atanh()
