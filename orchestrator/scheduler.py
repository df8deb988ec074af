"""Keeps Ray busy with a plan's ready work, and sees that every call ends."""

import itertools
import math
import pickle
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import ray
from ray.exceptions import (
    OutOfMemoryError,
    RayActorError,
    RayError,
    RayTaskError,
    RuntimeEnvSetupError,
    WorkerCrashedError,
)

from leadwise.orchestrator import setbacks
from leadwise.orchestrator.dispatch import Dispatcher, Sent
from leadwise.orchestrator.gpus import Gpus, Kind, Process
from leadwise.orchestrator.graph import longest_chains_s
from leadwise.orchestrator.keys import Keys
from leadwise.orchestrator.live import RunningCall
from leadwise.orchestrator.messages import Raised, Reply, Unread, Unseen
from leadwise.orchestrator.monitoring import Canary, Noticeboard
from leadwise.orchestrator.placement import Demand, Placement
from leadwise.orchestrator.plan import Plan, Work
from leadwise.orchestrator.resources import Resources, ResourceSettings
from leadwise.orchestrator.task import Task
from leadwise.orchestrator.terminal import tell
from leadwise.storage.results import LostResultError

COMMIT_EVERY_S = 0.1
_WATCH_EVERY_S = 1.0
_SILENCE_S = 10.0  # After which the run asks whether workers can start.
_BATCH_S = 0.2  # Long enough to hide Ray's cost, and short enough to lose in a kill.
_LARGEST_BATCH = 256
_FLIGHTS_PER_CPU = 8
# Ray takes what it holds in order. So that urgent work can go first, local Ray is given little
# that is slow. On a cluster, a long queue is what makes the autoscaler add nodes.
_SLOW_FLIGHTS_PER_LOCAL_CPU = 2
_SLOW_CALL_S = 0.02
_QUEUED_BYTES_PER_CPU = 8 * 2**20  # Of inputs, once every core has a task and one waits.
_GOLDEN_RATIO = 0.618034


class _Lane(NamedTuple):
    """Work that asks the same of Ray."""

    task: Task[Any]
    is_alone: bool  # No batch may hold it.
    reads_files: bool
    times_out_of_memory: int
    is_users: bool


@dataclass(slots=True)
class _Flight:
    number: int
    work: list[Work]
    lane: _Lane
    demand: Demand
    sent: Sent
    process: Process | None
    is_slow: bool
    running: tuple[int, float] | None = None  # Which call, and since when, once that is posted.
    arguments: str = ""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.running[1] if self.running else 0.0

    @property
    def share(self) -> float:
        return _share(self.process.kind, self.demand) if self.process else 0.0


class Scheduler:
    def __init__(
        self, plan: Plan, keys: Keys, settings: ResourceSettings, *, is_local: bool
    ) -> None:
        self.lost_an_input = False
        self.waiting: list[str] = []  # What the run waits for, in sentences.
        self._plan, self._keys, self._settings = plan, keys, settings
        self._placement = Placement(settings, is_local=is_local)
        self._board = Noticeboard(self._placement.driver_node)
        self._dispatcher = Dispatcher(plan, keys, self._board.name)
        self._gpus = Gpus(
            settings, self._placement, plan.pending_calls, self._dispatcher.start_gpu_process
        )
        self._setbacks = setbacks.Setbacks()
        self._given_up: dict[str | None, str] = {}  # Why, by task's name; None for all.
        self._lanes: dict[_Lane, deque[Work]] = defaultdict(deque)
        self._flights: dict[Any, _Flight] = {}
        self._numbers = itertools.count()
        self._n_flying: Counter[Demand] = Counter()
        self._flying_bytes = 0
        self._n_slow: Counter[Demand] = Counter()
        self._chain_s = longest_chains_s(plan.pending_calls())
        self._gpu_backlog: dict[Kind, list[tuple[Task[Any], int]]] = {}
        self._gpu_waits: list[str] = []
        self._last_sign_of_life = time.monotonic()
        self._canary: Canary | None = None

    @property
    def n_cpus(self) -> int:
        return self._placement.n_cpus

    def running(self) -> list[RunningCall]:
        flights = [flight for flight in self._flights.values() if flight.running]
        return [RunningCall(f.lane.task.name, f.arguments, f.seconds) for f in flights]

    def run(self, after_commit: Callable[[], None]) -> None:
        """Compute all that can be computed."""
        committed = watched = began = time.monotonic()
        try:
            self._warm_up_gpu()
            while self._plan.ready or self._lanes or self._flights:
                self._launch()
                self._collect()
                if time.monotonic() - committed > COMMIT_EVERY_S:
                    self._plan.results.commit()
                    self._read_board()
                    self._gpu_waits = self._gpus.provide(self._gpu_backlog)
                    after_commit()
                    committed = time.monotonic()
                if time.monotonic() - watched > _WATCH_EVERY_S:
                    if time.monotonic() - began > 2 * _WATCH_EVERY_S:
                        self._board.open()
                    self._watch()
                    watched = time.monotonic()
        finally:
            for reference, flight in self._flights.items():
                if not flight.process:
                    ray.cancel(reference, force=True)
            for process in list(self._gpus.processes):
                self._gpus.stop(process)
            self._board.close()
            self._dismiss_canary()
            self._plan.results.commit()

    def _warm_up_gpu(self) -> None:
        """Start the process on a GPU that is there, while earlier tasks run."""
        if self._placement.n_gpus:
            ours = (call for call in self._plan.pending_calls() if not call.snapshot)
            for task in dict.fromkeys(call.task for call in ours if call.task.resources.gpus):
                if kind := self._route(_Lane(task, False, False, 0, False))[1]:
                    self._gpus.start(kind)
                    return

    def _launch(self) -> None:
        while self._plan.ready:
            work = self._plan.ready.popleft()
            self._lanes[self._lane_of(work)].append(work)
        self._gpu_backlog = defaultdict(list)
        for lane, waiting in sorted(self._lanes.items(), key=self._urgency, reverse=True):
            demand, kind = self._route(lane)
            if because := self._given_up.get(lane.task.name) or self._given_up.get(None):
                self._fail(self._lanes.pop(lane), because)
            elif kind in self._gpus.failures:
                self._fail(self._lanes.pop(lane), _no_gpu(lane.task, self._gpus.failures[kind]))
            elif kind:
                while waiting and (process := self._gpus.with_room(kind, _share(kind, demand))):
                    self._send(self._next_batch(lane, waiting), lane, demand, process)
                if waiting:
                    self._gpu_backlog[kind].append((lane.task, len(waiting)))
            else:
                while waiting and self._has_room(demand, lane):
                    self._send(self._next_batch(lane, waiting), lane, demand, None)
            if not waiting:
                self._lanes.pop(lane, None)

    def _urgency(self, item: tuple[_Lane, object]) -> float:
        return self._chain_s.get(item[0].task, math.inf)  # Or a freed value is wanted again.

    def _is_slow(self, task: Task[Any]) -> bool:
        recent_s = self._plan.seconds.get(task.name)
        return not recent_s or recent_s[-1] > _SLOW_CALL_S

    def _lane_of(self, work: Work) -> _Lane:
        call = work.call
        is_alone = bool(work.setbacks or self._asked(call.task).timeout_s)
        times_out_of_memory = work.setbacks.count(setbacks.OUT_OF_MEMORY.what)
        return _Lane(call.task, is_alone, call.has_paths, times_out_of_memory, bool(call.snapshot))

    def _asked(self, task: Task[Any]) -> Resources:
        return self._settings.for_task(task.name, task.resources)

    def _route(self, lane: _Lane) -> tuple[Demand, Kind | None]:
        """Return what a lane's calls ask for, and the kind of GPU process that they take."""
        task, asked = lane.task, self._asked(lane.task)
        needs = lane.reads_files, lane.times_out_of_memory
        if asked.gpus and self._gpus.is_wanted(task):
            demand = self._placement.demand(asked, *needs)
            is_shared = not lane.is_users and asked.gpus <= 1
            held = demand._replace(cpus=0, gpus=1 if is_shared else demand.gpus)
            kind = Kind(held, is_shared, "torch" in self._keys.task_code[task].libraries)
            if demand.gpus and (kind not in self._gpus.failures or self._gpus.is_required(task)):
                return demand, kind
        on_cpus = Resources(cpus=asked.cpus, memory_gb=asked.memory_gb) if asked.gpus else asked
        return self._placement.demand(on_cpus, *needs), None

    def _has_room(self, demand: Demand, lane: _Lane) -> bool:
        n_flying, n_cpus = self._n_flying[demand], max(self._placement.n_cpus, 2)
        if not demand.cpus:  # Ray puts no limit on tasks that reserve no core.
            return n_flying < 2
        is_full = self._n_slow[demand] >= _SLOW_FLIGHTS_PER_LOCAL_CPU * n_cpus
        if is_full and self._placement.is_local and self._is_slow(lane.task):
            return False
        is_light = self._flying_bytes < _QUEUED_BYTES_PER_CPU * n_cpus
        return n_flying < (_FLIGHTS_PER_CPU * n_cpus if is_light else n_cpus + 1)

    def _next_batch(self, lane: _Lane, waiting: deque[Work]) -> list[Work]:
        recent_s = self._plan.seconds.get(lane.task.name)
        if recent_s is None or self._setbacks.is_in_doubt(lane.task.name):
            # A few calls are to speak for all, so they come from all over the list.
            at = int(len(waiting) * (len(self._flights) * _GOLDEN_RATIO % 1))
            at = at if waiting[0].call.batched else 0
            work = waiting[at]
            del waiting[at]
            return [work]
        size = 1
        is_quick = not lane.task.resources.gpus and max(recent_s) < _SLOW_CALL_S
        if not lane.is_alone and (waiting[0].call.batched or is_quick):
            in_time = math.ceil(_BATCH_S * len(recent_s) / max(sum(recent_s), 1e-6))
            fair_share = math.ceil(len(waiting) / (2 * max(self._placement.n_cpus, 1)))
            size = min(in_time, fair_share, _LARGEST_BATCH)
        return [waiting.popleft() for _ in range(size)]

    def _send(
        self, batch: list[Work], lane: _Lane, demand: Demand, process: Process | None
    ) -> None:
        number, is_timed = next(self._numbers), bool(self._asked(lane.task).timeout_s)
        if is_timed:
            self._board.open()
        actor = process and process.actor
        try:
            sent = self._dispatcher.send(batch, number, demand, actor, is_timed=is_timed)
        except LostResultError:  # The rest goes on, and a new plan then makes up for the loss.
            self.lost_an_input = True
            return
        flight = _Flight(number, batch, lane, demand, sent, process, self._is_slow(lane.task))
        self._flights[sent.reference] = flight
        self._n_slow[demand] += flight.is_slow
        self._n_flying[demand] += 1
        self._flying_bytes += sent.n_bytes
        if process:
            process.load += flight.share

    def _collect(self) -> None:
        flying = list(self._flights)
        if not flying:
            time.sleep(COMMIT_EVERY_S if self._gpu_backlog else 0)
        if not flying or not ray.wait(flying, timeout=COMMIT_EVERY_S)[0]:
            return
        self._last_sign_of_life = time.monotonic()
        for reference in ray.wait(flying, num_returns=len(flying), timeout=0)[0]:
            if reference in self._flights:  # Or it was recalled, as its process had ended.
                flight = self._land(reference)
                try:
                    self._take(flight, pickle.loads(ray.get(reference)))
                except RayError as error:
                    self._after_ray_error(flight, error)

    def _land(self, reference: Any) -> _Flight:
        flight = self._flights.pop(reference)
        self._n_flying[flight.demand] -= 1
        self._n_slow[flight.demand] -= flight.is_slow
        self._flying_bytes -= flight.sent.n_bytes
        if flight.process:
            flight.process.load = round(flight.process.load - flight.share, 6)
            flight.process.last_used = time.monotonic()
        return flight

    def _recall(self, reference: Any) -> _Flight:
        """Stop a flight. The others in its GPU process end with that, and start again."""
        flight = self._land(reference)
        if not flight.process:
            ray.cancel(reference, force=True)
            return flight
        self._gpus.stop(flight.process)
        for other in [r for r, each in self._flights.items() if each.process is flight.process]:
            self._plan.ready += self._land(other).work
        return flight

    def _take(self, flight: _Flight, reply: Reply) -> None:
        task, where = flight.lane.task, {"node": reply.node, "device": reply.device}
        self._setbacks.note_success(task.name)
        for work, outcome in zip(flight.work, reply.outcomes, strict=True):
            if isinstance(outcome, Raised) and outcome.out_of_memory:
                self._set_back(work, setbacks.OUT_OF_MEMORY, flight, outcome.traceback)
            elif isinstance(outcome, Raised) and self._may_leave_gpu(flight):
                self._gpus.keep_off(task, outcome.error)
                self._plan.ready.append(work)
            elif isinstance(outcome, Unread):
                self._dispatcher.note_unread(outcome)
                self._plan.ready.append(work)
            elif isinstance(outcome, Unseen) and self._is_only_hidden(outcome, reply.node):
                if not self._placement.nodes_without_files:
                    tell(f"A worker cannot see {outcome.path}. Files are read on nodes that can.")
                self._placement.nodes_without_files.add(reply.node)
                self._plan.ready.append(work)
            else:
                outcome.record(self._plan, work, **where)

    def _may_leave_gpu(self, flight: _Flight) -> bool:
        task = flight.lane.task
        return bool(flight.process) and task.is_ours and not self._gpus.is_required(task)

    def _is_only_hidden(self, unseen: Unseen, node: str) -> bool:
        return node != self._placement.driver_node and self._keys.files.is_as_keyed(unseen.path)

    def _after_ray_error(self, flight: _Flight, error: RayError) -> None:
        if flight.process and not isinstance(error, RayTaskError):
            self._gpus.stop(flight.process)
        for work in flight.work:
            if isinstance(error, RayTaskError):  # The worker could not load the code.
                because = f"{type(error.cause).__name__}: {error.cause}"
                self._plan.fail(work, because, traceback=error.traceback_str)
            elif isinstance(error, RuntimeEnvSetupError):
                self._plan.fail(
                    work, "Ray could not set up the job's runtime_env.", traceback=str(error)
                )
            elif len(flight.work) > 1:  # Any call of the batch may be to blame.
                work.setbacks += ("was in a batch that failed",)
                self._plan.ready.append(work)
            elif isinstance(error, OutOfMemoryError):
                self._set_back(work, setbacks.OUT_OF_MEMORY, flight, str(error))
            else:
                has_crashed = isinstance(error, WorkerCrashedError | RayActorError)
                setback = setbacks.CRASHED if has_crashed else setbacks.NODE_LOST
                self._set_back(work, setback, flight, str(error))

    def _set_back(
        self, work: Work, setback: setbacks.Setback, flight: _Flight, details: str
    ) -> None:
        if because := self._setbacks.note(work, setback, flight.seconds, details):
            self._plan.fail(work, because, traceback=details or None)
        else:
            self._plan.ready.append(work)

    def _fail(self, works: Iterable[Work], because: str, details: str | None = None) -> None:
        for work in works:
            self._plan.fail(work, because, traceback=details or None)

    def _read_board(self) -> None:
        posts, now = self._board.read(), time.monotonic()
        for reference, flight in list(self._flights.items()):
            if post := posts.get(flight.number):
                flight.running = post[0], now - post[1]
                flight.arguments = flight.work[post[0]].call.describe_arguments()
            if flight.running and reference in self._flights:
                self._last_sign_of_life = now
                if flight.seconds > (self._asked(flight.lane.task).timeout_s or math.inf):
                    (work,) = self._recall(reference).work
                    self._set_back(work, setbacks.TIMED_OUT, flight, "")

    def _watch(self) -> None:
        """End the waits that Ray would keep up for ever."""
        self._placement.refresh()
        self._dispatcher.release_spent_inputs()
        oldest_s: dict[str, float] = {}
        for call in self.running():
            oldest_s[call.task] = max(call.seconds, oldest_s.get(call.task, 0))
        for hopeless in self._setbacks.hopeless(oldest_s):
            self._give_up(*hopeless)
        self.waiting = [*self._watch_nodes(), *self._gpu_waits, *self._watch_workers()]

    def _give_up(self, task: str | None, because: str, details: str | None = None) -> None:
        self._given_up[task] = because
        for reference, flight in list(self._flights.items()):
            if task in (None, flight.lane.task.name) and reference in self._flights:
                self._fail(self._recall(reference).work, because, details)

    def _watch_nodes(self) -> list[str]:
        unmet = [
            d
            for d, n in self._n_flying.items()
            if n and not d.gpus and not self._placement.can_meet(d)
        ]
        waits = {demand: self._placement.wait_for(demand) for demand in unmet}
        for reference, flight in list(self._flights.items()):
            if not (wait := waits.get(flight.demand)):
                continue
            if self._route(flight.lane)[0] != flight.demand:  # As when it named a node now lost.
                self._plan.ready += self._recall(reference).work
            elif wait.is_over:
                name = flight.lane.task.name
                because = (
                    f"{name} needs a node with {flight.demand}, and {wait.because}. Change "
                    f"resources.tasks.{name}, or raise resources.wait_s if one is on its way."
                )
                self._fail(
                    [*self._recall(reference).work, *self._lanes.pop(flight.lane, ())], because
                )
        return [
            f"Waiting for a node with {d}: {w.because}." for d, w in waits.items() if not w.is_over
        ]

    def _watch_workers(self) -> list[str]:
        starting = [process.kind.demand for process in self._gpus.processes if process.check]
        held = [*(demand for demand, n in self._n_flying.items() if n), *starting]
        nodes = sorted({node for demand in held for node in self._placement.nodes_for(demand)})
        if not nodes:
            self._last_sign_of_life = time.monotonic()
        if time.monotonic() - self._last_sign_of_life < _SILENCE_S:
            self._dismiss_canary()
            return []
        self._canary = self._canary or Canary(nodes, self._settings)
        if fault := self._canary.fault():
            self._give_up(None, fault)
        if self._canary.has_answered:
            return ["Waiting for Ray to start a task. Other jobs may be using the cluster."]
        return ["Waiting for Ray to start a worker."]

    def _dismiss_canary(self) -> None:
        if self._canary:
            self._canary.close()
        self._canary = None


def _share(kind: Kind, demand: Demand) -> float:
    """Return how much of a GPU process one call takes."""
    return demand.gpus if kind.is_shared else 1.0


def _no_gpu(task: Task[Any], because: str) -> str:
    return (
        f"{task.name} must have a GPU, but {because}. Mend that, or leave resources.gpu at auto "
        f"and resources.tasks.{task.name}.gpus unset."
    )
