"""Steps that score lead sets for a device, and make ready what `advise` ranks from."""

from leadwise.orchestrator.task import task
from leadwise.tasks.advice import (
    diagnosis,
    gathering,
    information,
    lead_beats,
    linear,
    noise,
    packing,
    panel,
    tables,
)

add_noise = task(noise.add_noise)

keep_common_classes = task(panel.keep_common_classes)
seat_panel = task(panel.seat_panel)
time_lead_beats = task(lead_beats.time_lead_beats)
diagnose_sets = task(diagnosis.diagnose_sets)
diagnose_under_noise = task(diagnosis.diagnose_under_noise)

record_bits = task(information.record_bits)
pooled_bits = task(information.pooled_bits)
typical_information = task(information.typical_information)
measure_covariances = task(linear.measure_covariances)

gather_diagnosis = task(gathering.gather_diagnosis)
gather_information = task(gathering.gather_information)
gather_rebuilding = task(gathering.gather_rebuilding)
pack_advice = task(packing.pack_advice)

list_independent_sets = task(tables.list_independent_sets, table="lead_advice")
list_derived_sets = task(tables.list_derived_sets, table="lead_advice_derived")
list_standings = task(tables.list_standings, table="lead_standings")
list_winners = task(tables.list_winners, table="lead_winners")
correlate_information = task(tables.correlate_information, table="estimates")
