"""Every model's information and scores, against Jacobians that autodiff gives in full."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest

from leadwise.tasks.leads.standard import INDEPENDENT_LEADS, INDEPENDENT_ROWS, LEADS
from leadwise.tasks.observability import fisher
from leadwise.tasks.observability.bounds import (
    TWELVE,
    bound_named_sets,
    find_weak_directions,
    pooled_fisher,
)
from leadwise.tasks.observability.optimality import cramer_rao_bounds
from leadwise.tasks.observability.search import (
    TRIPLES,
    score_single_records,
    search_per_record,
    search_pooled,
)
from tests.support.observability import (
    RIDGE,
    belongs_to_one_lead,
    noise_models_of,
    plainly_marginalised,
    random_design,
    stacked_fisher,
)
from tests.support.surrogates import MODELS, autodiff_jacobian, untrained


@pytest.fixture(scope="module", params=MODELS, ids=lambda model: model.name)
def case(request):
    trained, design = untrained(request.param), random_design(request.param, 3)
    twelve = autodiff_jacobian(trained, design.parameters).numpy()
    return SimpleNamespace(
        trained=trained,
        design=design,
        noise_models=noise_models_of(trained),
        twelve=twelve,
        eight=twelve[:, INDEPENDENT_ROWS],
        pooled=fisher.PooledInformation(trained, design),
        records=next(fisher.record_information(trained, design.parameters)),
    )


def assert_same_matrices(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-10 * np.abs(expected).max())


def plain_bounds(matrices):
    return np.linalg.inv(matrices + RIDGE * np.eye(matrices.shape[-1])).diagonal(0, 1, 2) ** 0.5


def plain_criteria(matrix):
    eigenvalues = np.linalg.eigvalsh(matrix) + RIDGE
    return [np.log(eigenvalues).sum(), (1 / eigenvalues).sum(), eigenvalues.min()]


@pytest.mark.parametrize(
    "sets",
    [[("V2",), ("II", "V1", "V5"), INDEPENDENT_LEADS], TRIPLES[::6]],
    ids=["sets of several sizes", "sets that are sums of leads"],
)
def test_information_matches_stacked_jacobians_under_all_seven_noise_models(case, sets):
    assert len(case.noise_models) == 7
    for noise in case.noise_models:
        observed = fisher.ObservedLeads.under(noise, sets)
        whole = np.stack([stacked_fisher(case.eight, leads, noise) for leads in sets])
        shared = plainly_marginalised(whole, case.trained.model)

        assert_same_matrices(case.records.whole_fisher(observed), whole)
        assert_same_matrices(case.records.fisher(observed), shared)
        assert_same_matrices(
            case.pooled.fisher(observed), np.tensordot(case.design.weight, shared, (0, 1))
        )


def test_pooling_adds_over_any_number_of_records(case):
    design = random_design(case.trained.model, 130)

    whole, first, rest = (
        fisher.pooled_blocks(case.trained, design.parameters[rows], design.weight[rows])
        for rows in (np.s_[:], np.s_[:5], np.s_[5:])
    )

    assert_same_matrices(whole, first + rest)


def test_no_bound_falls_when_a_lead_is_removed(case):
    rng = np.random.default_rng(0)
    for size, noise in zip(range(2, 9), case.noise_models, strict=True):
        leads = rng.permutation(INDEPENDENT_LEADS)[:size].tolist()
        observed = fisher.ObservedLeads.under(noise, [leads, *combinations(leads, size - 1)])
        for matrices in (case.pooled.fisher(observed), case.records.whole_fisher(observed).numpy()):
            whole, *fewer = cramer_rao_bounds(matrices, RIDGE)

            assert np.all(np.array(fewer) >= whole * (1 - 1e-5))


def test_both_searches_match_plain_eigenvalues(case):
    inputs = (case.trained, case.design, case.noise_models)
    parts = [score_single_records(*inputs, ridge=RIDGE, rows=rows) for rows in ((0, 2), (2, None))]

    pooled, per_record = search_pooled(*inputs, ridge=RIDGE), search_per_record(*inputs, parts)

    for row, noise in enumerate(case.noise_models):
        triple = 9 * row
        whole = stacked_fisher(case.eight, TRIPLES[triple], noise)
        matrices = plainly_marginalised(whole, case.trained.model)
        of_mean = plain_criteria(np.tensordot(case.design.weight, matrices, axes=1))
        mean_of = case.design.weight @ [plain_criteria(matrix) for matrix in matrices]
        np.testing.assert_allclose(pooled.scores[row, triple], of_mean, rtol=1e-4)
        np.testing.assert_allclose(per_record.scores[row, triple], mean_of, rtol=1e-4)


def test_the_twelve_lead_values_count_the_derived_leads(case):
    matrices = np.einsum("nltp,nltq->npq", case.twelve, case.twelve)
    mean = np.tensordot(case.design.weight, matrices, axes=1)
    shared = plainly_marginalised(matrices, case.trained.model)
    shared_mean = np.tensordot(case.design.weight, shared, axes=1)
    own = belongs_to_one_lead(case.trained.model)

    bounds = bound_named_sets(case.trained, case.design, ridge=RIDGE)
    directions = find_weak_directions(case.trained, case.design, leads=TWELVE)

    pooled, per_record = (each.crb for each in bounds if each.leads == TWELVE)
    for actual, whole, marginal, weight in (
        (pooled, mean[None], shared_mean[None], np.ones(1)),
        (per_record, matrices, shared, case.design.weight),
    ):
        np.testing.assert_allclose(actual[own], (weight @ plain_bounds(whole))[own], rtol=1e-4)
        np.testing.assert_allclose(actual[~own], weight @ plain_bounds(marginal), rtol=1e-4)
    assert_same_matrices(pooled_fisher(case.trained, case.design, [LEADS])[0], shared_mean)
    assert_same_matrices(directions @ mean @ directions.T, np.diag(np.linalg.eigvalsh(mean)))
