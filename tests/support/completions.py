"""The files that go into `complete`, and those that come out."""

import csv

import numpy as np

from leadwise.tasks.io.formats.wfdb_writer import write_wfdb


def folder_of(folder, **recordings):
    folder.mkdir(parents=True, exist_ok=True)
    for name, recording in recordings.items():
        write_wfdb(folder / f"{name}.hea", recording)
    return folder


def table(folder):
    with (folder / "completion.csv").open(encoding="utf-8", newline="") as file:
        return {row["record_id"]: row for row in csv.DictReader(file)}


def arrays(folder, record_id):
    with np.load(folder / f"{record_id}.npz") as file:
        return dict(file)
