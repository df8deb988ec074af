"""Steps that put the default reconstructor to the test."""

from leadwise.orchestrator.task import task
from leadwise.tasks.recovery.completion import evidence, summaries

fit_ols = task(evidence.fit_ols)
measure_accuracy = task(evidence.measure_accuracy)
gather_evidence = task(evidence.gather_evidence)
compare_with_ols = task(summaries.compare_with_ols, table="estimates")
check_one_calibration = task(summaries.check_one_calibration, table="estimates")
check_many_calibrations = task(summaries.check_many_calibrations, table="estimates")
