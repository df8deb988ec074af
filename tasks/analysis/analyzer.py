"""All that an analysis needs of a study. It holds no patient's signal, id or figures."""

from dataclasses import dataclass

from leadwise.tasks.beats.settings import BeatSettings
from leadwise.tasks.diagnosis.classifier import Classifier
from leadwise.tasks.surrogate.trained import Trained


@dataclass(frozen=True, kw_only=True)
class Usual:
    """The limits within which nearly all of the cohort's fits lie."""

    most_nrmse: float
    most_distance: float
    least_size: float


@dataclass(frozen=True, kw_only=True)
class Rate:
    """How many twelve-lead test records were called rightly."""

    n_right: int
    n_records: int
    interval: tuple[float, float] | None  # Of their share, at 95%. None if they are too few.


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A way from probabilities to a call, and how it did for each class against the rest."""

    threshold: float | None  # The target is called from here up. None calls the most probable.
    sensitivity: dict[str, Rate]
    specificity: dict[str, Rate]


@dataclass(frozen=True, kw_only=True)
class Caller:
    """A classifier of two or more classes, and the rules that turn its probabilities into calls."""

    classifier: Classifier
    target: str | None  # The class that must not be missed, if the classifier knows it.
    rules: dict[str, Rule]
    no_thresholds_because: str | None


@dataclass(frozen=True, kw_only=True)
class Analyzer:
    beats: BeatSettings
    trained: Trained  # A dipole model.
    usual: Usual
    widening: dict[str, float]  # What each measurement's SD is multiplied by, with fewer leads.
    caller: Caller | None
    no_caller_because: str | None
