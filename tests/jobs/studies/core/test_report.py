from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from leadwise.jobs.report import write_report
from leadwise.jobs.reporting.blocks import Figure, ReportTable
from leadwise.jobs.studies.comparison_report import comparison
from leadwise.jobs.studies.core.cohort.experiment import records_in_words
from leadwise.jobs.studies.core.diagnosis.experiment import BASELINE, report_groups
from leadwise.jobs.studies.core.fit.experiment import report_fit_quality, report_stalls
from leadwise.jobs.studies.core.lead_choice.experiment import report_ranking
from leadwise.jobs.studies.core.study import CHAPTER, COHORT_CHAPTER, study
from leadwise.storage.store import Store
from leadwise.tasks.io.cohorts.listing import without_file
from leadwise.tasks.statistics.estimate import Estimate
from tests.support.reports import AWKWARD_LABELS, add_run, results_of, unexplained, words
from tests.support.store_settings import TINY_CORE
from tests.support.studies import configured, synthetic_cohort, tables_of

SECTIONS = [
    each for each in (*COHORT_CHAPTER.sections, *CHAPTER.sections) if each.write != report_stalls
]
COMMON, ALSO_COMMON, RARE = AWKWARD_LABELS


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Two classes of 10 records in each split, and a third too small to score."""
    opened = synthetic_cohort(tmp_path_factory.mktemp("cohort"), 63)
    labels = [COMMON] * 10 + [ALSO_COMMON] * 10 + [RARE]
    splits = ("train", "validation", "test")
    records = tuple(
        replace(record, labels=(own,), label=own, split=splits[n % 3], patient_id=str(n))
        for n, (record, own) in enumerate(
            zip(opened.records, np.repeat(labels, 3).tolist(), strict=True)
        )
    )
    return replace(opened, records=records, classes=AWKWARD_LABELS)


def core_rows(cohort, changes):
    """The models are barely trained, so only names and shapes count."""
    briefly = {"seeds": "42", "dipole.max_steps": 1}
    core, _ = configured("lead-advice", cohort, TINY_CORE, briefly | changes)  # All get one Core.
    return tables_of(study(core), {})


@pytest.fixture(scope="module")
def rows(cohort):
    return core_rows(cohort, {"observability.max_records": 10})


def figure(experiment, item, metric, value, reach=0.02, model="graph47", **fields):
    interval = {"low": value - reach, "high": value + reach}
    names = {"experiment": experiment, "item": item, "metric": metric, "model": model}
    return Estimate(**names, seed=42, value=value, n_records=50, **interval | fields)


def test_every_section_finds_the_names_that_core_writes(tmp_path, rows):
    with results_of(tmp_path, rows, synthetic=True) as results:
        written = {section.title: section(results) for section in SECTIONS}
        written["Published values"] = list(comparison(results))

    for title, blocks in written.items():
        assert any(isinstance(block, ReportTable | Figure) for block in blocks), title
        assert "can be shown" not in words(blocks)
    text = words(block for blocks in written.values() for block in blocks)
    assert "63 synthetic records of 63 patients, which is the whole cohort" in text
    assert f"left out of the mean: {RARE}" in text
    assert "ms for QRS" in text
    (by_class,) = (
        b
        for b in written["Which classes are confused?"]
        if getattr(b, "name", "") == "auroc by class"
    )
    assert {row[0] for row in by_class.rows} == set(AWKWARD_LABELS)
    assert "Over 1 seed" not in text
    assert "as a guide only: the recordings are synthetic" in text


def test_the_pairing_finds_the_names_that_core_writes(rows):
    found = {row.topic for row in rows["comparison"] if row.value is not None}

    assert found >= {row.topic for row in rows["comparison"]}
    assert len(found) == 8


def test_with_no_labels_and_no_test_records_sections_say_why(tmp_path, cohort):
    records = tuple(replace(each, label=None, split="train") for each in cohort.records[:12])
    tiny = core_rows(
        replace(cohort, records=records, classes=()), {"seeds": "7", "models": "graph47"}
    )

    with results_of(tmp_path, tiny) as results:
        written = {section.write.__name__: words(section(results)) for section in SECTIONS}

    assert "The test split has 0 records" in written["report_records"]
    assert "under 10 records" in written["report_fit_quality"]
    assert "there are no test records" in written["report_ranking"]


@pytest.mark.parametrize(
    ("value", "sentence"), [(0.1, "dipole is 33% of graph47's"), (0.28, "intervals overlap")]
)
def test_a_model_is_called_closer_only_if_the_intervals_are_apart(tmp_path, value, sentence):
    estimates = [
        figure("reconstruction", "all", "median_nrmse", 0.3, subset="all"),
        figure("reconstruction", "all", "median_nrmse", value, model="dipole", subset="all"),
    ]

    with results_of(tmp_path, {"estimates": estimates}) as results:
        assert sentence in words(report_fit_quality(results))


@pytest.mark.parametrize(
    ("difference", "verdict"), [(0.05, "beats"), (0.01, "cannot be told"), (-0.05, "falls short")]
)
def test_the_verdict_on_the_baseline_follows_the_paired_interval(tmp_path, difference, verdict):
    item = f"C5 minus {BASELINE}"
    estimates = [
        figure("diagnosis_xgboost", "C5", "macro_auroc", 0.9, method="C5"),
        figure("baseline_contrasts", item, "auroc_difference", difference, condition=item),
    ]

    with results_of(tmp_path, {"estimates": estimates}) as results:
        assert f"It {verdict}" in words(report_groups(results))


def test_a_triple_that_resamples_often_overturn_is_no_clear_winner(tmp_path, rows):
    others = [row for row in rows["estimates"] if row.experiment != "selection_stability"]
    rival = figure("selection_stability", "V9+V8+V7", "win_share", 0.4, leads="V9+V8+V7")

    with results_of(tmp_path, rows | {"estimates": [*others, rival]}) as results:
        text = words(report_ranking(results))

    assert text.count("no clear winner: V9+V8+V7 wins 40% of resamples") == 1


def test_a_choice_made_on_too_few_records_is_not_called_sure(tmp_path, rows):
    withheld = {"value": None, "null_because": "there are under 10 records"}
    estimates = [
        replace(row, **withheld) if row.metric == "win_share" else row for row in rows["estimates"]
    ]

    with results_of(tmp_path, rows | {"estimates": estimates}) as results:
        assert "under 10 records to choose on" in words(report_ranking(results))


def test_comparable_values_are_counted_with_those_that_agree(tmp_path, rows):
    first, second, barred = rows["comparison"][:3]
    sound = {"comparable": True, "not_comparable_because": None}
    table = [replace(first, **sound, agrees=True), replace(second, **sound, agrees=False), barred]

    with results_of(tmp_path, {"comparison": table}) as results:
        text = words(comparison(results))

    assert "Of 3 published values, 2 can be compared with ours, and 1 of those agree" in text


def test_the_data_is_given_as_a_share_of_ptbxl_with_what_was_left_out(tmp_path, rows):
    records = [replace(row, details={"fold": 1, "scp_codes": "SR"}) for row in rows["records"]]
    records[0] = replace(records[0], excluded_because="it is flat")
    listed = [SimpleNamespace(record_id=n, source=n < 63) for n in range(20_063)]
    note = without_file(listed)

    with results_of(tmp_path, {"records": records}, notes=[note]) as results:
        text = records_in_words(results)

    assert "62 records of 62 patients, which is 0.3% of PTB-XL's 21,799" in text
    assert "1,736 not in the label table, 20,000 with no file in the folder and 1 excluded" in text


def test_counts_from_the_label_table_do_not_pass_for_ours(tmp_path, rows):
    used = next(row for row in rows["comparison"] if row.published_as == "test: n_total")
    listed = replace(used, metric="n_listed", value=used.published, within_tolerance=True)

    with results_of(tmp_path, {"comparison": [listed]}) as results:
        main, overview, _ = (b for b in comparison(results) if isinstance(b, ReportTable))

    assert used.metric == "n_used"
    assert "In the label table" in main.columns
    assert not {"Ours", "Within it"} & set(main.columns)
    assert overview.rows[0][2] == 0


def test_the_page_opens_on_results_and_a_picture_and_spells_every_abbreviation(tmp_path, rows):
    add_run(tmp_path, rows, synthetic=True)

    page = write_report(Store.open(tmp_path), tmp_path / "out").read_text("utf-8")

    summary = page[page.index('id="summary"') : page.index("<aside>")]
    assert (3 <= summary.count("<li>") <= 5, summary.count("<img")) == (True, 1)
    assert "Do the studies choose the same leads?" in page
    assert unexplained(page) == set()
