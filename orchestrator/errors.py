"""How a run can fail. The command line imports this, so it imports nothing heavy."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from leadwise.orchestrator.run import Outcome


class RayStartError(RuntimeError):
    """Local Ray could not be started."""


class RunFailedError(RuntimeError):
    """Some tasks failed. `outcome` holds the rest of the run."""

    def __init__(self, outcome: "Outcome") -> None:
        first = next(task for task in outcome.tasks if task.status == "failed")
        super().__init__(
            f"{outcome.counts['failed']} of the tasks of run {outcome.run.run_id} failed. The "
            f"first was {first.task}({first.arguments}): {first.because}\n{first.traceback or ''}"
        )
        self.outcome = outcome
