"""Keeps Ray busy with a plan's ready work, and decides what to do when work goes wrong."""

import math
import pickle
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError, WorkerCrashedError

from leadwise.orchestrator.dispatch import Dispatcher, Sent
from leadwise.orchestrator.files import stamp
from leadwise.orchestrator.keys import Keys
from leadwise.orchestrator.placement import Demand, Placement
from leadwise.orchestrator.plan import Plan, Work
from leadwise.orchestrator.resources import ResourceSettings
from leadwise.orchestrator.task import Task
from leadwise.orchestrator.terminal import tell
from leadwise.orchestrator.worker import Done, Raised, Reply
from leadwise.storage.results import LostResultError

COMMIT_EVERY_S = 0.1
_WATCH_EVERY_S = 1.0
_BATCH_S = 0.2  # Long enough to hide Ray's cost, and short enough to lose in a kill.
_LARGEST_BATCH = 256
_FLIGHTS_PER_CPU = 8
_QUEUED_BYTES_PER_CPU = 64 * 2**20  # Of inputs, once every core has a task and one waits.

_OUT_OF_MEMORY, _CRASHED, _NODE_LOST = "ran out of memory", "lost its worker", "lost its node"
_MOST_ATTEMPTS = {_OUT_OF_MEMORY: 3, _CRASHED: 4, _NODE_LOST: 10}


class _Lane(NamedTuple):
    """Work that asks the same of Ray."""

    task: Task[Any]
    batched: bool
    reads_files: bool
    times_out_of_memory: int


class _Flight(NamedTuple):
    work: list[Work]
    lane: _Lane
    demand: Demand
    sent: Sent


class Scheduler:
    def __init__(self, run_id: str, plan: Plan, keys: Keys, settings: ResourceSettings) -> None:
        self.lost_an_input = False
        self._run_id, self._plan, self._dispatcher = run_id, plan, Dispatcher(run_id, plan, keys)
        self._wait_s, self._files = settings.wait_s, keys.files
        self._placement = Placement(settings)
        self._lanes: dict[_Lane, deque[Work]] = defaultdict(deque)
        self._flights: dict[Any, _Flight] = {}
        self._n_flying: Counter[Demand] = Counter()
        self._flying_bytes = 0
        self._unmet_since: dict[Demand, float] = {}
        self._seconds_per_call: dict[Task[Any], float] = {}

    def run(self, after_commit: Callable[[], None]) -> None:
        """Compute all that can be computed."""
        committed = watched = time.monotonic()
        try:
            while self._plan.ready or self._lanes or self._flights:
                self._launch()
                self._collect()
                if time.monotonic() - committed > COMMIT_EVERY_S:
                    self._plan.results.commit()
                    after_commit()
                    committed = time.monotonic()
                if time.monotonic() - watched > _WATCH_EVERY_S:
                    self._watch_nodes()
                    self._dispatcher.release_spent_inputs()
                    watched = time.monotonic()
        finally:
            for reference in self._flights:
                ray.cancel(reference, force=True)
            self._plan.results.commit()

    def _launch(self) -> None:
        while self._plan.ready:
            work = self._plan.ready.popleft()
            self._lanes[_lane_of(work)].append(work)
        for lane, waiting in list(self._lanes.items()):
            demand = self._demand(lane)
            while waiting and self._has_room(demand):
                size = self._batch_size(lane, len(waiting))
                self._send([waiting.popleft() for _ in range(size)], lane, demand)
            if not waiting:
                del self._lanes[lane]

    def _has_room(self, demand: Demand) -> bool:
        n_flying, n_cpus = self._n_flying[demand], max(self._placement.n_cpus, 2)
        if not demand.cpus:  # Ray puts no limit on tasks that reserve no core.
            return n_flying < 2
        is_light = self._flying_bytes < _QUEUED_BYTES_PER_CPU * n_cpus
        return n_flying < (_FLIGHTS_PER_CPU * n_cpus if is_light else n_cpus + 1)

    def _demand(self, lane: _Lane) -> Demand:
        return self._placement.demand(
            lane.task, reads_files=lane.reads_files, times_out_of_memory=lane.times_out_of_memory
        )

    def _batch_size(self, lane: _Lane, n_waiting: int) -> int:
        if not lane.batched or lane.task not in self._seconds_per_call:
            return 1
        in_time = math.ceil(_BATCH_S / max(self._seconds_per_call[lane.task], 1e-6))
        fair_share = math.ceil(n_waiting / (2 * max(self._placement.n_cpus, 1)))
        return min(in_time, fair_share, _LARGEST_BATCH)

    def _send(self, batch: list[Work], lane: _Lane, demand: Demand) -> None:
        calls = [work.call for work in batch]
        try:
            sent = self._dispatcher.send(calls, demand)
        except LostResultError:  # The rest goes on, and a new plan then makes up for the loss.
            self.lost_an_input = True
            return
        self._flights[sent.reference] = _Flight(batch, lane, demand, sent)
        self._n_flying[demand] += 1
        self._flying_bytes += sent.n_bytes

    def _collect(self) -> None:
        flying = list(self._flights)
        if not flying or not ray.wait(flying, timeout=COMMIT_EVERY_S)[0]:
            return
        for reference in ray.wait(flying, num_returns=len(flying), timeout=0)[0]:
            flight = self._land(reference)
            try:
                self._take(flight, pickle.loads(ray.get(reference)))
            except RayError as error:
                for work in flight.work:
                    self._after_ray_error(work, error, alone=len(flight.work) == 1)

    def _land(self, reference: Any) -> _Flight:
        flight = self._flights.pop(reference)
        self._n_flying[flight.demand] -= 1
        self._flying_bytes -= flight.sent.n_bytes
        return flight

    def _take(self, flight: _Flight, reply: Reply) -> None:
        where = {"node": reply.node, "device": reply.device}
        for work, outcome in zip(flight.work, reply.outcomes, strict=True):
            if isinstance(outcome, Done):
                data, types, seconds = outcome
                self._plan.finish(work, data, types, self._run_id, seconds=seconds, **where)
                usual = self._seconds_per_call.get(flight.lane.task, seconds)
                self._seconds_per_call[flight.lane.task] = 0.9 * usual + 0.1 * seconds
            elif isinstance(outcome, Raised) and outcome.out_of_memory:
                self._retry(work, _OUT_OF_MEMORY, outcome.traceback)
            elif isinstance(outcome, Raised):
                facts = {"traceback": outcome.traceback, "seconds": outcome.seconds}
                self._plan.fail(work, outcome.error, **facts, **where)
            elif reply.node == self._placement.driver_node or self._has_changed(outcome.path):
                self._plan.fail(work, f"{outcome.path} changed during the run. Run it again.")
            else:
                if not self._placement.blind_nodes:
                    tell(f"A worker cannot see {outcome.path}. Files are read on nodes that can.")
                self._placement.blind_nodes.add(reply.node)
                self._plan.ready.append(work)

    def _has_changed(self, path: Path) -> bool:
        return stamp(path) != self._files.stamp_when_keyed(path)

    def _after_ray_error(self, work: Work, error: RayError, *, alone: bool) -> None:
        if isinstance(error, RayTaskError):  # The worker could not load the code.
            because = f"{type(error.cause).__name__}: {error.cause}"
            self._plan.fail(work, because, traceback=error.traceback_str)
        elif not alone:  # Any call of the batch may be to blame.
            work.setbacks += ("was in a batch that failed",)
            self._plan.ready.append(work)
        else:
            kinds = {OutOfMemoryError: _OUT_OF_MEMORY, WorkerCrashedError: _CRASHED}
            self._retry(work, kinds.get(type(error), _NODE_LOST), str(error))

    def _retry(self, work: Work, setback: str, details: str) -> None:
        work.setbacks += (setback,)
        if (attempts := work.setbacks.count(setback)) < _MOST_ATTEMPTS[setback]:
            self._plan.ready.append(work)
            return
        name = work.call.task.name
        advice = f"Give it more with --set resources.tasks.{name}.memory_gb=N, or a larger node."
        advice = {
            _OUT_OF_MEMORY: advice,
            _CRASHED: f"The system may have killed it for memory. {advice}",
            _NODE_LOST: "Check the cluster, and run it again.",
        }[setback]
        self._plan.fail(work, f"{name} {setback} {attempts} times. {advice}", traceback=details)

    def _watch_nodes(self) -> None:
        """Give up requests that no node can meet, since Ray would wait for ever."""
        self._placement.refresh()
        now = time.monotonic()
        unmet = [d for d, n in self._n_flying.items() if n and not self._placement.can_meet(d)]
        self._unmet_since = {demand: self._unmet_since.get(demand, now) for demand in unmet}
        for reference, flight in list(self._flights.items()):
            if flight.demand not in self._unmet_since:
                continue
            has_alternative = self._placement.can_meet(self._demand(flight.lane))
            if not has_alternative and now - self._unmet_since[flight.demand] < self._wait_s:
                continue
            ray.cancel(reference, force=True)
            self._land(reference)
            if has_alternative:
                self._plan.ready += flight.work
            else:
                for work in (*flight.work, *self._lanes.pop(flight.lane, ())):
                    self._plan.fail(work, _nothing_can_meet(work, flight.demand))


def _lane_of(work: Work) -> _Lane:
    call = work.call
    reads_files = any(isinstance(i, Path) for a in call.arguments.values() for i in a.externals)
    batched = call.batched and not work.setbacks
    return _Lane(call.task, batched, reads_files, work.setbacks.count(_OUT_OF_MEMORY))


def _nothing_can_meet(work: Work, demand: Demand) -> str:
    name = work.call.task.name
    return (
        f"{name} asks for {demand}, and the cluster has no such node and can start none. Change "
        f"resources.tasks.{name} or resources.gpu, or raise resources.wait_s if one is on its way."
    )
