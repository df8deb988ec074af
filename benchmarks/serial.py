"""What a serial script of the published recipe needs for the `graph47` part of `core`.

    python -m benchmarks.serial FOLDER/cohort-21799

Each stage is timed on a sample, on one thread, and scaled by its count in the whole job. The script
is given our own code wherever a library offers nothing better: the decoder, the training loop, the
descriptors and the learners. It is spared all that `core` adds to the published study.
"""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.beats import peer_beat
from benchmarks.fisher import autodiff_blocks
from benchmarks.inputs import SEED
from benchmarks.timing import one_thread
from leadwise.jobs.studies.core.analyses import diagnosis_settings
from leadwise.tasks.diagnosis.classifier import Boosting
from leadwise.tasks.diagnosis.published_descriptors import Graph47Describer, extract_hand_features
from leadwise.tasks.io.cohorts.cohort import Cohort, CohortSettings
from leadwise.tasks.io.cohorts.open import open_cohort
from leadwise.tasks.signal.beats import Beats
from leadwise.tasks.surrogate.fitting import fit_beats
from leadwise.tasks.surrogate.graph47 import Graph47
from leadwise.tasks.surrogate.recipe import PUBLISHED
from leadwise.tasks.surrogate.trained import Trained
from leadwise.tasks.surrogate.training import gather_training_set, start_training, train_stage

N_SEEDS = 5
# The published run of the first seed stopped here. The recipe allows 150.
N_EPOCHS = 108
DESIGN_RECORDS = 400
SAMPLE_RECORDS = 1_280
SAMPLE_DRAWS = 50
ROUNDS_PER_SAMPLED_ROUND = 20
SETTINGS = diagnosis_settings("published", "full")
DESCRIBER = Graph47Describer()


@dataclass(frozen=True)
class Stage:
    name: str
    sample_s: float
    times: float  # How many such samples the whole job holds.


def timed(name: str, work: Callable[[], object], times: float) -> Stage:
    """Time some work in CPU seconds, the less of two runs, so that no import or warm-up counts."""
    timings = []
    for _ in range(2):
        start = time.process_time()
        work()
        timings.append(time.process_time() - start)
    return Stage(name, min(timings), times)


def stages(cohort: Cohort) -> Iterator[Stage]:
    # The published study keeps only the records with one class.
    kept = [record for record in cohort.records if record.label]
    n_in = {split: sum(each.split == split for each in kept) for split in cohort.n_listed}
    sample = [record for record in kept if record.split == "train"][:SAMPLE_RECORDS]
    headers = [cohort.sources[record.record_id].files[0] for record in sample]
    codes = np.array([cohort.classes.index(record.label) for record in sample])
    yield timed("beats", lambda: list(map(peer_beat, headers[:200])), len(kept) / 200)

    beat_mv = np.array(list(map(peer_beat, headers)), dtype=np.float32)
    beats = Beats(split="train", record_id=tuple(map(str, headers)), beat_mv=beat_mv)
    data = gather_training_set([beats], max_records=len(sample))
    recipe = replace(PUBLISHED, epochs=1, min_epoch_records=0, n_stages=1)
    state = start_training(data, model=Graph47(), seed=SEED, recipe=recipe)
    yield timed(
        "training",
        lambda: train_stage(state, data, recipe=recipe, stage=0),
        N_SEEDS * N_EPOCHS * n_in["train"] / len(sample),
    )
    trained = state.latest
    n_encoded = N_SEEDS * (N_EPOCHS * n_in["validation"] + len(kept))
    yield timed("encoding", lambda: fit_beats(trained, beat_mv), n_encoded / len(sample))
    yield from classifier_stages(trained, beats, codes, n_in["train"], n_in["test"])
    yield from fisher_stages(trained, fit_beats(trained, beat_mv[:DESIGN_RECORDS]))


def classifier_stages(
    trained: Trained, beats: Beats, codes: np.ndarray, n_train: int, n_test: int
) -> Iterator[Stage]:
    """Trees are grown on as many rows as the job has, for a twentieth of the rounds."""
    rng = np.random.default_rng(SEED)
    rows = rng.integers(len(codes), size=n_train)

    def boosting(name: str, learner: Boosting, inputs: list[np.ndarray], n_seeds: int) -> Stage:
        brief = replace(learner, rounds=learner.rounds // ROUNDS_PER_SAMPLED_ROUND)
        tables = [each[rows] for each in inputs]
        return timed(
            name,
            lambda: [brief.fit(table, codes[rows], SEED) for table in tables],
            n_seeds * ROUNDS_PER_SAMPLED_ROUND,
        )

    described = DESCRIBER.describe(trained, fit_beats(trained, beats.beat_mv))
    groups = [described.take(group.descriptors) for group in DESCRIBER.groups]
    yield boosting("classifiers", SETTINGS.boosting, groups, N_SEEDS)
    hand = extract_hand_features(beats).values
    yield boosting("hand-feature baseline", SETTINGS.baseline_boosting, [hand], 1)

    truth = np.eye(codes.max() + 1)[codes[rows[:n_test]]]
    scores = truth + rng.normal(size=truth.shape)
    resamples = rng.integers(n_test, size=(SAMPLE_DRAWS, n_test))
    # One seed's groups only, and their contrasts' resamples also give the intervals.
    yield timed(
        "bootstraps",
        lambda: [roc_auc_score(truth[each], scores[each]) for each in resamples],
        len(groups) * SETTINGS.contrast_draws / SAMPLE_DRAWS,
    )


def fisher_stages(trained: Trained, parameters: np.ndarray) -> Iterator[Stage]:
    yield timed("Jacobians", lambda: autodiff_blocks(trained)(parameters), N_SEEDS)
    blocks = autodiff_blocks(trained)(parameters[:16])
    triples = [list(each) for each in combinations(range(len(blocks)), 3)]
    yield timed(
        "lead search",
        lambda: [np.linalg.eigvalsh(blocks[leads].sum(axis=0)) for leads in triples],
        7 * N_SEEDS + 200,  # Each noise model and seed, and each resample of the margin.
    )


def main(folder: Path) -> None:
    total_s = 0.0
    for stage in stages(open_cohort(folder, CohortSettings())):
        seconds = stage.sample_s * stage.times
        total_s += seconds
        print(f"{stage.name}: {stage.sample_s:.3g} s × {stage.times:,.0f} = {seconds:,.0f} s")
    print(f"In all: {total_s:,.0f} CPU s")


if __name__ == "__main__":
    with one_thread():
        main(Path(sys.argv[1]))
