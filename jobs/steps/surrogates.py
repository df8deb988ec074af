"""Training a surrogate, fitting it to records, and scoring its redrawing."""

from leadwise.orchestrator.task import task
from leadwise.tasks.surrogate import (
    agreement,
    checks,
    fitting,
    glossary,
    metrics,
    record_parameters,
    shard_sample,
    summaries,
    training,
    training_set,
)

keep_single_class = task(training_set.keep_single_class)
thin_shard = task(training_set.thin_shard)
gather_training_set = task(training_set.gather_training_set)
start_training = task(training.start_training)
train_stage = task(training.train_stage, gpus=0.2)
finish_training = task(training.finish_training)
learn_prior = task(fitting.learn_prior)
fit_shard = task(fitting.fit_shard)
refit_shard = task(fitting.refit_shard)
take_every = task(shard_sample.take_every)

list_parameters = task(glossary.list_parameters, table="parameters")
list_record_parameters = task(record_parameters.list_record_parameters, table="record_parameters")
score_redrawing = task(metrics.score_redrawing, table="reconstruction")
summarise_redrawing = task(summaries.summarise_redrawing, table="estimates")
draw_typical_beats = task(summaries.draw_typical_beats, table="example_beats")

check_encoder_alone = task(checks.check_encoder_alone, table="estimates")
check_lead_sets = task(checks.check_lead_sets, table="estimates")
check_st_shifts = task(checks.check_st_shifts, table="estimates")
compare_seeds = task(agreement.compare_seeds, table="estimates")
