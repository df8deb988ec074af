import csv
from dataclasses import dataclass

import numpy as np
import pytest

from leadwise.jobs.report import write_report
from leadwise.jobs.studies.core.findings.predictions import FindingPrediction
from leadwise.storage.store import Store
from leadwise.tasks.statistics.estimate import Estimate
from tests.support.reports import add_run


@dataclass(frozen=True)
class Patient:
    record_id: str
    patient_id: str


def heights(*by_seed):
    row = {"experiment": "heights", "item": "R", "metric": "mv"}
    return {"estimates": [Estimate(**row, seed=s, value=v) for s, v in enumerate(by_seed)]}


def add_sweep(folder, by_rate, **label):
    sweep = {f"rate={rate}": tables for rate, tables in by_rate.items()}
    variants = {f"rate={rate}": {"rate": rate} for rate in by_rate}
    return add_run(folder, sweep=sweep, variants=variants, **label)


def differences(folder, name, **options):
    """Return the page, and the rows of a table of main values that hold a difference."""
    page = write_report(Store.open(folder), folder / "out", **options).read_text("utf-8")
    with (folder / f"out/tables/{name}-paired.csv").open() as file:
        return page, [row for row in csv.DictReader(file) if row["Against"]]


def test_a_sweep_pairs_each_seed_with_itself(tmp_path):
    add_sweep(tmp_path, {"1": heights(1.0, 5.0, 9.0), "2": heights(1.1, 5.2, 9.3)})

    page, (row,) = differences(tmp_path, "mv-in-heights")

    assert (row["Point"], row["Against"], row["Paired by"]) == ("rate=2", "rate=1", "seeds")
    ends = [float(row[f"Difference{end}"]) for end in ("", ", low", ", high")]
    assert ends == pytest.approx([0.2, -0.0484, 0.4484], abs=1e-3)
    assert "1.10 for rate=2. The difference, as a mean over" in page
    assert "which may be chance" in page


def test_a_sweep_resamples_the_same_patients_for_both_points(tmp_path):
    is_case, noise = np.arange(200) % 2 == 0, np.random.default_rng(0).normal(size=200)
    key = {"experiment": "findings", "item": "", "metric": "auroc", "seed": 1, "leads": "twelve"}
    points, aurocs = {}, []
    for rate, gap in (("1", 1.0), ("2", 1.1)):
        scores = noise + gap * is_case
        aurocs.append((scores[is_case, None] > scores[~is_case]).mean())
        names = {"seed": 1, "leads": "twelve", "finding": "MI"}
        points[rate] = {
            "records": [Patient(str(n), str(n)) for n in range(200)],
            "estimates": [
                Estimate(**key, class_="five superclasses", subset="all", value=aurocs[-1])
            ],
            "finding_predictions": [
                FindingPrediction(**names, record_id=str(n), probability=p, has_finding=has)
                for n, (p, has) in enumerate(zip(scores.tolist(), is_case.tolist(), strict=True))
            ],
        }
    add_sweep(tmp_path, points)

    page, (row,) = differences(tmp_path, "findings-mean-auroc")

    assert row["Paired by"] == "patients"
    assert float(row["Difference"]) == pytest.approx(aurocs[1] - aurocs[0], abs=1e-5)
    # Either AUROC alone is uncertain by 0.06.
    assert 0 < float(row["Difference, low"]) < float(row["Difference, high"]) < 0.04
    assert "a clear rise" in page


def test_two_sweeps_are_compared_point_by_like_point(tmp_path):
    a = add_sweep(tmp_path, {"1": heights(10.0), "0.50": heights(20.0), "3": heights(30.0)})
    b = add_sweep(tmp_path, {"0.5": heights(22.0), "1": heights(11.0)})

    page, rows = differences(tmp_path, "mv-in-heights", compare=[a, b])

    assert [(row["Point"], row["Against"], row["Difference"]) for row in rows] == [
        ("B at rate=1", "A at rate=1", "1.0"),
        ("B at rate=0.5", "A at rate=0.50", "2.0"),
    ]
    assert "no point like A at rate=3" in page


@pytest.mark.parametrize(("fixed", "rates"), [(2, ["2"]), (7, ["1", "2"])])
def test_a_plain_run_meets_the_point_with_its_value_or_else_every_point(tmp_path, fixed, rates):
    a = add_run(tmp_path, heights(1.0), settings={"rate": fixed})
    b = add_sweep(tmp_path, {"1": heights(2.0), "2": heights(3.0)})

    _, rows = differences(tmp_path, "mv-in-heights", compare=[a, b])

    assert [row["Point"] for row in rows] == [f"B at rate={rate}" for rate in rates]
