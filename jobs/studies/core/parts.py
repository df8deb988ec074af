"""`Core`, which other studies build on, and its settings.

A user's task may import it, so it imports no report and no experiment.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, make_dataclass, replace
from typing import Annotated, Any, cast

from leadwise.jobs.studies.core.analyses import (
    Diagnosis,
    DiagnosisSettings,
    FirstSeed,
    Observability,
    diagnosis_settings,
    pack_dipole,
    stall_reason,
)
from leadwise.jobs.studies.core.findings.training import FindingsSettings, FindingsTraining
from leadwise.jobs.studies.core.registry import SURROGATES
from leadwise.jobs.studies.core.shards import Shard, ShardedCohort, shard_cohort
from leadwise.jobs.studies.core.training import FittedSurrogate, fit_surrogate
from leadwise.jobs.studies.shipped.model import shipped_part
from leadwise.orchestrator.task import Call, Skipped, step
from leadwise.tasks.diagnosis.findings.labels import plan_labels
from leadwise.tasks.diagnosis.findings.predictor import FindingsPredictor
from leadwise.tasks.diagnosis.findings.training import findings_recipe
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.cohorts.cohort import Cohort
from leadwise.tasks.measurements.examination import MeasurementModel, measurement_model
from leadwise.tasks.observability.design import ObservabilitySettings, observability_settings
from leadwise.tasks.signal.median import BeatSettings, beat_settings
from leadwise.tasks.surrogate.pack import PackedDipole
from leadwise.tasks.surrogate.recipe import Recipe
from leadwise.tasks.terms import Protocol, Size

PTBXL_RECORDS = 21_799
_PTBXL_PATIENTS = 18_869

ModelName = str  # A key of `SURROGATES`.


@dataclass(frozen=True, kw_only=True)
class CoreSettings:
    models: Annotated[tuple[ModelName, ...], "The surrogates to train"]
    seeds: Annotated[
        tuple[int, ...], "Training seeds; where one model is needed, it is the first seed's"
    ] = (42, 1, 2, 3, 4)
    beats: BeatSettings
    findings: FindingsSettings
    diagnosis: DiagnosisSettings
    observability: ObservabilitySettings

    def __post_init__(self) -> None:
        for name, values in (("models", self.models), ("seeds", self.seeds)):
            if not values or len(set(values)) < len(values):
                raise InputError(f"{name} is {list(values)}. Give one or more, each once.")
        if not all(0 <= seed < 2**31 for seed in self.seeds):
            raise InputError(f"seeds is {list(self.seeds)}. Give numbers from 0 to {2**31 - 1}.")
        for name in self.models:
            self.recipe(name)

    def recipe(self, name: ModelName) -> Recipe:
        if name not in SURROGATES:
            raise InputError(f"There is no model {name!r}. Choose {' or '.join(SURROGATES)}.")
        return cast(Recipe, getattr(self, name))


# Each surrogate's recipe is a field, which gives it settings such as `dipole.epochs`.
_WithRecipes = make_dataclass(
    "_WithRecipes",
    [(name, Recipe) for name in SURROGATES],
    bases=(CoreSettings,),
    frozen=True,
    kw_only=True,
)
_WithRecipes.__module__ = __name__


def core_settings(protocol: Protocol, size: Size) -> CoreSettings:
    published = [name for name, entry in SURROGATES.items() if entry.is_published]
    settings: CoreSettings = _WithRecipes(
        models=tuple(published if protocol == "published" else SURROGATES),
        beats=beat_settings(protocol, size),
        findings=FindingsSettings(training=findings_recipe(size)),
        diagnosis=diagnosis_settings(protocol, size),
        observability=observability_settings(protocol, size),
        **{name: entry.recipe(protocol, size) for name, entry in SURROGATES.items()},
    )
    return settings


@dataclass(frozen=True)
class Core:
    """The parts of `core` that other studies build on. Only those that a study uses are run."""

    cohort: Cohort
    settings: CoreSettings
    protocol: Protocol
    size: Size
    is_cohort_as_given: bool = True  # No setting has changed its classes, splits or gains.
    # Parts of the model that the study trains itself, by their steps' names.
    own_parts: Mapping[str, Call[Any]] = field(default_factory=dict)

    def part(self, step_name: str) -> Any:
        """Return a task's argument for a part of the model: the study's own, or the shipped one."""
        return self.own_parts[step_name] if step_name in self.own_parts else shipped_part(step_name)

    @functools.cached_property
    def measurement_model(self) -> Call[MeasurementModel]:
        """What `examine` needs, to measure a shard's `tracings` as `leadwise analyze` would."""
        parts = self.part("pack_delineator"), self.part("pack_electrode_checks")
        return step(measurement_model)(*parts)

    @functools.cached_property
    def sharded(self) -> ShardedCohort:
        return shard_cohort(self.cohort, self.settings.beats, self.part("pack_electrode_checks"))

    @property
    def shards(self) -> tuple[Shard, ...]:
        """The cohort's median beats and who they belong to, in pieces of one split each."""
        return self.sharded.shards

    def surrogate(self, name: ModelName, seed: int | None = None) -> FittedSurrogate:
        """Return a trained model, with its fit to each shard. The default seed is the first.

        If no seed is named and the first one's training stalls, whatever uses the model fails.
        """
        recipe = self.settings.recipe(name)
        if seed is None:
            fitted = self.surrogate(name, self.settings.seeds[0])
            sound = FirstSeed(self.sharded, [fitted], required=True)
            fits = tuple(map(sound.fit, range(len(fitted.fits))))
            return replace(fitted, trained=sound.trained, fits=fits)
        if (name, seed) not in self._fitted:
            model = SURROGATES[name].model
            self._fitted[name, seed] = fit_surrogate(self.sharded, model, seed, recipe)
        return self._fitted[name, seed]

    def surrogates(self, name: ModelName) -> list[FittedSurrogate]:
        """Return a model as each seed trained it."""
        return [self.surrogate(name, seed) for seed in self.settings.seeds]

    @property
    def analyzer(self) -> Call[PackedDipole] | Skipped:
        """The dipole model that `leadwise analyze` fits."""
        if "dipole" not in self.settings.models:
            because = "it needs the dipole model. Add that with --set models=dipole,graph47"
            return Skipped("analyzer", because)
        dipole = FirstSeed(self.sharded, self.surrogates("dipole"), required=True)
        return pack_dipole(dipole, self.settings.beats)

    @functools.cached_property
    def findings_training(self) -> FindingsTraining:
        return FindingsTraining(
            plan=plan_labels(self.cohort.records, self.settings.findings.labels),
            sharded=self.sharded,
            model=self.measurement_model,
            recipe=self.settings.findings.training,
        )

    @functools.cached_property
    def findings(self) -> Call[FindingsPredictor] | FindingsPredictor:
        """The first seed's predictor, or the shipped one if the labels teach no finding.

        It has learnt from the cohort's training and validation records, and never its test records.
        """
        if "pack_findings" in self.own_parts or not self.findings_training.plan.findings:
            return cast(Call[FindingsPredictor] | FindingsPredictor, self.part("pack_findings"))
        return self.findings_training.predictor(self.settings.seeds[0])

    @property
    def finding_names(self) -> tuple[str, ...]:
        """The findings that `findings` predicts, in its order."""
        if isinstance(self.findings, FindingsPredictor):
            return self.findings.names
        return self.findings_training.plan.findings

    def departures(self, *, own_settings_unchanged: bool = True) -> list[str]:
        """Return the ways in which a run on these parts is not the published one."""
        # No published value depends on which other models run beside graph47.
        defaults = replace(core_settings(self.protocol, self.size), models=self.settings.models)
        unchanged = own_settings_unchanged and self.is_cohort_as_given and self.settings == defaults
        cohort = self.cohort
        patients = {record.patient_id for record in cohort.records}
        is_whole = (len(cohort.records), len(patients)) == (PTBXL_RECORDS, _PTBXL_PATIENTS)
        checks = {
            "the recordings are synthetic": cohort.synthetic,
            "the cohort is not the whole of PTB-XL": not (cohort.synthetic or is_whole),
            "the protocol is not the published one": self.protocol != "published",
            "the size is quick": self.size != "full",
            "settings were changed": not unchanged,
        }
        return [reason for reason, holds in checks.items() if holds]

    @functools.cached_property
    def _fitted(self) -> dict[tuple[ModelName, int], FittedSurrogate]:
        """Every experiment asks for the same fits, and a large cohort's are slow to lay out."""
        return {}


def every_model(core: Core) -> list[list[FittedSurrogate]]:
    """Return each model of the run, as each seed trained it."""
    return [core.surrogates(name) for name in core.settings.models]


def diagnosis_of(core: Core) -> Diagnosis:
    settings = core.settings.diagnosis
    return Diagnosis(sharded=core.sharded, classes=core.cohort.classes, settings=settings)


def observability_of(core: Core, fitted: FittedSurrogate) -> Observability:
    """Return the calls on one seed's information, which give no rows if its training stalled."""
    because = stall_reason(core.sharded, fitted)
    return Observability(core.sharded, fitted, core.settings.observability, because)
