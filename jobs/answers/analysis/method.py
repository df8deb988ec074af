"""The parts of the model behind an analysis, where each comes from, and what the user chose."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from leadwise.jobs.answers.models import Loaded, Models
from leadwise.jobs.reporting.words import capitalised, listed
from leadwise.tasks.devices.predictors import FittedDevice
from leadwise.tasks.diagnosis.findings.interpretation import check_rule
from leadwise.tasks.diagnosis.findings.normality import CRITERIA_FINDINGS
from leadwise.tasks.diagnosis.findings.predictor import FindingsPredictor
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.recording import Reading, ReadOptions
from leadwise.tasks.leads.names import parse_leads
from leadwise.tasks.measurements.examination import MeasurementModel
from leadwise.tasks.surrogate.pack import PackedDipole


@dataclass(frozen=True, kw_only=True)
class Method:
    measuring: MeasurementModel
    predictor: FindingsPredictor
    analyzer: PackedDipole
    origin: str  # Of each of those three, in sentences.
    rule: str
    leads: tuple[str, ...] | None  # Those to use; None for all that a recording holds.

    @property
    def finding_names(self) -> tuple[str, ...]:
        """Those that are learnt, NORM among them, and then those that follow from criteria."""
        return tuple(dict.fromkeys([*self.predictor.names, *CRITERIA_FINDINGS]))


@dataclass(frozen=True, kw_only=True)
class LeadChoice:
    """What `--leads` or `--device` says of the recordings."""

    leads: tuple[str, ...] | None
    fitted: Loaded[FittedDevice] | None = None

    def options(self, reading: Reading) -> ReadOptions:
        high_pass_hz = self.fitted.value.device.high_pass_hz if self.fitted else None
        return ReadOptions(leads=self.leads or (), high_pass_hz=high_pass_hz).updated(reading)


def choose_leads(
    leads: str | Sequence[str] | None, device: str | Path | None, models: Models
) -> LeadChoice:
    if device is None:
        return LeadChoice(leads=None if leads is None else parse_leads(leads))
    if leads is not None:
        raise InputError("--device names its own leads. Drop --leads.")
    # Checking a device's file brings Pydantic, which other analyses do without.
    from leadwise.jobs.answers.analysis.device import load_device

    fitted = load_device(device, models)
    return LeadChoice(leads=fitted.value.device.leads, fitted=fitted)


def load_method(rule: str, choice: LeadChoice, models: Models) -> Method:
    """Take each part from the user's run or file, or else from the shipped model."""
    check_rule(rule)
    measuring = models.measurement_model()
    if fitted := choice.fitted:
        predictor = Loaded(fitted.value.predictor, fitted.origin)
    else:
        predictor = models.findings()
    analyzer = models.load("pack_analyzer", PackedDipole)
    by_origin = defaultdict(list)
    origin_of = {
        "measurements": measuring.origin,
        "findings": predictor.origin,
        "fit": analyzer.origin,
    }
    for part, origin in origin_of.items():
        by_origin[origin].append(part)
    origins = (
        f"{capitalised(listed(parts))}: {origin[0].lower()}{origin[1:]}"
        for origin, parts in by_origin.items()
    )
    return Method(
        measuring=measuring.value,
        predictor=predictor.value,
        analyzer=analyzer.value,
        origin=" ".join(origins),
        rule=rule,
        leads=choice.leads,
    )
