import re

import pytest

from leadwise.jobs.report import glossary_terms
from leadwise.jobs.reporting.blocks import Finding, KeyResult, Note, ReportTable
from leadwise.jobs.reporting.estimates import ReportedEstimate
from leadwise.jobs.reporting.glossary import Glossary
from leadwise.jobs.reporting.page import write_folder
from leadwise.jobs.reporting.sections import Document, WrittenChapter
from tests.support.browser import PHONE, chromium, opened

SCORE = ReportedEstimate(value=0.123, low=0.1, high=0.2)
PRINTED_WIDTH_PX = 688  # Of A4, inside the margins.


def scores(name, n_columns, n_rows=10):
    titles = ["Model", "Class", *(f"Score {n}" for n in range(n_columns))]
    rows = [["dipole", f"class {n}", *[SCORE] * n_columns] for n in range(n_rows)]
    return ReportTable(name, "Scores.", titles, rows)


def page_of(folder, sections):
    chapters = [WrittenChapter("Chapter", sections)]
    document = Document(title="Study", data=[], runs=[], marks=(), chapters=chapters)
    return write_folder(document, dict, Glossary(glossary_terms()), folder)


def text_of(folder, *blocks):
    page = page_of(folder, {"Section": list(blocks)}).read_text("utf-8")
    return " ".join(re.sub("<[^>]*>", "", page.partition("<body>")[2]).split())


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("MI, then MI.", "MI (myocardial infarction), then MI."),
        ("Error (RMSE) is low.", "Error (RMSE, root mean squared error) is low."),
        ("RMSE (mV) is low.", "RMSE (root mean squared error; mV) is low."),
        ("Half of OLS's.", "Half of OLS&#39;s (ordinary least squares)."),
        ("Myocardial infarction, or MI.", "Myocardial infarction, or MI."),
    ],
)
def test_an_abbreviation_is_spelt_out_where_it_first_appears(tmp_path, given, shown):
    assert shown in text_of(tmp_path, Note(given))


def test_a_table_has_a_key_and_one_that_is_folded_spells_for_itself_alone(tmp_path):
    folded = ReportTable("a", "Folded.", ["Class"], [["AF"]], folded=True)
    shown = ReportTable("b", "Open.", ["Class"], [["CD"]])

    text = text_of(tmp_path, folded, shown, Note("AF and CD."))

    assert "AF: atrial fibrillation or flutter." in text
    assert "Open. CD: conduction disturbance." in text
    assert "AF (atrial fibrillation or flutter) and CD." in text


def test_the_first_screen_has_the_five_results_of_lowest_rank(tmp_path):
    text = text_of(tmp_path, *(KeyResult(f"Result {n}.", rank=n) for n in range(7, 0, -1)))

    assert re.findall(r"Result (\d)", text) == list("12345")


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def questions(folder, n_questions):
    sections = {
        f"Question {n}": [Finding(f"Answer {n}."), scores(f"a {n}", 4 + n % 4), scores(f"b {n}", 5)]
        for n in range(n_questions)
    }
    return page_of(folder, sections | {"Too wide": [scores("too wide", 12)]})


def test_a_long_report_prints_in_30_pages_and_says_where_the_rest_is(browser, tmp_path):
    with opened(
        browser, questions(tmp_path, 70), {"width": PRINTED_WIDTH_PX, "height": 900}
    ) as page:
        page.emulate_media(media="print")
        widths = page.locator("table").evaluate_all("all => all.map(t => t.offsetWidth)")
        text, pdf = page.inner_text("main"), page.pdf(format="Letter")

    assert 20 <= len(re.findall(rb"/Type /Page\b", pdf)) <= 30
    assert 0 < max(widths) <= PRINTED_WIDTH_PX
    assert all(f"Answer {n}." in text for n in range(70))
    assert "Not printed, but in report.html: tables/too-wide." in text
    assert len(re.findall("tables/", text)) == widths.count(0)


def test_row_labels_stay_in_view_on_a_phone(browser, tmp_path):
    with opened(browser, questions(tmp_path, 4), PHONE) as page:
        frame = page.locator(".scroll").last
        assert frame.evaluate("frame => { frame.scrollLeft = 9999; return frame.scrollLeft }") > 300
        label = frame.locator("td").first

        assert label.bounding_box()["x"] == pytest.approx(frame.bounding_box()["x"], abs=1)
        assert label.evaluate("cell => getComputedStyle(cell, '::after').content") == '"class 0"'
