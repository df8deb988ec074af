"""Normal recordings that are made abnormal, and must then never be called normal."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from leadwise.jobs.studies.core.tracings import try_tracing
from leadwise.jobs.studies.shipped.delineation.extremes import PR_WAYS, QT_WAYS, Stretcher
from leadwise.tasks.diagnosis.findings.interpretation import interpret
from leadwise.tasks.diagnosis.findings.names import NORMAL
from leadwise.tasks.diagnosis.findings.predictor import FindingsPredictor
from leadwise.tasks.io.recording import Recording
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.standard import INDEPENDENT_LEADS, TWELVE_FROM_EIGHT
from leadwise.tasks.measurements.delineation import TIMES
from leadwise.tasks.measurements.examination import Examination, MeasurementModel, examine
from leadwise.tasks.signal.tracing import trace_recording
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey

ST, QT, PR = "ST elevation of 0.3 mV", "QT of 600 ms", "PR of 340 ms"
# The finding that each alteration ought to give.
EXPECTED = {ST: "ST_ELEVATION", QT: "LONG_QTC", PR: "LONG_PR"}

_ELEVATION_MV = 0.3
_WALLS = (("V2", "V3", "V4"), ("II",), ("I", "V5", "V6"))  # III, aVL and aVF follow.
_RISES_MS = ((-30, 0), (-10, 30), (10, 50))  # From the J point: before it, across it and after it.


def score_alterations(
    key: ResultKey,
    model: MeasurementModel,
    predictor: FindingsPredictor,
    sources: Mapping[str, RecordingSource],
) -> list[Estimate]:
    """Alter each recording that is called normal as it is, in every way, and count the calls."""
    counts: dict[str, Counter[str]] = {name: Counter() for name in EXPECTED}
    n_normal = 0
    for record_id, source in sources.items():
        recording = source.read()
        (own,) = examine(model, [record_id], [trace_recording(recording)])
        if interpret(predictor, [own])[0].call != NORMAL:
            continue
        n_normal += 1
        kinds, tracings = [], []
        for kind, altered in _alterations(recording, own):
            counts[kind]["n_trials"] += 1
            if tracing := try_tracing(altered):
                tracings.append(tracing)
                kinds.append(kind)
        found = interpret(predictor, examine(model, kinds, tracings))
        for kind, each in zip(kinds, found, strict=True):
            counts[kind].update(
                n_answered=1,
                n_called_normal=int(each.call == NORMAL),
                n_named=int(EXPECTED[kind] in each.findings),
            )
    rows = key.exact({"n_records": n_normal})
    return rows + [row for kind, n in counts.items() for row in key.under(condition=kind).exact(n)]


def _alterations(recording: Recording, own: Examination) -> Iterator[tuple[str, Recording]]:
    times_ms = np.array([getattr(own.measurement, name) for name in TIMES])
    stretcher = Stretcher(recording, own.tracing, times_ms)
    for kind, varied, value_ms, ways in ((QT, "qt_ms", 600, QT_WAYS), (PR, "pr_ms", 340, PR_WAYS)):
        for way in ways:
            yield kind, stretcher.stretched(varied, way, value_ms, keeps_rate=True).recording
    for wall, rise_ms in product(_WALLS, _RISES_MS):
        j_ms, end_ms = stretcher.j_ms, stretcher.t_offset_ms
        knots_ms = np.column_stack([j_ms + rise_ms[0], j_ms + rise_ms[1], end_ms - 120, end_ms])
        shape = np.interp(stretcher.time_ms, knots_ms.ravel(), [0, 1, 1, 0] * len(j_ms))
        raised_mv = _ELEVATION_MV * TWELVE_FROM_EIGHT @ np.isin(INDEPENDENT_LEADS, wall)
        yield ST, replace(recording, signal_mv=recording.signal_mv + np.outer(raised_mv, shape))
