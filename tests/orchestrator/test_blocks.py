"""Items that are planned in blocks still cost only their own work."""

from pathlib import Path

import numpy as np
import pytest

from leadwise import task
from leadwise.orchestrator import task as task_module
from leadwise.orchestrator.blocks import cut_into_blocks, in_blocks
from leadwise.orchestrator.graph import Graph
from leadwise.orchestrator.run import RunOptions, run_graph
from leadwise.storage.runs import RunLabel
from leadwise.storage.store import Store
from tests.support.stores import write


@task
def read(path, log, scale):
    with Path(log).open("a") as file:
        print(path.name, file=file)
    return np.full(1_000, scale * int(path.read_text()))


@task
def firsts(values):
    return [int(each[0]) for each in values]


@pytest.fixture
def run(tmp_path, store, monkeypatch):
    """Return the function that runs all the files, and gives their values and the names read."""
    monkeypatch.setattr(task_module, "is_ours", lambda _: True)
    monkeypatch.setattr(read, "is_ours", True)
    for number in range(0, 400, 2):
        write(tmp_path / f"data/{number:03}", str(number))

    def run(scale=1, force=()):
        log, paths = write(tmp_path / "log", ""), sorted(tmp_path.glob("data/*"))
        blocks = cut_into_blocks((path.name, path, 0) for path in paths)
        mapped = read.map_blocks(blocks, log=str(log), scale=scale)
        calls = [firsts(mapped.span(0, 70)), firsts(mapped.span(70, len(paths)))]
        label, options = RunLabel(study="test"), RunOptions(force=force)
        outcome = run_graph(Graph({None: calls}), Store.create(store), label, options)
        assert 1 < len(mapped.calls) < 10
        values = [value for call in calls for value in outcome.value(call)]
        assert values == [scale * int(path.read_text()) for path in paths]
        return sorted(log.read_text().split())

    return run


def test_only_added_and_edited_items_are_computed(run, tmp_path):
    assert len(run()) == 200
    write(tmp_path / "data/151", "151")
    write(tmp_path / "data/300", "-30")
    (tmp_path / "data/010").unlink()

    assert run() == ["151", "300"]
    assert run() == []


def test_a_new_setting_or_a_force_computes_every_item(run):
    run()

    assert len(run(scale=2)) == len(run(force=["read"])) == 200


def test_a_damaged_earlier_block_is_done_without(run, tmp_path, store):
    run()
    for file in store.glob("values/*"):
        file.write_bytes(file.read_bytes()[:-1] + b"!")
    write(tmp_path / "data/300", "-30")

    assert "300" in run()


def test_a_new_item_changes_one_block_and_a_heavy_one_starts_its_own():
    def cut(names, share=0):
        return {(name, *items) for name, items in cut_into_blocks((n, n, share) for n in names)}

    names = list(map(str, range(20_000)))
    before = cut(names)

    assert 50 < len(names) / len(before) < 80
    assert len(before - cut([*names[:777], "new", *names[777:]])) == 1
    assert len(cut(names[:100], share=1)) == 100


def test_a_mapping_is_split_in_its_order_and_an_empty_one_gives_no_block():
    assert in_blocks({"b": 1, "a": 2, "c": 3}, 2) == [{"b": 1, "a": 2}, {"c": 3}]
    assert in_blocks({}) == []
