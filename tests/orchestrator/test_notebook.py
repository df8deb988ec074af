"""Tasks that were typed in a notebook, where there is no file to read."""

import sys
import textwrap
import types

import pytest

from tests.support.stores import computed, edit, query, run_calls, write

CELL = """
    from __future__ import annotations
    from dataclasses import dataclass
    import numpy as np
    import leadwise
    import helper

    GAIN = 2
    UNUSED = 1
    WEIGHTS = np.array([1, 2])

    @dataclass(frozen=True)
    class Row:
        value: int

    @dataclass(frozen=True)
    class Setting:
        shift: int = 0

        def shifted(self, x):
            return x + self.shift

    def amplify(x):
        return round(GAIN * x, ndigits=0) if "a" in {"a", "b"} else 0

    @leadwise.task(table="answers")
    def answer(x, setting) -> list[Row]:
        '''The answer.'''
        return [Row(setting.shifted(sum(amplify(x * w) for w in WEIGHTS)) + helper.EXTRA)]

    call = answer(1, Setting())
"""


@pytest.fixture
def run_cell(project, store, monkeypatch):
    write(project / "helper.py", "EXTRA = 0")

    def run(source):
        notebook = types.ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", notebook)
        exec(textwrap.dedent(source), vars(notebook))
        outcome = run_calls(store, notebook.call)
        ((value,),) = query(store, "SELECT value FROM answers")
        assert outcome.value(notebook.call) == [notebook.Row(value)]
        return value, len(computed(outcome))

    return run


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("GAIN = 2", "GAIN = 3", (9, 1)),
        ("[1, 2]", "[1, 3]", (8, 1)),
        ("GAIN * x", "GAIN + x", (7, 1)),
        ("x + self.shift", "x + self.shift + 5", (11, 1)),
        ("UNUSED = 1", "UNUSED = 2\n\n    # A comment.", (6, 0)),
        ("The answer.", "What it comes to.", (6, 0)),
    ],
)
def test_a_notebook_task_is_keyed_by_what_it_names(run_cell, old, new, expected):
    assert run_cell(CELL) == (6, 1)
    assert run_cell(CELL.replace(old, new)) == expected


def test_a_module_edited_without_a_reload_runs_as_it_is_on_disk(run_cell, project):
    run_cell(CELL)
    edit(project / "helper.py", "0", "4")

    assert run_cell(CELL) == (10, 1)
