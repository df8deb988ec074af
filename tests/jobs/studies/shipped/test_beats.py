from types import SimpleNamespace

import numpy as np

from leadwise.jobs.studies.core.tracings import trace_sources
from leadwise.jobs.studies.shipped.beats.annotations import AnnotatedBeats, pair_up, read_beats
from leadwise.jobs.studies.shipped.beats.card import card
from leadwise.jobs.studies.shipped.beats.experiment import BEAT_DETECTION
from leadwise.jobs.studies.shipped.beats.scoring import (
    KEY,
    score_detection,
    score_rate,
)
from leadwise.jobs.studies.shipped.data import PublicData
from leadwise.tasks.io.read import source_at
from leadwise.tasks.io.recording import ReadOptions
from leadwise.tasks.signal.tracing import trace_recording
from tests.support.evaluate import evaluate
from tests.support.rhythms import SINUS, every, strip


def by_metric(rows):
    return {row.metric: row.value for row in rows if row.class_ is None}


def test_a_detection_matches_one_annotation_at_most():
    theirs, ours = pair_up(np.array([1.0, 1.2, 2.0, 3.0]), np.array([1.12, 2.2, 2.95, 3.1]))

    assert (theirs.tolist(), ours.tolist()) == ([1, 3], [0, 2])


def test_a_refused_records_beats_are_missed_and_an_unannotated_one_is_false():
    annotated_s = np.delete(every(1.0), [0, 4])
    annotated = AnnotatedBeats(time_s=annotated_s, class_=np.zeros(8, dtype=int))
    tracings = {"a": trace_recording(strip((SINUS, every(1.0)))), "b": None}

    found = by_metric(score_detection(KEY, [tracings], dict.fromkeys(tracings, annotated)))

    assert (found["sensitivity"], found["precision"], found["n_refused"]) == (1 / 2, 8 / 9, 1)


def test_a_refusal_counts_against_the_rate():
    tracings = dict.fromkeys("abcdefghi", trace_recording(strip((SINUS, every(1.0))))) | {"j": None}
    rate_bpm = dict.fromkeys(tracings, 62) | {"a": 64}

    assert np.isclose(by_metric(score_rate(KEY, [tracings], rate_bpm))["same_rate"], 0.8)


def test_the_hardest_of_mit_bihs_records_are_read_from_both_leads(real_data):
    headers = {name: real_data / f"mitdb/{name}.hea" for name in ("203", "208")}
    sources = {
        i: source_at(path, ReadOptions(channels=("II", "V1"))) for i, path in headers.items()
    }
    annotated = {i: read_beats(path, "atr") for i, path in headers.items()}

    rows = score_detection(KEY, [trace_sources(sources, ["II", "V1"])], annotated)

    assert min(by_metric(rows)["sensitivity"], by_metric(rows)["precision"]) >= 0.993
    kinds = {(row.class_, row.metric): row.value for row in rows}
    assert min(kinds["normal", "dominant"], kinds["ventricular", "ectopic"]) >= 0.9


def test_the_study_fills_the_card(real_data):
    data = PublicData(real_data, SimpleNamespace(size="quick"))

    rows = [row for each in evaluate(BEAT_DETECTION.lay_out(data)) for row in each]

    assert min(row.value for row in rows if row.metric in ("sensitivity", "precision")) > 0.95
    scored = [line for line in card(rows).splitlines() if "unclassified" not in line]
    assert not [line for line in scored if "—" in line]
