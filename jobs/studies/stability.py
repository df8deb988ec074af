"""Does a model's main classifier lean on what the beat does not fix?"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from leadwise.jobs.steps import diagnosis as steps
from leadwise.jobs.steps.statistics import spread_over_seeds
from leadwise.jobs.steps.surrogates import refit_shard, take_every
from leadwise.jobs.studies.diagnosis import NEEDS_LABELS, Diagnosis
from leadwise.jobs.studies.observability import weak_directions
from leadwise.jobs.studies.shards import ShardedCohort
from leadwise.jobs.studies.surrogates import FittedSurrogate
from leadwise.orchestrator.task import Call, Skipped
from leadwise.tasks.diagnosis.settings import DiagnosisSettings
from leadwise.tasks.observability.settings import ObservabilitySettings
from leadwise.tasks.statistics.estimate import Estimate


def probe_diagnosis(
    sharded: ShardedCohort,
    surrogates: Sequence[FittedSurrogate],
    classes: Sequence[str],
    settings: DiagnosisSettings,
    observability: ObservabilitySettings,
) -> list[Call[Any]] | Skipped:
    """Move the parameters where the beat hardly fixes them, and see whether the calls change."""
    if len(classes) < 2:
        return Skipped("diagnosis_stability", NEEDS_LABELS)
    diagnosis = Diagnosis(sharded=sharded, classes=tuple(classes), settings=settings)
    estimates = [call for each in surrogates for call in _probe(diagnosis, each, observability)]
    return [*estimates, spread_over_seeds(estimates)]


def _probe(
    diagnosis: Diagnosis, fitted: FittedSurrogate, observability: ObservabilitySettings
) -> Iterator[Call[list[Estimate]]]:
    settings, classifier = diagnosis.settings, diagnosis.main(fitted).classifier
    beats, rosters, fits = _test_sample(diagnosis, fitted)

    def predict(own_fits: Sequence[Call[Any]]) -> Call[Any]:
        described = diagnosis.described(replace(fitted, fits=tuple(own_fits)))
        return steps.predict_classes(classifier, list(zip(described, rosters, strict=True)))

    before = predict(fits)
    for sd in settings.probe_sds:
        yield steps.probe_weak_directions(
            classifier,
            before,
            list(zip(fits, rosters, strict=True)),
            describer=diagnosis.describer(fitted.model),
            trained=fitted.trained,
            directions=weak_directions(diagnosis.sharded, fitted, observability),
            sd=sd,
            repeats=settings.probe_repeats,
            draws=settings.draws,
        )
    after = predict([refit_shard(fitted.trained, shard) for shard in beats])
    yield steps.probe_neutral_refit(before, after, settings.draws)


def _test_sample(diagnosis: Diagnosis, fitted: FittedSurrogate) -> list[list[Call[Any]]]:
    """Return the test shards' beats, rosters and fits, of about `max_probe_records` at most."""
    test = diagnosis.sharded.of("test")
    whole: list[list[Call[Any]]] = [
        [shard.beats for shard in test],
        [shard.roster for shard in test],
        [fit for fit, _ in diagnosis.of_split("test", fitted.fits)],
    ]
    n_records = sum(len(shard.records) for shard in test)
    step = math.ceil(n_records / diagnosis.settings.max_probe_records)
    return whole if step <= 1 else [[take_every(each, step) for each in kind] for kind in whole]
