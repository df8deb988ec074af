"""How often the checks find a fault, and how often they flag a sound recording.

A fault only reorders and mirrors leads, and so it is applied to the median beat. A refused
recording counts as a false alarm when it is sound, and as a miss when it has a simulated fault.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from leadwise.jobs.studies.core.tracings import Traced, accepted, join_traced, trace_lead_sets
from leadwise.jobs.studies.shipped.electrodes.noise_limit import TOO_NOISY
from leadwise.jobs.studies.shipped.scores import wilson_shares
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.measurements.electrodes import INVERTED, ElectrodeChecks, check_electrodes
from leadwise.tasks.measurements.faults import ALL_INVERTED, FAULTS, ElectrodeFault
from leadwise.tasks.signal.kinds import FEW_BEATS
from leadwise.tasks.signal.tracing import Tracing
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey

KEY = ResultKey("electrodes")
FEW_LEADS = ("I+II", "I+II+V2")
# The six faults of the limbs or of the sign, neighbouring chest cables, and two more.
SCORED_FAULTS = tuple(
    fault
    for fault in FAULTS
    if fault.flag != "chest_swapped"
    or fault.name in ("V1 with V3", "chest reversed", *(f"V{n} with V{n + 1}" for n in range(1, 6)))
)
_CABLE_FLAGS = {fault.flag for fault in FAULTS} | {"right_leg_swapped"}
_Flags = dict[str, str]


def _flags(
    checks: ElectrodeChecks, tracings: Traced, fault: ElectrodeFault | None = None
) -> dict[str, _Flags]:
    """Return each record's flags, among them its refusal or its few beats."""
    traced = accepted(tracings)
    shown = [_with_fault(each, fault) if fault else each for each in traced.values()]
    flags = dict(zip(traced, check_electrodes(checks, shown), strict=True))
    for name, each in traced.items():
        flags[name] |= {"few_beats": ""} if each.beat.n_beats < FEW_BEATS else {}
    return {name: flags.get(name, {"refused": ""}) for name in tracings}


def _with_fault(tracing: Tracing, fault: ElectrodeFault) -> Tracing:
    return replace(
        tracing, beat=replace(tracing.beat, beat_mv=fault.applied_to(tracing.beat.beat_mv))
    )


def score_cables(
    checks: ElectrodeChecks,
    blocks: Sequence[Traced],
    is_normal: Mapping[str, bool | None],
    test_set: str,
    leads: str = "twelve",
) -> list[Estimate]:
    """Score the records in `is_normal`, where None is a record without a diagnosis."""
    tracings = join_traced(blocks, only=is_normal)
    key, sound = KEY.under(subset=test_set, leads=leads), _flags(checks, tracings)
    rows = []
    groups = {"all": (True, False, None), "normal": (True,), "abnormal": (False,)}
    for group, kinds in groups.items():
        own = [flags for name, flags in sound.items() if is_normal[name] in kinds]
        own_key = key.under(condition=group)
        rows += own_key.exact({"n_records": len(own)})
        rows += wilson_shares(
            own_key,
            flagged=[bool(each) for each in own],
            refused=["refused" in each for each in own],
            noisy=[bool({"noisy", "dead_lead", "few_beats"} & each.keys()) for each in own],
        )
    held = np.any([np.isfinite(each.beat.beat_mv[:, 0]) for each in tracings.values() if each], 0)
    for fault in SCORED_FAULTS:
        if fault.shows_in(held):
            found = _flags(checks, tracings, fault).values()
            rows += wilson_shares(
                key.under(condition=fault.name),
                flagged=[bool(each.keys() & _CABLE_FLAGS) for each in found],
                named=[each.get(fault.flag) == fault.sentence for each in found],
            )
    return rows


def score_few_leads(
    checks: ElectrodeChecks,
    sources: Mapping[str, RecordingSource],
    is_normal: Mapping[str, bool | None],
    test_set: str,
) -> list[Estimate]:
    """Score small sets and lone leads. Each finds its own beats, as a device's leads would."""
    few: dict[str, dict[str, Tracing | None]] = defaultdict(dict)
    turned: dict[tuple[str, bool], list[bool]] = defaultdict(list)
    lead_sets = (*FEW_LEADS, *LEADS)
    for name in is_normal:
        each = trace_lead_sets(sources[name], [leads.split("+") for leads in lead_sets])
        traced = dict(zip(lead_sets, each, strict=True))
        for leads in FEW_LEADS:
            few[leads][name] = traced.pop(leads)
        for fault in (None, ALL_INVERTED):
            for lead, flags in _flags(checks, traced, fault).items():
                turned[lead, fault is not None].append(INVERTED in flags)
    rows = []
    for leads, own in few.items():
        rows += score_cables(checks, [own], is_normal, test_set, leads)
    for lead in LEADS:
        key = KEY.under(subset=test_set, lead=lead)
        rows += wilson_shares(key, turned=turned[lead, True], wrongly_turned=turned[lead, False])
    return rows


def score_acceptability(
    checks: ElectrodeChecks, blocks: Sequence[Traced], quality: Mapping[str, str]
) -> list[Estimate]:
    """Score `cinc2011`, where a refusal counts as a flag."""
    flags, rows = _flags(checks, join_traced(blocks)), []
    for grade in ("unacceptable", "acceptable"):
        own = [each for name, each in flags.items() if quality.get(name) == grade]
        key = KEY.under(subset="cinc2011", condition=grade)
        rows += key.exact({"n_records": len(own)}) + wilson_shares(
            key,
            flagged=[bool(each) for each in own],
            refused=["refused" in each for each in own],
            cables_alone=[bool(each) and each.keys() <= _CABLE_FLAGS for each in own],
        )
    return rows


def score_handheld(
    checks: ElectrodeChecks, blocks: Sequence[Traced], labels: Mapping[str, str]
) -> list[Estimate]:
    """Score the records of `cinc2017` in `labels`. Nobody has labelled their polarity."""
    tracings = join_traced(blocks, only=labels)
    flags, mirrored, rows = _flags(checks, tracings), _flags(checks, tracings, ALL_INVERTED), []
    for grade in ("too noisy", "readable"):
        own = [name for name in labels if (labels[name] == TOO_NOISY) == (grade == "too noisy")]
        key = KEY.under(subset="cinc2017", condition=grade)
        rows += key.exact({"n_records": len(own)}) + wilson_shares(
            key,
            flagged=[bool(flags[name].keys() - {INVERTED}) for name in own],
            refused=["refused" in flags[name] for name in own],
            turned=[INVERTED in flags[name] for name in own],
            polarity_told=[INVERTED in flags[name] | mirrored[name] for name in own],
        )
    return rows
