"""What the experiments are laid out from. Equal calls are one task, however often they are made."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Generic, Self, TypeVar, cast

from leadwise.jobs.studies.core.analyses import Classified, Diagnosis, Observability, key_of
from leadwise.jobs.studies.core.parts import Core, diagnosis_of, every_model
from leadwise.jobs.studies.core.shards import ShardedCohort
from leadwise.jobs.studies.core.training import FittedSurrogate
from leadwise.jobs.studies.graph_surrogate.scores import (
    flag_stalled_run,
    measure_fit,
    score_predictions,
    summarise_fit,
)
from leadwise.jobs.studies.graph_surrogate.subsets import relabel, roster_of_sample, sample_labelled
from leadwise.orchestrator.task import Call, step
from leadwise.tasks.diagnosis.describer import Describer, describe_fit
from leadwise.tasks.diagnosis.descriptors import Descriptors, Group
from leadwise.tasks.errors import require_positive
from leadwise.tasks.io.cohorts.cohort import Cohort, Record
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.signal.beats import Beats, Roster
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey
from leadwise.tasks.surrogate.graph47 import Graph47
from leadwise.tasks.surrogate.metrics import why_stalled
from leadwise.tasks.terms import Protocol, Size, Split

GivenLeads = tuple[str, ...] | Call[tuple[str, ...]]
EstimateRows = Call[list[Estimate]]
SampledRecords = tuple[Call[Beats], Call[Roster]]


@dataclass(frozen=True, kw_only=True)
class SharedSettings:
    """What every experiment may read. A topic with settings of its own extends it."""

    count_stalled: Annotated[bool, "Score a run whose training stalled as if it had not"] = False

    def __post_init__(self) -> None:
        require_positive(self)

    @classmethod
    def of(cls, protocol: Protocol, size: Size) -> Self:
        """Return the defaults. Each topic makes its own changes to what `super` returns."""
        return cls(count_stalled=protocol == "published")


Settings_co = TypeVar("Settings_co", bound=SharedSettings, covariant=True)


@dataclass(frozen=True)
class SurrogateStudy(Generic[Settings_co]):
    """`core`'s models, and the beats to score: its own, or the same timed or labelled anew."""

    core: Core
    settings: Settings_co
    sharded: ShardedCohort
    externals: Mapping[str, Cohort]

    @property
    def cohort(self) -> Cohort:
        return self.core.cohort

    @property
    def classes(self) -> tuple[str, ...]:
        return self.core.cohort.classes

    @property
    def draws(self) -> int:
        return self.core.settings.diagnosis.draws

    @property
    def every_seed(self) -> list[list[FittedSurrogate]]:
        return every_model(self.core)

    @property
    def first_seed(self) -> list[FittedSurrogate]:
        return [seeds[0] for seeds in self.every_seed]

    @property
    def graph47(self) -> FittedSurrogate | None:
        """The published model, if the run has it. It alone is trained again with changes."""
        return next((each for each in self.first_seed if type(each.model) is Graph47), None)

    @property
    def diagnosis(self) -> Diagnosis:
        return replace(diagnosis_of(self.core), sharded=self.sharded)

    def key(self, experiment: str, fitted: FittedSurrogate) -> ResultKey:
        """Return the key of a model's estimates, which withholds them if its training stalled."""
        return key_of(experiment, self.core.sharded, fitted)

    def observability(self, fitted: FittedSurrogate) -> Observability:
        return Observability(self.core.sharded, fitted, self.core.settings.observability)

    def sample(self, split: Split, at_most: int) -> SampledRecords:
        """Return a split's labelled records as one shard."""
        shards = [(shard.beats, shard.roster) for shard in self.sharded.of(split)]
        return self.with_roster(step(sample_labelled)(shards, at_most=at_most), split)

    def with_roster(self, beats: Call[Beats], split: Split) -> SampledRecords:
        return beats, step(roster_of_sample)(beats, [s.roster for s in self.sharded.of(split)])

    def groups(self, fitted: FittedSurrogate) -> list[Group]:
        """Return the group of a model's bare parameters, then its main group if that is another."""
        describer, names = self.diagnosis.describer(fitted.model), fitted.model.parameter_names
        bare = [g for g in describer.groups if g.inputs == names and g != describer.main_group]
        return [*bare, describer.main_group]

    def classify(
        self, fitted: FittedSurrogate, describer: Describer | None = None
    ) -> list[Classified]:
        """Return the classifier of each of `groups`; none if the cohort has no classes."""
        diagnosis = self.diagnosis
        describer = describer or diagnosis.describer(fitted.model)
        described = step(describe_fit, is_copy=True).map(
            fitted.fits, describer=describer, trained=fitted.trained
        )
        learner, model = diagnosis.settings.boosting, fitted.model.name
        groups = self.groups(fitted) if self.classes else ()
        return [diagnosis.classify(described, g, learner, fitted.seed, model) for g in groups]

    def errors(self, fitted: FittedSurrogate) -> list[Call[Descriptors]]:
        """Return how well each shard's records are fitted."""
        pairs = zip(self.sharded.shards, fitted.fits, strict=True)
        return [step(measure_fit)(fitted.trained, shard.beats, fit) for shard, fit in pairs]

    def score_fit(self, key: ResultKey, fitted: FittedSurrogate) -> EstimateRows:
        test = self.diagnosis.of_split("test", self.errors(fitted))
        return step(summarise_fit)(key, test, self.draws)

    def score_run(
        self,
        key: ResultKey,
        fitted: FittedSurrogate,
        *,
        scored_leads: GivenLeads = LEADS,
        describer: Describer | None = None,
    ) -> "RunScores":
        """Return a run's training outcome, its fit and its classifiers' scores.

        The run's own outcome decides what is withheld, not that of the model that it began from.
        """
        outcome = fitted.outcome(self.sharded, cast(Any, scored_leads))
        because = None if self.settings.count_stalled else step(why_stalled)(outcome)
        own = replace(key, null_because=cast(Any, because))  # A task receives the call's value.
        classified = self.classify(fitted, describer)
        return RunScores(
            key=own,
            classified=classified,
            fit_rows=[
                step(flag_stalled_run)(replace(key, null_because=None), outcome),
                self.score_fit(own, fitted),
            ],
            class_rows=[
                step(score_predictions)(own, each.predictions, self.draws) for each in classified
            ],
        )


@dataclass(frozen=True, kw_only=True)
class RunScores:
    """One trained run. Its key withholds further values if it stalled."""

    key: ResultKey
    classified: list[Classified]  # The main group's comes last.
    fit_rows: list[EstimateRows]
    class_rows: list[EstimateRows]  # Those of each of `classified`.

    @property
    def rows(self) -> list[EstimateRows]:
        return self.fit_rows + self.class_rows

    @property
    def main_rows(self) -> list[EstimateRows]:
        """The same, without those of the bare parameters' classifier."""
        return self.fit_rows + self.class_rows[-1:]


def relabelled(sharded: ShardedCohort, label_of: Callable[[Record], str | None]) -> ShardedCohort:
    """Return the same beats under other labels. Records that get None are not scored."""
    shards = []
    for shard in sharded.shards:
        labels = {each.record_id: label for each in shard.records if (label := label_of(each))}
        shards.append(replace(shard, roster=step(relabel)(shard.roster, labels)))
    return replace(sharded, shards=tuple(shards))
