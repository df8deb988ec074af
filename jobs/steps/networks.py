"""Steps that train networks, and the experiments on the published ones."""

from leadwise.orchestrator.task import task
from leadwise.tasks.recovery.networks import guided_scores, summaries, training

train_network = task(training.train_network, gpus=0.2)
finish_network = task(training.finish_network)
score_guidance = task(guided_scores.score_guidance, gpus=0.2)
sweep_adversarial_weight = task(summaries.sweep_adversarial_weight, table="estimates")
sweep_guidance = task(summaries.sweep_guidance, table="estimates")
retrain_guidance = task(summaries.retrain_guidance, table="estimates")
measure_realism = task(summaries.measure_realism, table="estimates")
