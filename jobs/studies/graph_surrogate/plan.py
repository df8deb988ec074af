"""What the study's experiments share. Equal calls are one task, however often they are made."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from leadwise.jobs.steps import graph_surrogate as steps
from leadwise.jobs.steps.diagnosis import describe_fit
from leadwise.jobs.studies.core import Core
from leadwise.jobs.studies.diagnosis import Classified, Diagnosis
from leadwise.jobs.studies.observability import Observability
from leadwise.jobs.studies.shards import ShardedCohort
from leadwise.jobs.studies.surrogates import FittedSurrogate
from leadwise.orchestrator.task import Call
from leadwise.tasks.beats.shard import Beats, Roster
from leadwise.tasks.cohorts.cohort import Record
from leadwise.tasks.diagnosis.describer import Describer
from leadwise.tasks.diagnosis.descriptors import Descriptors, Group
from leadwise.tasks.graph_surrogate.heading import Heading
from leadwise.tasks.graph_surrogate.settings import GraphSettings
from leadwise.tasks.leads import LEADS
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.terms import Split

Leads = tuple[str, ...] | Call[tuple[str, ...]]
Parts = Iterator[object]
Rows = Call[list[Estimate]]
Sample = tuple[Call[Beats], Call[Roster]]


def heading_of(experiment: str, fitted: FittedSurrogate, *item: str) -> Heading:
    return Heading(experiment=experiment, item=item, model=fitted.model.name, seed=fitted.seed)


def relabelled(sharded: ShardedCohort, label_of: Callable[[Record], str | None]) -> ShardedCohort:
    """Return the same beats under other labels. Records that get None are not scored."""
    shards = []
    for shard in sharded.shards:
        labels = {each.record_id: label for each in shard.records if (label := label_of(each))}
        shards.append(replace(shard, roster=steps.relabel(shard.roster, labels)))
    return replace(sharded, shards=tuple(shards))


@dataclass(frozen=True)
class Plan:
    """Lays out scores on some beats: `core`'s own, or the same records timed or labelled anew."""

    core: Core
    settings: GraphSettings
    sharded: ShardedCohort

    @classmethod
    def of(cls, core: Core, settings: GraphSettings) -> "Plan":
        """Score the records that have a class, or all of them if the cohort has no classes."""
        sharded = core.sharded if core.cohort.classes else relabelled(core.sharded, lambda _: "all")
        return cls(core, settings, sharded)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.core.cohort.classes

    @property
    def draws(self) -> int:
        return self.core.settings.diagnosis.draws

    @functools.cached_property
    def first_seed(self) -> list[FittedSurrogate]:
        """Each model, as the first seed trained it."""
        return [self.core.surrogate(name) for name in self.core.settings.models]

    @functools.cached_property
    def every_seed(self) -> list[list[FittedSurrogate]]:
        return [self.core.surrogates(name) for name in self.core.settings.models]

    @property
    def graph47(self) -> FittedSurrogate | None:
        return next((each for each in self.first_seed if each.model.name == "graph47"), None)

    @property
    def diagnosis(self) -> Diagnosis:
        settings = self.core.settings.diagnosis
        return Diagnosis(sharded=self.sharded, classes=self.classes, settings=settings)

    def observability(self, fitted: FittedSurrogate) -> Observability:
        return Observability(self.core.sharded, fitted, self.core.settings.observability)

    def sample(self, split: Split, at_most: int) -> Sample:
        """Return a split's labelled records as one shard."""
        shards = [(shard.beats, shard.roster) for shard in self.sharded.of(split)]
        return self.with_roster(steps.sample_labelled(shards, at_most=at_most), split)

    def with_roster(self, beats: Call[Beats], split: Split) -> Sample:
        return beats, steps.roster_of_sample(beats, [s.roster for s in self.sharded.of(split)])

    def groups(self, fitted: FittedSurrogate) -> tuple[Group, Group]:
        """Return the group of a model's bare parameters, and its main group."""
        describer, names = self.diagnosis.describer(fitted.model), fitted.model.parameter_names
        return next(g for g in describer.groups if g.inputs == names), describer.main_group

    def classify(
        self, fitted: FittedSurrogate, describer: Describer | None = None
    ) -> list[Classified]:
        """Return the classifier of each of `groups`; none if the cohort has no classes."""
        diagnosis = self.diagnosis
        describer = describer or diagnosis.describer(fitted.model)
        described = describe_fit.map(fitted.fits, describer=describer, trained=fitted.trained)
        learner, model = diagnosis.settings.boosting, fitted.model.name
        groups = self.groups(fitted) if self.classes else ()
        return [diagnosis.classify(described, g, learner, fitted.seed, model) for g in groups]

    def errors(self, fitted: FittedSurrogate) -> list[Call[Descriptors]]:
        """Return how well each shard's records are redrawn."""
        pairs = zip(self.sharded.shards, fitted.fits, strict=True)
        return [steps.measure_fit(fitted.trained, shard.beats, fit) for shard, fit in pairs]

    def score_fit(self, heading: Heading | Call[Heading], fitted: FittedSurrogate) -> Rows:
        test = self.diagnosis.of_split("test", self.errors(fitted))
        return steps.summarise_fit(heading, test, self.draws)

    def judge(
        self,
        heading: Heading,
        fitted: FittedSurrogate,
        *,
        scored_leads: Leads = LEADS,
        describer: Describer | None = None,
    ) -> "Judged":
        """Return a run's training outcome, its redrawing and its classifiers' scores."""
        pairs = zip(self.sharded.shards, fitted.fits, strict=True)
        shard, fit = next((shard, fit) for shard, fit in pairs if shard.split == "validation")
        error = steps.validation_nrmse(fitted.trained, shard.beats, shard.roster, fit, scored_leads)
        own = heading if self.settings.count_stalled else steps.withhold_if_stalled(heading, error)
        classified = self.classify(fitted, describer)
        return Judged(
            heading=own,
            classified=classified,
            fit_rows=[steps.report_training(heading, error), self.score_fit(own, fitted)],
            class_rows=[
                steps.score_calls(own, each.predictions, self.draws) for each in classified
            ],
        )


@dataclass(frozen=True, kw_only=True)
class Judged:
    """One trained run. Its heading withholds further figures if it stalled."""

    heading: Heading | Call[Heading]
    classified: list[Classified]  # The main group's comes last.
    fit_rows: list[Rows]
    class_rows: list[Rows]  # Those of each of `classified`.

    @property
    def rows(self) -> list[Rows]:
        return self.fit_rows + self.class_rows

    @property
    def main_rows(self) -> list[Rows]:
        """The same, without those of the bare parameters' classifier."""
        return self.fit_rows + self.class_rows[-1:]
