"""Is the fitted P wave really there? The model draws one for every beat, even in fibrillation."""

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.beats.window import TIME_S
from leadwise.tasks.leads import LEADS
from leadwise.tasks.measurements.boundaries import Boundaries
from leadwise.tasks.surrogate.combinations import with_combinations
from leadwise.tasks.surrogate.trained import Trained
from leadwise.tasks.surrogate.waves import waves_mv

_CLEAR_OF_QRS_MS = 10


def p_wave_match(
    trained: Trained,
    parameters: Floats,
    residual_mv: Floats,
    boundaries: Boundaries,
    combinations: Floats,
) -> Floats:
    """Return how well each fitted P wave correlates with what the rest of the fit leaves to it.

    It is taken before the QRS in the limb leads, which show P best; without them, in the others.

    Args:
        trained: A dipole model.
        parameters: (n_records, n_parameters).
        residual_mv: (n_records, n_rows, n_samples), observed less redrawn, NaN in missing leads.
        boundaries: Those of the same fits.
        combinations: (n_combinations, 8), the rows after the twelve leads.
    """
    time_ms = 1000 * TIME_S
    fitted_mv = with_combinations(waves_mv(trained, parameters, time_ms)["P"], combinations)
    seen = np.isfinite(residual_mv).all(axis=2)
    is_limb = np.arange(seen.shape[1]) < LEADS.index("V1")
    leads = seen & (is_limb | ~(seen & is_limb).any(axis=1, keepdims=True))
    samples = time_ms < boundaries.qrs_onset_ms[:, None] - _CLEAR_OF_QRS_MS
    inside = leads[:, :, None] & samples[:, None]

    def unit(wave_mv: Floats) -> Floats:
        wave_mv = np.where(inside, wave_mv, 0)
        level_mv = wave_mv.sum(axis=2, keepdims=True) / inside.sum(axis=2, keepdims=True).clip(1)
        centred = (wave_mv - level_mv) * inside
        return np.asarray(centred / (np.linalg.norm(centred, axis=(1, 2), keepdims=True) + 1e-9))

    return np.asarray((unit(fitted_mv) * unit(fitted_mv + residual_mv)).sum(axis=(1, 2)))
