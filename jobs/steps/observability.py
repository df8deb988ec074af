"""Fisher information: the lead search, and the bounds on each parameter."""

from leadwise.orchestrator.task import task
from leadwise.tasks.observability import (
    bounds,
    design,
    greedy,
    margin,
    noise,
    search,
    selection,
    spread,
    tiers,
)

draw_design = task(design.draw_design)
sum_noise = task(noise.sum_noise)
fit_noise_models = task(noise.fit_noise_models)

search_pooled = task(search.search_pooled)
score_single_records = task(search.score_single_records)
search_per_record = task(search.search_per_record)
rank_lead_sets = task(selection.rank_lead_sets, table="lead_sets")
choose_leads = task(selection.choose_leads, table="lead_choices")
search_greedily = task(greedy.search_greedily, table="greedy_paths")
weigh_contributions = task(greedy.weigh_contributions, table="estimates")
bootstrap_margins = task(margin.bootstrap_margins, table="estimates")
count_winners = task(margin.count_winners, table="estimates")

bound_named_sets = task(bounds.bound_named_sets)
list_bounds = task(bounds.list_bounds, table="parameter_bounds")
summarise_bounds = task(bounds.summarise_bounds, table="estimates")
find_weak_directions = task(bounds.find_weak_directions)
assign_tiers = task(tiers.assign_tiers, table="parameter_tiers")
measure_effects = task(tiers.measure_effects, table="parameter_effects")

spread_observability_over_seeds = task(spread.spread_observability_over_seeds, table="estimates")
