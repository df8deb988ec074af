"""A cohort, as studies see it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from leadwise.tasks.beats.source import Source
from leadwise.tasks.terms import Split

Detail = str | int | float | bool | None


@dataclass(frozen=True, kw_only=True)
class Record:
    """What is known of a recording without reading it."""

    record_id: str
    patient_id: str
    split: Split
    labels: tuple[str, ...]
    label: str | None  # None unless the record has exactly one label, a study class.
    device: str | None = None
    details: dict[str, Detail] = field(default_factory=dict)  # Such as age or site.


@dataclass(frozen=True, kw_only=True)
class Cohort:
    """Records and their classes. It has two classes or more, or none at all."""

    name: str
    records: tuple[Record, ...]  # Those that have a file.
    sources: dict[str, Source]  # By record id.
    classes: tuple[str, ...]
    reference_class: str | None
    target_class: str | None
    n_listed: dict[Split, dict[str, int]]  # Records of each class, with a file or without.
    synthetic: bool
    notes: tuple[str, ...]  # Sentences for the user.
    without_file: tuple[Record, ...] = ()  # The rest of its table.


def sole_class(labels: Sequence[str], classes: Sequence[str]) -> str | None:
    """Return the only label, if there is just one and it is among `classes`."""
    return labels[0] if len(labels) == 1 and labels[0] in classes else None
