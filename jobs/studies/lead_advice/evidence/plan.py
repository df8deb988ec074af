"""Lays out the trials of the predictor and of the measurements, in blocks of records."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from leadwise.jobs.studies.core.parts import Core
from leadwise.jobs.studies.lead_advice.evidence.diagnosis import GroupTrials
from leadwise.jobs.studies.lead_advice.evidence.groups import PatientGroup, draw_groups
from leadwise.jobs.studies.lead_advice.evidence.trials import (
    AloneTrial,
    Block,
    HiddenTrial,
    applied_predictor,
    examine_alone,
    examine_twelve,
)
from leadwise.jobs.studies.lead_advice.settings import SearchSettings
from leadwise.orchestrator.blocks import in_blocks
from leadwise.orchestrator.task import Call, step
from leadwise.tasks.devices.sets import RECONSTRUCTED_SETS, SINGLE_LEADS
from leadwise.tasks.diagnosis.findings.predictor import FindingsPredictor
from leadwise.tasks.leads.sets import Leads
from leadwise.tasks.observability.noise import DeviceNoise
from leadwise.tasks.signal.beats import Roster

_BLOCK_SIZE = 256
_SLOW_BLOCK_SIZE = 64  # Of records that are read through many sets.
_ALONE_SETS = tuple((lead,) for lead in SINGLE_LEADS)


@dataclass(frozen=True)
class TrialPlan:
    core: Core
    search: SearchSettings
    noise: DeviceNoise
    sets: Sequence[Leads]

    @cached_property
    def predictor(self) -> Call[FindingsPredictor]:
        """The one that `analyze` applies: the cohort's own, joined to the shipped one."""
        return step(applied_predictor, is_copy=True)(
            self.core.findings, self.core.part("pack_findings")
        )

    @cached_property
    def groups(self) -> tuple[PatientGroup, PatientGroup]:
        """The records that choose, and those that score."""
        shipped = self.core.part("pack_findings")  # The study `model` trains that one too.
        others = () if isinstance(shipped, Call) else shipped.names
        names = tuple(dict.fromkeys([*self.core.finding_names, *others]))
        at_most = self.search.n_train_records, self.search.n_held_out_records
        return draw_groups(self.core.cohort.records, names, at_most, self.noise.seed)

    @property
    def rosters(self) -> list[Call[Roster]]:
        return [shard.roster for shard in self.core.shards]

    @cached_property
    def measured_sets(self) -> list[Leads]:
        """Those that are measured with the other leads hidden."""
        return [leads for leads in self.sets if len(leads) > 1 and leads in RECONSTRUCTED_SETS]

    @cached_property
    def trials(self) -> list[GroupTrials]:
        return [
            GroupTrials(
                group=group,
                hidden=self._hidden(group),  # type: ignore[arg-type]
                alone=self.alone(group.of(group.examined(self.search.n_examined_records))),  # type: ignore[arg-type]
                alone_sets=_ALONE_SETS,
            )
            for group in self.groups
        ]

    def alone(
        self, group: PatientGroup, sets: Sequence[Leads] = _ALONE_SETS
    ) -> list[Call[AloneTrial]]:
        model, predictor = self.core.measurement_model, self.predictor
        return [
            step(examine_alone)(block, group.of([*block]), model, predictor, self.noise, sets)
            for block in self._blocks(group.record_id, _SLOW_BLOCK_SIZE)
        ]

    def _hidden(self, group: PatientGroup) -> list[Call[HiddenTrial]]:
        n_measured, model = self.search.n_examined_records, self.core.measurement_model
        return [
            step(examine_twelve)(block, model, self.noise, sets)
            for ids, size, sets in (
                (group.record_id[:n_measured], _SLOW_BLOCK_SIZE, self.measured_sets),
                (group.record_id[n_measured:], _BLOCK_SIZE, []),
            )
            for block in self._blocks(ids, size)
        ]

    def _blocks(self, record_id: Sequence[str], size: int) -> Sequence[Block]:
        return in_blocks({each: self.core.cohort.sources[each] for each in record_id}, size)
