import errno
import pickle
from dataclasses import replace

import numpy as np
import pytest
import wfdb

from leadwise.jobs.answers import batches
from leadwise.jobs.answers.completion import long, spool
from leadwise.jobs.answers.completion.compute import complete_leads
from leadwise.orchestrator import actors
from leadwise.tasks.errors import InputError
from leadwise.tasks.io import pieces
from leadwise.tasks.io.formats.wfdb_writer import write_wfdb
from tests.support.completions import arrays, folder_of, table
from tests.support.ecgs import (
    ecg,
    with_signal,
)


def cut_small(monkeypatch, part_s=3_600):
    monkeypatch.setattr(pieces, "_PIECE_S", (10,))
    monkeypatch.setattr(pieces, "_WHOLE_S", 20)
    monkeypatch.setattr(long, "_PART_S", part_s)
    monkeypatch.setattr(spool, "_BLOCK_BYTES", 50_000)


@pytest.mark.parametrize(
    ("rate_hz", "options", "lost", "part_s"),
    [
        (500, ["--leads", "I,II,V2"], np.s_[:0], 3_600),
        (257.3, ["--leads", "III,V2-V1"], np.s_[:0], 3_600),
        (100, [], np.s_[:, 1_850:2_150], 3_600),
        (100, ["--leads", "I,II,V2"], np.s_[7, :4_000], 3_600),
        (100, ["--leads", "I,II,V2"], np.s_[7, :4_000], 20),
    ],
)
def test_pieces_give_the_completion_of_the_whole(
    complete, tmp_path, monkeypatch, rate_hz, options, lost, part_s
):
    recording = ecg(rate_hz=rate_hz, seconds=65.5)
    signal_mv = recording.signal_mv.copy()
    signal_mv[lost] = signal_mv[11] = np.nan
    folder = folder_of(tmp_path / "in", a=with_signal(recording, signal_mv), short=ecg())
    complete(folder, *options, out=(whole := tmp_path / "whole"))
    cut_small(monkeypatch, part_s)

    complete(folder, *options, out=(out := tmp_path / "out"))

    assert {path.name for path in out.iterdir()} == {path.name for path in whole.iterdir()}
    found, expected = arrays(out, "a"), arrays(whole, "a")
    for name in ("signal_mv", "low_mv", "high_mv"):
        np.testing.assert_allclose(found.pop(name), expected.pop(name), atol=1e-3, strict=True)
    assert (found.pop("tier") != expected.pop("tier")).sum() <= 1  # It may lie at a step.
    np.testing.assert_equal(found, expected)
    stored = wfdb.rdrecord(out / "a", physical=False)
    assert np.array_equal(np.int16(stored.d_signal.sum(axis=0)), stored.checksum)
    np.testing.assert_allclose(stored.dac().T, arrays(out, "a")["signal_mv"], atol=5.01e-4)
    row, expected_row = table(out)["a"], table(whole)["a"]
    for name in ("band_width_mv", "off_dipole_mv"):
        assert float(row.pop(name)) == pytest.approx(float(expected_row.pop(name)), rel=0.02)
    for name in [name for name in row if name.endswith("_mv") and row[name]]:
        assert float(row.pop(name)) == pytest.approx(float(expected_row.pop(name)), 0.02, 0.03)
    assert all(row[name] == expected_row[name] for name in row if not name.startswith("tier_"))


def test_parts_that_disagree_leave_no_step_at_their_cut(complete, tmp_path, monkeypatch):
    def each_higher(*arguments):
        [part] = complete_leads(*arguments)
        return [replace(part, high_mv=np.full_like(part.high_mv, next(levels_mv)))]

    levels_mv = iter(range(3))
    cut_small(monkeypatch, part_s=10)
    monkeypatch.setattr(long, "complete_leads", each_higher)

    complete(folder_of(tmp_path / "in", a=ecg(rate_hz=100, seconds=30), b=ecg()))

    high_mv = arrays(tmp_path / "out", "a")["high_mv"]
    assert np.ptp(high_mv) == 2
    assert np.abs(np.diff(high_mv)).max() < 0.01


def test_a_long_recording_is_judged_and_drawn_as_a_short_one(complete, tmp_path, monkeypatch):
    cut_small(monkeypatch)
    recording = ecg(rate_hz=100, seconds=45)
    signal_mv = recording.signal_mv.copy()
    signal_mv[8] = np.random.default_rng(0).normal(0, 0.05, 4_500)
    write_wfdb(path := tmp_path / "a.hea", with_signal(recording, signal_mv))

    with pytest.raises(InputError, match="lead V3 is dead"):
        complete(path, "--leads", "II,V3")
    assert not (tmp_path / "out").exists()
    complete(path)

    assert table(tmp_path / "out")["a"]["rebuilt"] == "V3"
    assert (tmp_path / "out" / "a.png").exists()


@pytest.mark.parametrize(
    "failing", ["completion.spool.Spool._seek", "completion.files.write_samples"]
)
def test_a_full_disk_leaves_the_earlier_completion_and_nothing_else(
    complete, tmp_path, monkeypatch, failing
):
    def fill_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    cut_small(monkeypatch)
    folder = folder_of(tmp_path / "in", a=ecg(rate_hz=100, seconds=25), b=ecg())
    complete(folder, "--leads", "I,II")
    earlier = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    monkeypatch.setattr(f"leadwise.jobs.answers.{failing}", fill_disk)

    with pytest.raises(InputError, match=r"Cannot write.*No space left"):
        complete(folder, "--leads", "I,II,V2")

    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == earlier


def test_a_recording_of_over_an_hour_is_completed_whole_or_in_a_stretch(complete, tmp_path):
    np.save(tmp_path / "a.npy", np.tile(ecg(rate_hz=100).signal_mv[1], 361).astype(np.float32))
    options = ["--rate", 100, "--units-per-mv", 1, "--channel", "II"]

    complete(tmp_path / "a.npy", *options)
    complete(tmp_path / "a.npy", *options, "--start", 3600, "--duration", 5, out=tmp_path / "part")

    # The signal repeats every 10 s, so its completion must, also across every cut.
    repeats_mv = arrays(tmp_path / "out", "a")["high_mv"].reshape(12, 361, 1000)[:, 2:-2]
    assert np.ptp(repeats_mv, axis=1).max() < 1e-3
    assert arrays(tmp_path / "part", "a")["signal_mv"].shape == (12, 500)


@pytest.mark.parametrize("reaches_folder", [True, False])
def test_workers_write_the_files_only_where_they_reach_the_folder(
    complete, tmp_path, monkeypatch, reaches_folder
):
    def as_workers(function, batches, *_):
        (marker,) = out.iterdir()
        if not reaches_folder:
            marker.unlink()
        answers = [pickle.loads(pickle.dumps(function))(batch) for batch in batches]
        assert {path.stem for path in out.glob("*.npz")} == ({*"ab"} if reaches_folder else set())
        yield from pickle.loads(pickle.dumps(answers))

    cut_small(monkeypatch)
    folder = folder_of(tmp_path / "in", a=ecg(rate_hz=100, seconds=25), b=ecg())
    monkeypatch.setattr(batches, "BATCH_SIZE", 1)
    complete(folder, "--leads", "I,II", out=(alone := tmp_path / "alone"))
    monkeypatch.setattr(batches, "FAN_OUT_SECONDS", 0)
    monkeypatch.setattr(batches, "_has_other_cores", lambda: True)
    monkeypatch.setattr(actors, "share_with_actors", as_workers)

    complete(folder, "--leads", "I,II", out=(out := tmp_path / "out"))

    assert {path.name for path in out.iterdir()} == {path.name for path in alone.iterdir()}
    assert table(out) == table(alone)
    for name in "ab":
        np.testing.assert_equal(arrays(out, name), arrays(alone, name))
