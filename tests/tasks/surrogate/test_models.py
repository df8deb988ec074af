"""What every model must do, and its derivatives against independent references."""

import numpy as np
import pytest
import torch

from leadwise.tasks.leads.standard import INDEPENDENT_ROWS
from leadwise.tasks.surrogate.model import differentiate
from leadwise.tasks.surrogate.trained import redraw_mv
from tests.support.surrogates import MODELS, autodiff_jacobian, dense, random_parameters, untrained


@pytest.fixture(params=MODELS, ids=lambda model: model.name)
def trained(request):
    return untrained(request.param)


@pytest.fixture
def parameters(trained):
    return random_parameters(trained.model, 3)


@pytest.fixture
def jacobian(trained, parameters):
    return differentiate(trained.decoder(), trained.position(parameters))


def test_parameters_have_distinct_names_and_start_inside_their_bounds(trained):
    model = trained.model

    assert len(set(model.parameter_names)) == len(model.parameters)
    for each in model.parameters:
        assert each.low < each.high
        assert each.start is None or each.low < each.start < each.high


def test_limb_identities_hold_in_mv(trained, parameters):
    one, two, three, avr, avl, avf = redraw_mv(trained, parameters).swapaxes(0, 1)[:6]

    np.testing.assert_allclose(three, two - one, atol=1e-12)
    np.testing.assert_allclose(avr, -(one + two) / 2, atol=1e-12)
    np.testing.assert_allclose(avl, one - two / 2, atol=1e-12)
    np.testing.assert_allclose(avf, two - one / 2, atol=1e-12)


def test_a_record_is_fitted_alike_in_any_company(trained):
    parameters = random_parameters(trained.model, 70)

    together = redraw_mv(trained, parameters)

    np.testing.assert_allclose(redraw_mv(trained, parameters[-1:]), together[-1:], atol=1e-12)
    assert redraw_mv(trained, parameters[:0]).shape == (0, 12, 100)


def test_derivatives_match_autodiff(trained, parameters, jacobian):
    expected = autodiff_jacobian(trained, parameters)[:, INDEPENDENT_ROWS]

    torch.testing.assert_close(dense(jacobian), expected, rtol=1e-9, atol=1e-10)


def test_derivatives_match_finite_differences(trained, parameters, jacobian):
    steps = 1e-6 * np.diag(trained.model.half_range)
    change_mv = redraw_mv(trained, parameters[0] + steps) - redraw_mv(
        trained, parameters[0] - steps
    )

    slopes = (change_mv / 2e-6 / trained.scaler.iqr_mv[:, None])[:, INDEPENDENT_ROWS]

    np.testing.assert_allclose(dense(jacobian)[0].permute(2, 0, 1), slopes, rtol=1e-5, atol=1e-6)


def test_normal_equations_match_the_full_jacobian(jacobian):
    rng = np.random.default_rng(0)
    lead_root, residual = (torch.tensor(rng.normal(size=(3, 8, n))) for n in (8, 100))
    full = dense(jacobian)
    whitened = torch.einsum("nkl,nltp->nktp", lead_root, full).flatten(1, 2)

    information = jacobian.information(lead_root.mT @ lead_root)

    torch.testing.assert_close(information, whitened.mT @ whitened)
    torch.testing.assert_close(
        jacobian.transpose_times(residual), torch.einsum("nltp,nlt->np", full, residual)
    )
