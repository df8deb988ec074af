"""The cohort's beats, as devices with few leads would time them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from leadwise.jobs.steps import graph_surrogate as steps
from leadwise.jobs.studies.graph_surrogate.plan import Leads, Plan
from leadwise.jobs.studies.shards import Shard


@dataclass(frozen=True)
class Device:
    leads: Leads
    plan: Plan  # On the beats that those leads give.


def devices_with(plan: Plan, lead_sets: Mapping[str, Leads]) -> dict[str, Device]:
    """Return a device for each named set. Only those that an experiment uses are run."""
    if not plan.settings.reduced_leads.realign:
        return {name: Device(leads, plan) for name, leads in lead_sets.items()}
    by_shard = [_realigned(plan, shard, list(lead_sets.values())) for shard in plan.sharded.shards]
    return {
        name: Device(leads, replace(plan, sharded=replace(plan.sharded, shards=shards)))
        for (name, leads), shards in zip(
            lead_sets.items(), zip(*by_shard, strict=True), strict=True
        )
    }


def _realigned(plan: Plan, shard: Shard, lead_sets: list[Leads]) -> list[Shard]:
    """The calls of one `map` share their list of files, which is most of the driver's memory."""
    sources = {each.record_id: plan.core.cohort.sources[each.record_id] for each in shard.records}
    realigned = steps.realign_shard.map(
        lead_sets, beats=shard.beats, sources=sources, settings=plan.core.settings.beats
    )
    return [replace(shard, beats=beats) for beats in realigned]
