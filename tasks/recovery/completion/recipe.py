"""How the default reconstructor is sized and trained."""

from dataclasses import dataclass
from typing import Annotated

from leadwise.tasks.checks import require_positive


@dataclass(frozen=True, kw_only=True)
class CompleterRecipe:
    """How the default reconstructor is trained."""

    width: Annotated[int, "Channels of every layer"] = 48
    epochs: Annotated[int, "Passes over the records, each taking ten beats of a record"] = 18
    batch_size: Annotated[int, "Beats in a batch"] = 96
    learning_rate: Annotated[float, "The peak rate, which then falls evenly to zero"] = 6e-3
    weight_decay: Annotated[float, "Decoupled weight decay"] = 0.1

    def __post_init__(self) -> None:
        require_positive(self, may_be_zero=("weight_decay",))
