"""The shipped advice is that of `lead-advice`, whose calls these share."""

from collections.abc import Iterator
from dataclasses import replace

from leadwise.jobs.studies.experiment import Experiment
from leadwise.jobs.studies.lead_advice.plan import AdvicePlan
from leadwise.jobs.studies.lead_advice.study import default_settings
from leadwise.jobs.studies.shipped.advice.scores import (
    CHECKED_SETS,
    KEY,
    compare_with_analyze,
    headline_scores,
)
from leadwise.jobs.studies.shipped.data import PublicData
from leadwise.orchestrator.task import step


def _calls(data: PublicData) -> Iterator[object]:
    plan = AdvicePlan(data.core, default_settings(data.core.protocol, data.core.size))
    yield step(headline_scores)(plan.advice)
    examination = plan.examination
    _, scoring = examination.trials
    alone = examination.alone(scoring.group, CHECKED_SETS)
    trials = replace(scoring, alone=alone, alone_sets=CHECKED_SETS)  # type: ignore[arg-type]
    yield step(compare_with_analyze)(
        plan.advice, examination.predictor, trials, examination.rosters
    )


LEAD_ADVICE = Experiment[PublicData](
    name=KEY.experiment,
    question="Which lead sets come first, and does `analyze --leads` do as the advice says?",
    calls=_calls,
    report=None,
)
