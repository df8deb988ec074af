"""Train a classifier on a descriptor group, and calibrate its probabilities.

Inputs are standardised, (n_records, n_inputs). Labels are 0 … n_classes − 1, and each occurs.
Logits are (n_records, n_classes), and the softmax of them gives probabilities.
The libraries are imported on use, since laying out a study needs neither.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
import scipy

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.diagnosis.descriptors import Descriptors, Group, take_all
from leadwise.tasks.errors import InputError, require_positive
from leadwise.tasks.seeding import random_stream
from leadwise.tasks.signal.beats import Roster
from leadwise.tasks.statistics.estimate import LEAST_RECORDS

MAX_RECORDS = 50_000
# When a large cohort is sampled, a rare class keeps this many records, or all that it has.
_SPARED_CLASS_RECORDS = 200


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
class LinearLogits:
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

    rounds: Annotated[int, "Most boosting rounds"] = 400
    records_per_round: Annotated[
        int | None, "Training records that each round past a third of the most needs"
    ] = None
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
        return Trees(
            booster=bytes(xgboost.train(options, data, self._n_rounds(len(labels))).save_raw())
        )

    def _n_rounds(self, n_records: int) -> int:
        """A small cohort is learnt in fewer rounds."""
        wanted = n_records // self.records_per_round if self.records_per_round else self.rounds
        return min(self.rounds, max(wanted, math.ceil(self.rounds / 3)))


@dataclass(frozen=True, kw_only=True)
class Logistic:
    """Multinomial logistic regression with an L2 penalty (C = 1) and balanced class weights."""

    name: ClassVar[str] = "logistic"

    def fit(self, inputs: Floats, labels: Ints, seed: int) -> LinearLogits:
        from sklearn.linear_model import LogisticRegression

        fitted = LogisticRegression(class_weight="balanced", max_iter=2000, random_state=seed).fit(
            inputs.astype(np.float64), labels
        )
        return LinearLogits(
            slopes=_each_class(fitted.coef_, 0), intercepts=_each_class(fitted.intercept_, 0)
        )


Learner = Boosting | Logistic


def _each_class(values: Floats, axis: int) -> Floats:
    """For two classes both libraries keep only the log odds. Give each class half of them."""
    return np.concatenate([-values, values], axis) / 2 if values.shape[axis] == 1 else values


DescribedShards = Sequence[tuple[Descriptors, Roster]]


@dataclass(frozen=True, kw_only=True)
class Classifier:
    """A classifier of the classes that had enough training records: two or more, or else none."""

    model: str | None  # The surrogate whose descriptors it reads; None if it needs none.
    seed: int
    group: Group
    learner: str
    classes: tuple[str, ...]
    left_out: tuple[str, ...]  # The study's other classes.
    centre: Floats  # (n_needed,), the training means of `group.needs`.
    mixing: Floats  # (n_needed, n_inputs), from centred descriptors to standardised inputs.
    fitted: Trees | LinearLogits | None
    n_training_records: int = 0
    temperature: float = 1.0  # Divides the logits.
    n_calibration_records: int = 0

    def inputs(self, shards: Sequence[Descriptors]) -> Floats:
        """Return the group's standardised inputs, (n_records, n_inputs)."""
        return (np.nan_to_num(take_all(shards, self.group.needs)) - self.centre) @ self.mixing

    def logits(self, inputs: Floats) -> Floats:
        """Return the calibrated logits, (n_records, n_classes)."""
        if self.fitted is None or not len(inputs):
            return np.empty((len(inputs), len(self.classes)))
        return self.fitted.logits(inputs).astype(np.float64) / self.temperature

    def probabilities(self, shards: Sequence[Descriptors]) -> Floats:
        """Return each class's probability, (n_records, n_classes)."""
        logits = self.logits(self.inputs(shards))
        return scipy.special.softmax(logits, axis=1) if logits.size else logits


def train_classifier(
    train: DescribedShards,
    calibration: DescribedShards,
    *,
    classes: Sequence[str],
    group: Group,
    learner: Learner,
    model: str | None,
    seed: int,
    max_records: int = MAX_RECORDS,
) -> Classifier:
    """Fit on the labelled records of `train`, then set the temperature on `calibration`.

    Of more than `max_records`, each class gives its share, the same for every group and seed.
    """
    known = learnable_classes([label for _, roster in train for label in roster.label], classes)
    values, codes = _labelled(train, group, known)
    if len(codes) > max_records:
        rows = _sample_by_class(codes, share=max_records / len(codes))
        values, codes = values[rows], codes[rows]
    centre, mixing = _standardiser(values, group)
    classifier = Classifier(
        model=model,
        seed=seed,
        group=group,
        learner=learner.name,
        classes=known,
        left_out=tuple(name for name in classes if name not in known),
        centre=centre,
        mixing=mixing,
        fitted=learner.fit((values - centre) @ mixing, codes, seed) if known else None,
        n_training_records=len(codes),
    )
    values, codes = _labelled(calibration, group, known)
    if not len(codes):
        return classifier
    temperature = fit_temperature(classifier.logits((values - centre) @ mixing), codes)
    return replace(classifier, temperature=temperature, n_calibration_records=len(codes))


def fit_temperature(logits: Floats, codes: Ints) -> float:
    """Return the divisor of (n_records, n_classes) logits that best predicts the true classes.

    A standard normal prior on its logarithm keeps it near 1 when records are few or all easy.
    """

    def cost(log_temperature: float) -> float:
        log_probability = scipy.special.log_softmax(logits / np.exp(log_temperature), axis=1)
        return float(log_temperature**2 / 2 - log_probability[np.arange(len(codes)), codes].sum())

    return float(np.exp(scipy.optimize.minimize_scalar(cost, bounds=(-4, 4)).x))


def learnable_classes(labels: Sequence[str | None], classes: Sequence[str]) -> tuple[str, ...]:
    """Return the classes that have enough records: two or more, or else none."""
    common = tuple(name for name in classes if labels.count(name) >= LEAST_RECORDS)
    return common if len(common) > 1 else ()


def class_codes(labels: Sequence[str | None], classes: Sequence[str]) -> Ints:
    """Return each label's place among `classes`, or −1."""
    return np.array([classes.index(each) if each in classes else -1 for each in labels], dtype=int)


def _labelled(shards: DescribedShards, group: Group, classes: Sequence[str]) -> tuple[Floats, Ints]:
    values = take_all([descriptors for descriptors, _ in shards], group.needs)
    codes = class_codes([label for _, roster in shards for label in roster.label], classes)
    return np.nan_to_num(values[codes >= 0], copy=False), codes[codes >= 0]


def _sample_by_class(codes: Ints, *, share: float) -> Ints:
    order = random_stream(0, "classifier sample").permutation(len(codes))
    classes = (order[codes[order] == code] for code in np.unique(codes))
    kept = [rows[: max(round(share * len(rows)), _SPARED_CLASS_RECORDS)] for rows in classes]
    return np.sort(np.concatenate(kept))


def _standardiser(values: Floats, group: Group) -> tuple[Floats, Floats]:
    """Return the centre and the matrix that make each input a z-score over these records."""
    mixing = np.eye(len(group.needs), len(group.inputs), dtype=np.float32)
    if not len(values):
        return np.zeros(len(group.needs)), mixing
    centre = values.mean(axis=0, dtype=np.float64).astype(np.float32)
    for column, composite in enumerate(group.composites, start=len(group.descriptors)):
        mixing[:, column] = composite.sign * np.isin(group.needs, composite.terms) / _sd(values)
    return centre, mixing / _sd((values - centre) @ mixing)


def _sd(values: Floats) -> Floats:
    sd = values.std(axis=0, dtype=np.float64).astype(np.float32)
    return np.where(sd > 0, sd, 1)
