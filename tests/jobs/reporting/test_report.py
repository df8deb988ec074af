import base64
import re
from dataclasses import dataclass

import duckdb
import pytest
from typer.testing import CliRunner

from leadwise.cli import app
from leadwise.jobs.report import write_report
from leadwise.storage.store import Store, UsageError
from leadwise.storage.task_log import TaskRun
from leadwise.tasks.statistics.estimate import Estimate
from tests.support.reports import add_run


@dataclass(frozen=True)
class Peak:
    record: str
    height_mv: float


def heights(value, experiment="heights"):
    row = {"experiment": experiment, "item": "R", "metric": "mv", "value": value}
    return {"estimates": [Estimate(**row, low=value - 0.01, high=value + 0.01)]}


@pytest.fixture
def store(tmp_path):
    return Store.create(tmp_path / "store")


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    """The command would start a process to draw."""
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def page_of(store, out, **options):
    return write_report(store, out, **options).read_text(encoding="utf-8")


def test_the_command_prints_the_page_and_names_the_run(store, out):
    run_id = add_run(store.folder, heights(0.123))

    result = CliRunner().invoke(app, ["report", "--store", str(store.folder), "--out", str(out)])

    assert result.stdout == f"{out / 'report.html'}\n"
    assert run_id in result.stderr
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "For research, not for diagnosis" in page
    assert "<script" not in page


def test_the_page_holds_its_own_downloads(store, out):
    add_run(store.folder, heights(0.123))

    page = page_of(store, out)

    assert not re.findall(r'(?:href|src)="(?!#|data:)([^"]+)"', page)
    held = re.findall(r'download="([^"]+)" href="data:[^,]+,([^"]+)"', page)
    assert {name: base64.b64decode(text) for name, text in held} == {
        f"heights.{suffix}": (out / f"tables/heights.{suffix}").read_bytes()
        for suffix in ("csv", "md", "tex")
    }


def test_an_empty_store_says_how_to_fill_it(store, out):
    with pytest.raises(UsageError, match="leadwise run"):
        write_report(store, out)
    assert not out.exists()


def test_a_folder_that_cannot_be_written_is_the_users_to_change(store, out):
    add_run(store.folder)
    out.write_text("A file is in the way.")

    with pytest.raises(UsageError, match="--out"):
        write_report(store, out)


def test_synthetic_and_quick_results_are_marked_in_the_title_and_every_table(store, out):
    add_run(store.folder, heights(0.1), synthetic=True, size="quick", settings={"size": "quick"})

    assert "<title>Synthetic data. Quick run." in page_of(store, out)
    tables = [path.read_text(encoding="utf-8") for path in (out / "tables").iterdir()]
    assert len(tables) == 6
    assert all("Synthetic data. Quick run." in text for text in tables)


def test_a_new_report_removes_the_last_ones_exports_and_no_other_file(store, out):
    add_run(store.folder, heights(0.1, "old"))
    write_report(store, out)
    (out / "tables" / "mine.csv").write_text("1")
    add_run(store.folder, heights(0.1, "new"))

    write_report(store, out)

    assert {path.stem for path in (out / "tables").iterdir()} == {"new", "mine"}


def test_a_users_names_stay_text_in_the_page_and_in_file_names(store, out):
    rows = [row for name in ("../<b>up</b>", "/B up b") for row in heights(1, name)["estimates"]]
    tables = {"estimates": rows, "peaks": [Peak("<img src=x>", 1.5)]}
    add_run(store.folder, tables, study="<i>mine</i>", package="mine", cohort="{{ 7 * 7 }}")

    page = page_of(store, out)

    assert not re.search("<b>|<i>|<img", page)
    assert "&lt;img src=x&gt;" in page
    assert "{{ 7 * 7 }}" in page
    assert {path.name for path in out.rglob("*.csv")} == {"b-up-b.csv", "b-up-b-2.csv", "peaks.csv"}


def test_a_term_links_to_its_meaning_once_in_a_section_and_unused_ones_are_left_out(store, out):
    skip = TaskRun("diagnosis", None, None, None, "skipped", because="no AUROC, <b>AUROC")
    add_run(store.folder, tasks=[skip])

    page = page_of(store, out)

    assert re.search(r'no <a [^>]*href="#term-auroc"[^>]*>AUROC</a>[^<]*, &lt;b&gt;AUROC\.', page)
    assert '<dt id="term-auroc">' in page
    assert "term-nrmse" not in page


def test_a_users_tables_may_have_our_names_and_other_columns(store, out):
    peaks = [Peak("a", 1.25)]
    add_run(
        store.folder,
        dict.fromkeys(["records", "estimates", "lead_sets"], peaks),
        study="mine",
        package="mine",
    )

    page = page_of(store, out)

    assert "1.25" in page
    assert "can be shown" not in page


def test_a_users_experiment_is_shown_though_it_has_a_name_of_ours(store, out):
    add_run(store.folder, heights(0.111, "reconstruction"), study="mine", package="mine")

    assert "0.111" in page_of(store, out)


def test_a_sweeps_variants_are_kept_apart(store, out):
    sweep = {"rate=1": heights(0.111), "rate=2": heights(0.333)}
    add_run(store.folder, sweep=sweep, variants={f"rate={n}": {"rate": n} for n in "12"})

    page = page_of(store, out)

    first, second = ((out / f"tables/heights-rate-{n}.md").read_text("utf-8") for n in "12")
    assert ("0.111" in first, "0.333" in first, "0.333" in second) == (True, False, True)
    assert "rate=2" in second
    assert " differ in rate (1 and 2)." in page
    assert "0.111 for rate=1 and 0.333 for rate=2. The difference is 0.222" in page


def test_studies_of_one_cohort_are_shown_together_unless_a_run_is_named(store, out):
    first = add_run(store.folder, heights(0.111))
    add_run(store.folder, heights(0.333, "widths"), study="mine", package="mine")

    both, one = page_of(store, out), page_of(store, out, run=first)

    assert ("0.111" in both, "0.333" in both) == (True, True)
    assert ("0.111" in one, "0.333" in one) == (True, False)


def test_another_cohorts_rows_are_left_out(store, out):
    add_run(store.folder, heights(0.111), cohort="a")
    add_run(store.folder, heights(0.333, "widths"), study="mine", package="mine", cohort="b")

    assert "0.111" not in page_of(store, out)


def test_a_failed_run_is_shown_with_a_warning_only_if_none_has_finished(store, out):
    failure = TaskRun("train", "mine:train", None, None, "failed", because="it ran out of memory")
    add_run(store.folder, heights(0.111), status="failed", tasks=[failure])
    alone = page_of(store, out)
    add_run(store.folder, heights(0.222))
    later = add_run(store.folder, heights(0.333), status="failed")

    page = page_of(store, out)

    assert all(text in alone for text in ("0.111", "status failed", "it ran out of memory"))
    assert ("0.222" in page, "0.333" in page) == (True, False)
    assert f"The later run {later}" in page


def test_a_skipped_part_says_why_in_its_own_section(store, out):
    skip = TaskRun("diagnosis", None, None, None, "skipped", because="it needs labels")
    add_run(store.folder, tasks=[skip])

    assert re.search(r"are confused\?</h3>\s*<p>Skipped: it needs labels\.", page_of(store, out))


def test_two_runs_are_compared_by_their_settings_and_values(store, out):
    a = add_run(store.folder, heights(0.25), settings={"rate": 1, "same": 0}, synthetic=True)
    b = add_run(store.folder, heights(0.75), settings={"rate": 2, "same": 0})

    page = page_of(store, out, compare=[a, b])

    assert " differ in rate (1 and 2)." in page
    assert "The intervals are apart for 1 of those, in heights." in page
    row = (out / "tables/compared-heights.csv").read_text().splitlines()[1]
    assert row == "R,mv,0.25,0.24,0.26,0.75,0.74,0.76,0.5,False,Synthetic data (A)."


def test_a_comparison_needs_two_runs_of_its_own(store, out):
    run_id = add_run(store.folder)

    with pytest.raises(UsageError, match="Both names"):
        write_report(store, out, compare=[run_id, run_id[-5:]])
    with pytest.raises(UsageError, match="Drop --run"):
        write_report(store, out, run=run_id, compare=["a", "b"])


def test_a_database_that_a_notebook_holds_is_no_obstacle(store, out):
    add_run(store.folder, heights(0.111))
    write_report(store, out)
    add_run(store.folder, heights(0.333))

    with duckdb.connect(store.database):
        assert "0.333" in page_of(store, out)


@pytest.mark.parametrize("trial", [{}, {"cohort": "ward", "size": "quick"}])
def test_a_later_trial_is_named_and_blanks_no_report(store, out, trial):
    full = add_run(store.folder, heights(0.111), cohort="ward")
    later = add_run(store.folder, heights(0.222), study="mine", **trial)

    page, of_trial = page_of(store, out), page_of(store, out, run=later)

    assert ("0.111" in page, "0.222" in page, f"The later run {later}" in page) == (
        True,
        False,
        True,
    )
    assert ("0.222" in of_trial, full in of_trial) == (True, False)


def test_a_report_names_a_run_of_another_cohort_whose_tables_it_leaves_out(store, out):
    other = add_run(store.folder, {"peaks": [Peak("a", 1.0)]}, cohort="clinic")
    add_run(store.folder, heights(0.111), cohort="ward")

    assert f"Run {other} (core on clinic" in page_of(store, out)


def test_the_command_reads_a_copy_of_the_database(store, out, tmp_path):
    add_run(store.folder, heights(0.123))
    page = page_of(store, out)
    copy = store.database.rename(tmp_path / "copy.duckdb")

    result = CliRunner().invoke(app, ["report", "--store", str(copy), "--out", str(out)])

    assert (result.exit_code, (out / "report.html").read_text(encoding="utf-8")) == (0, page)


def test_a_report_is_private_in_a_folder_that_is_not(store, out):
    add_run(store.folder, heights(0.123))
    out.mkdir()
    out.chmod(0o755)

    write_report(store, out)

    assert {path.stat().st_mode & 0o777 for path in out.rglob("*")} == {0o600, 0o700}
    assert out.stat().st_mode & 0o777 == 0o755


def test_the_findings_lead_the_first_screen_in_words_and_in_a_picture(store, out):
    key = {"experiment": "findings", "metric": "auroc", "subset": "all", "seed": 42}
    rows = [
        Estimate(**key, item=leads + name, leads=leads, class_=name, value=v, low=v - 0.03, high=1)
        for leads, v in (("twelve", 0.93), ("I", 0.84), ("I+II+V2", 0.91))
        for name in ("five superclasses", "NORM", "MI", "STTC", "CD", "HYP", "AF")
    ]
    add_run(store.folder, {"estimates": rows})

    summary = page_of(store, out).partition('id="summary"')[2].partition("<aside>")[0]

    assert "0.930 from twelve leads, 0.910 from I+II+V2 and 0.840 from lead I alone" in summary
    assert 'download="main-findings.pdf"' in summary
