from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from leadwise.jobs.reporting.blocks import Figure, ReportTable
from leadwise.jobs.reporting.sections import write_chapter
from leadwise.jobs.studies.comparison import published_tables, read_published
from leadwise.jobs.studies.core import study as core_study
from leadwise.jobs.studies.graph_surrogate.study import CHAPTER, EXPERIMENTS, study
from leadwise.orchestrator.graph import Graph
from leadwise.orchestrator.modules import Modules
from leadwise.orchestrator.task import Skipped
from leadwise.tasks.errors import InputError
from tests.support.pulses import pulses_registered
from tests.support.reports import results_of, words
from tests.support.store_settings import SMALL_CORE
from tests.support.stores import assert_text_gives_the_columns
from tests.support.studies import configured, skips_of, synthetic_cohort, tables_of

TINY = SMALL_CORE | {
    "seeds": "1",  # With 42, the third surrogate stalls.
    "dipole.refinement_steps": 1,
    "diagnosis": {"probe_sds": [0.25], "probe_repeats": 1},
    "observability.max_records": 24,
    "count_stalled": True,
    "p_window_weights": [2],
    "lead_field_ranks": [1],
    "target_recalls": [0.9],
    "max_refitted_records": 30,
    "resnet": {"epochs": 1, "network": {"widths": [4]}},
    "free_fit.max_steps": 2,
    "multiplier": {"n_steps": 10, "n_cycles": 1},
    "reduced_leads": {"lead_sets": ["II"], "contrasted": ["II"], "random_triples": ["I+V4+V6"]},
    "reduced_leads.training.max_steps": 2,
    "reduced_leads.single_lead_training.max_steps": 2,
}
WELL, ILL = "well / fit", "ill"
KNOWN = {}


def synthetic(folder, n_records, label_of, **options):
    def change(row):
        return row | {"labels": label_of(row["labels"])}

    shares = {"validation_share": 0.25, "test_share": 0.35}
    return synthetic_cohort(folder, n_records, change, **shares | options)


def lay_out(cohort, externals=(), **changes):
    core, settings = configured("graph-surrogate", cohort, TINY, changes)
    return study(core, list(externals), settings)


def is_beyond_core(task):
    return ".studies.graph_surrogate." in task.step


def rows_of(name, parts):
    return tables_of(parts, KNOWN, lambda task: task.name == name)["estimates"]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    # Enough that each quartile of the larger class has ten test records.
    return synthetic(folder, 200, lambda old: WELL if old == "NORM" else ILL, reference_class=WELL)


@pytest.fixture(scope="module")
def external(tmp_path_factory):
    label_map = {"NORM": WELL, "MI": ILL, "CD": ILL}
    folder = tmp_path_factory.mktemp("abroad") / "synthetic clinic"
    return synthetic(folder, 50, lambda old: old, seed=1, label_map=label_map)


@pytest.fixture(scope="module")
def tables(cohort, external):
    return tables_of(lay_out(cohort, [external]), KNOWN)


def test_all_23_experiments_give_rows_on_a_cohort_with_its_own_class_names(tables):
    with_values = {row.experiment for row in tables["estimates"] if row.value is not None}
    need_codes = {"infarct_territories", "st_t_families"}

    assert len(EXPERIMENTS) == 23
    assert {name for each in EXPERIMENTS for name in each.results} - {*with_values, *tables} == (
        need_codes
    )


def test_no_value_is_stored_twice(tables):
    names = Counter((r.experiment, r.model, r.seed, r.item, r.metric) for r in tables["estimates"])

    assert [name for name, n in names.items() if n > 1] == []


def test_no_experiment_of_core_gets_further_rows(cohort, tables):
    """The store tells two studies' estimates from one task apart by their experiment alone."""
    core, _ = configured("graph-surrogate", cohort, TINY, {})
    of_core = Counter(r.experiment for r in tables_of(core_study.study(core), KNOWN)["estimates"])

    assert Counter(r.experiment for r in tables["estimates"] if r.experiment in of_core) == of_core


def test_dipole_is_in_every_experiment_that_applies_to_it(tables):
    def experiments(model):
        return {row.experiment for row in tables["estimates"] if row.model == model}

    only_graph47 = {"teacher_control", "recovery_multiplier", "recovery_effects"}
    assert experiments("graph47") - experiments("dipole") == only_graph47


def test_an_external_cohort_is_scored_on_the_classes_of_its_label_map(tables, external):
    figures = {(r.experiment, r.model, r.item, r.metric): r for r in tables["estimates"]}
    n_kept = sum(record.labels in ((WELL,), (ILL,)) for record in external.records)

    assert figures["external_counts", None, "synthetic clinic / kept", "n"].value == n_kept < 50
    auroc = figures["external_cohorts", "dipole", "synthetic clinic / measurements", "macro_auroc"]
    assert auroc.n_records == n_kept


def test_our_own_test_records_score_abroad_as_at_home_unless_their_labels_are_swapped(cohort):
    test = tuple(record for record in cohort.records if record.split == "test")
    swapped = tuple(replace(r, labels=(ILL if r.label == WELL else WELL,)) for r in test)
    copies = [replace(cohort, name=n, records=r) for n, r in (("copy", test), ("swapped", swapped))]

    parts = lay_out(cohort, copies, experiments="external_cohorts", models="dipole")

    auroc = {
        r.item: r.value for r in rows_of("score_predictions", parts) if r.metric == "macro_auroc"
    }
    at_home = auroc["copy / same classes at home / measurements"]
    assert auroc["copy / measurements"] == pytest.approx(at_home)
    assert auroc["swapped / measurements"] == pytest.approx(1 - at_home)
    assert at_home > 0.6


def test_every_published_value_has_one_row_and_none_is_comparable(tables):
    studies = Path(__file__).parents[4] / "jobs" / "studies"
    files = [*published_tables(studies / "core"), *published_tables(studies / "graph_surrogate")]
    published = [(each.topic, f"{each.row}: {each.metric}") for each in read_published(files)]

    assert sorted((row.topic, row.published_as) for row in tables["comparison"]) == sorted(
        published
    )
    assert {topic for topic, _ in published} == {each.name for each in EXPERIMENTS}
    assert not any(row.comparable for row in tables["comparison"])


def test_every_section_of_the_report_shows_a_table_or_a_figure(tables, tmp_path):
    with results_of(tmp_path, tables) as results:
        sections = {section.title: section(results) for section in CHAPTER.sections}

    for title, blocks in sections.items():
        assert any(isinstance(block, ReportTable | Figure) for block in blocks), title
        assert "can be shown" not in words(blocks), title


def test_a_run_of_core_alone_opens_no_section(cohort, tmp_path):
    core, _ = configured("graph-surrogate", cohort, TINY, {})

    with results_of(tmp_path, tables_of(core_study.study(core), KNOWN)) as results:
        assert not write_chapter(CHAPTER, results).sections


def test_no_tasks_key_covers_a_question_or_a_caption(cohort, external):
    calls = Graph({None: lay_out(cohort, [external])}).calls.values()
    graph = Graph({None: [call for call in calls if call.task.table != "experiments"]})
    used = [*(task.function for task in graph.tasks), *graph.argument_types]

    covered = Modules().code_of({each.__module__ for each in used})

    worded = (".experiment", ".study", ".run_tables", ".reporting")
    assert any("graph_surrogate.recall" in name for name in covered.modules)
    assert [name for name in covered.modules if name.endswith(worded)] == []


def test_a_third_surrogate_is_in_every_experiment_of_dipoles_or_is_skipped(cohort, tmp_path):
    with pulses_registered():
        parts = lay_out(cohort, models="pulses,dipole")
        tables = tables_of(parts, KNOWN, is_beyond_core)
        with results_of(tmp_path, tables) as results:
            blocks = write_chapter(CHAPTER, results).blocks

    rows = [row for row in tables["estimates"] if row.value is not None]
    pulses, dipole = ({r.experiment for r in rows if r.model == m} for m in ("pulses", "dipole"))
    assert dipole - pulses == {"descriptor_substitution", "descriptor_twins"}
    assert Skipped("descriptor_substitution", "pulses measures nothing on a beat") in skips_of(
        parts
    )
    # Its main group has the name of dipole's bare parameters.
    (ablations,) = (b for b in blocks if isinstance(b, ReportTable) and b.name == "ablations")
    main = ablations.columns.index("AUROC, main")
    assert [row[0] for row in ablations.rows if row[main]] == ["dipole", "pulses"]


def test_a_seed_that_stalled_in_core_is_in_no_mean(cohort):
    trains, stalls = 1, 2
    with pulses_registered():
        parts = lay_out(cohort, models="pulses", seeds=[stalls, trains], experiments="effect_sizes")
        tables = tables_of(parts, KNOWN, lambda t: t.table in ("estimates", "descriptor_quartiles"))

    def deltas(metric):
        return {(r.seed, r.item): r.value for r in tables["estimates"] if r.metric == metric}

    by_seed, means = deltas("cliffs_delta"), deltas("cliffs_delta_mean")
    assert means
    for (_, item), mean in means.items():
        assert by_seed[stalls, item] is None
        assert by_seed[trains, item] == pytest.approx(mean)
    assert {row.seed for row in tables["descriptor_quartiles"]} == {trains}


def test_absent_external_cohorts_are_skipped_with_the_commands_that_fetch_them(cohort, external):
    records = tuple(replace(r, record_id=f"E{n:05}") for n, r in enumerate(external.records))
    sources = dict(zip((r.record_id for r in records), external.sources.values(), strict=True))
    georgia = replace(external, records=records, sources=sources)

    def reasons(externals):
        skips = skips_of(lay_out(cohort, externals, experiments="external_cohorts"))
        return " ".join(skip.because for skip in skips)

    assert "`leadwise fetch georgia DIR`" in reasons([])
    assert "georgia" not in reasons([georgia])
    assert "`leadwise fetch cpsc2018 DIR`" in reasons([georgia])


def test_a_few_unlabelled_records_run_what_needs_no_labels(tmp_path):
    parts = lay_out(synthetic(tmp_path, 6, lambda _: ""), models="graph47")

    rows = tables_of(parts, KNOWN, is_beyond_core)["estimates"]

    ablations = [r for r in rows if r.experiment == "structural_ablations"]
    assert {row.null_because for row in ablations if row.metric == "median_nrmse"} == {
        "there are under 10 records"
    }
    assert {"reduced_leads", "multi_label"} <= {skip.what for skip in skips_of(parts)}


def test_a_cohort_with_classes_but_no_test_or_validation_records_gives_nulls(cohort):
    training = tuple(record for record in cohort.records if record.split == "train")

    parts = lay_out(replace(cohort, records=training), models="graph47")

    rows = tables_of(parts, KNOWN, is_beyond_core)["estimates"]
    aurocs = [row for row in rows if row.metric == "macro_auroc"]
    assert {row.experiment for row in aurocs} > {"resnet_baseline", "reduced_leads", "multi_label"}
    assert all(row.value is None and row.null_because for row in aurocs)


def test_the_published_protocol_trains_its_own_network_on_beats_aligned_on_all_leads(cohort):
    changes = {"protocol": "published", "graph47.max_steps": 1, "graph47.encoder.widths": [4]}
    parts = lay_out(cohort, experiments="single_lead", **changes)

    assert "realign_block" not in {task.name for task in Graph({None: parts}).tasks}
    usual = lay_out(cohort, experiments="single_lead")
    assert "realign_block" in {task.name for task in Graph({None: usual}).tasks}
    items = {row.item for row in rows_of("score_predictions", parts) if row.value is not None}
    variants = ("standard", "no teacher", "half widths", "more regularised")
    assert items == {f"II / {variant} / {group}" for variant in variants for group in ("C0", "C5")}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"experiments": "reduced_lead"}, "Did you mean reduced_leads"),
        ({"reduced_leads.lead_sets": "I+V9"}, "V9"),
        ({"target_recalls": "90"}, "Give shares"),
        ({"multiplier.pulse": 0}, "pulse is 0"),
    ],
)
def test_a_bad_setting_is_refused_with_its_fix(cohort, setting, message):
    with pytest.raises(InputError, match=message):
        lay_out(cohort, **setting)


def test_estimates_of_format_1_would_gain_the_columns_that_new_ones_have(tables):
    assert_text_gives_the_columns(tables["estimates"])
