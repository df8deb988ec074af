"""A cohort's settings, and the cohort that studies see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from leadwise.tasks.errors import InputError
from leadwise.tasks.io.recording import ReadOptions
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.terms import Protocol, Size, Split


@dataclass(frozen=True, kw_only=True)
class CohortSettings:
    """What the user adds to, or changes in, what a cohort says of itself."""

    rate_hz: Annotated[float | None, "Samples a second, for files that do not say"] = None
    units_per_mv: Annotated[float | None, "Stored units in 1 mV, for files that do not say"] = None
    override_units_per_mv: Annotated[
        float | None, "Stored units in 1 mV, whatever the files say"
    ] = None
    high_pass_hz: Annotated[
        float | None, "The high-pass filter that the signals have passed, in Hz"
    ] = None
    channels: Annotated[
        tuple[str, ...], "Each channel's lead, in the files' order or as pairs such as ECG=I"
    ] = ()
    start_s: Annotated[float | None, "Read each recording from this many seconds in"] = None
    duration_s: Annotated[float | None, "Read only this many seconds of each recording"] = None
    array: Annotated[str | None, "The array to read, in files that have several"] = None
    record: Annotated[str | None, "Read only this one of an array's many recordings"] = None
    ptbxl_rate_hz: Annotated[
        int, "Read PTB-XL at this rate, 100 or 500, where a record has both files"
    ] = 500
    classes: Annotated[
        tuple[str, ...],
        "The labels to tell apart; by default, each that a training record has alone",
    ] = ()
    reference_class: Annotated[
        str | None,
        "The class that others are compared with; by default the normal or commonest one",
    ] = None
    target_class: Annotated[
        str | None, "The class of most interest; by default MI, or else the commonest other one"
    ] = None
    label_map: Annotated[
        dict[str, str], "New names for labels or SNOMED codes; an empty name drops the label"
    ] = field(default_factory=dict)
    snomed_map: Annotated[
        Literal["default", "published"], "The table that turns SNOMED codes into classes"
    ] = "default"
    split_seed: Annotated[int, "Seeds the split of patients for whom the cohort gives none"] = 42
    validation_share: Annotated[float, "The share of those patients that validates"] = 0.15
    test_share: Annotated[float, "The share of those patients that tests"] = 0.15

    def __post_init__(self) -> None:
        _ = self.read_options  # They check themselves.
        if self.ptbxl_rate_hz not in (100, 500):
            raise InputError(f"ptbxl_rate_hz is {self.ptbxl_rate_hz}. Give 100 or 500.")
        shares = self.validation_share, self.test_share
        if not (min(shares) >= 0 and sum(shares) < 1):
            raise InputError(
                f"validation_share and test_share are {shares[0]} and {shares[1]}. "
                "Make each 0 or more, and their sum less than 1."
            )
        if len(self.classes) == 1 or len(set(self.classes)) < len(self.classes):
            raise InputError(f"classes is {list(self.classes)}. Name two or more, each once.")
        if self.target_class is not None and self.target_class == self.reference_class:
            raise InputError(
                f"reference_class and target_class are both {self.target_class}. Change one."
            )

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(
            rate_hz=self.rate_hz,
            units_per_mv=self.units_per_mv,
            override_units_per_mv=self.override_units_per_mv,
            high_pass_hz=self.high_pass_hz,
            channels=self.channels,
            start_s=self.start_s,
            duration_s=self.duration_s,
            array=self.array,
            record=self.record,
        )


def cohort_settings(protocol: Protocol, size: Size) -> CohortSettings:
    """Return a protocol's settings. Both sizes use the whole cohort."""
    return CohortSettings(
        snomed_map=protocol, ptbxl_rate_hz=100 if protocol == "published" else 500
    )


Detail = str | int | float | bool | None


@dataclass(frozen=True, kw_only=True, slots=True)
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
    sources: Mapping[str, RecordingSource]  # By record id.
    classes: tuple[str, ...]
    reference_class: str | None
    target_class: str | None
    n_listed: dict[Split, dict[str, int]]  # Records of each class, with a file or without.
    synthetic: bool
    notes: tuple[str, ...]  # Sentences for the user.
    without_file: tuple[Record, ...] = ()  # The rest of its table.
    label_map_misses: str | None = None  # Why, if `label_map` names none of its labels.


def refuse_idle_label_map(cohorts: Sequence[Cohort]) -> None:
    """Refuse a label map that changes nothing in any of the cohorts that share it."""
    if cohorts and all(cohort.label_map_misses for cohort in cohorts):
        raise InputError(f"{cohorts[0].name}: {cohorts[0].label_map_misses}")


def sole_class(labels: Sequence[str], classes: Sequence[str]) -> str | None:
    """Return the only label, if there is just one and it is among `classes`."""
    return labels[0] if len(labels) == 1 and labels[0] in classes else None
