"""Learn which leads are too noisy to trust, from the handheld recordings of `cinc2017`."""

from collections.abc import Mapping, Sequence

import numpy as np

from leadwise.jobs.studies.core.tracings import Traced, accepted, join_traced
from leadwise.tasks.arrays import Floats
from leadwise.tasks.signal.noise import noise_features

TOO_NOISY = "~"
_FALSE_ALARM_SHARE = 0.02


def fit_noise_limit(blocks: Sequence[Traced], labels: Mapping[str, str]) -> tuple[Floats, float]:
    """Return a logistic regression's weights, and the sum that 2% of readable recordings pass."""
    from sklearn.linear_model import LogisticRegression

    rows = [
        (lead, labels[record_id] == TOO_NOISY)
        for record_id, tracing in accepted(join_traced(blocks, only=labels)).items()
        for lead in noise_features(tracing.quality)
        if np.isfinite(lead).all()
    ]
    features, is_noisy = (np.array(column) for column in zip(*rows, strict=True))
    weights = LogisticRegression(tol=1e-8, max_iter=1000).fit(features, is_noisy).coef_[0]
    return weights, float(np.quantile(features[~is_noisy] @ weights, 1 - _FALSE_ALARM_SHARE))
