"""Beats of 10,000 records on two cores, beside wfdb, SciPy and NeuroKit2 in a pool of two.

The median beats alone are timed in that same pool. All that `core` does for a record is timed from
opening the cohort to its rows in DuckDB, with a cold store and Ray's start. Its peer does
comparable work, but stores nothing and checks no electrodes. A pool that has started has no fixed
cost, so it is timed on a tenth of the records and scaled up.
"""

import hashlib
import multiprocessing
import tempfile
from collections.abc import Callable
from pathlib import Path

import neurokit2
import numpy as np
import wfdb
from scipy import interpolate, signal

from benchmarks.inputs import benchmark_cohort
from benchmarks.timing import best_seconds, one_thread, report
from leadwise.jobs.studies.core.shards import shard_cohort
from leadwise.jobs.studies.shipped.model import shipped_part
from leadwise.orchestrator.graph import Graph
from leadwise.orchestrator.resources import ResourceSettings
from leadwise.orchestrator.run import RunOptions, run_graph
from leadwise.storage.runs import RunLabel
from leadwise.storage.store import Store
from leadwise.tasks.io.cohorts.cohort import CohortSettings
from leadwise.tasks.io.cohorts.open import open_cohort
from leadwise.tasks.io.formats.wfdb_writer import write_wfdb
from leadwise.tasks.io.read import read_recording
from leadwise.tasks.io.recording import Recording
from leadwise.tasks.signal.median import BeatSettings
from leadwise.tasks.signal.quality import assess

N_RECORDS = 10_000
N_ORIGINALS = 499  # A prime, so that every tenth copy holds them all.
POOL_STRIDE = 10
BAND_PASS = signal.butter(4, (0.5, 40), "bandpass", fs=100, output="sos")


def originals() -> tuple[str, list[Recording]]:
    with benchmark_cohort(N_ORIGINALS) as cohort:
        sources = list(cohort.sources.values())[:N_ORIGINALS]
        return cohort.name, [source.read() for source in sources]


def write_copies(folder: Path, recordings: list[Recording]) -> list[Path]:
    """Write `N_RECORDS` copies, each at a gain of its own so that none is a duplicate."""
    folder.mkdir()
    headers = [folder / f"{index:05}.hea" for index in range(N_RECORDS)]
    for index, header in enumerate(headers):
        original, gain = recordings[index % len(recordings)], 1 + index / N_RECORDS / 2
        write_wfdb(header, Recording(signal_mv=gain * original.signal_mv, rate_hz=original.rate_hz))
    (folder / "manifest.csv").write_text("\n".join(["path", *(path.name for path in headers)]))
    return headers


def our_beat(header: Path) -> np.ndarray | None:
    beat, _ = assess(read_recording(header), BeatSettings())
    return beat.beat_mv if beat else None


def our_study(folder: Path, store: Path) -> None:
    checks = shipped_part("pack_electrode_checks")
    sharded = shard_cohort(open_cohort(folder, CohortSettings()), BeatSettings(), checks)
    outcome = run_graph(
        Graph({None: sharded}),
        Store.create(store),
        RunLabel(study="beats"),
        RunOptions(ResourceSettings(local_cpus=2)),
    )
    assert outcome.run.status == "finished"


def peer_beats(header: Path) -> tuple[np.ndarray, int, np.ndarray, np.ndarray]:
    """Return a signal, its rate, its whole beats' R peaks at 100 Hz, and those beats."""
    signal_mv, fields = wfdb.rdsamp(str(header.with_suffix("")))
    signal_mv, rate_hz = signal_mv.T, int(fields["fs"])
    filtered_mv = signal.sosfiltfilt(BAND_PASS, signal.resample_poly(signal_mv, 100, rate_hz, 1))
    peaks = neurokit2.ecg_findpeaks(filtered_mv[1], sampling_rate=100)["ECG_R_Peaks"]
    peaks = peaks[(peaks >= 30) & (peaks + 70 <= filtered_mv.shape[1])]
    return signal_mv, rate_hz, peaks, np.array([filtered_mv[:, at - 30 : at + 70] for at in peaks])


def peer_beat(header: Path) -> np.ndarray:
    return np.median(peer_beats(header)[-1], axis=0)


def peer_study(header: Path) -> dict[str, object]:
    """Add a digest, each beat's likeness, the rhythm, the noise and a median beat at 500 Hz."""
    signal_mv, rate_hz, peaks, beats_mv = peer_beats(header)
    beat_mv = np.median(beats_mv, axis=0)
    found = {"beat_mv": beat_mv, "digest": hashlib.sha256(signal_mv.tobytes()).digest()}
    if len(peaks) < 3:
        return found
    residue_mv, rr = np.hstack(beats_mv - beat_mv), np.diff(peaks)
    complexes_mv = np.vstack([beat_mv[None], beats_mv])[..., 20:41].reshape(len(peaks) + 1, -1)
    fine_mv = signal.resample_poly(signal_mv.astype(np.float32), 500, rate_hz, axis=1)
    baseline = interpolate.CubicSpline(5 * peaks - 40, fine_mv[:, 5 * peaks - 40], axis=1)
    fine_mv -= baseline(np.arange(fine_mv.shape[1]))
    windows_mv = fine_mv.take(5 * peaks[:, None] + np.arange(-300, 400), axis=1, mode="clip")
    return found | {
        "likeness": np.corrcoef(complexes_mv)[0, 1:],
        "rr": (rr.std(), np.diff(rr).std(), np.percentile(rr, [10, 25, 50, 75, 90])),
        "atrial_power": np.abs(np.fft.rfft(residue_mv))[:, : residue_mv.shape[1] // 4] ** 2,
        "noise_mv": np.median(np.abs(np.diff(signal_mv)), axis=1),
        "diagnostic_mv": np.median(windows_mv, axis=1),
    }


def pool_seconds(work: Callable[[Path], object], headers: list[Path]) -> float:
    work(headers[0])  # The forked processes then have all that it loads.
    with one_thread(), multiprocessing.get_context("fork").Pool(2) as pool:
        return POOL_STRIDE * best_seconds(lambda: pool.map(work, headers[::POOL_STRIDE]), repeats=1)


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        name, recordings = originals()
        headers = write_copies(scratch / "cohort", recordings)
        ours_s, peer_s, peer_study_s = (
            pool_seconds(work, headers) for work in (our_beat, peer_beat, peer_study)
        )
        study_s = best_seconds(lambda: our_study(scratch / "cohort", scratch / "store"), repeats=1)
    what, peer = f"{N_RECORDS:,} {name} records on two cores", "wfdb, SciPy and NeuroKit2"
    report(f"Median beats of {what}", ours_s=ours_s, peer=peer, peer_s=peer_s, target=2)
    report(
        f"Beats, tracings and flags of {what}, from Ray's start to DuckDB",
        ours_s=study_s,
        peer=f"comparable work in {peer}, not stored",
        peer_s=peer_study_s,
        target=2,
    )


if __name__ == "__main__":
    main()
