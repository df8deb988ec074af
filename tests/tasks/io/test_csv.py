import csv

import numpy as np
import pytest

from leadwise.tasks.io.formats import columns, text_rows
from leadwise.tasks.io.read import skim
from leadwise.tasks.io.recording import ReadOptions
from leadwise.tasks.leads.standard import LEADS
from tests.support.recording_files import (
    COUNTS,
    EIGHT_COUNTS,
    PATIENT,
    assert_reads_as_written,
    read,
    refusal,
)

TITLES = [["Sampling rate (Hz): 500"], ["Unit: µV"]]
IN_MV = [f"{lead} (mV)" for lead in LEADS]
ROWS = COUNTS.T.tolist()
TIMES_S = np.arange(len(ROWS)) / 500


def save(folder, rows, encoding="utf-8", name="a.csv", **dialect):
    with (folder / name).open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return folder / name


def timed(heading, times):
    rows = ([time, *row] for time, row in zip(times, (COUNTS.T / 1000).tolist(), strict=True))
    return [[heading, *IN_MV], *rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_any_encoding_delimiter_and_line_end(tmp_path, encoding, delimiter, newline):
    rows = [*TITLES, LEADS, *ROWS]

    assert_reads_as_written(
        save(tmp_path, rows, encoding, delimiter=delimiter, lineterminator=newline)
    )


@pytest.mark.parametrize("delimiter", ",;\t")
def test_decimal_commas(tmp_path, delimiter):
    rows = [[str(cell).replace(".", ",") for cell in row] for row in timed("Time", TIMES_S)]

    assert_reads_as_written(save(tmp_path, rows, delimiter=delimiter))


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("mark", [",", ".", "\u00a0", "'"])
def test_thousands_marks_are_not_taken_for_decimals(tmp_path, delimiter, mark):
    rows = [[f"{cell:,}".replace(",", mark) for cell in row] for row in ROWS]
    path = save(tmp_path, [*TITLES, LEADS, *rows], delimiter=delimiter)

    if (delimiter, mark) == (",", "."):  # Between commas, a point is always decimal.
        assert np.abs(read(path).signal_mv).max() < 1
    else:
        assert_reads_as_written(path)


def test_numbers_that_read_two_ways_are_refused(tmp_path):
    rows = [[f"{cell + 5000:,}" for cell in row] for row in ROWS]

    assert "thousands or a decimal" in refusal(
        save(tmp_path, [*TITLES, LEADS, *rows], delimiter=";")
    )


@pytest.mark.parametrize(
    "rows",
    [
        [["sep=,"], [], *TITLES, [""] * 12, LEADS, [], *ROWS[:9], [""] * 12, *ROWS[9:], [], []],
        [[f"{PATIENT}, lead II", "II"], *TITLES, LEADS, *ROWS],
        [
            *TITLES,
            ["", *LEADS, "Note", ""],
            *([at, *row, "a, b", ""] for at, row in enumerate(ROWS)),
        ],
        [*TITLES, [f" {lead} " for lead in LEADS], *([f" {c} " for c in row] for row in ROWS)],
        [*TITLES, LEADS, *([str(cell).replace("-", "−") for cell in row] for row in ROWS)],
        [TITLES[0], [f"'{lead}'" for lead in LEADS], ["'uV'"] * 12, *ROWS],
        [TITLES[0], [f"{lead}_uV" for lead in LEADS], ["-"] * 12, *ROWS],
        [*TITLES, [f"{lead} [raw]" for lead in LEADS], *ROWS],
        [*TITLES, *ROWS],
        [*TITLES, range(12), *ROWS],
        [*TITLES, *EIGHT_COUNTS.T.tolist()],
        [*TITLES, *([*row, ""] for row in ROWS)],
        [TITLES[0], ["Leads", *LEADS], TITLES[1], LEADS, *ROWS],
        [*TITLES, ["Leads", *LEADS], LEADS, *ROWS],
    ],
    ids=[
        "gaps",
        "title",
        "extras",
        "padded",
        "minus",
        "units",
        "dashes",
        "remarks",
        "unnamed",
        "numbered",
        "eight",
        "trailing delimiter",
        "leads among the titles",
        "leads just above the names",
    ],
)
def test_untidy_layouts_give_the_same_signal(tmp_path, rows):
    assert_reads_as_written(save(tmp_path, rows))


def test_excel_s_unicode_text(tmp_path):
    assert_reads_as_written(save(tmp_path, timed("t", TIMES_S), "utf-16", "a.txt", delimiter="\t"))


@pytest.mark.parametrize("header", ["", " ".join(LEADS)])
def test_numpy_s_savetxt(tmp_path, header):
    np.savetxt(tmp_path / "a.csv", COUNTS.T, header=header)

    assert_reads_as_written(tmp_path / "a.csv", rate_hz=500, units_per_mv=1000)


def test_a_single_lead(tmp_path):
    recording = read(save(tmp_path, [*TITLES, ["Lead II"], *COUNTS[1:2].T.tolist()]))

    assert recording.leads == ("II",)
    np.testing.assert_allclose(recording.signal_mv[1], COUNTS[1] / 1000)


@pytest.mark.parametrize(
    "titles",
    [
        [["Sampling Rate (Hz): 500"], ["Gain (digit/millivolt): 1000 "]],
        [["Sample rate", 500, "", ""], ["units_per_mv", 1000, "", ""]],
        [["fs = 0,5 kHz; resolution 1 µV/LSB"]],
        [["Rate: 72"], ["Gain: 10 mm/mV"], ["Rate: 500 Hz, 1 000 counts per mV"]],
    ],
)
def test_titles_give_the_rate_and_unit(tmp_path, titles):
    assert_reads_as_written(save(tmp_path, [*titles, LEADS, *ROWS]))


def test_a_heart_rate_or_paper_gain_is_not_taken_for_the_signal_s(tmp_path):
    titles = [["Heart rate: 72"], ["Rate: 72"], ["Filter frequency: 150 Hz"], ["Gain: 10 mm/mV"]]

    message = refusal(save(tmp_path, [*titles, LEADS, *ROWS]))

    assert "--rate" in message
    assert "--units-per-mv" in message


@pytest.mark.parametrize(
    ("heading", "times", "rate_hz"),
    [
        ("Time (s)", TIMES_S + 12.5, 500),
        ("time_ms", np.arange(200), 1000),
        ("Elapsed time", np.arange(200) * 4, 250),
        ("seconds", np.round(np.arange(200) / 257, 3), 257),
    ],
)
def test_a_time_column_gives_the_rate(tmp_path, heading, times, rate_hz):
    assert_reads_as_written(save(tmp_path, timed(heading, times)), COUNTS, rate_hz)


@pytest.mark.parametrize("times", [range(200), [f"10:00:{time:06.3f}" for time in TIMES_S]])
def test_sample_numbers_and_clock_times_give_no_rate(tmp_path, times):
    path = save(tmp_path, timed("time", times))

    assert "--rate" in refusal(path)
    assert read(path, rate_hz=250).rate_hz == 250


def test_minutes_are_not_taken_for_seconds(tmp_path):
    assert "--rate" in refusal(save(tmp_path, timed("Time (min)", TIMES_S / 60)))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (timed("time", TIMES_S[::-1]), "even steps"),
        (timed("time", TIMES_S - (TIMES_S > 0.2)), "even steps"),
        ([TITLES[0], *timed("time", 2 * TIMES_S)], "title says 500 Hz, but its times say 250"),
        ([*TITLES, LEADS, *ROWS, [1, PATIENT, *range(10)]], "line 204, column 2 is not a number"),
        ([*TITLES, LEADS, ROWS[0], ["#DIV/0!"] * 12], "line 5, column 1 is not a number"),
        ([*TITLES, LEADS, *ROWS, range(24)], "line 204 has more cells"),
        ([["Leads", *LEADS], *TITLES, LEADS, *ROWS, range(24)], "line 205 has more cells"),
        ([*TITLES, [f"ch{at}" for at in range(12)], *ROWS], "none of its 12 channels is named"),
        ([[lead, *range(300)] for lead in LEADS], "Give each lead a column"),
        ([["Lead I Lead II"], ["1 2"], ["3 4"]], "do not pair up"),
        ([LEADS], "no signal"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(tmp_path, rows, cause):
    assert cause in refusal(save(tmp_path, rows))


@pytest.mark.parametrize("blank", ["", "NaN", "#N/A"])
def test_a_blank_column_is_a_missing_lead(tmp_path, blank):
    rows = [*TITLES, LEADS, *([*row[:11], blank] for row in ROWS)]

    assert read(save(tmp_path, rows)).leads == LEADS[:11]


def stored(path):
    channels = skim(path).source(ReadOptions()).channels()
    return [each.stored for each in channels if each.label]


@pytest.mark.parametrize("how", ["empty cells", "one column", "times"])
@pytest.mark.parametrize("block_bytes", [400, 10**6])
def test_lost_samples_are_a_gap_in_a_file_of_any_length(tmp_path, monkeypatch, how, block_bytes):
    monkeypatch.setattr(text_rows, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(columns, "_TIMES_AT_ONCE", block_bytes // 5)
    expected = COUNTS[: 1 if how == "one column" else 12] / 1000
    expected[:, 70:90] = np.nan
    rows = [IN_MV[: len(expected)], *np.where(np.isnan(expected), "", expected).T.tolist()]
    if how == "times":
        rows = timed("time", TIMES_S)
        del rows[71:91]

    leads = stored(save(tmp_path, [*rows, [""] * 12, [""] * 12]))

    np.testing.assert_array_equal([lead[:] for lead in leads], expected)
    np.testing.assert_array_equal([lead[80:150] for lead in leads], expected[:, 80:150])


def test_comments_and_blank_cells_keep_the_rows_of_a_long_file_in_place(tmp_path, monkeypatch):
    monkeypatch.setattr(text_rows, "BLOCK_BYTES", 400)
    rows = [IN_MV, *ROWS[:50], ["# a note"], [], *ROWS[50:99], ["NA"] * 12, *ROWS[100:]]
    expected = np.where(np.arange(len(ROWS)) == 99, np.nan, COUNTS)

    leads = stored(save(tmp_path, rows))

    np.testing.assert_array_equal([lead[40:160] for lead in leads], expected[:, 40:160])


@pytest.mark.parametrize("block_bytes", [text_rows.BLOCK_BYTES, 9_000])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        *[(b"I,II\n" + line * 30_000, "no signal") for line in (b"\n", b",\n", b" \n", b"# a\n")],
        (b"1.5," * 30_000, "line 1 is too long"),
        (b"PK\x03\x04\0\0xl/workbook" + bytes(range(256)) * 100, "workbook"),
    ],
    ids=["blank", "commas", "spaces", "comments", "endless", "binary"],
)
def test_a_file_with_no_samples_says_what_it_is(tmp_path, monkeypatch, data, cause, block_bytes):
    monkeypatch.setattr(text_rows, "BLOCK_BYTES", block_bytes)
    (tmp_path / "a.csv").write_bytes(data)

    assert cause in refusal(tmp_path / "a.csv")


@pytest.mark.parametrize("blank", [0, ""])
@pytest.mark.parametrize("n_parts", [2, 4])
def test_a_printed_page_s_layout_is_refused(tmp_path, blank, n_parts):
    is_shown = np.arange(200) * n_parts // 200 == np.arange(12)[:, None] * n_parts // 12
    is_shown[1] = True  # The rhythm strip.
    rows = np.where(is_shown, COUNTS.astype(object), blank).T.tolist()

    assert "not recorded at the same time" in refusal(save(tmp_path, [*TITLES, LEADS, *rows]))


@pytest.mark.parametrize("block_bytes", [text_rows.BLOCK_BYTES, 9_000])
@pytest.mark.parametrize("ids", [(7, 8), ("a7", PATIENT)])
def test_recordings_one_under_another_are_refused(tmp_path, monkeypatch, ids, block_bytes):
    monkeypatch.setattr(text_rows, "BLOCK_BYTES", block_bytes)
    rows = [[*row, each] for each in ids for row in 4 * ROWS]

    assert "several recordings" in refusal(save(tmp_path, [*TITLES, [*LEADS, "ecg_id"], *rows]))


@pytest.mark.parametrize("id_of", [lambda at: 7, lambda at: at, lambda at: "" if at > 1 else 7])
def test_an_id_of_one_recording_or_of_its_samples_is_passed_over(tmp_path, id_of):
    rows = ([*row, id_of(at)] for at, row in enumerate(ROWS))

    assert_reads_as_written(save(tmp_path, [*TITLES, [*LEADS, "id"], *rows]))


@pytest.mark.parametrize(
    ("first", "line"),
    [(["0.1O"], 1), (["#REF!"], 1), (["－０．１"], 1), (["1", "2x"], 2), (["1", "2", "lost"], 3)],
)
def test_a_damaged_first_sample_is_no_title(tmp_path, first, line):
    path = save(tmp_path, [[cell] for cell in (*first, *COUNTS[1])])

    assert f"line {line}, column 1" in refusal(path, channels="II", rate_hz=500, units_per_mv=1)


def test_a_damaged_first_row_is_no_header(tmp_path):
    path = save(tmp_path, [["?", *range(-20, -9)], *ROWS])

    assert "line 1, column 1" in refusal(path, rate_hz=500, units_per_mv=1000)


def test_blank_first_samples_keep_their_time(tmp_path):
    path = save(tmp_path, [[cell] for cell in (*["NA"] * 50, *COUNTS[1])])

    recording = read(path, channels="II", rate_hz=500, units_per_mv=1000, start_s=0.1)

    np.testing.assert_allclose(recording.signal_mv[1], COUNTS[1] / 1000)


@pytest.mark.parametrize("order", "CF")
def test_leads_one_under_another_are_refused(tmp_path, order):
    names = np.repeat([["I"], ["II"]], len(ROWS), axis=1).ravel(order)
    rows = zip(COUNTS[:2].ravel(order), names, strict=True)

    message = refusal(save(tmp_path, [*TITLES, ["value", "lead"], *rows]), channels="II")

    assert "its leads lie one under another" in message


def test_columns_numbered_from_one_are_no_sample(tmp_path):
    assert_reads_as_written(save(tmp_path, [*TITLES, range(1, 13), *ROWS]))


def test_a_column_of_ids_is_no_channel(tmp_path):
    path = save(tmp_path, [*TITLES, ["record_id", "ECG"], *([7, each] for each in COUNTS[1])])

    np.testing.assert_allclose(read(path, channels="II").signal_mv[1], COUNTS[1] / 1000)
