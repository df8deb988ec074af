"""Runs a plan in this process, one call at a time, so that `breakpoint()` works."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

from leadwise.orchestrator import shipping
from leadwise.orchestrator.dispatch import Packer
from leadwise.orchestrator.keys import Keys
from leadwise.orchestrator.live import RunningCall
from leadwise.orchestrator.messages import Reply, Unread
from leadwise.orchestrator.plan import Plan
from leadwise.orchestrator.resources import ResourceSettings
from leadwise.orchestrator.worker import device_fault
from leadwise.storage.results import LostResultError
from leadwise.storage.store import UsageError


class InProcess:
    """Stands in for the scheduler. It runs the code that was keyed, as a worker would."""

    n_cpus = 1

    def __init__(self, plan: Plan, keys: Keys, settings: ResourceSettings) -> None:
        self.lost_an_input = False
        self.waiting: list[str] = []
        self._plan, self._packer = plan, Packer(plan, keys, None)
        self._device = "cuda" if settings.gpu == "always" else "cpu"
        if self._device == "cuda" and (fault := device_fault()):
            raise UsageError(f"resources.gpu is always, but {fault}.")
        program = pickle.dumps(self._packer.program)
        self._shipment = shipping.Shipment(plan.run_id, self._packer.sources, lambda: program)
        self._modules: dict[str, Any] = {}
        self._finders = list(sys.meta_path)

    def running(self) -> list[RunningCall]:
        return []

    def run(self, after_commit: Callable[[], None]) -> None:
        plan, environment = self._plan, dict(os.environ)
        if environment.get("PYTHONBREAKPOINT", "").startswith("ray."):  # Starting Ray sets it.
            del os.environ["PYTHONBREAKPOINT"]
        try:
            with threadpool_limits():  # It puts back the limits that tasks set.
                while plan.ready:
                    self._compute_next()
                    after_commit()
        finally:
            plan.results.commit()
            os.environ.clear()
            os.environ.update(environment)

    def _compute_next(self) -> None:
        plan, work = self._plan, self._plan.ready.popleft()
        device = self._device if work.call.task.resources.gpus else "cpu"
        try:
            message, large = self._packer.request([work], flight=0, device=device, is_timed=False)
            inputs = [plan.results.read(entry.key) for _, entry in large]
        except LostResultError:
            self.lost_an_input = True
            return
        if not work.call.batched:  # Whoever stops in a debugger may well end the process there.
            plan.results.commit()
        with self._as_worker():
            data = self._shipment.worker().run(message, inputs)
        reply: Reply = pickle.loads(data)
        (outcome,) = reply.outcomes
        assert not isinstance(outcome, Unread)  # Every input was sent.
        outcome.record(plan, work, node=reply.node, device=reply.device)

    @contextmanager
    def _as_worker(self) -> Iterator[None]:
        """Put the worker's copies of the modules in place of this process's own."""
        names = self._packer.sources.keys()
        own, finders = _swap_modules(names, self._modules), list(sys.meta_path)
        sys.meta_path[:] = self._finders
        try:
            yield
        finally:
            self._modules, self._finders = _swap_modules(names, own), list(sys.meta_path)
            sys.meta_path[:] = finders


def _swap_modules(names: Any, incoming: dict[str, Any]) -> dict[str, Any]:
    outgoing = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    sys.modules.update(incoming)
    return outgoing
