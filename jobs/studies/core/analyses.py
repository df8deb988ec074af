"""Lays out what studies ask of a fitted surrogate: its classifiers and its Fisher information."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, TypeVar, cast

from leadwise.jobs.studies.core.registry import SURROGATES
from leadwise.jobs.studies.core.shards import ShardedCohort
from leadwise.jobs.studies.core.training import FittedSurrogate, gpu_step
from leadwise.orchestrator.task import Call, step
from leadwise.tasks.arrays import Floats
from leadwise.tasks.diagnosis.classifier import (
    MAX_RECORDS,
    Boosting,
    Classifier,
    Learner,
    train_classifier,
)
from leadwise.tasks.diagnosis.describer import Describer, describe_fit
from leadwise.tasks.diagnosis.descriptors import Descriptors, Group
from leadwise.tasks.diagnosis.metrics import correlate_measures
from leadwise.tasks.diagnosis.predictions import (
    Predictions,
    predict_classes,
)
from leadwise.tasks.diagnosis.published_descriptors import (
    HAND_FEATURES,
    extract_hand_features,
)
from leadwise.tasks.errors import require_positive
from leadwise.tasks.observability.bounds import (
    EIGHT,
    TWELVE,
    ParameterTier,
    SetBounds,
    assign_tiers,
    bound_named_sets,
    find_weak_directions,
    list_bounds,
)
from leadwise.tasks.observability.design import (
    Design,
    ObservabilitySettings,
    draw_design,
    empty_if_stalled,
)
from leadwise.tasks.observability.noise import NoiseModel, NoiseSums, fit_noise_models, sum_noise
from leadwise.tasks.observability.search import (
    Pooling,
    Search,
    score_single_records,
    search_per_record,
    search_pooled,
)
from leadwise.tasks.signal.beats import Beats, Roster
from leadwise.tasks.signal.median import BeatSettings
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey
from leadwise.tasks.surrogate.metrics import first_unstalled, pick_run, why_stalled
from leadwise.tasks.surrogate.model import Surrogate
from leadwise.tasks.surrogate.pack import PackedDipole, pack_analyzer
from leadwise.tasks.surrogate.trained import Fit, Trained
from leadwise.tasks.surrogate.training import keep_single_class
from leadwise.tasks.terms import Protocol, Size, Split

# Leads repeat each other, so a tree needs few of the inputs. In cross-validation on PTB-XL this was
# as accurate as the published learner, in a fraction of the time.
_LEAN = Boosting(records_per_round=5, depth=3, rate=0.08, column_share=0.2, bins=32)
_DEEPER = Boosting(rounds=600, depth=5)


@dataclass(frozen=True, kw_only=True)
class DiagnosisSettings:
    """How classifiers are trained, scored and probed."""

    boosting: Annotated[Boosting, "The learner of every descriptor group"] = _LEAN
    baseline_boosting: Annotated[Boosting, "The hand-feature baseline's own learner"] = _DEEPER
    max_records: Annotated[int, "Most records to train on; more are sampled by class"] = MAX_RECORDS
    calibrate: Annotated[bool, "Fit each classifier's temperature on the validation split"] = True
    unscale_st: Annotated[bool, "Take graph47's projected ST in mV, not in scaled units"] = True
    draws: Annotated[int, "Patient resamples behind each confidence interval"] = 1000
    contrast_draws: Annotated[int, "Patient resamples behind each paired contrast"] = 2000
    probe_sds: Annotated[
        tuple[float, ...], "SDs of the steps along weak Fisher directions, in half-ranges"
    ] = (0.25, 0.5)
    probe_repeats: Annotated[int, "Random steps taken for each record and SD"] = 5
    max_probe_records: Annotated[int, "Most test records to probe, evenly spaced"] = 2_500

    def __post_init__(self) -> None:
        require_positive(self)


def diagnosis_settings(protocol: Protocol, size: Size) -> DiagnosisSettings:
    """Return the settings of a protocol and a size."""
    settings = DiagnosisSettings()
    if protocol == "published":
        settings = replace(settings, boosting=Boosting(), calibrate=False, unscale_st=False)
    if size == "quick":
        settings = replace(
            settings,
            boosting=Boosting(rounds=40, rate=0.25, bins=32),
            baseline_boosting=Boosting(rounds=60, depth=5, rate=0.25, bins=32),
            draws=200,
            contrast_draws=400,
            probe_repeats=2,
        )
    return settings


PerShard = TypeVar("PerShard")
Value = TypeVar("Value")

SAME_LEARNER = replace(HAND_FEATURES, name=f"{HAND_FEATURES.name}, same learner")


@dataclass(frozen=True, kw_only=True)
class Classified:
    """A classifier, and its predictions on the test records."""

    classifier: Call[Classifier]
    predictions: Call[Predictions]


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """Lays out classifiers on one cohort. Equal calls are one task, however often they are made."""

    sharded: ShardedCohort
    classes: tuple[str, ...]
    settings: DiagnosisSettings

    def of_split(
        self, split: Split, per_shard: Sequence[PerShard]
    ) -> list[tuple[PerShard, Call[Roster]]]:
        """Return a split's items of a list with one for each shard, each beside its roster."""
        pairs = zip(per_shard, self.sharded.shards, strict=True)
        return [(item, shard.roster) for item, shard in pairs if shard.split == split]

    def describer(self, model: Surrogate) -> Describer:
        describer = SURROGATES[model.name].describer
        own = {
            name: value for name, value in vars(self.settings).items() if name in vars(describer)
        }
        return replace(describer, **own)

    def described(self, fitted: FittedSurrogate) -> Sequence[Call[Descriptors]]:
        describer = self.describer(fitted.model)
        return step(describe_fit, is_copy=True).map(
            fitted.fits, describer=describer, trained=fitted.trained
        )

    def described_by(
        self, first: "FirstSeed", split: Split
    ) -> list[tuple[Call[Descriptors], Call[Roster]]]:
        """Return the descriptors of a split's shards, each beside its roster."""
        fits = [first.fit(index) for index in self.sharded.places(split)]
        describer = self.describer(first.seeds[0].model)
        described = step(describe_fit, is_copy=True).map(
            fits, describer=describer, trained=first.trained
        )
        return list(zip(described, (shard.roster for shard in self.sharded.of(split)), strict=True))

    def observed(self, fitted: FittedSurrogate) -> list[Call[Descriptors]]:
        return [
            step(describe_fit, is_copy=True)(
                fit, self.describer(fitted.model), fitted.trained, shard.beats
            )
            for fit, shard in zip(fitted.fits, self.sharded.shards, strict=True)
        ]

    def correlate(
        self, key: ResultKey, fitted: FittedSurrogate, *, labelled_only: bool = False
    ) -> Call[list[Estimate]]:
        """Return how each measure of the fitted test beats follows that of the observed ones."""
        return step(correlate_measures)(
            key,
            self.of_split("test", self.described(fitted)),
            self.of_split("test", self.observed(fitted)),
            names=self.describer(fitted.model).beat_measures,
            draws=self.settings.draws,
            labelled_only=labelled_only,
        )

    def classify(
        self,
        described: Sequence[Call[Descriptors]],
        group: Group,
        learner: Learner,
        seed: int,
        model: str | None = None,
    ) -> Classified:
        classifier = step(train_classifier)(
            self.of_split("train", described),
            self.of_split("validation", described) if self.settings.calibrate else [],
            classes=self.classes,
            group=group,
            learner=learner,
            model=model,
            seed=seed,
            max_records=self.settings.max_records,
        )
        predictions = step(predict_classes)(classifier, self.of_split("test", described))
        return Classified(classifier=classifier, predictions=predictions)

    def groups(self, fitted: FittedSurrogate, learner: Learner) -> dict[Group, Classified]:
        """Return a classifier for each of a surrogate's descriptor groups."""
        described = self.described(fitted)
        return {
            group: self.classify(described, group, learner, fitted.seed, fitted.model.name)
            for group in self.describer(fitted.model).groups
        }

    def main(self, fitted: FittedSurrogate) -> Classified:
        """Return the classifier that users get with this surrogate."""
        return self.groups(fitted, self.settings.boosting)[self.describer(fitted.model).main_group]

    def hand_baselines(self, learner: Learner, seed: int) -> list[Classified]:
        """Return the classifiers of features that are read from the beat with no surrogate."""
        hand = step(extract_hand_features).map(shard.beats for shard in self.sharded.shards)
        learners = {HAND_FEATURES: learner}
        if isinstance(learner, Boosting):
            learners = {HAND_FEATURES: self.settings.baseline_boosting, SAME_LEARNER: learner}
        return [self.classify(hand, group, own, seed) for group, own in learners.items()]

    def observed_baselines(self, fitted: FittedSurrogate, learner: Learner) -> list[Classified]:
        """Return the classifiers of a surrogate's measures, taken from the observed beat."""
        return [
            self.classify(self.observed(fitted), group, learner, fitted.seed, fitted.model.name)
            for group in self.describer(fitted.model).observed_groups
        ]


_SINGLE_RECORDS_PER_TASK = 100
_SINGLE_RECORD_CPU_S = 0.015


def parameter_tiers(seeds: Sequence["Observability"]) -> Call[list[ParameterTier]]:
    """Return the tiers of one model, given as each seed trained it."""
    bounds = [step(list_bounds)(each.bounds) for each in seeds]
    return step(assign_tiers)(bounds, headline=_all_leads(seeds[0].settings))


def weak_directions(
    sharded: ShardedCohort, fitted: FittedSurrogate, settings: ObservabilitySettings
) -> Call[Floats]:
    """Return the pooled Fisher matrix's eigenvectors as rows, weakest first, in half-ranges.

    They come from the split that selects. If it is empty, there are no rows.
    """
    design = Observability(sharded, fitted, settings).design(settings.select_on)
    return step(find_weak_directions)(fitted.trained, design, leads=_all_leads(settings))


def _all_leads(settings: ObservabilitySettings) -> str:
    return TWELVE if settings.count_derived_leads else EIGHT


@dataclass(frozen=True)
class Observability:
    """The calls on one trained model. Equal calls are one task, however often they are made."""

    sharded: ShardedCohort
    fitted: FittedSurrogate
    settings: ObservabilitySettings
    stalled_because: Call[str | None] | None = None  # If it gives a reason, designs are empty.

    def design(
        self, split: Split, *, at_most: int | None = None, seed: int | None = None
    ) -> Call[Design]:
        settings = self.settings
        fits = zip(self.sharded.shards, self.fitted.fits, strict=True)
        design = step(draw_design)(
            [shard.roster for shard in self.sharded.of(split)],
            [fit for shard, fit in fits if shard.split == split],
            records_per_class=settings.records_per_class,
            max_records=min(settings.max_records, at_most or settings.max_records),
            seed=settings.draw_seed if seed is None else seed,
        )
        if self.stalled_because is None:
            return design
        return step(empty_if_stalled)(design, self.stalled_because)

    def search_design(self, split: Split, pooling: Pooling) -> Call[Design]:
        at_most = None if pooling == "pooled" else self.settings.max_single_records
        return self.design(split, at_most=at_most)

    def search(self, split: Split, pooling: Pooling) -> Call[Search]:
        inputs = (self.fitted.trained, self.search_design(split, pooling), self.noise)
        if pooling == "pooled":
            return step(search_pooled)(*inputs, ridge=self.settings.ridge)
        return step(search_per_record)(*inputs, self.record_scores(split))

    def record_scores(self, split: Split) -> list[Call[Floats]]:
        """Return each record's own scores of every triple, in parts."""
        settings = self.settings
        inputs = (self.fitted.trained, self.search_design(split, "per_record"), self.noise)
        most = min(settings.max_records, settings.max_single_records)
        starts = range(0, most, _SINGLE_RECORDS_PER_TASK)
        n_records = self.sharded.n_records(split, min(most, _SINGLE_RECORDS_PER_TASK))
        score = gpu_step(score_single_records, n_records * _SINGLE_RECORD_CPU_S)
        return [
            score(*inputs, ridge=settings.ridge, rows=rows)
            for rows in zip(starts, [*starts[1:], None], strict=True)
        ]

    @functools.cached_property
    def noise(self) -> Call[list[NoiseModel]]:
        return step(fit_noise_models)(self.noise_sums(), self.fitted.trained)

    def noise_sums(self) -> Call[list[NoiseSums]]:
        beats = [
            step(keep_single_class)(shard.beats, shard.roster)
            if self.settings.single_class_noise
            else shard.beats
            for shard in self.sharded.of("train")
        ]
        return step(sum_noise).map(beats)

    @functools.cached_property
    def bounds(self) -> Call[list[SetBounds]]:
        seed = self.fitted.seed if self.settings.bounds_use_model_seed else None
        design = self.design("test", seed=seed)
        return step(bound_named_sets)(self.fitted.trained, design, ridge=self.settings.ridge)


def stall_reason(sharded: ShardedCohort, fitted: FittedSurrogate) -> Call[str | None]:
    return step(why_stalled)(fitted.outcome(sharded))


def key_of(experiment: str, sharded: ShardedCohort, fitted: FittedSurrogate) -> ResultKey:
    """Return the key of one seed's estimates, which withholds them if its training stalled."""
    because = cast(str | None, stall_reason(sharded, fitted))  # A task receives the call's value.
    return ResultKey(experiment, fitted.model.name, fitted.seed, null_because=because)


@dataclass(frozen=True)
class FirstSeed:
    """The first of a model's seeds that did not stall. Which that is shows only as the study runs.

    If all stalled it is the first, unless one is `required`: what needs it then fails.
    """

    sharded: ShardedCohort
    seeds: Sequence[FittedSurrogate]
    required: bool = False

    def pick(self, value_of: Callable[[FittedSurrogate], Call[Value]]) -> Call[Value]:
        values = [value_of(fitted) for fitted in self.seeds]
        return cast(Call[Value], step(pick_run)(self._place, values))

    @property
    def trained(self) -> Call[Trained]:
        return self.pick(lambda fitted: fitted.trained)

    def fit(self, shard: int) -> Call[Fit]:
        return self.pick(lambda fitted: fitted.fits[shard])

    def key(self, experiment: str) -> Call[ResultKey]:
        keys = [key_of(experiment, self.sharded, fitted) for fitted in self.seeds]
        return cast(Call[ResultKey], step(pick_run)(self._place, keys))

    @functools.cached_property
    def _place(self) -> Call[int]:
        outcomes = [fitted.outcome(self.sharded) for fitted in self.seeds]
        return step(first_unstalled)(outcomes, required=self.required)


def pack_dipole(dipole: FirstSeed, beats: BeatSettings) -> Call[PackedDipole]:
    def first_shard(split: Split) -> tuple[Call[Beats], Call[Fit]]:
        index = dipole.sharded.places(split)[0]
        return dipole.sharded.shards[index].beats, dipole.fit(index)

    return step(pack_analyzer)(
        beats, dipole.trained, validation=first_shard("validation"), train=first_shard("train")
    )
