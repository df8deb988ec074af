from dataclasses import dataclass, make_dataclass
from decimal import Decimal
from typing import Annotated, Literal

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from leadwise.storage import codec
from leadwise.storage.rows import RowLayout, decode_result, flat_table

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary(),
    lambda inner: (
        st.lists(inner)
        | st.lists(inner).map(tuple)
        | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=8,
)


@dataclass(frozen=True)
class Holder:
    content: object


@dataclass(frozen=True)
class Row:
    """A row."""

    name: Annotated[str, "Its name"]
    split: Literal["train", "test"]
    value: float | None
    labels: tuple[str, ...]
    extra: dict[str, str]


def test_the_bytes_are_those_that_safetensors_writes():
    shapes = [(), (0, 3), (2, 3)]
    arrays = [np.ones(shape, dtype) for dtype in "?bBhHiIqQefd" for shape in shapes]
    data = codec.encode(arrays).data
    assert data == safetensors.numpy.save(safetensors.numpy.load(data))


@given(values)
def test_a_value_comes_back_with_its_types(value):
    assert repr(codec.decode(codec.encode(Holder(value)).data, {})) == repr(Holder(value))


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6.0).reshape(2, 3).T,
        np.zeros((0, 12), np.float32),
        np.array(3),
        np.array([True, False]),
        np.array(["007", "é"]),
        np.arange(3, dtype=">i2"),
    ],
)
def test_an_array_comes_back_whatever_its_layout(array):
    decoded = codec.decode(codec.encode(array).data, {})

    assert decoded.shape == array.shape
    assert decoded.dtype.kind == array.dtype.kind
    assert np.array_equal(decoded, array)


def test_values_that_differ_only_in_type_have_different_bytes():
    alike = [1, 1.0, True, "1", [1], (1,), np.array(1), np.array([1]), np.array([1.0]), b"1"]

    assert len({codec.encode(value).data for value in alike}) == len(alike)


def test_a_value_that_would_need_pickle_is_refused_by_name():
    with pytest.raises(TypeError, match="Cannot store a set"):
        codec.encode([{1}])


def test_stored_bytes_cannot_name_anything_but_a_dataclass():
    with pytest.raises(TypeError, match="not a dataclass"):
        codec.find_type("subprocess:Popen", {})


def test_rows_come_back_as_they_were():
    rows = [
        Row("007", "test", None, ("MI",), {"site": "a"}),
        Row("", "train", 1.5, (), {"site": "b"}),
    ]

    assert decode_result(RowLayout.of(list[Row]).encode(rows), {}) == rows
    assert decode_result(RowLayout.of(Row).encode(rows[0]), {}) == rows[0]
    assert decode_result(RowLayout.of(list[Row]).encode([]), {}) == []


def test_spread_columns_never_replace_others():
    row = Row("a", "test", 1.0, (), {"Name": "b", "study": "c", "age": "d"})

    (shown,) = flat_table(RowLayout.of(Row).encode(row)).to_pylist()

    assert (shown["name"], shown["extra_Name"], shown["extra_study"], shown["age"]) == tuple("abcd")


def test_a_value_of_the_wrong_type_names_its_column():
    with pytest.raises(TypeError, match="Column value"):
        RowLayout.of(Row).encode(Row("a", "test", "high", (), {}))


def through_a_column(hint, value):
    row_type = make_dataclass("One", [("n", hint)])
    (row,) = flat_table(RowLayout.of(row_type).encode(row_type(value))).to_pylist()
    return row.get("n", row)


@pytest.mark.parametrize(
    ("hint", "value", "problem"),
    [
        (int, 2.7, r"Column n is int, and cannot hold 2\.7\. Annotate the field as float"),
        (int | None, np.float32(2.5), r"cannot hold 2\.5"),
        (int, Decimal("2.7"), "cannot hold Decimal"),
        (int | None, float("nan"), "Give None for no value"),
        (int, float("inf"), "cannot hold inf"),
        (int, np.True_, "cannot hold True"),
        (int, 2**63, "an int of 64 bits"),
        (int, np.uint64(2**63), "an int of 64 bits"),
        (float, 2**53 + 1, "cannot hold 9007199254740993"),
        (bool, 0.3, "Make it True or False"),
        (str, 7, r"Convert it with str\(\)"),
        (Literal["train", "test"], "tset", "one of 'train', 'test', and cannot hold 'tset'"),
        (Literal[1, 2], 2.7, r"cannot hold 2\.7"),
        (tuple[int, ...], (1, 2.7), r"cannot hold 2\.7"),
        (list[int] | None, np.array([2.7]), r"cannot hold 2\.7"),
        (tuple[str, ...], "MI", r"cannot hold 'MI'\. Give even one item as \(item,\)"),
        (tuple[str, ...], {"MI", "CD"}, "a tuple or a list"),
        (dict[str, int], {"age": 2.7}, r"Column age is int, and cannot hold 2\.7"),
        (dict[str, int], {1: 2}, "keys are text"),
    ],
)
def test_a_value_that_its_column_would_change_is_refused_with_the_fix(hint, value, problem):
    with pytest.raises(TypeError, match=problem):
        through_a_column(hint, value)


@pytest.mark.parametrize(
    ("hint", "value", "stored"),
    [
        (int, 2.0, 2),
        (int, np.int8(2), 2),
        (float, 2, 2.0),
        (float, np.array(0.5, np.float32), 0.5),
        (bool, np.True_, True),
        (Literal["a"] | None, np.str_("a"), "a"),
        (tuple[int, ...], np.arange(2.0), [0, 1]),
        (dict[str, object], {"age": np.int64(60)}, {"age": 60}),
    ],
)
def test_a_value_that_loses_nothing_is_stored_in_its_columns_type(hint, value, stored):
    assert repr(through_a_column(hint, value)) == repr(stored)
