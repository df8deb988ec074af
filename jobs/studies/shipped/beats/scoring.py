"""Count the complexes that are found, missed and misnamed."""

from collections.abc import Mapping, Sequence

import numpy as np

from leadwise.jobs.studies.core.tracings import Traced, join_traced
from leadwise.jobs.studies.shipped.beats.annotations import (
    CLASSES,
    TOLERANCE_S,
    AnnotatedBeats,
    pair_up,
)
from leadwise.tasks.signal.kinds import QRS_KINDS
from leadwise.tasks.signal.rhythm import QrsComplexes
from leadwise.tasks.statistics.bootstrap import mean_over, ratio
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey

KEY = ResultKey("beat_detection")
OUTCOMES = (*QRS_KINDS, "missed")

_SAME_RATE_BPM = 3
_REFUSED = QrsComplexes(time_s=np.empty(0), kind=np.empty(0, dtype=int))


def score_detection(
    key: ResultKey, blocks: Sequence[Traced], annotated: Mapping[str, AnnotatedBeats]
) -> list[Estimate]:
    """Pool the beats of all records. Those of a refused record are all missed.

    Annotators leave out the beats at a record's ends, so a detection beyond theirs is not judged.
    """
    outcomes, n_false = np.zeros((len(CLASSES), len(OUTCOMES)), dtype=int), 0
    tracings = join_traced(blocks)
    for record_id, tracing in tracings.items():
        found, truth = tracing.complexes if tracing else _REFUSED, annotated[record_id]
        theirs, ours = pair_up(truth.time_s, found.time_s)
        outcome = np.full(len(truth.time_s), OUTCOMES.index("missed"))
        outcome[theirs] = found.kind[ours]
        np.add.at(outcomes, (truth.class_, outcome), 1)
        span_s = truth.time_s[0] - TOLERANCE_S, truth.time_s[-1] + TOLERANCE_S
        n_false += int(np.diff(np.searchsorted(np.delete(found.time_s, ours), span_s))[0])
    n_beats, n_found = outcomes.sum(), outcomes[:, :-1].sum()
    totals = {
        "n_records": len(tracings),
        "n_refused": sum(tracing is None for tracing in tracings.values()),
        "n_beats": n_beats,
        "sensitivity": n_found / n_beats,
        "precision": float(ratio(n_found, n_found + n_false)),
    }
    rows = key.exact(totals, len(tracings))
    for name, counts in zip(CLASSES, outcomes, strict=True):
        if counts.any() and outcomes[1:].any():  # Only MIT-BIH tells classes apart.
            shares = dict(zip(OUTCOMES, counts / counts.sum(), strict=True))
            rows += key.under(class_=name).exact({"n_beats": counts.sum(), **shares}, len(tracings))
    return rows


def score_rate(
    key: ResultKey, blocks: Sequence[Traced], rate_bpm: Mapping[str, float]
) -> list[Estimate]:
    """Return the share of rates within 3 a minute of a machine's. A refusal is a miss."""
    ours = {i: own and own.rhythm.heart_rate_bpm for i, own in join_traced(blocks).items()}
    errors_bpm = np.array([(own or np.inf) - rate_bpm[i] for i, own in ours.items()])
    counts = {"n_records": len(ours), "n_refused": int(np.isinf(errors_bpm).sum())}
    agrees = mean_over(np.abs(errors_bpm) <= _SAME_RATE_BPM, list(ours))
    return key.exact(counts, len(ours)) + key.estimates({"same_rate": agrees})
