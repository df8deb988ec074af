"""How strips are read, marked and drawn."""

from dataclasses import dataclass
from typing import Annotated, Literal

from leadwise.tasks.errors import InputError
from leadwise.tasks.recovery.strips.marks import Pairing
from leadwise.tasks.terms import Protocol


@dataclass(frozen=True, kw_only=True)
class StripSettings:
    """How a cohort's recordings become the samples that experiments fit on and score."""

    seconds: Annotated[int, "Seconds taken from each recording; a shorter one is left out"] = 10
    filtered: Annotated[bool, "Keep 0.5 to 40 Hz only, which removes baseline wander"] = True
    artefact_mv: Annotated[
        float | None, "Samples beyond this magnitude are left out of bases and linear fits"
    ] = 10.0
    marks: Annotated[
        Literal["twelve_leads", "lead_ii"],
        "`twelve_leads` are our wave boundaries, which no reconstructor sees; "
        "`lead_ii` are NeuroKit2's, which reconstructors get even where lead II is hidden",
    ] = "twelve_leads"
    pairing: Annotated[
        Pairing, "A segment ends at its own beat's mark, or at the next mark that was found"
    ] = "within_beat"
    classes: Annotated[
        Literal["all", "reference"], "Fit on all records, or on the reference class alone"
    ] = "all"
    tuning_share: Annotated[float, "The share of training patients set aside for tuning"] = 0.125
    seed: Annotated[int, "Seeds the order in which records are drawn"] = 42

    def __post_init__(self) -> None:
        if self.seconds < 3:
            raise InputError(f"strips.seconds is {self.seconds}. Make it 3 or more.")
        if self.artefact_mv is not None and not self.artefact_mv > 0:
            raise InputError(f"strips.artefact_mv is {self.artefact_mv}. Make it positive.")
        if not 0 < self.tuning_share < 1:
            raise InputError(f"tuning_share is {self.tuning_share}. Put it between 0 and 1.")


def strip_settings(protocol: Protocol) -> StripSettings:
    if protocol == "published":
        return StripSettings(
            filtered=False,
            artefact_mv=None,
            marks="lead_ii",
            pairing="next_mark",
            classes="reference",
        )
    return StripSettings()
