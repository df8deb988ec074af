import numpy as np
import pytest

from leadwise.tasks.errors import InputError
from leadwise.tasks.io.delimited import find_table, parse_numbers
from leadwise.tasks.io.source import decode


def table_of(text):
    return find_table(text, lambda cells: "path" in cells)


def test_cells_stay_text_and_keep_their_line_numbers():
    table = table_of('My cohort;;\r\n\r\npath; id ;x\r\na,b;007\r\n;;\r\n"c\nd";"0;8";z;\r\n')

    assert table.columns == ("path", "id", "x")
    assert list(table.rows()) == [(4, ["a,b", "007", ""]), (6, ["c\nd", "0;8", "z"])]


def test_runs_of_empty_rows_are_counted_but_not_within_quotes():
    table = table_of("path,id\n" + '\n ,\n"",""\n' * 1000 + '"",7\n\n\n"a\n\n\nb",8\n\n\n, ')

    assert list(table.rows()) == [(3002, ["", "7"]), (3005, ["a\n\n\nb", "8"])]


def test_a_line_of_one_cell_that_starts_with_a_hash_is_a_comment():
    table = table_of("path,id\n# Site A\n# in 2020\n# 1.hea,7\n# The end")

    assert list(table.rows()) == [(4, ["# 1.hea", "7"])]


def test_a_lone_column_is_not_split():
    assert list(table_of("path\na,b;c\n").rows()) == [(2, ["a,b;c"])]


def test_text_without_the_header_has_no_table():
    assert table_of("a,b\n1,2\n") is None


def test_an_unclosed_quote_does_not_swallow_the_rows_below():
    with pytest.raises(InputError, match=r"line 2.* quote"):
        list(table_of('path,id\na,"1\nb,2\nc,3\n').rows())


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0,125", "1,250", ""], [0.125, 1.25, np.nan]),
        (["1.250", "2.5"], [1.25, 2.5]),
        (["1.250", "1.234,5"], [1250, 1234.5]),
        (["1,250", "1,234.5"], [1250, 1234.5]),
        (["1,5E-03", "−2"], [0.0015, -2]),
    ],
)
def test_a_column_shows_its_decimal_mark(cells, expected):
    np.testing.assert_array_equal(parse_numbers(cells), expected)


@pytest.mark.parametrize("cells", [["1,000"], ["4.096", "200"], ["0.5", "0,5"], ["1_0"], ["ten"]])
def test_a_doubtful_number_is_refused(cells):
    with pytest.raises(InputError):
        parse_numbers(cells)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_valid_unicode_is_never_taken_for_a_code_page(encoding):
    text = "path,site\nKöln,MI\nZoë,Иван\n007,№\n"

    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("text", ["", "µV", "path,site\na,Köln – Süd €\n"])
def test_other_text_is_windows_1252(text, caplog):
    assert decode(text.encode("cp1252")) == text
    assert not caplog.records
