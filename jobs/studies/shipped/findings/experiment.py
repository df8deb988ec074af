"""The shipped predictor learns from PTB-XL's folds 1 to 9, and from half of the handhelds."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from leadwise.jobs.studies.core.findings.experiment import LEAD_SETS, N_DRAWS, answer_blocks
from leadwise.jobs.studies.core.findings.scores import (
    ALL_LEADS,
    EVERYONE,
    held_out_truth,
    score_findings,
)
from leadwise.jobs.studies.experiment import Experiment
from leadwise.jobs.studies.shipped.data import CHAPMAN, HANDHELDS, PTBXL, PublicData
from leadwise.jobs.studies.shipped.findings import handheld
from leadwise.jobs.studies.shipped.findings.alterations import score_alterations
from leadwise.jobs.studies.shipped.findings.published import (
    compare_with_network,
    network_probabilities,
)
from leadwise.orchestrator.task import Call, step
from leadwise.tasks.diagnosis.findings.labels import Labels
from leadwise.tasks.diagnosis.findings.predictor import FindingsPredictor
from leadwise.tasks.statistics.results import ResultKey

# Each is an experiment in `estimates`.
ON_PTBXL, ON_CHAPMAN, ON_HANDHELDS, ALTERED = (
    f"findings_{name}" for name in ("ptbxl", "chapman", "handheld", "altered")
)
_N_ALTERED = {"full": 110, "quick": 4}  # About three in four are called normal as they are.


def handheld_labels(data: PublicData) -> Labels:
    """Only fibrillation is known. Other rhythms and noisy recordings count as being without it."""
    names, ids = data.core.findings_training.plan.findings, tuple(data.sources(HANDHELDS))
    rhythm_of = data.reference_column(HANDHELDS, "label")
    truth = np.full((len(ids), len(names)), np.nan)
    truth[:, np.equal(names, handheld.AF)] = np.c_[[rhythm_of[each] == "A" for each in ids]]
    return Labels(names=names, record_id=ids, patient_id=ids, truth=truth)


def findings_predictor(data: PublicData) -> Call[FindingsPredictor]:
    training, model = data.core.findings_training, data.core.measurement_model
    blocks = [step(handheld.read_training_half)(model, each) for each in data.tracings(HANDHELDS)]
    both = step(handheld.add_handhelds)(training.data, blocks, handheld_labels(data))
    return training.predictor(data.core.settings.seeds[0], data=both)


def _on_cohort(data: PublicData, experiment: str, name: str) -> Iterator[object]:
    core, sources, is_ptbxl = data.core, data.sources(name), experiment == ON_PTBXL
    if is_ptbxl:  # Few of the quick size's records are in the test fold.
        every = data.cohort(name)
        tests = [record.record_id for record in every.records if record.split == "test"]
        sources = {i: every.sources[i] for i in tests[: len(sources)]}
    records = [record for record in data.cohort(name).records if record.record_id in sources]
    truth = held_out_truth(records, core.finding_names, N_DRAWS[core.size])
    answers = {
        title: answer_blocks(core, [core.findings], sources, leads)
        for title, leads in LEAD_SETS.items()
    }
    key = ResultKey(experiment)
    yield step(score_findings)(key, truth, answers, 0)
    if is_ptbxl:
        key = key.under(leads=ALL_LEADS, subset=EVERYONE)
        theirs = network_probabilities(data.reference("xresnet1d101_fold10"), truth.labels.names)
        yield step(compare_with_network)(key, truth, answers[ALL_LEADS], theirs)
        normal = list(compress(truth.labels.record_id, truth.is_only_normal))
        chosen = {i: sources[i] for i in normal[: _N_ALTERED[core.size]]}
        model = core.measurement_model
        yield step(score_alterations)(ResultKey(ALTERED), model, core.findings, chosen)


def _calls(data: PublicData) -> Iterator[object]:
    core = data.core
    yield from _on_cohort(data, ON_PTBXL, PTBXL)
    yield from _on_cohort(data, ON_CHAPMAN, CHAPMAN)
    alone = core.findings_training.predictor(core.settings.seeds[0], lead_sets=[("I",)])
    sources = {i: each for i, each in data.sources(HANDHELDS).items() if handheld.is_test(i)}
    answers = answer_blocks(core, [core.findings, alone], sources, ("I",))
    labels, n_draws = handheld_labels(data), N_DRAWS[core.size]
    yield step(handheld.score_handhelds)(ResultKey(ON_HANDHELDS), answers, labels, n_draws)


FINDINGS_ACCURACY = Experiment[PublicData](
    name="findings_accuracy",
    question="How well does the shipped model predict findings, at home and elsewhere?",
    calls=_calls,
    results=(ON_PTBXL, ON_CHAPMAN, ON_HANDHELDS, ALTERED),
    report=None,
)
