"""Train the delineator, and score it on patients whom it never saw.

A first network learns RDB's annotations, and labels Chapman's and PTB-XL's training beats. It then
learns on from all three. LUDB only fine-tunes it, so that cross-validation by record is cheap.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from leadwise.jobs.studies.experiment import Experiment
from leadwise.jobs.studies.shipped.data import CHAPMAN, LUDB, PTBXL, RDB, PublicData
from leadwise.jobs.studies.shipped.delineation import cohorts, scores
from leadwise.jobs.studies.shipped.delineation.calibration import (
    calibrate,
    machine_qt_errors,
    pack_delineator,
    timing_errors,
)
from leadwise.jobs.studies.shipped.delineation.references import (
    RHYTHMS,
    Annotations,
    ReferenceBeats,
    from_statements,
    ludb_files,
    machine_values,
    rdb_waves,
)
from leadwise.jobs.studies.shipped.delineation.splits import (
    ludb_fold,
    rdb_rhythm,
    split_chapman,
    split_rdb,
)
from leadwise.jobs.studies.shipped.delineation.training import (
    Schedule,
    label_by_network,
    train_network,
)
from leadwise.orchestrator.task import Call, step
from leadwise.tasks.measurements.delineation import Delineator
from leadwise.tasks.terms import Split
from leadwise.tasks.training import Weights

N_FOLDS = {"full": 5, "quick": 2}
# Of the first network, of its training on all cohorts, and of fine-tuning.
_N_STEPS = {"full": (1_200, 8_000, 300), "quick": (24, 4, 4)}
_LUDB_EVERY = {"full": 1, "quick": 4}  # Its annotation files are slow to read.
_MOST_PTBXL_SHARDS = 2  # Training holds each beat several times over.
_STEP_CPU_S = 0.025
_LEARNING_RATES = (6e-3, 5e-3, 1.2e-3)


def annotated_waves(data: PublicData, cohort: str) -> Call[Annotations] | Annotations:
    """Return the waves of RDB's or LUDB's records, as a task's argument."""
    if cohort == RDB:
        return {i: [own] for i, own in rdb_waves(data.reference("rdb_waves")).items()}
    headers = {record_id: each.paths[0] for record_id, each in data.sources(LUDB).items()}
    return step(cohorts.read_ludb)({i: ludb_files(headers[i]) for i in ludb_ids(data)})


def ludb_ids(data: PublicData) -> list[str]:
    return list(data.sources(LUDB))[:: _LUDB_EVERY[data.core.size]]


def _train(start: object, beats: object, shares: list[float], schedule: Schedule) -> Call[Weights]:
    return step(train_network, cpu_s=schedule.n_steps * _STEP_CPU_S)(start, beats, shares, schedule)


class DelineationPlan:
    """The calls that train the delineator, and the records that each may see."""

    def __init__(self, data: PublicData) -> None:
        self.data, self.n_folds = data, N_FOLDS[data.core.size]
        self.blocks = {name: data.tracings(name) for name in (RDB, LUDB, CHAPMAN)}
        self.blocks[PTBXL] = data.ptbxl_tracings("train")[:_MOST_PTBXL_SHARDS]
        self.schedules = [
            Schedule(n_steps=n_steps, learning_rate=rate)
            for n_steps, rate in zip(_N_STEPS[data.core.size], _LEARNING_RATES, strict=True)
        ]
        self.splits = {
            RDB: split_rdb(list(data.cohort(RDB).sources)),
            CHAPMAN: split_chapman(list(data.sources(CHAPMAN))),
            PTBXL: {each.record_id: each.split for each in data.cohort(PTBXL).records},
        }

    @cached_property
    def references(self) -> dict[str, Any]:
        data, blocks, annotated = self.data, self.blocks, step(cohorts.annotated_references)
        rhythms = {record_id: RHYTHMS[rdb_rhythm(record_id)] for record_id in data.sources(RDB)}
        statements = {e.record_id: str(e.details["scp_codes"]) for e in data.records(PTBXL)}
        return {
            RDB: annotated(blocks[RDB], annotated_waves(data, RDB), rhythms),
            LUDB: annotated(blocks[LUDB], annotated_waves(data, LUDB), {}),
            CHAPMAN: step(machine_values)(data.reference("chapman_ge")),
            PTBXL: step(from_statements)(statements),
        }

    def ids(self, cohort: str, split: Split) -> list[str]:
        return [each for each in self.data.sources(cohort) if self.splits[cohort][each] == split]

    def ludb_folds(self, folds: Sequence[int]) -> list[str]:
        return [each for each in ludb_ids(self.data) if ludb_fold(each, self.n_folds) in folds]

    def beats(self, cohort: str, record_ids: Sequence[str]) -> Call[ReferenceBeats]:
        return step(cohorts.reference_beats)(
            self.blocks[cohort], self.references[cohort], record_ids
        )

    def apart(self, cohort: str, split: Split, *later: Split) -> Call[ReferenceBeats]:
        """Return a split's beats, less the patients of `later` splits of RDB or Chapman."""
        others = [
            self.beats(name, self.ids(name, each)) for name in (RDB, CHAPMAN) for each in later
        ]
        return step(cohorts.without_patients)(self.beats(cohort, self.ids(cohort, split)), others)

    @cached_property
    def _pretrained(self) -> tuple[Call[Weights], list[Call[ReferenceBeats]]]:
        """The network before it sees LUDB, and its training beats of RDB, Chapman and PTB-XL."""
        rdb, chapman = (self.apart(name, "train", "validation", "test") for name in (RDB, CHAPMAN))
        first = _train(None, [rdb], [1.0], self.schedules[0])
        unlabelled = (chapman, self.beats(PTBXL, self.ids(PTBXL, "train")))
        beats = [rdb, *(step(label_by_network)(first, each) for each in unlabelled)]
        return _train(first, beats, [0.5, 0.15, 0.35], self.schedules[1]), beats

    def _fine_tuned(self, held_out: int | None) -> Call[Weights]:
        weights, beats = self._pretrained
        ludb = self.beats(LUDB, self.ludb_folds([k for k in range(self.n_folds) if k != held_out]))
        return _train(weights, [*beats, ludb], [0.45, 0.15, 0.1, 0.3], self.schedules[2])

    def delineator(self, held_out: int | None = None) -> Call[Delineator]:
        """Return the shipped delineator, or the one that a fold of LUDB is kept from."""
        weights = self._fine_tuned(held_out)
        trials = [
            step(timing_errors)(weights, self.apart(RDB, "validation", "test")),
            step(machine_qt_errors)(weights, self.apart(CHAPMAN, "validation", "test")),
        ]
        trials += [
            step(timing_errors)(self._fine_tuned(fold), self.beats(LUDB, self.ludb_folds([fold])))
            for fold in range(self.n_folds)
            if fold != held_out
        ]
        # A run has only one call of the step that names the shipped part.
        return step(pack_delineator if held_out is None else calibrate)(weights, trials)


def delineator(data: PublicData) -> Call[Delineator]:
    return DelineationPlan(data).delineator()


def _calls(data: PublicData) -> Iterator[object]:
    plan, shipped = DelineationPlan(data), data.core.part("pack_delineator")

    def sources(cohort: str, record_ids: Sequence[str]) -> dict[str, object]:
        every = data.sources(cohort)
        return {record_id: every[record_id] for record_id in record_ids}

    read, score = step(scores.read_sources), step(scores.score_cohort)
    folds = [
        read(plan.delineator(fold), sources(LUDB, plan.ludb_folds([fold])))
        for fold in range(plan.n_folds)
    ]
    yield score(LUDB, folds, plan.references[LUDB])
    for name in (RDB, CHAPMAN):
        readings = read(shipped, sources(name, plan.ids(name, "test")))
        yield score(name, [readings], plan.references[name])
    readings = step(scores.read_tracings)(shipped, data.ptbxl_tracings("test"))
    yield score(PTBXL, [readings], plan.references[PTBXL])
    yield step(scores.compare_conventions)(
        *(plan.beats(name, list(data.sources(name))) for name in (RDB, CHAPMAN))
    )
    test_ids = plan.ids(RDB, "test")
    score_extremes = step(scores.score_extremes, cpu_s=len(test_ids) * 0.15)
    yield score_extremes(shipped, plan.beats(RDB, test_ids), sources(RDB, test_ids))


DELINEATION: Experiment[PublicData] = Experiment(
    name="delineation",
    question="How far are PR, QRS and QT from cardiologists' and a machine's?",
    calls=_calls,
    report=None,
)
