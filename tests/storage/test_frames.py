import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from leadwise import task
from leadwise.storage import codec
from leadwise.storage.rows import RowLayout, flat_table
from tests.support.stores import computed, query, run_calls

DAYS = pd.date_range("2026-03-28", periods=3, name="day")
MIXED = pd.DataFrame(
    {
        "small": np.array([1, 2, 3], np.int8),
        "single": np.array([0.5, np.nan, np.inf], np.float32),
        "flag": [True, False, True],
        "text": ["007", None, "é"],
        "count": pd.array([1, None, 2**60 + 1], "Int64"),
        "maybe": pd.array([True, None, False], "boolean"),
        "arrow": pd.array([1.5, None, 2], "float64[pyarrow]"),
        "grade": pd.Categorical(["b", None, "a"], ["b", "a", "unused"], ordered=True),
        "code": pd.Categorical([3, 1, 3]),
        "age": pd.cut([20, 50, np.nan], [0, 40, 80]),
        "at": pd.to_datetime(
            ["2026-01-01 00:00:00.000000001", None, "2026-01-02"], format="ISO8601"
        ),
        "local": DAYS.tz_localize("Europe/London"),
        "offset": DAYS.tz_localize("+02:00").as_unit("s"),
        "wait": pd.to_timedelta([1, None, 3], "s"),
        "month": DAYS.to_period("M"),
        "born": [datetime.date(1950, 1, 1), None, datetime.date(2000, 2, 29)],
        "labels": [("MI",), (), ("MI", "CD")],
    }
)


def again(value):
    return codec.decode(codec.encode(value).data, {})


@pytest.mark.parametrize(
    "frame",
    [
        MIXED,
        MIXED[:0],
        MIXED[::-2],
        MIXED.set_index(DAYS),
        MIXED.set_index(["text", "grade"]),
        MIXED.set_index("age"),
        MIXED.set_index("month"),
        MIXED.groupby("code")[["small"]].agg(["mean", "max"]),
        pd.DataFrame(),
        pd.DataFrame(index=["a", "b"]),
        pd.DataFrame(np.eye(2)),
        pd.DataFrame([[1, "a"]], columns=["twice", "twice"], index=[(1, 2)]),
        pd.DataFrame(
            {"any": [1, "a", pd.NA, pd.NaT, DAYS[0]], "text": list("abcde")}, dtype=object
        ),
    ],
)
def test_a_frame_comes_back_with_its_index_and_types(frame):
    pd.testing.assert_frame_equal(again(frame), frame, check_exact=True, check_index_type=True)
    assert codec.encode(again(frame)).data == codec.encode(frame).data


@pytest.mark.parametrize("name", MIXED)
def test_a_series_comes_back(name):
    series = MIXED.set_index(DAYS)[name]
    pd.testing.assert_series_equal(again(series), series, check_exact=True)


def test_equal_frames_give_equal_bytes_however_they_were_made():
    hidden = pd.arrays.IntegerArray(np.array([1, 99]), np.array([False, True]))
    one = pd.DataFrame({"a": [1.0, -np.nan], "b": hidden, "c": ["x", "y"]})
    rows = [{"a": [1.0], "b": pd.array([1]), "c": ["x"]}]
    rows += [{"a": [np.nan], "b": pd.array([None], "Int64"), "c": ["y"]}]
    other = pd.concat(map(pd.DataFrame, rows), ignore_index=True)

    assert codec.encode(one).data == codec.encode(other).data
    assert codec.encode(one).data != codec.encode(one.astype({"c": "category"})).data


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.cfloat, torch.bool])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3), (3, 1)])
def test_a_tensor_comes_back_whatever_its_type_and_layout(dtype, shape):
    tensor = torch.rand(shape, generator=torch.manual_seed(0)).to(dtype).t().conj()
    torch.testing.assert_close(again(tensor), tensor, rtol=0, atol=0)
    assert codec.encode(tensor).data == codec.encode(tensor.resolve_conj().contiguous()).data


@pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU")
def test_a_tensor_on_a_gpu_gives_the_bytes_of_its_copy_on_the_cpu():
    tensor = torch.arange(6, dtype=torch.bfloat16).reshape(2, 3).T
    assert codec.encode(tensor.cuda()).data == codec.encode(tensor).data


def test_training_goes_on_from_stored_states_as_if_it_had_not_stopped():
    def make():
        layers = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
        return layers, torch.optim.AdamW(layers.parameters())

    def step(layers, optimiser):
        optimiser.zero_grad()
        layers(torch.eye(2)).pow(3).sum().backward()
        optimiser.step()

    first, second = make(), make()
    step(*first)
    for stopped, resumed in zip(first, second, strict=True):
        resumed.load_state_dict(again(stopped.state_dict()))
    step(*first)
    step(*second)

    torch.testing.assert_close(second[0].state_dict(), first[0].state_dict(), rtol=0, atol=0)
    assert again(first[0].state_dict())._metadata == first[0].state_dict()._metadata


@pytest.mark.parametrize(
    ("value", "fix"),
    [
        (torch.nn.Linear(1, 1), "Use its state_dict"),
        (torch.eye(2).to_sparse(), "Make it a plain one"),
        (pd.Series([{1}]), "Cannot store a set"),
    ],
)
def test_what_would_need_pickle_is_refused_with_the_fix(value, fix):
    with pytest.raises(TypeError, match=fix):
        codec.encode(value)


def test_a_model_file_cannot_make_its_reader_import_pandas_or_torch():
    with pytest.raises(TypeError, match="holds no tensor"):
        codec.decode_named(codec.encode(torch.ones(1)).data)


def test_other_values_need_neither_library_to_be_imported_or_keyed():
    script = """
import sys
from leadwise.orchestrator.definitions import Definitions
from leadwise.storage import codec
codec.decode(codec.encode({"a": [1.0, b"b"]}).data, {})
assert not {"pandas", "torch"} & {*sys.modules, *Definitions().code_of(codec.encode).libraries}
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def as_rows(frame):
    return flat_table(RowLayout.of(pd.DataFrame).encode(frame)).to_pylist()


def test_an_index_fills_columns_unless_it_only_counts_rows():
    frame = pd.DataFrame({"lead": ["II"], "error_mv": [0.5]}, index=[7])

    assert as_rows(frame) == as_rows(frame.set_index("lead")) == [{"lead": "II", "error_mv": 0.5}]
    assert as_rows(frame.set_index("lead", drop=False)) == as_rows(frame)
    assert as_rows(frame.groupby("lead").agg(["max"])) == [{"lead": "II", "error_mv_max": 0.5}]
    assert as_rows(frame.describe())[0] == {"index": "count", "error_mv": 1.0}


@pytest.mark.parametrize(
    ("frame", "problem"),
    [
        (pd.DataFrame({"Size": [1]}), "cannot be called 'Size'. Rename it"),
        (pd.DataFrame({"a": [1], "A": [1]}), "cannot be called 'A'"),
        (pd.DataFrame({"a": [1, "b"]}), "Column a does not fit one SQL type.*astype"),
        ([], "Return a DataFrame"),
    ],
)
def test_a_frame_that_cannot_fill_a_table_is_refused_with_the_fix(frame, problem):
    with pytest.raises(TypeError, match=problem):
        as_rows(frame)


@task(table="mixed")
def first_rows(frame, n_rows) -> pd.DataFrame:
    return frame[:n_rows] if n_rows else pd.DataFrame()


@task
def weigh(frame, state):
    return {"total": state["weight"] * int(frame["small"].sum())}


def test_tasks_pass_frames_and_tensors_on_and_a_frame_fills_its_table(store):
    rows = first_rows(MIXED, 2)
    total = weigh(rows, {"weight": torch.ones(1, dtype=torch.bfloat16)})

    outcome = run_calls(store, [total, first_rows(MIXED, 0)])

    pd.testing.assert_frame_equal(outcome.value(rows), MIXED[:2])
    torch.testing.assert_close(outcome.value(total)["total"], torch.tensor([3.0]).bfloat16())
    columns = 'small, single, text, "count", grade, age, "offset", month, labels, study'
    assert query(store, f"SELECT {columns} FROM mixed ORDER BY 1") == [
        (
            1,
            0.5,
            "007",
            1,
            "b",
            "(0, 40]",
            datetime.datetime(2026, 3, 27, 22),
            "2026-03",
            ["MI"],
            "test",
        ),
        (
            2,
            None,
            None,
            None,
            None,
            "(40, 80]",
            datetime.datetime(2026, 3, 28, 22),
            "2026-03",
            [],
            "test",
        ),
    ]
    assert computed(run_calls(store, first_rows(MIXED.copy(), 2))) == []
