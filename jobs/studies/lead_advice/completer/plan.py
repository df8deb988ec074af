"""Lays out the training and calibration of the model that `leadwise complete` uses."""

from dataclasses import dataclass
from functools import cached_property

from leadwise.jobs.studies.core.parts import Core
from leadwise.jobs.studies.lead_advice.completer.amplitudes import (
    beat_covariance_mv2,
    train_amplitude_estimator,
    view_records,
)
from leadwise.jobs.studies.lead_advice.completer.packing import (
    calibrate_lead_sets,
    pack_completer,
)
from leadwise.jobs.studies.lead_advice.settings import SetTrialSettings
from leadwise.jobs.studies.recoverability.samples import (
    TRAINING,
    Sampler,
    default_completer,
    open_sampler,
)
from leadwise.jobs.studies.recoverability.settings import CompletionSettings
from leadwise.orchestrator.task import Call, step
from leadwise.tasks.io.patients import Patient
from leadwise.tasks.leads.names import parse_leads
from leadwise.tasks.leads.sets import CHEST, COMMON_SETS
from leadwise.tasks.reconstruction.amplitudes import AmplitudeEstimator
from leadwise.tasks.reconstruction.bases import Moments
from leadwise.tasks.reconstruction.completer import Completer
from leadwise.tasks.reconstruction.pack import PackedCompleter
from leadwise.tasks.seeding import stream_seed
from leadwise.tasks.signal.beats import samples_in

# What devices record besides the commonest sets, and some of every rank. Any other set takes
# the median factor of its rank.
_OTHER_SETS = (
    *((lead,) for lead in ("III", "V1", "V2", "V5", "V2-V1", "V5-RA")),
    *(("I", "II", lead) for lead in CHEST if lead != "V2"),
    *map(parse_leads, ("II,V1", "II,V5", "V1,V5", "II,V1,V5", "V1,V2,V3", "I,II,V1,V5")),
    *map(parse_leads, ("I,II,V2,V4", "I,II,V2,V5", "I,II,V2,V4,V6", "V1,V2,V3,V4,V5,V6")),
    *map(parse_leads, ("I,II,V1,V2,V4,V6", "I,II,V1,V2,V4,V5,V6", "II,V1,V2,V3,V4,V5,V6")),
)


@dataclass(frozen=True)
class CompleterPlan:
    """Training patients train the completer, and validation patients calibrate its bands."""

    core: Core
    settings: SetTrialSettings

    @cached_property
    def packed(self) -> Call[PackedCompleter]:
        settings = self.settings
        calibrations = []
        for sets, at_most, n_samples in (
            (COMMON_SETS, settings.n_whole_records, None),
            (_OTHER_SETS, settings.n_records, samples_in(1000 * settings.excerpt_seconds)),
        ):
            strips = self.sampler.draw("calibrate", at_most=at_most).strips
            given = sets, self.completer, self.moments, strips
            calibrate = step(calibrate_lead_sets)
            calibrations.append(calibrate(*given, promises=settings.promises, n_samples=n_samples))
        return step(pack_completer)(self.completer, self.moments, calibrations, self._amplitudes())

    @cached_property
    def sampler(self) -> Sampler:
        return open_sampler(self.core, self.settings.strips)

    @cached_property
    def completer(self) -> Call[Completer]:
        settings = self.settings
        training = CompletionSettings(
            recipe=settings.recipe, seed=settings.seed, n_fit_records=settings.n_fit_records
        )
        return default_completer(self.sampler, training)

    @cached_property
    def moments(self) -> Call[dict[str, Moments]]:
        return self.sampler.draw(*TRAINING, at_most=self.settings.n_fit_records).moments()

    def _amplitudes(self) -> Call[AmplitudeEstimator | None] | None:
        recipe, seed = self.settings.amplitudes, self.settings.seed
        shards = [*self.core.sharded.of("train"), *self.core.sharded.of("validation")]
        records = [record for shard in shards for record in shard.records]
        records.sort(key=lambda record: stream_seed(seed, "amplitudes", record.record_id))
        drawn = {record.record_id: record.patient_id for record in records[: recipe.n_records]}
        if len(set(drawn.values())) < recipe.least_patients:
            return None
        covariance_mv2, views = step(beat_covariance_mv2)(shards[0].tracings), []
        view, delineator = step(view_records, is_copy=True), self.core.part("pack_delineator")
        for shard in shards:
            patients = {
                each.record_id: (each.patient_id, Patient().filled_from(each.details))
                for each in shard.records
                if each.record_id in drawn
            }
            views.append(view(delineator, shard.tracings, patients, covariance_mv2, seed))
        train = step(train_amplitude_estimator)
        return train(views, covariance_mv2, recipe, self.settings.promises, seed)
