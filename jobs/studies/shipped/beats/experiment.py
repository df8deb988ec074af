"""Which cohorts and leads the detector is scored on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leadwise.jobs.studies.core.tracings import trace_sources
from leadwise.jobs.studies.experiment import Experiment
from leadwise.jobs.studies.shipped.beats.annotations import AnnotatedBeats, read_beats
from leadwise.jobs.studies.shipped.beats.scoring import (
    KEY,
    score_detection,
    score_rate,
)
from leadwise.jobs.studies.shipped.data import PublicData
from leadwise.jobs.studies.shipped.delineation.references import rdb_waves
from leadwise.orchestrator.task import step
from leadwise.tasks.io.read import source_at
from leadwise.tasks.io.recording import ReadOptions

MITDB, RDB, LUDB, CHAPMAN = "MIT-BIH", "RDB", "LUDB", "Chapman"
ALL, LEAD_I = "all", "I"
# MIT-BIH's second lead is V1 or V5. The detector does not read names, so one serves for both.
MITDB_LEADS = {"both": ("II", "V1"), "first": ("II",), "second": ("V1",)}

_QUICK_S = 70


def _mitdb(data: PublicData) -> Iterator[object]:
    options = ReadOptions(channels=MITDB_LEADS["both"])
    sources = {
        i: source_at(source.paths[0], options) for i, source in data.sources("mitdb").items()
    }
    annotated = {i: read_beats(source.paths[0], "atr") for i, source in sources.items()}
    if data.core.size == "quick":
        options = replace(options, duration_s=_QUICK_S)
        sources = {i: replace(source, options=options) for i, source in sources.items()}
        annotated = {i: _before(own, _QUICK_S) for i, own in annotated.items()}
    for name, leads in MITDB_LEADS.items():
        blocks = [step(trace_sources)({i: source}, leads) for i, source in sources.items()]
        yield step(score_detection)(KEY.under(subset=MITDB, leads=name), blocks, annotated)


def _before(beats: AnnotatedBeats, stop_s: float) -> AnnotatedBeats:
    kept = beats.time_s < stop_s
    return AnnotatedBeats(time_s=beats.time_s[kept], class_=beats.class_[kept])


def _resting(data: PublicData) -> Iterator[object]:
    rdb = {
        i: AnnotatedBeats(time_s=own["QRS"].mean(1) / 1000, class_=np.zeros(len(own["QRS"]), int))
        for i, own in rdb_waves(data.reference("rdb_waves")).items()
    }
    ludb = {i: read_beats(source.paths[0], "ii") for i, source in data.sources("ludb").items()}
    rates = data.reference_column("chapman_ge", "VentricularRate")
    rate_bpm = {record_id: float(rate) for record_id, rate in rates.items()}
    for name, folder, score, reference in (
        (RDB, "rdb", score_detection, rdb),
        (LUDB, "ludb", score_detection, ludb),
        (CHAPMAN, "chapman-large", score_rate, rate_bpm),
    ):
        for title, leads in (ALL, None), (LEAD_I, (LEAD_I,)):
            key = KEY.under(subset=name, leads=title)
            yield step(score)(key, data.tracings(folder, leads), reference)


BEAT_DETECTION = Experiment[PublicData](
    name=KEY.experiment,
    question="Is every QRS found, and given its kind?",
    calls=lambda data: [*_mitdb(data), *_resting(data)],
    report=None,
)
