"""Lays out the evidence on every lead set, which all of the study's experiments read."""

from dataclasses import dataclass
from functools import cached_property

from leadwise.jobs.studies.core.analyses import Observability, stall_reason
from leadwise.jobs.studies.core.parts import Core
from leadwise.jobs.studies.lead_advice.completer.plan import CompleterPlan
from leadwise.jobs.studies.lead_advice.evidence.diagnosis import score_findings, score_measurements
from leadwise.jobs.studies.lead_advice.evidence.information import (
    pooled_bits,
    record_bits,
    score_information,
)
from leadwise.jobs.studies.lead_advice.evidence.packing import PartialAdvice, pack_advice
from leadwise.jobs.studies.lead_advice.evidence.plan import TrialPlan
from leadwise.jobs.studies.lead_advice.evidence.reconstruction import (
    measure_covariances,
    record_with_noise,
    score_reconstruction,
    try_lead_sets,
)
from leadwise.jobs.studies.lead_advice.settings import AdviceSettings
from leadwise.jobs.studies.recoverability.samples import Role
from leadwise.orchestrator.task import Call, step
from leadwise.tasks.devices.advice import Advice
from leadwise.tasks.devices.sets import CLINICAL_LEADS, RECONSTRUCTED_SETS, REFERENCES, SCORED_SETS
from leadwise.tasks.leads.sets import Leads
from leadwise.tasks.observability.design import ObservabilitySettings
from leadwise.tasks.observability.noise import DeviceNoise
from leadwise.tasks.reconstruction.evidence import GroundTruth
from leadwise.tasks.signal.beats import samples_in

_SETS_AT_ONCE = 8  # They share one reading of the records and of the model.


@dataclass(frozen=True)
class AdvicePlan:
    """Some patients choose among the sets, and others score them."""

    core: Core
    settings: AdviceSettings

    @cached_property
    def advice(self) -> Call[Advice]:
        """What `leadwise advise` uses."""
        moments, draws = self.completion.moments, self.settings.search.draws
        return step(pack_advice)(
            self.sets,
            [self.findings(), self.measurements(), self.reconstruction(), self.information()],
            moments,
            step(measure_covariances)(
                moments, self._truth("calibrate"), self._truth("test"), draws
            ),
            self.noise,
        )

    @cached_property
    def sets(self) -> list[Leads]:
        most, always = self.settings.search.most_leads, (*REFERENCES, CLINICAL_LEADS)
        return [leads for leads in SCORED_SETS if len(leads) <= most or leads in always]

    @property
    def noise(self) -> DeviceNoise:
        return DeviceNoise(rms_uv=self.settings.noise_uv, seed=self.core.settings.seeds[0])

    @cached_property
    def completion(self) -> CompleterPlan:
        return CompleterPlan(self.core, self.settings.rebuilding)

    @cached_property
    def examination(self) -> TrialPlan:
        return TrialPlan(self.core, self.settings.search, self.noise, self.sets)

    def findings(self) -> Call[PartialAdvice]:
        plan, draws = self.examination, self.settings.search.draws
        return step(score_findings)(plan.predictor, *plan.trials, plan.rosters, self.sets, draws)

    def measurements(self) -> Call[PartialAdvice]:
        plan, draws = self.examination, self.settings.search.draws
        inputs = (*plan.trials, plan.rosters, plan.measured_sets, self.sets)
        return step(score_measurements)(*inputs, draws)

    def reconstruction(self) -> Call[PartialAdvice]:
        settings = self.settings.rebuilding
        tried = [leads for leads in self.sets if leads in RECONSTRUCTED_SETS]
        trials = step(try_lead_sets).map(
            [tried[at : at + _SETS_AT_ONCE] for at in range(0, len(tried), _SETS_AT_ONCE)],
            packed=self.completion.packed,
            validation=self._truth("calibrate"),
            test=self._truth("test"),
            n_samples=samples_in(1000 * settings.excerpt_seconds),
        )
        return step(score_reconstruction)(trials, self.sets, self.settings.search.draws)

    def information(self) -> Call[PartialAdvice]:
        search, sharded, seed = self.settings.search, self.core.sharded, self.noise.seed
        fitted = self.core.surrogate(self.core.settings.models[0], seed)
        n_records, stalled = search.n_fisher_records, stall_reason(sharded, fitted)
        drawing = ObservabilitySettings(
            max_records=n_records, records_per_class=n_records, draw_seed=seed
        )
        own = Observability(sharded, fitted, drawing, stalled)
        designs, device = (own.design("validation"), own.design("test")), self.noise
        inputs = (self.sets, device, self.settings.n_beats)
        return step(score_information)(
            *((each, step(record_bits)(fitted.trained, each, *inputs)) for each in designs),
            step(pooled_bits)(fitted.trained, designs[1], *inputs),
            search.draws,
            stalled,
        )

    def _truth(self, role: Role) -> Call[GroundTruth]:
        # Only the order of the sets rests on those who choose, and half as many settle it.
        at_most = self.settings.search.n_reconstructed_records // (1 if role == "test" else 2)
        sample = self.completion.sampler.draw(role, at_most=max(1, at_most))
        return step(record_with_noise, is_copy=True)(sample.strips, self.noise)
