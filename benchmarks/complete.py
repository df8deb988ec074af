"""`leadwise complete`: a folder beside two scripts, one file beside its imports, and two cores.

The plain script reads with wfdb, filters with SciPy, applies least squares and writes with wfdb. It
checks nothing, and gives no bands, amplitudes or findings. The other adds bands of one width, and
the amplitudes at NeuroKit2's fiducial points, so that it writes the same files.
"""

import contextlib
import io
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import neurokit2
import numpy as np
import wfdb
from scipy import signal

import leadwise
from benchmarks.folders import link_recordings, two_cores_beside_one
from benchmarks.inputs import real_data
from benchmarks.timing import best_seconds, one_thread, process_seconds, report, report_overhead
from leadwise.tasks.leads.sets import THREE_SPANNING, rows_of
from leadwise.tasks.leads.standard import LEADS
from tests.support.completer import small_moments

N_RECORDS = 128
OBSERVED = ",".join(THREE_SPANNING)
IMPORTS = "import gc; gc.disable(); import torch, scipy.signal; gc.freeze()"
STORED_AS = {"fmt": ["16"] * 12, "adc_gain": [1000] * 12, "baseline": [0] * 12}


def script(folder: Path, out: Path, *, measures: bool) -> None:
    out.mkdir(exist_ok=True)
    rows, covariance_mv2 = rows_of(THREE_SPANNING), small_moments()["QRS"].covariance_mv2
    gain = np.linalg.lstsq(covariance_mv2[np.ix_(rows, rows)], covariance_mv2[rows])[0]
    reach_mv = 1.645 * np.sqrt(np.diag(covariance_mv2 - covariance_mv2[:, rows] @ gain).clip(0))
    sections = signal.butter(4, (0.5, 40), "bandpass", fs=100, output="sos")
    amplitudes_mv = []
    for header in folder.glob("*.hea"):
        seen_mv, facts = wfdb.rdsamp(header.with_suffix(""), channels=list(map(int, rows)))
        seen_mv = signal.resample_poly(seen_mv, 100, round(facts["fs"]))
        twelve_mv = signal.sosfiltfilt(sections, seen_mv, axis=0) @ gain
        stored = {"d_signal": np.rint(1000 * twelve_mv).astype(np.int16), **STORED_AS}
        wfdb.wrsamp(header.stem, 100, ["mV"] * 12, list(LEADS), **stored, write_dir=out)
        if measures:
            arrays = twelve_mv, twelve_mv - reach_mv, twelve_mv + reach_mv
            np.savez(out / header.stem, *np.float32(arrays))
            amplitudes_mv.append(amplitudes(twelve_mv))
    np.savetxt(out / "amplitudes.csv", amplitudes_mv, "%.4f", ",")


def amplitudes(twelve_mv: np.ndarray) -> np.ndarray:
    """Return each lead's median at the R peak, the S peak, the J point and the T peak."""
    peaks = neurokit2.ecg_findpeaks(twelve_mv[:, 1], 100)["ECG_R_Peaks"]
    if len(peaks) <= 3:  # Delineation fails on so few.
        return np.full(48, np.nan)
    _, waves = neurokit2.ecg_delineate(twelve_mv[:, 1], peaks, 100, method="prominence")
    points = [peaks, *(np.array(waves[f"ECG_{n}"]) for n in ("S_Peaks", "R_Offsets", "T_Peaks"))]
    return np.ravel([np.median(twelve_mv[at[~np.isnan(at)].astype(int)], 0) for at in points])


def many_files(folder: Path, rate_hz: int, scratch: Path) -> None:
    seconds = partial(best_seconds, repeats=2, clock=time.process_time)
    ours = partial(leadwise.complete, folder, out=scratch / "ours", leads=OBSERVED, store=scratch)
    peers = {"the plain script": False, "the script with bands and amplitudes": True}
    with contextlib.redirect_stderr(io.StringIO()), warnings.catch_warnings(action="ignore"):
        ours_s = seconds(ours)
        for peer, measures in peers.items():
            peer_s = seconds(partial(script, folder, scratch / "peer", measures=measures))
            what = f"CPU time for {N_RECORDS} recordings at {rate_hz} Hz"
            report(what, ours_s=ours_s, peer=peer, peer_s=peer_s, target=2)


def on_one_core() -> None:
    with tempfile.TemporaryDirectory() as name, one_thread():
        scratch = Path(name)
        for rate_hz in (100, 500) if real_data() else (500,):
            folder = link_recordings(scratch / str(rate_hz), N_RECORDS, rate_hz)
            many_files(folder, rate_hz, scratch)
        one = "complete", min(folder.glob("*.hea")), "--leads", OBSERVED, "--store", scratch
        report_overhead(
            "One file, with its drawing",
            ours_s=process_seconds("-m", "leadwise", *one, "--out", scratch / "one", repeats=2),
            floor="importing PyTorch and SciPy",
            floor_s=process_seconds("-c", IMPORTS, repeats=2),
        )


if __name__ == "__main__":
    on_one_core()
    two_cores_beside_one("complete", "--leads", OBSERVED)
