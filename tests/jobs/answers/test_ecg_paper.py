from xml.etree.ElementTree import fromstring

import numpy as np

from leadwise.jobs.answers.ecg_paper import INK, Paper, Pen, Stroke
from leadwise.jobs.answers.sheet import Sheet


def test_a_page_and_a_drawing_show_a_trace_at_the_same_millimetres():
    lead_mv = np.array([0, 1.2, -0.4, 0])
    paper = Paper(lead_mv[None], mm_per_mv=10, seconds=1)
    paper.trace(0, lead_mv, 4, Pen(INK), "II")

    (path,) = fromstring(paper.as_svg("<II>")).findall(f"path[@stroke='{INK}']")
    sheet = Sheet(paper, "", [])
    (line,) = [each for each in sheet.as_figure().axes[0].lines if each.get_label() == "II"]

    down_mm = np.array([point.split(",") for point in path.get("d")[1:].split()], dtype=float)
    np.testing.assert_allclose(down_mm, [(0, 20), (6.25, 8), (12.5, 24), (18.75, 20)])
    np.testing.assert_allclose(line.get_xydata() * [1, -1], down_mm)
    pixels = np.asarray(sheet.as_image().convert("L"))
    columns, rows = np.rint(12 * (down_mm + np.array([6, 12]))).astype(int).T
    assert (pixels[rows, columns] < 50).all()


def test_a_lone_sample_between_gaps_still_has_its_band():
    lead_mv = np.array([np.nan, 0.1, np.nan])
    paper = Paper(np.zeros((1, 1)), mm_per_mv=10, seconds=1)
    paper.trace(0, lead_mv, 4, Pen(INK))
    paper.shade(0, lead_mv - 0.2, lead_mv + 0.2, 4, INK)
    assert len(Sheet(paper, "", []).as_image().getcolors()) == 4  # With white, and two rules.


def test_the_pen_is_lifted_over_a_gap():
    stroke = Stroke(np.arange(6.0), np.array([np.nan, -1, -1, np.nan, -2, -2]), Pen(INK))

    assert 'd="M1.00,1.00 2.00,1.00 M4.00,2.00 5.00,2.00"' in stroke.as_svg()
