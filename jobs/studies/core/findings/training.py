"""The calls that train a predictor of findings on a cohort's training and validation records."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from leadwise.jobs.studies.core.findings.packing import (
    gather_training_set,
    pack_findings,
    read_finding_inputs,
)
from leadwise.jobs.studies.core.shards import ShardedCohort
from leadwise.orchestrator.task import Call, step
from leadwise.tasks.diagnosis.findings.labels import LabelPlan, label_records
from leadwise.tasks.diagnosis.findings.network_training import BATCH_SIZE
from leadwise.tasks.diagnosis.findings.predictor import FindingsPredictor
from leadwise.tasks.diagnosis.findings.training import (
    FindingsRecipe,
    TrainingSet,
    assemble_predictor,
    train_fold_network,
    train_fold_trees,
)
from leadwise.tasks.measurements.examination import MeasurementModel

# A larger cohort gives a sample, as every training task holds them all.
_MOST_RECORDS = 50_000
_STEP_CPU_S, _CALIBRATING_CPU_S = 0.006, 0.0013  # The second is for each record.


@dataclass(frozen=True, kw_only=True)
class FindingsSettings:
    labels: Annotated[
        tuple[str, ...], "PTB-XL statements or SNOMED codes to learn as further findings"
    ] = ()
    training: FindingsRecipe


@dataclass(frozen=True, kw_only=True)
class FindingsTraining:
    plan: LabelPlan
    sharded: ShardedCohort
    model: Call[MeasurementModel]
    recipe: FindingsRecipe

    @cached_property
    def data(self) -> Call[TrainingSet]:
        shards = [shard for shard in self.sharded.shards if shard.split != "test"]
        names = self.plan.findings + self.plan.auxiliary
        records = [record for shard in shards for record in shard.records]
        # One column shows which are labelled. All would be the most that the driver ever holds.
        taken = set(label_records(records, names[:1]).sample(_MOST_RECORDS).record_id)
        labels = label_records([record for record in records if record.record_id in taken], names)
        inputs = [
            step(read_finding_inputs)(self.model, shard.tracings, record_ids)
            for shard in shards
            if (record_ids := [r.record_id for r in shard.records if r.record_id in taken])
        ]
        return step(gather_training_set, is_copy=True)(inputs, labels, len(self.plan.findings))

    def predictor(
        self,
        seed: int,
        *,
        lead_sets: Sequence[Sequence[str]] = (),
        data: Call[TrainingSet] | None = None,
    ) -> Call[FindingsPredictor]:
        """Return one seed's predictor.

        Args:
            lead_sets: Calibrate it for these alone, to score it. Answers then do not use it.
            data: What to train on, if not the cohort alone.
        """
        data = self.data if data is None else data
        folds = range(self.recipe.folds)
        n_records = sum(len(s.records) for s in self.sharded.shards if s.split != "test")
        n_steps = min(self.recipe.most_steps, self.recipe.epochs * n_records // BATCH_SIZE)
        train = step(train_fold_network, cpu_s=n_steps * _STEP_CPU_S)
        networks = [train(data, self.recipe, seed, fold) for fold in folds]
        trees = [step(train_fold_trees)(data, self.recipe, seed, fold) for fold in folds]
        if lead_sets:
            return step(assemble_predictor, is_copy=True)(data, networks, trees, seed, lead_sets)
        return step(pack_findings, cpu_s=n_records * _CALIBRATING_CPU_S)(
            data, networks, trees, seed
        )
