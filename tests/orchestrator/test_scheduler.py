import os
import re
import signal
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import ray
import threadpoolctl

from leadwise import task
from leadwise.orchestrator import dispatch, scheduler, setbacks
from leadwise.orchestrator.messages import Unread
from tests.support.stores import computed, query, result_tables, run_calls


@dataclass(frozen=True)
class Total:
    total: float


@task
def fill(value, length=10):
    if value == 13:
        raise ValueError("unlucky")
    return np.full(length, float(value))


@task(table="totals")
def add_up(arrays, times=1) -> Total:
    return Total(times * sum(array.sum() for array in arrays))


@task
def die(value, deaths, log):
    """Kill the worker, `deaths` times over."""
    if value == 150:
        with Path(log).open("a") as file:
            file.write("x")
        if len(Path(log).read_text()) <= deaths:
            os.kill(os.getpid(), signal.SIGKILL)
    return value


@task
def first_plus(one, other):
    return float(one[0] + other[0])


def test_a_task_that_raises_stops_only_what_depends_on_it(store):
    outcome = run_calls(store, [add_up(fill.map(range(20))), add_up(fill.map(range(13)))])

    assert outcome.run.status == "failed"
    assert outcome.counts == {"computed": 20, "failed": 1, "skipped": 1}
    (failure,) = query(store, "SELECT arguments, traceback FROM task_runs WHERE status = 'failed'")
    assert failure[0] == "value=13"
    assert 'raise ValueError("unlucky")' in failure[1]


def test_a_killed_worker_costs_a_retry(store, tmp_path):
    calls = die.map(range(200), deaths=2, log=str(tmp_path / "log"))

    assert run_calls(store, calls).value(calls) == list(range(200))


def test_a_call_that_always_kills_its_worker_fails_alone(store, tmp_path):
    outcome = run_calls(store, die.map(range(200), deaths=99, log=str(tmp_path / "log")))

    assert outcome.counts == {"computed": 199, "failed": 1}
    assert "resources.tasks.die.memory_gb" in outcome.tasks[150].because


@pytest.mark.parametrize("folder", ["values", "packs"])
@pytest.mark.parametrize("harm", ["deleted", "truncated", "overwritten"])
def test_a_harmed_file_is_noticed_and_computed_again(store, tmp_path, folder, harm):
    arrays = [fill(1, 100_000), fill(2, 4_000)]
    run_calls(store, add_up(arrays))
    for path in (store / folder).iterdir():
        data, half = path.read_bytes(), path.stat().st_size // 2
        path.write_bytes(
            data[:half] + (b"\xff" * (len(data) - half - 8) + data[-8:]) * (harm == "overwritten")
        )
        if harm == "deleted":
            path.unlink()

    outcome = run_calls(store, add_up(arrays, times=2))

    assert computed(outcome) == ["add_up", "fill", *["fill"] * (folder == "packs")]
    run_calls(tmp_path / "undisturbed", add_up(arrays, times=2))
    assert result_tables(store) == result_tables(tmp_path / "undisturbed")


@task(table="totals")
def many_rows() -> list[Total]:
    return [Total(value) for value in np.random.default_rng(0).random(20_000)]


def test_rows_that_were_damaged_before_they_were_loaded_are_computed_again(store):
    run_calls(store, many_rows())
    (store / "results.duckdb").unlink()
    (path,) = (store / "values").iterdir()
    path.write_bytes(bytes(path.stat().st_size))

    assert computed(run_calls(store, many_rows())) == ["many_rows"]
    assert query(store, "SELECT count(*) FROM totals") == [(20_000,)]


def test_the_driver_sends_a_large_input_once_to_tasks_that_take_it_in_turn(store, monkeypatch):
    monkeypatch.setattr(dispatch, "run_file", lambda *_: store / "unseen/run.json")
    sent, put = [], ray.put
    monkeypatch.setattr(ray, "put", lambda data: sent.append(len(data)) or put(data))
    large, small = fill(1, 100_000), 0
    for _ in range(3):
        small = first_plus(large, fill(small))

    run_calls(store, small)

    assert len(sent) == 1


def count_threads():
    return sorted({pool["num_threads"] for pool in threadpoolctl.threadpool_info()})


def test_the_thread_count_is_the_tasks_whatever_it_reserves(store):
    call = task(count_threads)()

    outcome = run_calls(store, call, resources={"tasks": {"count_threads": {"cpus": 2}}})

    assert outcome.value(call) == [1]


@task
def append_to(value, shared):
    shared.append(value)
    return shared


def test_calls_of_one_batch_do_not_see_each_others_changes(store):
    calls = append_to.map(range(200), shared=[])

    assert run_calls(store, calls).value(calls) == [[value] for value in range(200)]


@pytest.fixture
def widths(monkeypatch):
    """How many tasks were in flight, each time that the driver waited."""
    widths, wait = [], ray.wait
    monkeypatch.setattr(
        ray, "wait", lambda refs, **kw: widths.append(len(refs)) or wait(refs, **kw)
    )
    return widths


def test_tasks_in_flight_are_capped_and_small_results_are_packed(store, widths):
    run_calls(store, [fill(value) for value in range(100, 1100)])

    assert max(widths) <= scheduler._FLIGHTS_PER_CPU * max(2, ray.cluster_resources()["CPU"])
    assert len(list((store / "packs").iterdir())) < 500


def test_few_tasks_queue_when_the_driver_sends_them_large_inputs(store, widths, monkeypatch):
    def as_if_told(*arguments):
        made = packer(*arguments)
        made.note_unread(Unread("", reaches_store=False))
        return made

    packer = dispatch.Packer
    monkeypatch.setattr(dispatch, "Packer", as_if_told)
    arrays = [fill(value, length=100_000) for value in range(20, 50)]
    run_calls(store, arrays)
    widths.clear()
    monkeypatch.setattr(scheduler, "_QUEUED_BYTES_PER_CPU", 100_000)

    run_calls(store, [add_up([array]) for array in arrays])

    assert max(widths) == 1 + max(2, ray.cluster_resources()["CPU"])


def where(*, device):
    return device


def test_training_runs_on_the_cpu_where_there_is_no_gpu(store):
    call = task(where, gpus=0.2)()

    assert run_calls(store, call, resources={"gpu": "never"}).value(call) == "cpu"


@pytest.mark.parametrize("asked", [{"gpus": 64}, {"cpus": 4096}, {"memory_gb": 50_000}])
def test_a_request_that_nothing_can_meet_fails_with_its_setting(store, asked):
    resources = {"tasks": {"fill": asked}, "wait_s": 0}

    outcome = run_calls(store, [fill.map(range(40)), add_up([])], resources=resources)

    assert outcome.counts == {"failed": 40, "computed": 1}
    assert "resources.tasks.fill" in outcome.tasks[0].because


@task
def crash(value, unless_over=None):
    if unless_over is None or value <= unless_over:
        os.abort()
    return value


def test_a_task_whose_every_call_crashes_is_given_up_with_the_cause(store):
    outcome = run_calls(store, [crash.map(range(10_000)), add_up([])])

    assert outcome.counts == {"failed": 10_000, "computed": 1}
    assert "in a row each lost its worker" in outcome.tasks[9_999].because


def test_crashes_at_the_head_of_a_list_do_not_condemn_the_rest(store, monkeypatch):
    monkeypatch.setattr(setbacks, "CRASHED", setbacks.CRASHED._replace(most_attempts=1))

    outcome = run_calls(store, crash.map(range(100), unless_over=6))

    assert outcome.counts == {"failed": 7, "computed": 93}


@task(timeout_s=2)
def hang_on(value, culprit):
    while value == culprit:
        re.match("(a+)+b", "a" * 100)  # It keeps the GIL, so no thread of the worker can stop it.
    return value


def test_a_call_past_its_timeout_is_stopped_and_fails_alone(store):
    outcome = run_calls(store, hang_on.map(range(20), culprit=7))

    assert outcome.counts == {"computed": 19, "failed": 1}
    assert "resources.tasks.hang_on.timeout_s" in outcome.tasks[7].because


def test_the_head_of_a_long_chain_is_sent_before_work_that_nothing_follows(store, monkeypatch):
    sent, send = [], dispatch.Dispatcher.send

    def note(self, batch, *arguments, **options):
        sent.append(batch[0].call.task.name)
        return send(self, batch, *arguments, **options)

    monkeypatch.setattr(dispatch.Dispatcher, "send", note)

    run_calls(store, [append_to(1, []), add_up([fill(1)])])

    assert sent == ["fill", "append_to", "add_up"]
