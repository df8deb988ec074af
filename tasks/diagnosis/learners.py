"""The two learners, and what they learn, as plain data.

Inputs are standardised, (n_records, n_inputs). Labels are 0 … n_classes − 1, and each occurs.
Logits are (n_records, n_classes), and the softmax of them gives probabilities.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
import xgboost
from sklearn.linear_model import LogisticRegression

from leadwise.tasks.arrays import Floats, Ints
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
        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(self.booster))
        return np.asarray(booster.predict(xgboost.DMatrix(inputs, nthread=1), **what))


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
    """XGBoost with the softmax loss, with no class weights and no early stopping."""

    name: ClassVar[str] = "xgboost"

    rounds: Annotated[int, "Boosting rounds; each adds a tree for each class"] = 400
    depth: Annotated[int, "Greatest depth of a tree"] = 4
    rate: Annotated[float, "Learning rate"] = 0.05
    row_share: Annotated[float, "Share of the records that each tree sees"] = 0.8
    column_share: Annotated[float, "Share of the inputs that each tree sees"] = 0.8
    bins: Annotated[int, "Histogram bins for each input; fewer are faster"] = 256

    def __post_init__(self) -> None:
        for name, least in (("rounds", 1), ("depth", 1), ("bins", 2)):
            if (value := getattr(self, name)) < least:
                raise InputError(f"Boosting {name} is {value}. Set it to {least} or more.")
        for name in ("rate", "row_share", "column_share"):
            if not 0 < (value := getattr(self, name)) <= 1:
                raise InputError(f"Boosting {name} is {value}. Set it above 0 and at most 1.")

    def fit(self, inputs: Floats, labels: Ints, seed: int) -> Trees:
        options = {
            "objective": "multi:softprob",
            "num_class": int(labels.max()) + 1,
            "tree_method": "hist",
            "max_depth": self.depth,
            "max_bin": self.bins,
            "learning_rate": self.rate,
            "subsample": self.row_share,
            "colsample_bytree": self.column_share,
            "seed": seed,
            "nthread": 1,
        }
        data = xgboost.QuantileDMatrix(inputs, labels, max_bin=self.bins, nthread=1)
        return Trees(booster=bytes(xgboost.train(options, data, self.rounds).save_raw()))


@dataclass(frozen=True, kw_only=True)
class Logistic:
    """Multinomial logistic regression with an L2 penalty (C = 1) and balanced class weights."""

    name: ClassVar[str] = "logistic"

    def fit(self, inputs: Floats, labels: Ints, seed: int) -> Linear:
        fitted = LogisticRegression(class_weight="balanced", max_iter=2000, random_state=seed).fit(
            inputs.astype(np.float64), labels
        )
        slopes, intercepts = fitted.coef_, fitted.intercept_
        if len(slopes) == 1:  # For two classes scikit-learn keeps only the logits' difference.
            slopes, intercepts = (
                np.concatenate([-half, half]) / 2 for half in (slopes, intercepts)
            )
        return Linear(slopes=slopes, intercepts=intercepts)


Learner = Boosting | Logistic
