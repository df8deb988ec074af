"""What to ask Ray for, given the nodes that a cluster has or can start."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import ray
from ray._private.state import state as cluster_state

from leadwise.orchestrator.resources import ResourceSettings
from leadwise.orchestrator.task import Task

_GIB = 2**30


class Demand(NamedTuple):
    cpus: float
    gpus: float
    memory_gb: float
    nodes: tuple[str, ...] = ()  # Any node, if empty.

    def __str__(self) -> str:
        amounts = {"CPU": self.cpus, "GPU": self.gpus, "GiB": self.memory_gb}
        return ", ".join(f"{amount:g} {unit}" for unit, amount in amounts.items() if amount)

    def fits(self, node: Mapping[str, float]) -> bool:
        needs = {"CPU": self.cpus, "GPU": self.gpus, "memory": self.memory_gb * _GIB}
        return all(node.get(resource, 0) >= amount for resource, amount in needs.items())

    def ray_options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"num_cpus": self.cpus, "num_gpus": self.gpus}
        if self.memory_gb:
            options["memory"] = int(self.memory_gb * _GIB)
        if self.nodes:
            options["label_selector"] = {"ray.io/node-id": f"in({','.join(self.nodes)})"}
        if self.gpus:
            options["max_calls"] = 1  # A process keeps the GPU, and the memory, that it first took.
        return options


class Placement:
    def __init__(self, settings: ResourceSettings) -> None:
        self.driver_node = ray.get_runtime_context().get_node_id()
        self.blind_nodes: set[str] = set()  # Those that cannot see the input files.
        self._settings = settings
        self.refresh()

    def refresh(self) -> None:
        self._running = {n["NodeID"]: n["Resources"] for n in ray.nodes() if n["Alive"]}
        # An autoscaler's nodes show no resources while they are off.
        config = cluster_state.get_cluster_config()
        groups = config.node_group_configs if config else ()
        self._shapes = [
            *self._running.values(),
            *(dict(g.resources) for g in groups if g.max_count),
        ]
        self.n_cpus = int(sum(node.get("CPU", 0) for node in self._running.values()))

    def demand(self, task: Task[Any], *, reads_files: bool, times_out_of_memory: int) -> Demand:
        asked = self._settings.for_task(task.name, task.resources)
        demand = Demand(asked.cpus, asked.gpus, asked.memory_gb)
        insists = self._settings.gpu == "always" or "gpus" in self._settings.tasks.get(
            task.name, {}
        )
        if self._settings.gpu == "never" or not (insists or self.can_meet(demand)):
            demand = demand._replace(gpus=0)
        if reads_files and self.blind_nodes:
            sighted = sorted(self._running.keys() - self.blind_nodes)
            demand = demand._replace(nodes=tuple(sighted))
            if not self.can_meet(demand):  # A head is often given no CPUs.
                demand = Demand(0, 0, 0, (self.driver_node,))
        if times_out_of_memory:
            # More cores mean fewer neighbours, and so more of the node's memory.
            most = max(
                (n.get("CPU", 0) for n in self._candidates(demand) if demand.fits(n)), default=0
            )
            demand = demand._replace(
                cpus=max(demand.cpus, min(demand.cpus * 8**times_out_of_memory, most))
            )
        return demand

    def can_meet(self, demand: Demand) -> bool:
        return any(map(demand.fits, self._candidates(demand)))

    def _candidates(self, demand: Demand) -> list[dict[str, float]]:
        if not demand.nodes:
            return self._shapes
        return [self._running[node] for node in demand.nodes if node in self._running]
