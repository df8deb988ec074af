"""Which labels a study tells apart."""

from collections import Counter
from collections.abc import Collection, Sequence

from leadwise.tasks.cohorts.listing import Listing
from leadwise.tasks.cohorts.settings import CohortSettings
from leadwise.tasks.errors import InputError

_USUAL_REFERENCES = ("norm", "normal", "healthy", "control", "nsr", "sinus rhythm", "sinus")
_USUAL_TARGETS = ("mi",)


def choose_classes(
    listing: Listing, n_alone: Counter[str], labels: Collection[str], settings: CohortSettings
) -> tuple[str, ...]:
    """Return two classes or more, or none.

    Args:
        n_alone: The training records that have each label and no other.
        labels: Every label in the cohort.
    """
    for name in settings.classes:
        _require("classes", name, sorted(labels), "labels")
    usual = [name for name in listing.classes if name in n_alone]
    named = {*settings.label_map.values(), settings.reference_class, settings.target_class}
    others = {name for name in n_alone if not listing.classes or name in named} - {*usual}
    normal_first = sorted(others, key=lambda name: (name.casefold() not in _USUAL_REFERENCES, name))
    classes = settings.classes or (*usual, *normal_first)
    return classes if len(classes) > 1 else ()


def choose_roles(
    classes: Sequence[str], n_alone: Counter[str], settings: CohortSettings
) -> tuple[str | None, str | None]:
    """Return the reference class and the target class."""
    reference, target = settings.reference_class, settings.target_class
    for setting, name in (("reference_class", reference), ("target_class", target)):
        if name is not None:
            _require(setting, name, classes, "classes")

    def likeliest(usual: Sequence[str], taken: str | None) -> str | None:
        free = [name for name in classes if name != taken]
        return max(free, key=lambda name: (name.casefold() in usual, n_alone[name]), default=None)

    reference = reference or likeliest(_USUAL_REFERENCES, taken=target)
    return reference, target or likeliest(_USUAL_TARGETS, taken=reference)


def _require(setting: str, name: str, known: Sequence[str], what: str) -> None:
    if name not in known:
        fix = f"Choose from {', '.join(known)}" if known else "It has none: leave the setting out"
        raise InputError(f"{setting} names {name}, which is not among the cohort's {what}. {fix}.")
