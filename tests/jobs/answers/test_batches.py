import joblib
import pytest

from leadwise.jobs.answers import batches
from leadwise.jobs.answers.batches import BATCH_SIZE, Batches
from leadwise.orchestrator import actors
from leadwise.tasks.io.cohorts.open import find_recordings
from leadwise.tasks.io.recording import ReadOptions


@pytest.fixture
def holters(tmp_path, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    for number in range(12):
        with (tmp_path / f"{number}.edf").open("wb") as file:
            file.truncate(43 * 10**6)
    return tmp_path


def sent_to_ray(folder, monkeypatch, function=len, **options):
    def share(function, rest, *_):
        sent.extend(rest)
        yield from map(function, rest)

    sent = []
    monkeypatch.setattr(actors, "share_with_actors", share)
    inputs = find_recordings(folder, ReadOptions(**options))
    assert [
        each for batch, _ in Batches(inputs, 0.01).map(function, "") for each in batch
    ] == inputs
    return len(sent)


def test_twelve_hours_run_side_by_side_unless_a_short_stretch_is_chosen(holters, monkeypatch):
    assert sent_to_ray(holters, monkeypatch) == 12
    assert sent_to_ray(holters, monkeypatch, duration_s=200) == 0


def test_work_that_is_slower_than_its_size_suggests_moves_to_ray(holters, monkeypatch):
    spent = []
    monkeypatch.setattr(batches.time, "process_time", lambda: 2 * len(spent))
    assert sent_to_ray(holters, monkeypatch, spent.append, duration_s=200) == 11


@pytest.mark.parametrize("quiet_s", [0, 100])
def test_only_a_long_wait_shows_progress(tmp_path, monkeypatch, capsys, quiet_s):
    monkeypatch.setattr(batches, "_QUIET_SECONDS", quiet_s)
    for number in range(BATCH_SIZE + 1):
        (tmp_path / f"{number:03}.csv").touch()

    found = Batches(find_recordings(tmp_path, ReadOptions()), 0.001).map(len, "Counting")

    assert [n for _, n in found] == [BATCH_SIZE, 1]
    told = ["Counting: 64 of 65 files", "Counting: 65 of 65 files"]
    assert capsys.readouterr().err.splitlines() == ([] if quiet_s else told)
