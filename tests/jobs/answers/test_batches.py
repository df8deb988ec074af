import joblib
import pytest

from leadwise.jobs.answers import batches
from leadwise.jobs.answers.batches import BATCH_SIZE, Batches
from leadwise.tasks.io.cohorts.open import find_recordings
from leadwise.tasks.io.recording import ReadOptions


@pytest.fixture
def holters(tmp_path, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    for number in range(12):
        with (tmp_path / f"{number}.edf").open("wb") as file:
            file.truncate(43 * 10**6)
    return tmp_path


def test_twelve_hours_run_side_by_side_unless_a_short_stretch_is_chosen(holters):
    whole = Batches(find_recordings(holters, ReadOptions()), 0.01)
    assert (whole.fan_out, whole.n_threads) == (True, 1)
    assert not Batches(find_recordings(holters, ReadOptions(duration_s=60)), 0.01).fan_out


@pytest.mark.parametrize("quiet_s", [0, 100])
def test_only_a_long_wait_shows_progress(tmp_path, monkeypatch, capsys, quiet_s):
    monkeypatch.setattr(batches, "_QUIET_SECONDS", quiet_s)
    for number in range(BATCH_SIZE + 1):
        (tmp_path / f"{number:03}.csv").touch()

    found = Batches(find_recordings(tmp_path, ReadOptions()), 0).map(len, "Counting")

    assert [n for _, n in found] == [BATCH_SIZE, 1]
    told = ["Counting: 64 of 65 files", "Counting: 65 of 65 files"]
    assert capsys.readouterr().err.splitlines() == ([] if quiet_s else told)
