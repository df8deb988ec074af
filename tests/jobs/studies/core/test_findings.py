from dataclasses import replace

import numpy as np
import pytest
import scipy

from leadwise.jobs.answers.models import Models
from leadwise.jobs.studies.core.findings.experiment import PREDICTED_FINDINGS, report_findings
from leadwise.jobs.studies.core.findings.scores import calibration_error, calibration_slope
from leadwise.jobs.studies.shipped.model import shipped_part
from leadwise.orchestrator.graph import Graph
from leadwise.tasks.diagnosis.findings.names import FINDINGS
from tests.support.evaluate import evaluate
from tests.support.reports import results_of, words
from tests.support.store_settings import SMALL_CORE
from tests.support.studies import configured, skips_of, synthetic_cohort, tables_of

BLOCK = "bloc <b>"


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Half of the records are tests, and the last one's file is empty."""
    opened = synthetic_cohort(tmp_path_factory.mktemp("cohort"), 60)
    records = tuple(
        replace(
            record,
            labels=("rare", BLOCK) if n == 0 else ("normal",) if n % 4 < 2 else (BLOCK,),
            split="test" if n % 2 else "train",
            patient_id=str(n),
            details={"sex": "F", "age": 80},
        )
        for n, record in enumerate(opened.records)
    )
    opened.sources[records[-1].record_id].paths[1].write_bytes(b"")
    return replace(opened, records=records)


def core_of(cohort):
    return configured("lead-advice", cohort, SMALL_CORE, {})[0]


def test_a_cohorts_own_labels_are_learnt_scored_and_reported(tmp_path, cohort):
    core, known = core_of(cohort), {}
    parts = PREDICTED_FINDINGS.lay_out(core)

    tables = tables_of(parts, known)

    assert evaluate(core.findings, known).names == core.finding_names == ("NORM", BLOCK)
    assert [each.what for each in skips_of(parts)] == ["the finding rare"]
    rows = {(e.seed, e.item, e.metric): e for e in tables["estimates"]}
    assert rows[42, "twelve / all", "n_refused"].value == 1
    assert rows[1, f"I / female / {BLOCK}", "auroc"].n_records == 15
    assert rows[None, f"twelve / 70 or over / {BLOCK}", "auroc_sd"].value is not None
    assert rows[42, f"twelve / all / {BLOCK} / trees on measurements", "auroc_gain"].low is not None
    with results_of(tmp_path, tables) as results:
        assert "The hardest finding is" in words(report_findings(results))


def test_training_reads_no_test_record(cohort):
    def calls(records):
        return Graph({None: core_of(replace(cohort, records=records)).findings}).calls.keys()

    assert calls(cohort.records) == calls(tuple(r for r in cohort.records if r.split != "test"))


def test_without_labels_the_shipped_predictor_serves(cohort):
    core = core_of(replace(cohort, records=tuple(replace(r, labels=()) for r in cohort.records)))

    (skipped,) = PREDICTED_FINDINGS.lay_out(core)

    assert "needs labels" in skipped.because
    assert (core.findings is shipped_part("pack_findings"), core.finding_names) == (True, FINDINGS)


def test_a_small_cohort_does_not_replace_the_shipped_findings(small_core, capsys):
    loaded = Models(store=small_core.store, run=small_core.run).findings()

    assert loaded.is_shipped
    assert "under half as many cases" in capsys.readouterr().err


def test_calibration_statistics_find_a_known_fault():
    rng = np.random.default_rng(0)
    logits = rng.normal(-1, 2, 20_000)
    has = 1.0 * (rng.random(len(logits)) < scipy.special.expit(logits))

    _, low, high = calibration_slope(scipy.special.expit(2 * logits), has)

    assert 0.46 < low < 0.51
    assert 0.49 < high < 0.54
    assert calibration_error(scipy.special.expit(logits), has) < 0.015
    assert calibration_error(0.8 * scipy.special.expit(logits), has) == pytest.approx(
        0.07, abs=0.01
    )
