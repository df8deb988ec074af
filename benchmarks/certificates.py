"""Certificates of 255 lead sets on 200 resamples, beside vectorised NumPy.

The peer sums each record's moments once, and decomposes the Gram matrices of all sets and resamples
in one call, which is faster than their SVD. Both start from the same QRS samples, and must agree.
"""

from functools import partial

import numpy as np

from benchmarks.timing import best_seconds, one_thread, report
from leadwise.jobs.studies.recoverability.certificates.survey import LEAD_STATISTICS, survey
from leadwise.jobs.studies.recoverability.simulation.theory import draw_samples
from leadwise.tasks.arrays import Floats
from leadwise.tasks.leads.sets import INDEPENDENT_SETS, rows_of
from leadwise.tasks.reconstruction.bases import Moments, fit_basis, resample_moments
from leadwise.tasks.reconstruction.certificates import CUTOFF
from leadwise.tasks.statistics.bootstrap import patient_weights

N_RECORDS, N_SAMPLES, DRAWS = 1500, 40, 200
STATISTICS = ("rank", "noise_gain", *LEAD_STATISTICS)


def by_leadwise(samples_mv: Floats, patients: tuple[str, ...]) -> list[Floats]:
    moments = resample_moments(Moments.of(samples_mv.mT), patients, DRAWS)
    values = survey(fit_basis(moments), INDEPENDENT_SETS)
    return [getattr(values, name)[1:] for name in STATISTICS]


def by_numpy(samples_mv: Floats, patients: tuple[str, ...]) -> list[Floats]:
    weights = np.vstack(list(patient_weights(patients, draws=DRAWS))).astype(float)
    weights /= N_SAMPLES * weights.sum(axis=1, keepdims=True)
    mean = weights @ samples_mv.sum(axis=1)
    second = np.tensordot(weights, samples_mv.mT @ samples_mv, axes=1)
    variances, vectors = np.linalg.eigh(second - mean[:, :, None] * mean[:, None])
    variances, basis = variances[:, -3:], vectors[..., -3:]

    member = np.array([np.isin(range(12), rows_of(leads)) for leads in INDEPENDENT_SETS], float)
    outer = np.einsum("bli,blj->blij", basis, basis).reshape(DRAWS, 12, 9)
    values, axes = np.linalg.eigh((member @ outer).reshape(DRAWS, -1, 3, 3))
    seen = values > CUTOFF**2 * values[..., -1:]
    inverse, along = 1 / np.where(seen, values, np.inf), basis[:, None] @ axes
    squares = along**2
    gain, blindness = (np.sqrt(np.einsum("bslk,bsk->bsl", squares, w)) for w in (inverse, ~seen))

    # The unseen coordinates' covariance, given the others, is the inverse of their precision.
    blind, ambiguity_mv = ~seen.all(axis=-1), np.zeros_like(blindness)
    own, unseen = axes[blind], ~seen[blind]
    precision = own.mT / variances[blind.nonzero()[0], None] @ own
    left = np.linalg.inv(np.where(unseen[:, None] & unseen[..., None], precision, np.eye(3)))
    hidden = along[blind] * unseen[:, None]
    ambiguity_mv[blind] = np.sqrt(np.einsum("blk,blk->bl", hidden @ left, hidden))
    share = blindness / np.linalg.norm(basis, axis=2)[:, None]
    return [seen.sum(axis=-1), np.sqrt(inverse.max(axis=-1)), gain, blindness, share, ambiguity_mv]


def main() -> None:
    # The work hardly depends on the samples' values, so made-up ones serve.
    samples_mv = draw_samples(np.random.default_rng(0), N_RECORDS * N_SAMPLES, 0.2, 0.1)
    inputs = samples_mv.reshape(N_RECORDS, N_SAMPLES, -1), tuple(map(str, range(N_RECORDS)))
    for ours, theirs in zip(by_leadwise(*inputs), by_numpy(*inputs), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-6)
    with one_thread():
        ours_s, peer_s = (best_seconds(partial(f, *inputs), 5) for f in (by_leadwise, by_numpy))
    what = f"Certificates of {len(INDEPENDENT_SETS)} sets on {DRAWS} resamples"
    report(what, ours_s=ours_s, peer="vectorised NumPy", peer_s=peer_s, target=2)


if __name__ == "__main__":
    main()
