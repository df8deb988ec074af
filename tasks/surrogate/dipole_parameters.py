"""The names, bounds and typical values of the dipole model's parameters."""

from collections.abc import Iterator
from itertools import pairwise

from leadwise.tasks.leads import INDEPENDENT_LEADS
from leadwise.tasks.surrogate.model import Parameter

AXES = {"x": "to the left", "y": "to the feet", "z": "to the back"}
PICKUP_LEADS = ("V1", "V3", "V4", "V5", "V6")

# Nodes fire in this order. Each is named for the region that a normal heart excites at its turn.
ATRIAL_NODES = ("right_atrium", "left_atrium")
VENTRICULAR_NODES = ("septum", "apex", "lateral", "posterior", "base", "outflow")
RECOVERY_NODES = ("early_t", "peak_t", "late_t")
NODES = (*ATRIAL_NODES, *VENTRICULAR_NODES, *RECOVERY_NODES, "u")
# The delay into each node after the septum. The beat hardly fixes the last, so two share one.
VENTRICULAR_DELAYS = (*(f"delay_{node}_ms" for node in VENTRICULAR_NODES[1:-1]), "delay_base_ms")

# Group, bound and spread of each node's dipole, then its x, y and z in a normal beat; all in mV.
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
    for parent, node in pairwise(VENTRICULAR_NODES[:-1]):
        meaning = f"Conduction time from the {parent} node to the {node} node"
        meaning += ", and again on to the outflow node" if node == "base" else ""
        yield _parameter(f"delay_{node}_ms", "ventricular_delay", (5, 45), (12.5, 3), meaning)
    meaning = "Time from the septal dipole's peak to the T wave's"
    yield _parameter("delay_peak_t_ms", "recovery", (140, 520), (290, 35), meaning)
    meaning = "SD in time of the T wave"
    yield _parameter("t_width_ms", "recovery", (20, 100), (46, 10), meaning)
    meaning = "Time from the T wave's peak to the U wave's"
    yield _parameter("delay_u_ms", "u_wave", (110, 240), (165, 20), meaning)


def _rhythm() -> Iterator[Parameter]:
    meaning = "Time to the next beat; the window shows it only up to about 850 ms"
    yield _parameter("rr_ms", "rhythm", (280, 1000), (850, 120), meaning, scan_step=24)
    # Above zero, so that there is one way to draw no neighbour: a long RR interval.
    meaning = "Size of the neighbouring beats, which a median shrinks if the rhythm is uneven"
    yield _parameter("neighbour_gain", "rhythm", (0.25, 1.25), (0.85, 0.2), meaning)
    meaning = "SD in time by which an uneven rhythm smears the neighbouring beats"
    yield _parameter("neighbour_blur_ms", "rhythm", (1, 45), (10, 8), meaning)


def _dipoles() -> Iterator[Parameter]:
    for node in NODES:
        group, bound, spread, normal = _DIPOLES[node]
        for (axis, direction), start in zip(AXES.items(), normal, strict=True):
            meaning = f"Peak of the {node} node's dipole, {direction}"
            yield _parameter(f"{node}_{axis}_mv", group, (-bound, bound), (start, spread), meaning)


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
