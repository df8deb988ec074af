"""Which records' amplitudes are set beside the reference's."""

from collections.abc import Iterator

from leadwise.jobs.studies.experiment import Experiment
from leadwise.jobs.studies.shipped.amplitudes.agreement import (
    KEY,
    Pair,
    compare_records,
    score_agreement,
)
from leadwise.jobs.studies.shipped.amplitudes.machine import MACHINE_COLUMNS, score_axes
from leadwise.jobs.studies.shipped.data import PublicData
from leadwise.jobs.studies.shipped.delineation.experiment import annotated_waves, ludb_ids
from leadwise.orchestrator.blocks import in_blocks
from leadwise.orchestrator.task import step
from leadwise.tasks.io.cohorts.cohort import CohortSettings
from leadwise.tasks.io.cohorts.open import open_cohort

RDB, LUDB, GEORGIA, PTBXL, PTBXL_AT_100 = "RDB", "LUDB", "Georgia", "PTB-XL", "PTB-XL at 100 Hz"

_MOST_RECORDS = {"full": 600, "quick": 12}


def _own(data: PublicData, name: str) -> dict[str, Pair]:
    sources = data.sources(name).items()
    return {i: Pair(patient_id=i, measured=source, reference=source) for i, source in sources}


def _ptbxl(data: PublicData, rate_hz: int) -> dict[str, Pair]:
    """Return the test records that have a file at this rate, and one at 500 Hz."""
    cohort = data.cohort("ptbxl-large")
    folder = data.folder / "ptbxl-large"
    measured = open_cohort(folder, CohortSettings(ptbxl_rate_hz=rate_hz)).sources
    return {
        i: Pair(patient_id=record.patient_id, measured=measured[i], reference=cohort.sources[i])
        for record in cohort.records
        if record.split == "test"
        and cohort.sources[i := record.record_id].file.name.endswith("_hr.hea")
        and (rate_hz == 500 or measured[i] != cohort.sources[i])
    }


def _calls(data: PublicData) -> Iterator[object]:
    # RDB's even records set the constants of the intervals.
    odd = {i: pair for i, pair in _own(data, "rdb").items() if int(i[-1]) % 2}
    ludb = {i: pair for i, pair in _own(data, "ludb").items() if i in ludb_ids(data)}
    cohorts = {
        RDB: (odd, annotated_waves(data, "rdb")),
        LUDB: (ludb, annotated_waves(data, "ludb")),
        GEORGIA: (_own(data, "georgia"), None),
        PTBXL: (_ptbxl(data, 500), None),
        PTBXL_AT_100: (_ptbxl(data, 100), None),
    }
    model = data.core.measurement_model
    for name, (pairs, annotations) in cohorts.items():
        taken = dict(list(pairs.items())[:: 1 + len(pairs) // _MOST_RECORDS[data.core.size]])
        blocks = [step(compare_records)(model, block, annotations) for block in in_blocks(taken)]
        yield step(score_agreement)(name, blocks)
    by_ge = {kind: data.reference_column("chapman_ge", at) for kind, at in MACHINE_COLUMNS.items()}
    yield step(score_axes)(model, data.tracings("chapman-large"), by_ge)


AMPLITUDE_ACCURACY = Experiment[PublicData](
    name=KEY.experiment,
    question="Do amplitudes and axes agree with a plain median beat's, and with a machine's?",
    calls=_calls,
    report=None,
)
