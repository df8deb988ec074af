"""CPU time in which Gauss–Newton refinement reaches the best median NRMSE of per-record Adam.

Both lower the same cost from the encoder's estimate of the same validation beats, on one thread.
Adam follows the published per-record fit: all records in one batch, a check every 25 steps, and a
stop after 7 checks without a drop of 0.0001. It is charged only up to its last such drop. It runs
at the published learning rate, and at a lower one that suits this model better. Its cost goes
through `torch.compile`, for which it is not charged.
"""

import time
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.inputs import benchmark_cohort, trained_dipole
from benchmarks.timing import one_thread, report
from leadwise.jobs.studies.core.shards import shard_cohort
from leadwise.tasks.arrays import Floats
from leadwise.tasks.signal.median import BeatSettings
from leadwise.tasks.surrogate.fitting import Posterior, fit_beats
from leadwise.tasks.surrogate.recipe import nrmse
from leadwise.tasks.surrogate.trained import BATCH_SIZE, Trained
from tests.support.evaluate import evaluate

ADAM_RATES = (0.02, 0.006)
LEAST_DROP = 1e-4
STEPS_BETWEEN_CHECKS = 25
PATIENCE = 7
MOST_GAUSS_NEWTON_STEPS = 20


class Check(NamedTuple):
    nrmse: float
    seconds: float
    n_steps: int


def median_nrmse(trained: Trained, beat_mv: Floats, position: torch.Tensor) -> float:
    beats = torch.tensor(trained.scaler.scale(beat_mv))
    return float(nrmse(beats, trained.decoder()(position.double())).quantile(0.5))


def adam(trained: Trained, beat_mv: Floats, rate: float) -> Check:
    start = time.process_time()
    beats = torch.tensor(trained.scaler.scale(beat_mv))
    posterior = Posterior(trained.decoder().float(), trained.prior, beats)
    encoded = trained.position(fit_beats(trained, beat_mv, n_steps=0))
    latent = encoded.atanh().float().requires_grad_()
    seconds, n_steps, best = time.process_time() - start, 0, Check(np.inf, 0, 0)
    optimiser = torch.optim.Adam([latent], rate, fused=True)
    total_cost = torch.compile(lambda latent: posterior.cost(latent).sum(), dynamic=False)
    total_cost(latent).backward()
    while n_steps - best.n_steps < PATIENCE * STEPS_BETWEEN_CHECKS:
        start = time.process_time()
        for _ in range(STEPS_BETWEEN_CHECKS):
            optimiser.zero_grad()
            total_cost(latent).backward()
            optimiser.step()
        seconds += time.process_time() - start
        error = median_nrmse(trained, beat_mv, latent.detach().tanh())
        n_steps += STEPS_BETWEEN_CHECKS
        if error < best.nrmse - LEAST_DROP:
            best = Check(error, seconds, n_steps)
    return best


def gauss_newton(trained: Trained, beat_mv: Floats, goal: float) -> Check:
    for n_steps in range(1, MOST_GAUSS_NEWTON_STEPS + 1):
        start = time.process_time()
        parameters = fit_beats(trained, beat_mv, n_steps=n_steps)
        seconds = time.process_time() - start
        error = median_nrmse(trained, beat_mv, trained.position(parameters))
        if error <= goal:
            return Check(error, seconds, n_steps)
    return Check(error, np.inf, n_steps)


def main() -> None:
    with benchmark_cohort() as cohort:
        trained = trained_dipole(cohort, "quick")
        shard = shard_cohort(cohort, BeatSettings()).of("validation")[0]
        beat_mv = evaluate(shard.beats).beat_mv[: 2 * BATCH_SIZE]
    for rate in ADAM_RATES:
        peer = adam(trained, beat_mv, rate)
        ours = gauss_newton(trained, beat_mv, peer.nrmse + LEAST_DROP)
        report(
            f"Gauss–Newton on {len(beat_mv)} beats, {ours.n_steps} steps to NRMSE {ours.nrmse:.4f}",
            ours_s=ours.seconds,
            peer=f"Adam at rate {rate}, {peer.n_steps} steps to {peer.nrmse:.4f}",
            peer_s=peer.seconds,
            target=5,
        )


if __name__ == "__main__":
    with one_thread():
        main()
