"""Steps that put the default reconstructor to the test, and make it ready for `complete`."""

from leadwise.orchestrator.task import task
from leadwise.tasks.recovery.completion import cases, evidence, lead_trials, pack, summaries

fit_ols = task(evidence.fit_ols)
measure_accuracy = task(evidence.measure_accuracy)
gather_evidence = task(evidence.gather_evidence)
compare_with_ols = task(summaries.compare_with_ols, table="estimates")
check_one_calibration = task(summaries.check_one_calibration, table="estimates")
check_many_calibrations = task(summaries.check_many_calibrations, table="estimates")

know = task(cases.know)
try_lead_set = task(lead_trials.try_lead_set)
calibrate_lead_set = task(lead_trials.calibrate_lead_set)
mean_errors_mv = task(lead_trials.mean_errors_mv)
pack_completer = task(pack.pack_completer)
