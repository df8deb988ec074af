"""The row in which every experiment states a summary figure."""

from dataclasses import dataclass
from typing import Annotated


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A summary figure, with its 95% interval where it has one."""

    experiment: Annotated[str, "The question that the figure answers"]
    model: Annotated[str | None, "The surrogate; NULL if none is involved"] = None
    seed: Annotated[int | None, "The training seed; NULL for a figure over all seeds"] = None
    item: Annotated[str, "What was measured, such as a descriptor group or a lead set"]
    metric: Annotated[str, "The quantity, with its unit if it has one"]
    value: Annotated[float | None, "The figure"]
    low: Annotated[float | None, "Lower end of the 95% interval"] = None
    high: Annotated[float | None, "Upper end of the 95% interval"] = None
    n_records: Annotated[int | None, "Records behind the figure"] = None
    null_because: Annotated[str | None, "Why the value is NULL"] = None
