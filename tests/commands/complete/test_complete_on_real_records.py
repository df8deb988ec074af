"""The files of `complete` meet what the studies report, on patients whom the model never saw."""

import csv

import numpy as np
import pytest
from typer.testing import CliRunner

import leadwise
from leadwise.cli import app
from leadwise.jobs.answers.models import Models
from leadwise.jobs.studies.recoverability.scoring import LeastSquares
from leadwise.tasks.io.cohorts.cohort import CohortSettings
from leadwise.tasks.io.cohorts.open import open_cohort
from leadwise.tasks.leads.sets import THREE_SPANNING, rows_of
from leadwise.tasks.reconstruction.bases import ANY_TIME
from leadwise.tasks.reconstruction.pack import PackedCompleter
from leadwise.tasks.reconstruction.strip_reading import read_strip
from tests.support.stores import query

REBUILT = [6, 8, 9, 10, 11]


def folder_of(folder, sources):
    """Link the recordings that have twelve leads into a folder, and return those leads by name."""
    folder.mkdir()
    true_mv = {}
    for source in sources:
        if (strip_mv := read_strip(source, seconds=10, filtered=True)) is not None:
            true_mv[source.files[0].stem] = strip_mv
            for file in source.files:
                (folder / file.name).symlink_to(file)
    return folder, true_mv


@pytest.fixture(scope="module")
def ptbxl(real_advice, tmp_path_factory):
    cohort = open_cohort(real_advice.cohort, CohortSettings())
    sources = [cohort.sources[each.record_id] for each in cohort.records if each.split == "test"]
    return folder_of(tmp_path_factory.mktemp("ptbxl") / "test", sources)


@pytest.fixture
def complete(real_advice, tmp_path):
    """Return the RMSE, band width and coverage of each completed record's leads, (n, 12)."""

    def run(recordings, leads, *options):
        (folder, true_mv), out = recordings, tmp_path / "out"
        arguments = [folder, "--leads", leads, "--out", out, "--store", real_advice.store, *options]
        CliRunner().invoke(app, ["complete", *map(str, arguments)], catch_exceptions=False)
        with (out / "completion.csv").open(newline="") as file:
            done = [row["record_id"] for row in csv.DictReader(file) if not row["failed_because"]]
        assert len(done) > 0.98 * len(true_mv)
        figures = []
        for name in done:
            with np.load(out / f"{name}.npz") as found:
                signal_mv, low_mv, high_mv = (found[f"{k}_mv"] for k in ("signal", "low", "high"))
            inside = (low_mv <= true_mv[name]) & (true_mv[name] <= high_mv)
            figures.append(np.mean([(signal_mv - true_mv[name]) ** 2, high_mv - low_mv, inside], 2))
        squared_mv2, width_mv, coverage = np.swapaxes(figures, 0, 1)
        return np.sqrt(squared_mv2), width_mv, coverage[:, width_mv.any(axis=0)].mean()

    return run


def over_leads(rmse_mv):
    return np.sqrt(np.mean(rmse_mv**2, axis=1))


def test_three_leads_beat_least_squares_within_bands_that_cover(complete, ptbxl, real_advice):
    rmse_mv, _, coverage = complete(ptbxl, "I,II,V2")

    moments = Models(store=real_advice.store).load("pack_completer", PackedCompleter).value.moments
    true_mv = np.array(list(ptbxl[1].values())).mT
    seen_mv = true_mv[..., rows_of(THREE_SPANNING)]
    linear_mv = LeastSquares(moments=moments).map(moments[ANY_TIME], THREE_SPANNING, seen_mv)
    linear_rmse_mv = np.sqrt(np.mean((linear_mv - true_mv) ** 2, axis=1))
    assert np.median(over_leads(rmse_mv)) < 0.87 * np.median(over_leads(linear_rmse_mv))
    assert 0.92 < coverage < 0.96


def test_one_lead_has_the_error_and_band_width_that_the_advice_gives(complete, ptbxl, real_advice):
    rmse_mv, width_mv, coverage = complete(ptbxl, "II")

    (told,) = query(
        real_advice.store, "SELECT rmse_mv, band_width_mv FROM lead_advice WHERE leads = 'II'"
    )
    # The shared store scores only a second of each record.
    assert over_leads(rmse_mv).mean() == pytest.approx(told[0], rel=0.2)
    assert width_mv[:, width_mv.any(axis=0)].mean() == pytest.approx(told[1], rel=0.2)
    assert 0.92 < coverage < 0.96


def test_leads_that_nobody_calibrated_are_covered_too(complete, ptbxl):
    assert 0.9 < complete(ptbxl, "aVL,V4-V1,0.5*V5+0.5*V6")[2] < 0.97


def test_chapman_is_covered_by_the_shipped_bands_which_calibrating_never_widens(
    real_data, tmp_path
):
    sources = list(open_cohort(real_data / "chapman", CohortSettings()).sources.values())
    (own, _), new = (
        folder_of(tmp_path / "own", sources[::2]),
        folder_of(tmp_path / "new", sources[1::2]),
    )

    def bands(**options):
        found = leadwise.complete(
            new[0], leads="I,II,V2", store=tmp_path / "none", **options
        ).signals
        inside = [(e.low_mv <= new[1][n]) & (new[1][n] <= e.high_mv) for n, e in found.items()]
        return np.mean(inside, axis=(0, 2))[REBUILT].mean(), [
            e.band_width_mv for e in found.values()
        ]

    (coverage, default_mv), (_, calibrated_mv) = bands(), bands(calibrate=own)

    assert coverage > 0.87
    assert np.less_equal(calibrated_mv, default_mv).all()
