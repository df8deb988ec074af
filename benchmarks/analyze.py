"""`leadwise analyze`: a folder beside NeuroKit2, one file beside its imports, and two cores.

The peer finds the beats once, and delineates each lead by NeuroKit2's fastest method. It checks
nothing, and gives no findings, rhythm or dipole fit.
"""

import contextlib
import io
import tempfile
import time
import warnings
from pathlib import Path

import neurokit2
import wfdb

import leadwise
from benchmarks.folders import link_recordings, two_cores_beside_one
from benchmarks.inputs import real_data
from benchmarks.start_up import analyze_beside_imports
from benchmarks.timing import best_seconds, one_thread, report

N_RECORDS, N_PEER_RECORDS = 192, 16


def delineate_with_neurokit(header: Path) -> None:
    signal_mv, facts = wfdb.rdsamp(str(header.with_suffix("")))
    clean_mv = [neurokit2.ecg_clean(lead_mv, facts["fs"]) for lead_mv in signal_mv.T]
    peaks = neurokit2.ecg_findpeaks(clean_mv[1], facts["fs"])["ECG_R_Peaks"]
    for lead_mv in clean_mv if len(peaks) > 3 else ():  # It fails on fewer.
        neurokit2.ecg_delineate(lead_mv, peaks, facts["fs"], method="prominence")


def many_files(folder: Path, rate_hz: int, out: Path) -> None:
    def peer() -> None:
        for header in sorted(folder.glob("*.hea"))[:N_PEER_RECORDS]:
            delineate_with_neurokit(header)

    def ours() -> None:
        leadwise.analyze(folder, out=out, store=out / "no store")

    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
        peer_s = best_seconds(peer, 2, time.process_time) / N_PEER_RECORDS
        ours_s = best_seconds(ours, 2, time.process_time) / N_RECORDS
    what = f"CPU time for twelve leads at {rate_hz} Hz, in a folder of {N_RECORDS}"
    peer_name = "NeuroKit2's cleaning, peaks and prominence delineation"
    report(what, ours_s=ours_s, peer=peer_name, peer_s=peer_s, target=4)


def on_one_core() -> None:
    with tempfile.TemporaryDirectory() as scratch, one_thread():
        for rate_hz in (100, 500) if real_data() else (500,):
            folder = link_recordings(Path(scratch, str(rate_hz)), N_RECORDS, rate_hz)
            many_files(folder, rate_hz, Path(scratch, "out"))
        analyze_beside_imports(min(folder.glob("*.hea")), Path(scratch, "out"))


if __name__ == "__main__":
    on_one_core()
    two_cores_beside_one("analyze")
