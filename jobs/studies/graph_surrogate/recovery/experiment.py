"""A pulse through the excitable network that each record's fit sets up."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

from leadwise.jobs.reporting.blocks import Blocks, Finding, Note
from leadwise.jobs.reporting.results import RunResults
from leadwise.jobs.reporting.tables import pivot
from leadwise.jobs.reporting.words import number, percent
from leadwise.jobs.studies.experiment import Experiment
from leadwise.jobs.studies.graph_surrogate.descriptors.effects import size_effects
from leadwise.jobs.studies.graph_surrogate.inputs import SharedSettings, SurrogateStudy
from leadwise.jobs.studies.graph_surrogate.recovery import multiplier
from leadwise.jobs.studies.graph_surrogate.recovery.multiplier import MultiplierSettings
from leadwise.jobs.studies.graph_surrogate.subsets import roster_of_sample
from leadwise.orchestrator.task import step
from leadwise.tasks.observability.design import draw_design
from leadwise.tasks.terms import Protocol, Size


@dataclass(frozen=True, kw_only=True)
class RecoverySettings(SharedSettings):
    multiplier: MultiplierSettings = field(default_factory=MultiplierSettings)

    @classmethod
    def of(cls, protocol: Protocol, size: Size) -> Self:
        own = MultiplierSettings() if size == "full" else MultiplierSettings(n_cycles=5)
        if protocol == "published":
            own = replace(own, pulse=1.2, n_steps=200)
        return replace(super().of(protocol, size), multiplier=own)


def _graph47(study: SurrogateStudy[SharedSettings]) -> str | None:
    return None if study.graph47 else "its equations need graph47. Add that to `models`"


def _simulate(study: SurrogateStudy[RecoverySettings]) -> Iterator[object]:
    fitted, settings = study.graph47, study.settings.multiplier
    assert fitted
    test = study.diagnosis.of_split("test", fitted.fits)
    rosters = [roster for _, roster in test]
    design = step(draw_design)(
        rosters,
        [fit for fit, _ in test],
        records_per_class=settings.records_per_class,
        max_records=settings.records_per_class * max(1, len(study.classes)),
        seed=study.core.settings.observability.draw_seed,
    )
    simulated = step(multiplier.simulate_recovery)(design, settings)
    roster = step(roster_of_sample)(design, rosters)
    key = study.key("recovery_multiplier", fitted)
    yield step(multiplier.summarise_recovery)(key, simulated, roster, study.classes)
    if study.classes:
        yield step(size_effects)(
            study.key("recovery_effects", fitted),
            [(simulated, roster)],
            names=[multiplier.MARGIN],
            classes=study.classes,
            reference=study.cohort.reference_class,
            draws=study.draws,
        )


def _report_multiplier(results: RunResults) -> Blocks:
    yield Note(
        "graph47's fit sets up a network of excitable nodes, and a pulse is given to the atrium. "
        "The multiplier is the most that a disturbance can grow while the pulse is followed."
    )
    found = results.estimates("recovery_multiplier")
    names = {f"{end}_multiplier": end.title() for end in ("least", "median", "greatest")}
    names |= {"share_failed": "Share failed", "share_periodic_converged": "Share with a cycle"}
    caption = "The multiplier, and the share of records that settle into a cycle under pacing."
    yield pivot("multiplier", caption, found.where(metric=names), heading="class")
    overall = found.where(class_="")
    fired = overall.per("feature", "share_fired")
    caption = "The share of records in which each node fires."
    table = pivot("nodes fired", caption, fired, rows="feature", columns="model", heading="node")
    yield replace(table, folded=True)
    names = {"cliffs_delta": "Cliff's δ", "p_value": "p"}
    if effects := results.estimates("recovery_effects").where(metric=names):
        caption = "Cliff's δ against the reference class, and Kruskal and Wallis's test."
        yield pivot("multiplier effects", caption, effects, heading="compared")
    if not any(each.value for each in fired.known()):
        gap = overall.one(metric="largest_gap_to_rest")
        yield Finding(
            f"The recovery pulse excites no node. The multiplier is within {number(gap.value)} of "
            "that of a network at rest, which a time constant of repolarisation alone sets."
        )
    else:
        least = min(fired, key=lambda each: each.value)
        yield Note(f"The node that fires least does so in {percent(least.value)} of records.")


RECOVERY_MULTIPLIER = Experiment(
    name="recovery_multiplier",
    question="Is a recovery multiplier informative?",
    in_paper="Table S1; Fig. S1",
    needs=(_graph47,),
    calls=_simulate,
    results=("recovery_multiplier", "recovery_effects"),
    report=_report_multiplier,
)
