"""Which patients score the completer, and from which leads."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from leadwise.jobs.studies.experiment import Experiment
from leadwise.jobs.studies.lead_advice.completer.plan import CompleterPlan
from leadwise.jobs.studies.lead_advice.settings import set_trial_settings
from leadwise.jobs.studies.recoverability.completion.evaluation import fit_ols
from leadwise.jobs.studies.recoverability.completion.experiment import findings_of
from leadwise.jobs.studies.recoverability.samples import ROLES, TRAINING, open_sampler
from leadwise.jobs.studies.shipped.completion.scores import score_accuracy, score_bands
from leadwise.jobs.studies.shipped.data import CHAPMAN, LUDB, PublicData
from leadwise.orchestrator.task import step
from leadwise.tasks.io.cohorts.cohort import Cohort
from leadwise.tasks.leads.sets import LEAD_II, LIMB, THREE_SPANNING

HOME = "PTB-XL"
ABROAD = {"Chapman": CHAPMAN, "Georgia": "georgia", "CPSC": "cpsc2018", "LUDB": LUDB}
MAIN_SETS = (THREE_SPANNING, LIMB)
# Fewer records score these. The last has no calibration of its own.
OTHER_SETS = (LEAD_II, ("II", "V1", "V5"), ("aVL", "V3", "V6"))
UNTOLD = f"{HOME}, without age or sex"

_MOST_RECORDS = {"full": (2000, 250), "quick": (16, 12)}


def _left_out(data: PublicData, folder: str) -> Cohort:
    """A quarter of Chapman set the bands' margin for other hospitals, and does not score it."""
    records = data.records(folder)
    if folder == CHAPMAN:
        records = [each for each in records if zlib.crc32(each.record_id.encode()) % 4]
    return replace(data.cohort(folder), records=tuple(records))


def _calls(data: PublicData) -> Iterator[object]:
    core, (n_main, n_other) = data.core, _MOST_RECORDS[data.core.size]
    plan = CompleterPlan(core, set_trial_settings(core.size))
    ols = step(fit_ols)(plan.sampler.draw(*TRAINING, at_most=plan.settings.n_fit_records).strips)
    samplers = {HOME: plan.sampler} | {
        name: open_sampler(core, plan.settings.strips, _left_out(data, folder))
        for name, folder in ABROAD.items()
    }
    for name, sampler in samplers.items():
        draw = partial(sampler.draw, *(("test",) if name == HOME else ROLES))
        main = draw(at_most=n_main)
        for sets, sample in ((MAIN_SETS, main), (OTHER_SETS, draw(at_most=n_other))):
            for leads in sets:
                yield step(score_bands)(plan.packed, ols, *sample.delineated, leads, name)
        yield findings_of(core, plan.packed, sampler.cohort, main.candidates, name)
        if name == HOME:
            yield step(score_accuracy)(plan.packed, ols, main.strips, THREE_SPANNING, UNTOLD)


COMPLETION = Experiment[PublicData](
    name="completion",
    question="Do the completer's signals, bands and findings hold in other hospitals?",
    calls=_calls,
    results=("completion_accuracy", "completion_bands", "completion_findings"),
    report=None,
)
