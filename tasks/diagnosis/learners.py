"""The two learners, and what they learn, as plain data.

Inputs are standardised, (n_records, n_inputs). Labels are 0 … n_classes − 1, and each occurs.
Logits are (n_records, n_classes), and the softmax of them gives probabilities.
The libraries are imported on use, since laying out a study needs neither.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.checks import require_positive
from leadwise.tasks.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Trees:
    """Boosted trees, in XGBoost's binary JSON."""

    booster: bytes

    def logits(self, inputs: Floats) -> Floats:
        return self._predict(inputs, output_margin=True)

    def contributions(self, inputs: Floats) -> Floats:
        """Return each input's share of each logit (TreeSHAP), (n_records, n_classes, n_inputs)."""
        return self._predict(inputs, pred_contribs=True)[..., :-1]

    def _predict(self, inputs: Floats, **what: bool) -> Floats:
        import xgboost

        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(self.booster))
        data = xgboost.DMatrix(inputs, nthread=1)
        return _each_class(booster.predict(data, strict_shape=True, **what), 1)


@dataclass(frozen=True, kw_only=True)
class Linear:
    """One linear logit for each class."""

    slopes: Floats  # (n_classes, n_inputs).
    intercepts: Floats  # (n_classes,).

    def logits(self, inputs: Floats) -> Floats:
        return inputs @ self.slopes.T + self.intercepts

    def contributions(self, inputs: Floats) -> Floats:
        """Return each input's share of each logit, (n_records, n_classes, n_inputs)."""
        return inputs[:, None] * self.slopes


@dataclass(frozen=True, kw_only=True)
class Boosting:
    """XGBoost with the softmax loss, or the logistic loss for two classes. It never stops early."""

    name: ClassVar[str] = "xgboost"

    rounds: Annotated[int, "Boosting rounds"] = 400
    depth: Annotated[int, "Greatest depth of a tree"] = 4
    rate: Annotated[float, "Learning rate"] = 0.05
    row_share: Annotated[float, "Share of the records that each tree sees"] = 0.8
    column_share: Annotated[float, "Share of the inputs that each tree sees"] = 0.8
    bins: Annotated[int, "Histogram bins for each input; fewer are faster"] = 256
    balanced: Annotated[bool, "Weight records so that all classes weigh the same"] = False

    def __post_init__(self) -> None:
        require_positive(self)
        if self.bins < 2:
            raise InputError(f"bins is {self.bins}. Make it 2 or more.")
        for name in ("rate", "row_share", "column_share"):
            if (value := getattr(self, name)) > 1:
                raise InputError(f"{name} is {value}. Make it 1 or less.")

    def fit(self, inputs: Floats, labels: Ints, seed: int) -> Trees:
        import xgboost
        from sklearn.utils.class_weight import compute_sample_weight

        n_classes = int(labels.max()) + 1
        options = {
            "objective": "multi:softprob" if n_classes > 2 else "binary:logistic",
            "num_class": n_classes if n_classes > 2 else 1,
            "tree_method": "hist",
            "max_depth": self.depth,
            "max_bin": self.bins,
            "learning_rate": self.rate,
            "subsample": self.row_share,
            "colsample_bytree": self.column_share,
            "seed": seed,
            "nthread": 1,
        }
        weights = compute_sample_weight("balanced", labels) if self.balanced else None
        data = xgboost.QuantileDMatrix(inputs, labels, weight=weights, max_bin=self.bins, nthread=1)
        return Trees(booster=bytes(xgboost.train(options, data, self.rounds).save_raw()))


@dataclass(frozen=True, kw_only=True)
class Logistic:
    """Multinomial logistic regression with an L2 penalty (C = 1) and balanced class weights."""

    name: ClassVar[str] = "logistic"

    def fit(self, inputs: Floats, labels: Ints, seed: int) -> Linear:
        from sklearn.linear_model import LogisticRegression

        fitted = LogisticRegression(class_weight="balanced", max_iter=2000, random_state=seed).fit(
            inputs.astype(np.float64), labels
        )
        return Linear(
            slopes=_each_class(fitted.coef_, 0), intercepts=_each_class(fitted.intercept_, 0)
        )


Learner = Boosting | Logistic


def _each_class(values: Floats, axis: int) -> Floats:
    """For two classes both libraries keep only the log odds. Give each class half of them."""
    return np.concatenate([-values, values], axis) / 2 if values.shape[axis] == 1 else values
