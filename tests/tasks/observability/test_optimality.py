import numpy as np
import pytest
import torch

from leadwise.tasks.observability.optimality import criteria, effective_rank, log_det


@pytest.mark.parametrize("eigenvalues", [(4.0, 2.0, 1.0), (4.0, 0.0, 1.0), (0.0, 0.0, 0.0)])
@pytest.mark.parametrize("exact", [True, False])
def test_criteria_of_known_eigenvalues(eigenvalues, exact):
    rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))
    ridged = np.array(eigenvalues) + 0.5
    expected = [np.log(ridged).sum(), (1 / ridged).sum(), ridged.min()]

    for matrix in (np.diag(eigenvalues), rotation @ np.diag(eigenvalues) @ rotation.T):
        assert criteria(torch.tensor(matrix[None]), 0.5, exact=exact)[0] == pytest.approx(expected)
        assert log_det(matrix, 0.5) == pytest.approx(expected[0])


def test_a_ridge_that_rounding_swallows_is_refused():
    with pytest.raises(np.linalg.LinAlgError, match="ridge"):
        criteria(torch.ones(1, 2, 2).double(), 1e-30)


def test_effective_rank_counts_equal_eigenvalues():
    assert effective_rank(np.diag([7.0, 7.0, 7.0, 0.0])) == pytest.approx(3)
