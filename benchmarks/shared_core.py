"""`core` less its findings and measurements, which are new work. `release` runs it."""

from leadwise import Core
from leadwise.jobs.studies.core.findings.experiment import PREDICTED_FINDINGS
from leadwise.jobs.studies.core.measurements.experiment import MEASUREMENTS
from leadwise.jobs.studies.core.study import EXPERIMENTS, with_comparison
from leadwise.jobs.studies.experiment import lay_out


def study(core: Core) -> list[object]:
    others = [each for each in EXPERIMENTS if each not in (PREDICTED_FINDINGS, MEASUREMENTS)]
    return with_comparison(core, lay_out(others, core))
