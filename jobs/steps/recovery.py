"""Steps of the recoverability study that train no network."""

from leadwise.orchestrator.task import task
from leadwise.tasks.recovery.reconstructors import scores

score_reconstructor = task(scores.score_reconstructor)
