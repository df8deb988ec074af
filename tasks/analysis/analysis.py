"""Analyse recordings with the functions that the study ran on its cohort."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from leadwise.tasks.analysis.analyzer import Analyzer, Caller
from leadwise.tasks.analysis.likeness import score_likeness
from leadwise.tasks.analysis.reading import Failure, ReadBeat, read_beat
from leadwise.tasks.analysis.rules import choose_classes
from leadwise.tasks.analysis.uncertainty import in_parts, measurement_sd, plausible_fits
from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.cohorts.inputs import Input
from leadwise.tasks.diagnosis.dipole_descriptors import DipoleDescriber
from leadwise.tasks.diagnosis.drivers import Driver, explain_choices
from leadwise.tasks.lead_vectors import lead_vectors
from leadwise.tasks.leads import LEADS
from leadwise.tasks.measurements.boundaries import BoundaryRules
from leadwise.tasks.measurements.measure import Measurement, measure_beats
from leadwise.tasks.surrogate.combinations import with_combinations
from leadwise.tasks.surrogate.fitting import fit_beats, parameter_sd
from leadwise.tasks.surrogate.trained import Trained, redraw_mv

_FEW_LEADS = (
    "its leads do not give all twelve, and the classifier was trained and tested on twelve. "
    "With fewer it misses more disease."
)


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """What one recording shows."""

    beat: ReadBeat
    redrawn_mv: Floats  # (n_rows, n_samples), float32.
    nrmse: float
    parameters: Floats  # (n_parameters,), each in its own unit.
    parameter_sd: Floats  # (n_parameters,)
    measurement: Measurement
    measurement_sd: dict[str, float | None]
    flags: dict[str, str]  # Each reason for doubt, as a sentence by its name.
    probability: dict[str, float]  # By class; empty with no classifier.
    leaning: str | None  # The class that the rule chooses from those probabilities.

    @property
    def call(self) -> str | None:
        """The leaning, unless there is a reason to doubt it."""
        return None if self.flags else self.leaning

    def doubts(self) -> list[str]:
        """Return the flags' sentences."""
        return [text[0].upper() + text[1:] for text in self.flags.values()]


def analyze_batch(
    inputs: Sequence[Input], analyzer: Analyzer, leads: Sequence[str] | None, rule: str
) -> list[Analysis | Failure]:
    """Return an answer for each recording, in order, from the named leads or else from all."""
    read = [read_beat(each, analyzer.beats, leads) for each in inputs]
    beats = [beat for beat in read if isinstance(beat, ReadBeat)]
    by_rows = {
        rows: _analyze_beats([beat for beat in beats if beat.rows == rows], analyzer, rule)
        for rows in dict.fromkeys(beat.rows for beat in beats)
    }
    return [beat if isinstance(beat, Failure) else next(by_rows[beat.rows]) for beat in read]


def explain(analysis: Analysis, analyzer: Analyzer) -> list[Driver]:
    """Return what speaks most for the leaning, against the most probable other class."""
    if analyzer.caller is None:
        return []
    chances = analysis.probability
    ranked = sorted(chances, key=lambda name: (name != analysis.leaning, -chances[name]))
    pair = np.array([[list(chances).index(name) for name in ranked[:2]]])
    descriptors = DipoleDescriber().describe(analyzer.trained, analysis.parameters[None])
    return explain_choices(analyzer.caller.classifier, descriptors, [analysis.beat.record_id], pair)


def _analyze_beats(beats: Sequence[ReadBeat], analyzer: Analyzer, rule: str) -> Iterator[Analysis]:
    """Yield the analyses of beats that have the same rows."""
    trained = analyzer.trained
    combinations = lead_vectors(beats[0].rows)[len(LEADS) :]
    beat_mv = np.stack([beat.beat_mv for beat in beats])
    few = np.array([not beat.sees_all for beat in beats])

    parameters = fit_beats(trained, beat_mv, combinations=combinations)
    redrawn_mv = with_combinations(redraw_mv(trained, parameters), combinations)
    likeness = score_likeness(trained, beat_mv, parameters, combinations)
    ids = [beat.record_id for beat in beats]
    measurements = measure_beats(trained, ids, beat_mv, parameters, BoundaryRules(), combinations)
    own_sd = parameter_sd(trained, beat_mv, parameters, combinations=combinations)
    draws = plausible_fits(trained, beat_mv, parameters, combinations)
    scatter_mv = np.stack([beat.scatter_mv for beat in beats])
    sd = measurement_sd(analyzer, parameters, draws, scatter_mv, few)
    calls: list[tuple[dict[str, float], str | None]] = [({}, None)] * len(beats)
    if caller := analyzer.caller:
        calls = _calls(caller, rule, _probabilities(caller, trained, parameters, draws, few))

    for record, (beat, measurement) in enumerate(zip(beats, measurements, strict=True)):
        flags = {} if beat.sees_all else {"few_leads": _FEW_LEADS}
        yield Analysis(
            beat=replace(beat, scatter_mv=beat.scatter_mv[:0]),  # It would outweigh the answer.
            redrawn_mv=redrawn_mv[record].astype(np.float32),
            nrmse=float(likeness.nrmse[record]),
            parameters=parameters[record],
            parameter_sd=own_sd[record],
            measurement=measurement,
            measurement_sd={
                name: None if value is None else float(sd[name][record])
                for name, value in measurement.figures.items()
            },
            flags=flags | beat.warnings | dict(likeness.flags(record, analyzer.usual)),
            probability=calls[record][0],
            leaning=calls[record][1],
        )


def _probabilities(
    caller: Caller, trained: Trained, parameters: Floats, draws: Floats, few: Bools
) -> Floats:
    """Return (n_records, n_classes).

    A fit draws a typical heart in the leads that it cannot see, which the classifier would take
    for evidence of health. So with `few` leads the probabilities are means over plausible fits.
    """

    def classify(fits: Floats) -> Floats:
        described = [DipoleDescriber().describe(trained, part) for part in in_parts(fits)]
        each_fit = caller.classifier.probabilities(described).reshape(*fits.shape[:2], -1)
        return np.asarray(each_fit.mean(axis=0))

    probability = classify(parameters[None])
    if few.any():
        probability[few] = classify(draws[:, few])
    return probability


def _calls(
    caller: Caller, rule: str, probability: Floats
) -> list[tuple[dict[str, float], str | None]]:
    classes = caller.classifier.classes
    chosen = choose_classes(probability, classes, caller.target, caller.rules[rule].threshold)
    return [
        (dict(zip(classes, row, strict=True)), classes[code])
        for row, code in zip(probability.tolist(), chosen, strict=True)
    ]
