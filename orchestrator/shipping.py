"""Runs on workers exactly the code that the driver keyed, installed there or not.

This module travels by value, ahead of the rest, so it imports only the standard library.
"""

import importlib
import importlib.util
import linecache
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

WORKER_MODULE = "leadwise.orchestrator.worker"

# By module name: its path on the driver, its source, and its folders if it is a package.
Sources = dict[str, tuple[str | None, bytes, list[str] | None]]


class ShippedSources:
    """An import hook that serves modules from the driver's snapshot."""

    def __init__(self, run_id: str, sources: Sources) -> None:
        self.leadwise_run_id = run_id
        self.sources = sources
        self.worker: Any = None

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.sources:
            return None
        origin, _, folders = self.sources[name]
        spec = ModuleSpec(name, self, origin=origin)  # type: ignore[arg-type]
        spec.submodule_search_locations = folders
        spec.has_location = origin is not None
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        origin, source, _ = self.sources[module.__name__]
        path = origin or module.__name__
        # Tracebacks then quote the code that ran, though the file may be elsewhere or edited.
        lines = importlib.util.decode_source(source).splitlines(keepends=True)
        linecache.cache[path] = len(source), None, lines, path
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))


def entry_point(run_id: str, sources: Sources, program: bytes, label: str) -> Callable[..., bytes]:
    """Return the function that Ray runs. Ray sends a function, with its closure, only once."""

    def leadwise_task(request: bytes, *large_inputs: Any) -> bytes:
        hook: Any = next((h for h in sys.meta_path if hasattr(h, "leadwise_run_id")), None)
        if hook is None or hook.leadwise_run_id != run_id or hook.worker is None:
            hook = _install(run_id, sources, hook)
            hook.worker = importlib.import_module(WORKER_MODULE).Worker(program)
        reply: bytes = hook.worker.run(request, large_inputs)
        return reply

    # Ray keeps options per function, and tells functions apart by name.
    leadwise_task.__name__ = leadwise_task.__qualname__ = f"leadwise_task[{label}]"
    return leadwise_task


def _install(run_id: str, sources: Sources, previous: Any) -> ShippedSources:
    """Forget what an earlier run imported: a notebook's workers outlive its edits."""
    for name in (*sources, *(previous.sources if previous else ())):
        sys.modules.pop(name, None)
    hook = ShippedSources(run_id, sources)
    sys.meta_path[:] = [hook, *(other for other in sys.meta_path if other is not previous)]
    return hook
