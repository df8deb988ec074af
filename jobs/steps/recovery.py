"""Steps of the recoverability study that train no network."""

from leadwise.orchestrator.task import task
from leadwise.tasks.comparison import recoverability
from leadwise.tasks.recovery.experiments import (
    all_sets,
    bases,
    device_shift,
    identifiability,
    intervals,
    reconstruction,
    simulation,
    st_readings,
    st_safety,
    wave_marks,
)
from leadwise.tasks.recovery.reconstructors import scores

audit_marks = task(wave_marks.audit_marks, table="estimates")
measure_rank_three = task(bases.measure_rank_three, table="estimates")
compare_with_dower = task(bases.compare_with_dower, table="estimates")
compare_cohorts = task(bases.compare_cohorts, table="estimates")

count_directions = task(identifiability.count_directions, table="estimates")
identify_leads = task(identifiability.identify_leads, table="estimates")
sweep_certificates = task(identifiability.sweep_certificates, table="estimates")
certify_all_sets = task(all_sets.certify_all_sets, table="certificates")
certify_all_leads = task(all_sets.certify_all_leads, table="lead_certificates")

simulate_noise_gain = task(simulation.simulate_noise_gain, table="estimates")
simulate_error_floor = task(simulation.simulate_error_floor, table="estimates")
simulate_flag = task(simulation.simulate_flag, table="estimates")
simulate_coverage = task(simulation.simulate_coverage, table="estimates")

score_reconstructor = task(scores.score_reconstructor)
look_behind_rmse = task(reconstruction.look_behind_rmse, table="estimates")
predict_off_dipole = task(reconstruction.predict_off_dipole, table="estimates")
tune_ridge = task(reconstruction.tune_ridge)
rank_reconstructors = task(reconstruction.rank_reconstructors, table="estimates")
assess_reconstructors = task(reconstruction.assess_reconstructors, table="estimates")
certify_own_leads = task(identifiability.certify_own_leads, table="estimates")

read_st = task(st_readings.read_st)
read_st_as_first_published = task(st_readings.read_st_as_first_published)
count_st_events = task(st_safety.count_st_events, table="estimates")
set_st_alarm = task(st_safety.set_st_alarm, table="estimates")
count_baseline_fallbacks = task(st_readings.count_baseline_fallbacks, table="estimates")

read_levels = task(device_shift.read_levels)
shift_device = task(device_shift.shift_device, table="estimates")

take_points = task(intervals.take_points)
bound_by_trees = task(intervals.bound_by_trees)
measure_coverage = task(intervals.measure_coverage, table="estimates")

compare_recoverability = task(recoverability.compare_recoverability, table="comparison")
