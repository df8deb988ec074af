"""A made-up cohort, written as WFDB records with a manifest."""

import csv
import re
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

from leadwise.tasks.cohorts.manifest import MANIFEST_NAME
from leadwise.tasks.errors import InputError
from leadwise.tasks.recordings.formats.wfdb_writer import write_wfdb
from leadwise.tasks.recordings.recording import Recording
from leadwise.tasks.recordings.search import recordings_under
from leadwise.tasks.seeding import random_stream
from leadwise.tasks.synthetic.heart import FINDINGS, draw_heart
from leadwise.tasks.synthetic.recording import Device, record_heart

DEVICES = (
    Device(name="cart", rate_hz=500, noise_mv=0.008, wander_mv=0.04, mains_mv=0.002),
    Device(name="portable", rate_hz=250, noise_mv=0.016, wander_mv=0.09, mains_mv=0.012),
)
_SHARE_WITH_N_FINDINGS = (0.34, 0.62, 0.04)
_SHARE_WITH_N_RECORDS = {1: 0.8, 2: 0.15, 3: 0.05}
_RECORDS_IN_A_FOLDER = 1000
_OWN_HEADER = re.compile(r"S\d{6,}\.hea")


def write_synthetic_cohort(folder: Path, n_records: int, seed: int) -> None:
    """Write 10 s recordings and their manifest. A larger cohort begins with a smaller one.

    The manifest and every header say that they are synthetic, so the mark goes where they go.
    """
    if n_records < 1:
        raise InputError(f"A cohort cannot have {n_records} records. Ask for one or more.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _refuse_to_hide_another_cohort(folder)
        _write(folder, n_records, seed)
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Name another folder."
        ) from None


def _write(folder: Path, n_records: int, seed: int) -> None:
    rows = []
    for index, (recording, row) in enumerate(islice(_recordings(seed), n_records)):
        path = f"records/{index // _RECORDS_IN_A_FOLDER:03}/S{index:06}.hea"
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        write_wfdb(folder / path, recording, [f"Synthetic: made by Leadwise from seed {seed}"])
        rows.append({"synthetic": "yes", "record_id": f"S{index:06}", "path": path} | row)
    with (folder / MANIFEST_NAME).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def _refuse_to_hide_another_cohort(folder: Path) -> None:
    """A folder is read through its manifest alone, so ours would hide what is there."""
    manifest = folder / MANIFEST_NAME
    if manifest.is_file() and manifest.read_bytes().startswith(b"synthetic,"):
        return
    if not all(_OWN_HEADER.fullmatch(path.name) for path in recordings_under(folder)):
        raise InputError(f"{folder} holds another cohort. Choose an empty folder.")


def _recordings(seed: int) -> Iterator[tuple[Recording, dict[str, str]]]:
    """Yield recordings without end, patient by patient, each with its cells of the manifest."""
    for patient in count():
        rng = random_stream(seed, "synthetic patient", patient)
        n_findings = rng.choice(len(_SHARE_WITH_N_FINDINGS), p=_SHARE_WITH_N_FINDINGS)
        findings = tuple(rng.choice(FINDINGS, n_findings, replace=False).tolist())
        heart = draw_heart(rng, findings)
        row = {
            "patient_id": f"P{patient:06}",
            "labels": ";".join(findings) or "NORM",
            "age": str(rng.integers(45 if findings else 20, 90)),
            "sex": str(rng.choice(["female", "male"])),
        }
        for _ in range(rng.choice([*_SHARE_WITH_N_RECORDS], p=[*_SHARE_WITH_N_RECORDS.values()])):
            device = DEVICES[rng.integers(len(DEVICES))]
            yield record_heart(rng, heart, device)[0], row | {"device": device.name}
