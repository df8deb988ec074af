import csv
import io
import math
import shutil
import subprocess
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from leadwise.jobs.reporting.blocks import ReportTable
from leadwise.jobs.reporting.estimates import ReportedEstimate
from leadwise.jobs.reporting.exports import FORMATS, as_csv, as_latex, as_markdown
from leadwise.jobs.reporting.figure_files import Renderer, as_svg, drawing_workers, render
from leadwise.jobs.reporting.painting import lay_out, paint
from leadwise.jobs.reporting.plots import dot_plot, heat_map, line_plot
from leadwise.jobs.reporting.style import house_style, looks, panels
from leadwise.jobs.reporting.tables import OutOf, Share, Span
from leadwise.jobs.reporting.text_tables import write_csv

SCORE = ReportedEstimate(value=0.123456789, low=0.1, high=0.2)
AWKWARD = ["$\\frac{$ & <b>", "_hidden\x01", "心电"]


def table(*names):
    return ReportTable("t", "Scores.", ["Class", "Score"], [[name, SCORE] for name in names])


def test_csv_keeps_every_digit_and_splits_intervals():
    scores = ReportTable(
        "t", "", ["Class", "Score"], [["a", SCORE], ["b", ReportedEstimate(value=math.nan)]]
    )

    assert list(csv.reader(io.StringIO(as_csv(scores, "")))) == [
        ["Class", "Score", "Score, low", "Score, high"],
        ["a", "0.123456789", "0.1", "0.2"],
        ["b", "", "", ""],
    ]


def test_csv_holds_plain_numbers_for_shares_counts_and_ranges():
    cells = ReportTable(
        "t", "", ["Wins", "Tied", "Given"], [[Share(0.75), OutOf(4, 7), Span(-1, 2)]]
    )

    assert as_csv(cells, "").splitlines() == [
        'Wins,Tied,"Tied, of",Given,"Given, low","Given, high"',
        "0.75,4,7,,-1,2",
    ]
    assert "| 75% | 4 of 7 | −1 to 2 |" in as_markdown(cells, "")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on PATH")
def test_latex_tables_fit_the_text_width(tmp_path):
    titles = ["Leads", "Why", *(f"Mean AUROC of model {n}" for n in range(9))]
    row = ["I+II+V1+V2+V3+V4+V5+V6", "a long reason " * 12 + "W" * 60, *[SCORE] * 9]
    tables = [as_latex(ReportTable("t", "Wide.", titles, [row] * n), "") for n in (1, 50)]
    packages = tables[0].splitlines()[0].removeprefix("% ")
    text = (
        rf"\documentclass{{article}}{packages}\begin{{document}}{''.join(tables)}\end{{document}}"
    )
    (tmp_path / "t.tex").write_text(text, encoding="utf-8")

    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "t.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout

    assert b"Overfull" not in log
    assert sum(each.count("0.123") for each in tables) == 9 * 51


def test_figures_are_the_same_whichever_process_draws_them(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    with house_style():
        points = [SimpleNamespace(item="a", model="m", value=2.0)]
        here, there, unpicklable = (dot_plot(points, x_label="x", log=True) for _ in range(3))
    unpicklable.rows = (each for each in points)

    with drawing_workers() as workers:
        renderer = Renderer(workers)
        renderer.add(there, "")
        renderer.add(unpicklable, "")
        workers.submit(int).result()
        files = renderer.finish()

    assert not there.texts  # This process wrote no stamp on it.
    expected = render(here, "")
    for canvas in (there, unpicklable):
        assert [files[id(canvas)][s] for s in ("pdf", "png")] == [expected["pdf"], expected["png"]]


def test_one_painting_gives_what_savefig_gives_in_each_format():
    def figure():
        canvas, (first, second) = panels(2, height_in=1.5)
        first.plot([0, 1, 2], [0, 3, 1], "o--")
        first.fill_between([0, 2], 0, 9, alpha=0.3)
        first.scatter([0.5, 1], [1, 1.5], s=200)
        first.set(ylim=(0, 2), ylabel="Clipped")
        canvas.colorbar(second.pcolormesh([[0, 1], [2, 3]]))
        second.pcolormesh([[3, 0], [1, 2]], shading="gouraud")
        lay_out(canvas)
        return canvas

    with house_style():
        files = paint(canvas := figure(), canvas.bbox_inches.frozen())
        svg = as_svg(plain := figure())
        plain.savefig(png := io.BytesIO(), dpi=300)

    def shapes(drawing):
        return [(each.tag, each.get("d")) for each in ElementTree.fromstring(drawing).iter()]

    ours, theirs = (Image.open(each) for each in (io.BytesIO(files["png"]), png))
    blurred = [np.array(each.convert("RGB").reduce(15), float) for each in (ours, theirs)]
    assert shapes(files["svg"]) == shapes(svg)
    assert (ours.size, ours.info["dpi"]) == (theirs.size, theirs.info["dpi"])
    assert np.abs(np.subtract(*blurred)).mean() < 1
    assert b"/Subtype /Image" in files["pdf"]


def test_a_pdf_keeps_the_font_that_a_figure_asks_for():
    with house_style():
        canvas, (ax,) = panels(height_in=1)
        ax.set_axis_off()
        ax.text(0, 0, "Code", family="monospace")
    assert b"DejaVuSansMono" in render(canvas, "")["pdf"]


def test_a_label_is_no_formula_in_a_spreadsheet():
    assert as_csv(table("=1+1"), "").splitlines()[1].startswith("'=1+1,")


def test_a_label_is_no_markup_in_markdown():
    line = as_markdown(table("a|b *c*\n<i>"), "").splitlines()[-1]

    assert line == r"| a\|b \*c\*\\n\<i\> | 0.123 (0.100 to 0.200) |"


def test_a_label_is_no_command_in_latex():
    text = as_latex(table(r"[\input{x}] 5% & $y_1$ η̃"), "")

    assert r"{[}\textbackslash{}input\{x\}{]} 5\% \& \$y\_1\$ $\tilde\eta$ & 0.123" in text


def test_a_command_keeps_its_hyphens_and_backticks_in_latex():
    assert r"\textasciigrave{}-{}-set a--b" in as_latex(table("`--set a–b"), "")


def test_a_long_latex_table_breaks_across_pages():
    assert r"\begin{longtable}" in as_latex(table(*map(str, range(60))), "")
    assert r"\begin{longtable}" not in as_latex(table("a"), "")


@pytest.mark.parametrize("write", FORMATS.values())
def test_every_format_carries_the_stamp(write):
    assert "Synthetic data." in write(table("a"), "Synthetic data.")


@pytest.mark.parametrize(
    "plot",
    [
        lambda points: dot_plot(points, rows="name", series="name", x_label="x", log=True),
        lambda points: line_plot(points, x="x", series="name", x_label="x", y_label="y"),
        lambda points: heat_map(points, rows="name", columns="x", label="y", centre=0),
    ],
)
def test_figures_show_labels_as_they_are_and_carry_the_stamp(plot):
    points = [SimpleNamespace(name=name, x=x, value=10.0**x) for x, name in enumerate(AWKWARD)]
    with house_style():
        canvas = plot([*points, SimpleNamespace(name="absent", x=5, value=None)])

    files = render(canvas, "Quick run.")

    texts = {text.strip() for text in ElementTree.fromstring(files["svg"]).itertext()}
    assert {"$\\frac{$ & <b>", "_hidden", "心电", "Quick run."} <= texts
    assert not any("mathdefault" in text for text in texts)
    assert files["pdf"].startswith(b"%PDF")
    assert files["png"].startswith(b"\x89PNG")


def test_a_fixed_series_looks_the_same_whatever_else_is_drawn():
    with house_style(["dipole", "graph47"]):
        alone, crowded = looks(["graph47"]), looks(["a", "b", "graph47"])

    assert alone["graph47"] == crowded["graph47"]
    assert len({look["color"] for look in crowded.values()}) == 3


def test_a_carriage_return_starts_no_row_of_csv():
    text = io.StringIO(newline="")
    write_csv(["id"], [["x\r=1+1"], ["y"]], text)
    assert text.getvalue() == 'id\n"x\r=1+1"\ny\n'
