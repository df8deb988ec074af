"""Our model: a chain of sources, each a current dipole that rises and falls as a Gaussian pulse.

Leads I, II and V2 see every dipole exactly as Dower's matrix says, which ties the dipoles to
Frank's axes. The other five leads depart from it by a correction for each source, which all records
share, and by each record's own pickup, which stands for its electrodes' places and its chest.

No dipole can raise the ST segment in two chest leads alone, so each lead has its own ST level.
The beats before and after this one are copies of it, which reach into the window at fast rates.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from leadwise.tasks.arrays import Floats
from leadwise.tasks.gpu import constant
from leadwise.tasks.leads.standard import DOWER, INDEPENDENT_LEADS
from leadwise.tasks.surrogate.model import Parameter, Source, Surrogate, WeightedSum
from leadwise.tasks.surrogate.scaler import Scaler

AXES = {"x": "to the left", "y": "to the feet", "z": "to the back"}
PICKUP_LEADS = ("V1", "V3", "V4", "V5", "V6")

# Sources fire in this order. Each is named for the region that a normal heart excites at its turn.
ATRIAL_SOURCES = ("right_atrium", "left_atrium")
VENTRICULAR_SOURCES = ("septum", "apex", "lateral", "posterior", "base", "outflow")
RECOVERY_SOURCES = ("early_t", "peak_t", "late_t")
DIPOLE_SOURCES = (*ATRIAL_SOURCES, *VENTRICULAR_SOURCES, *RECOVERY_SOURCES, "u")
# The delay into each source after the septum. The beat hardly fixes the last, so two share one.
VENTRICULAR_DELAYS = (
    *(f"delay_{source}_ms" for source in VENTRICULAR_SOURCES[1:-1]),
    "delay_base_ms",
)

# Group, bound and spread of each source's dipole, then its x, y and z in a normal beat; all in mV.
_DIPOLES = {
    "right_atrium": ("p_dipole", 0.25, 0.05, (0.06, 0.05, -0.025)),
    "left_atrium": ("p_dipole", 0.25, 0.05, (0.08, 0.02, 0.02)),
    "septum": ("qrs_dipole", 3, 0.2, (-0.1, 0, -0.15)),
    "apex": ("qrs_dipole", 5, 0.5, (0.7, 0.15, 0)),
    "lateral": ("qrs_dipole", 5, 0.5, (0.8, 0.3, 0.6)),
    "posterior": ("qrs_dipole", 5, 0.4, (-0.1, 0, 0.5)),
    "base": ("qrs_dipole", 4, 0.2, (0, 0, 0.15)),
    "outflow": ("qrs_dipole", 3, 0.15, (0, 0, 0)),
    "early_t": ("t_dipole", 2, 0.1, (0.1, 0, -0.1)),
    "peak_t": ("t_dipole", 2, 0.15, (0.2, 0.1, -0.1)),
    "late_t": ("t_dipole", 2, 0.08, (0, 0, 0)),
    "u": ("u_wave", 0.1, 0.025, (0, 0, 0)),
}


def _parameter(
    name: str,
    group: str,
    bounds: tuple[float, float],
    typical: tuple[float, float],
    meaning: str,
    scan_step: float | None = None,
) -> Parameter:
    return Parameter(
        name=name,
        unit={"ms": "ms", "mv": "mV"}.get(name.rpartition("_")[2], ""),
        low=bounds[0],
        high=bounds[1],
        group=group,
        meaning=meaning,
        start=typical[0],
        spread=typical[1],
        scan_step=scan_step,
    )


def _timings() -> Iterator[Parameter]:
    meaning = "When the septal dipole peaks, from the R peak"
    yield _parameter("time_septum_ms", "onset", (-130, 20), (-25, 10), meaning)
    meaning = "Conduction time from the right atrium to the left, which sets the P wave's width"
    yield _parameter("delay_left_atrium_ms", "av_delay", (15, 55), (33, 6), meaning)
    meaning = "Conduction time from the left atrium to the septum"
    yield _parameter("delay_septum_ms", "av_delay", (20, 280), (110, 45), meaning, scan_step=26)
    for parent, source in pairwise(VENTRICULAR_SOURCES[:-1]):
        meaning = f"Conduction time from the {parent} source to the {source} source"
        meaning += ", and again on to the outflow source" if source == "base" else ""
        yield _parameter(f"delay_{source}_ms", "ventricular_delay", (5, 45), (12.5, 3), meaning)
    meaning = "Time from the septal dipole's peak to the T wave's"
    yield _parameter("delay_peak_t_ms", "recovery", (140, 520), (290, 35), meaning)
    meaning = "SD in time of the T wave"
    yield _parameter("t_width_ms", "recovery", (20, 100), (46, 10), meaning)
    meaning = "Time from the T wave's peak to the U wave's"
    yield _parameter("delay_u_ms", "u_wave", (110, 240), (165, 20), meaning)


def _rhythm() -> Iterator[Parameter]:
    meaning = "Where the neighbouring beats are drawn. It is not the RR interval: see rr_mean_ms"
    yield _parameter("neighbour_delay_ms", "rhythm", (280, 1000), (850, 120), meaning, scan_step=24)
    # Above zero, so that there is one way to draw no neighbour: a long RR interval.
    meaning = "Size of the neighbouring beats, which a median shrinks if the rhythm is uneven"
    yield _parameter("neighbour_gain", "rhythm", (0.25, 1.25), (0.85, 0.2), meaning)
    meaning = "SD in time by which an uneven rhythm smears the neighbouring beats"
    yield _parameter("neighbour_blur_ms", "rhythm", (1, 45), (10, 8), meaning)


def _dipoles() -> Iterator[Parameter]:
    for source in DIPOLE_SOURCES:
        group, bound, spread, normal = _DIPOLES[source]
        for (axis, direction), start in zip(AXES.items(), normal, strict=True):
            meaning = f"Peak of the {source} source's dipole, {direction}"
            name = f"{source}_{axis}_mv"
            yield _parameter(name, group, (-bound, bound), (start, spread), meaning)


def _leads() -> Iterator[Parameter]:
    for lead in INDEPENDENT_LEADS:
        meaning = f"Height of the ST plateau in {lead}, beneath the T wave"
        yield _parameter(f"st_{lead}_mv", "st_level", (-1, 1), (0, 0.06), meaning)
    for lead in INDEPENDENT_LEADS:
        meaning = f"Isoelectric level of {lead}, which the high-pass filter moves off zero"
        yield _parameter(f"baseline_{lead}_mv", "baseline", (-1, 1), (0, 0.05), meaning)
    for lead in PICKUP_LEADS:
        for axis, direction in AXES.items():
            meaning = f"How much more than usual {lead} picks up of a dipole {direction}"
            yield _parameter(f"pickup_{lead}_{axis}", "pickup", (-2.5, 2.5), (0, 0.3), meaning)


PARAMETERS = (*_timings(), *_rhythm(), *_dipoles(), *_leads())


# A pulse's SD as a share of the delays beside it, so that successive pulses merge into one wave.
_ATRIAL_WIDTH = 0.6
_VENTRICULAR_WIDTH = 0.7
# Each T pulse's distance from the middle one, and its SD, in units of `t_width_ms`.
_RECOVERY_SHAPES = ((-1.4, 1.1), (0, 0.8), (0.85, 0.8))
# The atria recover along their own dipoles, reversed and this much weaker.
_ATRIAL_RECOVERY = -0.2
# Pulses level off this many SDs out. Products of still smaller tails are subnormal, and slow.
_REACH = 6


def _combine(*terms: tuple[float, WeightedSum]) -> WeightedSum:
    total: defaultdict[str, float] = defaultdict(float)
    for factor, term in terms:
        for name, coefficient in term.items():
            total[name] += factor * coefficient
    return dict(total)


def _source(
    name: str,
    centre: WeightedSum,
    width: WeightedSum,
    half_plateau: WeightedSum | None = None,
    dipoles: Mapping[str, float] | None = None,
) -> Source:
    """Return a pulse along the sum of some sources' `dipoles`: by default, its own."""
    shares = {name: 1} if dipoles is None else dipoles
    neighbours = ({"neighbour_delay_ms": 1}, {"neighbour_gain": 1}, {"neighbour_blur_ms": 1})
    return Source(
        name=name,
        curve_inputs=(centre, width, half_plateau or {}, *neighbours),
        weight_inputs=tuple(
            {f"{source}_{axis}_mv": share for source, share in shares.items()} for axis in AXES
        ),
    )


def _atrial_sources() -> Iterator[Source]:
    left: dict[str, float] = {"time_septum_ms": 1, "delay_septum_ms": -1}
    delay = "delay_left_atrium_ms"
    yield _source("right_atrium", left | {delay: -1}, {delay: _ATRIAL_WIDTH})
    yield _source("left_atrium", left, {delay: _ATRIAL_WIDTH})
    reversed_p = dict.fromkeys(ATRIAL_SOURCES, _ATRIAL_RECOVERY)
    yield _source("atrial_recovery", left | {delay: 2.35}, {delay: 1.75}, dipoles=reversed_p)


def _ventricular_sources() -> Iterator[Source]:
    septum: dict[str, float] = {"time_septum_ms": 1}
    for place, source in enumerate(VENTRICULAR_SOURCES):
        beside = VENTRICULAR_DELAYS[max(place - 1, 0) : place + 1]
        fires = _combine((1, septum), (1, Counter(VENTRICULAR_DELAYS[:place])))
        yield _source(source, fires, _combine((_VENTRICULAR_WIDTH / len(beside), Counter(beside))))

    t_peak = septum | {"delay_peak_t_ms": 1}
    for source, (distance, width) in zip(RECOVERY_SOURCES, _RECOVERY_SHAPES, strict=True):
        yield _source(source, t_peak | {"t_width_ms": distance}, {"t_width_ms": width})
    yield _source("u", t_peak | {"delay_u_ms": 1}, {"delay_peak_t_ms": 0.18})

    # The ST plateau is half risen at the end of the QRS, and half fallen just after the T peak.
    risen = _combine((1, fires), (1, {VENTRICULAR_DELAYS[-1]: 1, "t_width_ms": 0.7}))
    falls = t_peak | {"t_width_ms": -0.3}
    middle, half = _combine((0.5, falls), (0.5, risen)), _combine((0.5, falls), (-0.5, risen))
    yield _source("st", middle, {"t_width_ms": 0.6}, half, dipoles={})


def _lead_inputs(lead: str) -> tuple[WeightedSum, ...]:
    pickup = ({f"pickup_{lead}_{axis}": 1} if lead in PICKUP_LEADS else {} for axis in AXES)
    return ({f"st_{lead}_mv": 1}, {f"baseline_{lead}_mv": 1}, *pickup)


@dataclass(frozen=True, kw_only=True)
class Dipole(Surrogate):
    """Our surrogate, with 80 parameters a record."""

    name = "dipole"
    draws_mv = True
    parameters = PARAMETERS
    sources = (*_atrial_sources(), *_ventricular_sources(), _source("baseline", {}, {}, dipoles={}))
    lead_inputs = tuple(map(_lead_inputs, INDEPENDENT_LEADS))

    def curves(self, inputs: Sequence[Tensor], time_ms: Tensor) -> Tensor:
        centre_ms, width_ms, half_plateau_ms, delay_ms, gain, blur_ms = (
            each[:, :-1] for each in inputs
        )
        apart_ms = (time_ms - centre_ms).abs()
        # Pulses are symmetric and short, so only the nearest other beat's matters, on either side.
        beats_away = (apart_ms.detach() / delay_ms.detach()).round().clamp(min=1)
        from_neighbour_ms = torch.addcmul(apart_ms, beats_away, -delay_ms).abs()
        sharpness = (width_ms.square() + blur_ms.square()).rsqrt()
        own = pulse(apart_ms - half_plateau_ms, width_ms.reciprocal())
        neighbour = pulse(from_neighbour_ms - half_plateau_ms, sharpness)
        curves = torch.addcmul(own, neighbour, gain * width_ms * sharpness)
        return torch.cat([curves, curves.new_ones(len(curves), 1, len(time_ms))], dim=1)

    def lead_weights(self, inputs: Sequence[Tensor], field: Mapping[str, Tensor]) -> Tensor:
        *moment_mv, st_mv, baseline_mv = inputs[: -len(AXES)]
        pickup, sources = inputs[-len(AXES) :], slice(_N_DIPOLES)
        along_axes = [
            moment[:, sources] * (shared + own[:, sources])
            for moment, shared, own in zip(moment_mv, _views(field), pickup, strict=True)
        ]
        dipoles_mv = torch.stack(along_axes).sum(0)
        return torch.cat([dipoles_mv, st_mv[:, -2:-1], baseline_mv[:, -1:]], dim=1)

    def initial_field(self, rng: np.random.Generator, scaler: Scaler) -> dict[str, Floats]:
        """Return Dower's matrix uncorrected, whatever the seed."""
        return {"corrections": np.zeros((len(AXES), _N_DIPOLES, len(PICKUP_LEADS)))}

    def parameter_penalty(self, latent: Tensor) -> Tensor:
        start, spread = (constant(each, latent) for each in _TYPICAL_LATENT)
        return ((latent - start) / spread).square().mean()

    def field_penalty(self, field: Mapping[str, Tensor]) -> Tensor:
        return field["corrections"].square().sum()


_N_DIPOLES = len(Dipole.sources) - 2  # All but the ST plateau and the baseline.
_TYPICAL_LATENT = Dipole().typical_latent()
_INTO_LEADS = np.eye(8)[[INDEPENDENT_LEADS.index(lead) for lead in PICKUP_LEADS]]


def pulse(outside_ms: Tensor, sharpness_per_ms: Tensor) -> Tensor:
    """Return 1 on a plateau, and a Gaussian of the distance outside it."""
    distance = torch.nn.functional.hardtanh(outside_ms * sharpness_per_ms, 0, _REACH)
    # On a CPU, `exp2` takes a quarter of the time of `exp`.
    return (distance * distance).mul_(-0.5 / math.log(2)).exp2_()


def _views(field: Mapping[str, Tensor]) -> Tensor:
    """Return (3, n_dipoles, 8): how each lead sees each dipole in an average record."""
    corrections = field["corrections"]
    dower = constant(DOWER.T[:, None], corrections)
    return dower + corrections @ constant(_INTO_LEADS, corrections)
