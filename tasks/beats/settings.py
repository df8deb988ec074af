"""How median beats are made."""

from dataclasses import dataclass
from typing import Annotated, Literal

from leadwise.tasks.checks import require_positive
from leadwise.tasks.terms import Protocol, Size


@dataclass(frozen=True, kw_only=True)
class BeatSettings:
    """How a recording becomes its median beat."""

    detector: Annotated[
        Literal["slope", "neurokit"],
        "`slope` times each QRS on all the leads present; `neurokit` finds R peaks on lead II",
    ] = "slope"
    reject_artefacts: Annotated[
        bool, "Leave calibration pulses, pacing spikes and ectopic beats out of the median"
    ] = True
    exclude_above_mv: Annotated[
        float | None, "Exclude a record whose filtered signal ever passes this magnitude, in mV"
    ] = None

    def __post_init__(self) -> None:
        require_positive(self)


def beat_settings(protocol: Protocol, size: Size) -> BeatSettings:
    """Return a protocol's settings. Beats are cheap, so both sizes share them."""
    if protocol == "published":
        return BeatSettings(detector="neurokit", reject_artefacts=False, exclude_above_mv=20.0)
    return BeatSettings()
