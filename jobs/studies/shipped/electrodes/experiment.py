"""Train the electrode checks, and score them on patients and hospitals that they never saw."""

from collections.abc import Iterator

from leadwise.jobs.studies.core.tracings import Traced
from leadwise.jobs.studies.experiment import Experiment
from leadwise.jobs.studies.shipped.data import CHAPMAN, HANDHELDS, LUDB, PTBXL, RDB, PublicData
from leadwise.jobs.studies.shipped.electrodes import scoring
from leadwise.jobs.studies.shipped.electrodes.noise_limit import fit_noise_limit
from leadwise.jobs.studies.shipped.electrodes.wiring import sound_beats, train_wiring
from leadwise.orchestrator.task import Call, step
from leadwise.tasks.arrays import Floats
from leadwise.tasks.io.cohorts.cohort import Record
from leadwise.tasks.measurements.electrodes import ElectrodeChecks, pack_electrode_checks
from leadwise.tasks.seeding import stream_seed

HELD_OUT, LEFT_OUT, OTHERS = "PTB-XL fold 10", "Chapman, left out", "Three other cohorts"
_OTHER_COHORTS = ("georgia", "cpsc2018", LUDB)
_EPOCHS = {"full": 40, "quick": 2}
_HANDHELD_TEST_TENTHS = 3
_SEED = 0


def electrode_checks(data: PublicData) -> Call[ElectrodeChecks]:
    return step(pack_electrode_checks)(*_trained_on(data, CHAPMAN, RDB))


def _trained_on(data: PublicData, *others: str) -> tuple[object, object]:
    """Return the calls that train the checks on PTB-XL's folds 1 to 9, and on all of the others."""
    blocks = [*data.ptbxl_tracings("train", "validation"), *_tracings(data, *others)]
    beats = [step(sound_beats)(block) for block in blocks]
    n_epochs = _EPOCHS[data.core.size]
    weights = step(train_wiring, cpu_s=n_epochs * 0.7)(beats, n_epochs, _SEED)
    noise = step(fit_noise_limit)(data.tracings(HANDHELDS), _handheld_labels(data, is_test=False))
    return weights, noise


def trial_checks(weights: dict[str, Floats], noise: tuple[Floats, float]) -> ElectrodeChecks:
    """`export` takes a step's result only if the run has one, so these need a step of their own."""
    return pack_electrode_checks(weights, noise)


def _calls(data: PublicData) -> Iterator[object]:
    checks, held_out = data.core.part("pack_electrode_checks"), _diagnoses(data, PTBXL)
    score = step(scoring.score_cables)
    yield score(checks, data.ptbxl_tracings("test"), held_out, HELD_OUT)
    without_chapman = step(trial_checks)(*_trained_on(data))
    yield score(without_chapman, data.tracings(CHAPMAN), _diagnoses(data, CHAPMAN), LEFT_OUT)
    others = {key: kind for name in _OTHER_COHORTS for key, kind in _diagnoses(data, name).items()}
    yield score(checks, _tracings(data, *_OTHER_COHORTS), others, OTHERS)
    some, sources = dict(list(held_out.items())[::3]), data.sources(PTBXL)
    score_few = step(scoring.score_few_leads, cpu_s=len(some) * 0.04)
    yield score_few(checks, {key: sources[key] for key in some}, some, HELD_OUT)
    yield step(scoring.score_acceptability)(
        checks, data.tracings("cinc2011"), data.reference_column("cinc2011", "quality")
    )
    yield step(scoring.score_handheld)(
        checks, data.tracings(HANDHELDS), _handheld_labels(data, is_test=True)
    )


def _tracings(data: PublicData, *cohorts: str) -> list[Call[Traced]]:
    return [block for name in cohorts for block in data.tracings(name)]


def _diagnoses(data: PublicData, cohort: str) -> dict[str, bool | None]:
    """Tell of each test record whether it is normal."""
    records = (each for each in data.records(cohort) if cohort != PTBXL or each.split == "test")
    return {record.record_id: _is_normal(record, cohort) for record in records}


def _is_normal(record: Record, cohort: str) -> bool | None:
    # PTB-XL gives a paced record no diagnostic class.
    return "NORM" in record.labels if record.labels or cohort == PTBXL else None


def _handheld_labels(data: PublicData, *, is_test: bool) -> dict[str, str]:
    labels = data.reference_column(HANDHELDS, "label")
    return {
        name: labels[name]
        for name in data.sources(HANDHELDS)
        if (stream_seed(_SEED, "electrodes", name) % 10 < _HANDHELD_TEST_TENTHS) == is_test
    }


ELECTRODES: Experiment[PublicData] = Experiment(
    name="electrodes",
    question="Which misplaced cables and unusable recordings do the quality flags catch?",
    calls=_calls,
    report=None,
)
