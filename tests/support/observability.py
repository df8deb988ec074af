"""Designs and noise models that need no training, and a plain twin of the Fisher code."""

import numpy as np

from leadwise.jobs.studies.core.lead_choice.selection import per_record_margins, pooled_margins
from leadwise.tasks.leads.standard import INDEPENDENT_LEADS
from leadwise.tasks.observability.design import Design
from leadwise.tasks.observability.noise import fit_noise_models, sum_noise
from leadwise.tasks.observability.search import score_single_records
from leadwise.tasks.statistics.results import ResultKey
from tests.support.surrogates import random_parameters, synthetic_shard

RIDGE = 1e-3


def random_design(model, n_records, seed=0, split="test"):
    ids = tuple(map(str, range(n_records)))
    return Design(
        split=split,
        record_id=ids,
        patient_id=ids,
        weight=np.random.default_rng(seed).dirichlet(np.full(n_records, 10)),
        parameters=random_parameters(model, n_records, seed),
    )


def noise_models_of(trained):
    return fit_noise_models([sum_noise(synthetic_shard("train", 30)[0])], trained)


def stacked_fisher(jacobian, leads, noise):
    """Return each record's JᵀΣ⁻¹J, from (n_records, 8, 100, n_parameters) and the whole of Σ."""
    rows = [INDEPENDENT_LEADS.index(lead) for lead in leads]
    lag = np.abs(np.subtract.outer(np.arange(100), np.arange(100)))
    in_time = 0.8**lag if noise.autocorrelated else np.eye(100)
    in_time *= np.linalg.inv(in_time).diagonal().mean()
    covariance = np.kron(noise.lead_covariance[np.ix_(rows, rows)], in_time)
    stacked = jacobian[:, rows].reshape(len(jacobian), len(covariance), -1)
    return stacked.mT @ np.linalg.inv(covariance) @ stacked


def belongs_to_one_lead(model):
    return np.isin([each.group for each in model.parameters], ("st_level", "baseline", "pickup"))


def plainly_marginalised(fisher, model):
    """Return the shared parameters' precision, as the inverse of their block of the covariance."""
    own = belongs_to_one_lead(model)
    # Unit precision on the shared parameters lets the matrix be inverted, and is taken off again.
    prior = np.ones(len(own))
    for slot in np.flatnonzero(own):
        prior[slot] = (model.half_range[slot] / model.parameters[slot].spread) ** 2
    covariance = np.linalg.inv(fisher + np.diag(prior))[..., ~own, :][..., ~own]
    return np.linalg.inv(covariance) - np.eye(sum(~own))


def margins(trained, search, design, noise_models, resampling):
    """Return the margins of a search's own pooling."""
    key = ResultKey("trial")
    if search.pooling == "pooled":
        return pooled_margins(
            key, trained, search, design, noise_models, ridge=RIDGE, resampling=resampling
        )
    scores = score_single_records(trained, design, noise_models, ridge=RIDGE, rows=(0, None))
    return per_record_margins(key, search, design, [scores], resampling)
