"""The experiments that the graph-surrogate study adds to `core`, as tasks."""

from leadwise.orchestrator.task import task
from leadwise.tasks.comparison import graph_surrogate as comparison
from leadwise.tasks.graph_surrogate import (
    call_scores,
    catalogue,
    decision_rules,
    direction_probes,
    effect_sizes,
    fit_scores,
    free_fit,
    heading,
    information,
    labels,
    lead_encoders,
    multi_label,
    realignment,
    recall_by_fit,
    recovery_multiplier,
    resnet_baseline,
    scales,
    st_source,
    stalling,
    subsets,
    triples,
    twins,
    variant_scores,
    variants,
)

list_experiments = task(catalogue.list_experiments, table="experiments")
compare_graph_surrogate = task(comparison.compare_graph_surrogate, table="comparison")
spread_experiment_over_seeds = task(heading.spread_experiment_over_seeds, table="estimates")

relabel = task(subsets.relabel)
sample_labelled = task(subsets.sample_labelled)
take_every_other = task(subsets.take_every_other)
roster_of_sample = task(subsets.roster_of_sample)

measure_retention = task(labels.measure_retention, table="estimates")
count_territories = task(labels.count_territories, table="estimates")
count_st_t_families = task(labels.count_st_t_families, table="estimates")
count_external_records = task(labels.count_external_records, table="estimates")
list_lead_scales = task(scales.list_lead_scales, table="estimates")
list_limb_relations = task(scales.list_limb_relations, table="estimates")
describe_noise = task(scales.describe_noise, table="estimates")

measure_fit = task(fit_scores.measure_fit)
summarise_fit = task(fit_scores.summarise_fit, table="estimates")
correlate_leads = task(fit_scores.correlate_leads)
summarise_leads = task(fit_scores.summarise_leads, table="estimates")
validation_nrmse = task(stalling.validation_nrmse)
report_training = task(stalling.report_training, table="estimates")
withhold_if_stalled = task(stalling.withhold_if_stalled)
score_calls = task(call_scores.score_calls, table="estimates")
contrast_calls = task(call_scores.contrast_calls, table="estimates")
average_runs = task(call_scores.average_runs, table="estimates")

start_resnet = task(resnet_baseline.start_resnet)
train_resnet = task(resnet_baseline.train_resnet, gpus=0.2)
predict_by_resnet = task(resnet_baseline.predict_by_resnet)

draw_own_limbs = task(variants.draw_own_limbs)
check_structure = task(variant_scores.check_structure)
summarise_structure = task(variant_scores.summarise_structure, table="estimates")
score_av_delay = task(variant_scores.score_av_delay, table="estimates")

pick_triple = task(triples.pick_triple)
realign_shard = task(realignment.realign_shard)
rescale_for = task(lead_encoders.rescale_for)
start_lead_encoder = task(lead_encoders.start_lead_encoder)
fit_on_leads = task(lead_encoders.fit_on_leads)

fit_freely = task(free_fit.fit_freely)
free_decoder = task(free_fit.free_decoder)
free_parameters = task(free_fit.free_parameters)
encode_shard = task(free_fit.encode_shard)

correlate_twins = task(twins.correlate_twins, table="estimates")
count_faithful_twins = task(twins.count_faithful_twins, table="estimates")
split_recall_by_fit = task(recall_by_fit.split_recall_by_fit, table="estimates")
shift_prior = task(decision_rules.shift_prior)
score_rule = task(decision_rules.score_rule, table="estimates")
score_threshold = task(decision_rules.score_threshold, table="estimates")
read_markers = task(effect_sizes.read_markers)
size_effects = task(effect_sizes.size_effects, table="estimates")
list_quartiles = task(effect_sizes.list_quartiles, table="descriptor_quartiles")
score_labels = task(multi_label.score_labels, table="estimates")

probe_directions = task(direction_probes.probe_directions, table="estimates")
compare_refitted_calls = task(direction_probes.compare_refitted_calls, table="estimates")
correlate_refits_by_tier = task(direction_probes.correlate_refits_by_tier, table="estimates")
check_triples = task(triples.check_triples, table="triple_checks")
list_effective_ranks = task(information.list_effective_ranks, table="estimates")
pick_three_greedily = task(information.pick_three_greedily, table="estimates")
share_weak_energy = task(st_source.share_weak_energy, table="estimates")
inspect_lead_field = task(st_source.inspect_lead_field, table="estimates")

simulate_recovery = task(recovery_multiplier.simulate_recovery)
summarise_recovery = task(recovery_multiplier.summarise_recovery, table="estimates")
