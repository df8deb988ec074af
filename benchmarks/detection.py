"""QRS detection on MIT-BIH's half hours, lead by lead, against NeuroKit2 and sleepecg.

Each detector starts from the raw samples in memory, and does its own filtering. It needs
LEADWISE_REAL_DATA.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import neurokit2
import numpy as np
import sleepecg
import wfdb

from benchmarks.inputs import real_data
from benchmarks.timing import best_seconds, one_thread, report
from leadwise.jobs.studies.shipped.beats.annotations import pair_up, read_beats
from leadwise.tasks.io.observe import Observation
from leadwise.tasks.signal.beats import RATE_HZ
from leadwise.tasks.signal.filtering import filter_signal
from leadwise.tasks.signal.qrs import find_qrs


def ours(lead_mv: np.ndarray, rate_hz: int) -> np.ndarray:
    held = Observation(leads=("II",), signal_mv=lead_mv[None], rate_hz=rate_hz)
    return find_qrs(filter_signal(held, reject_artefacts=True).signal_mv) / RATE_HZ


def by_neurokit(lead_mv: np.ndarray, rate_hz: int) -> np.ndarray:
    clean_mv = neurokit2.ecg_clean(lead_mv, rate_hz)
    return neurokit2.ecg_findpeaks(clean_mv, rate_hz)["ECG_R_Peaks"] / rate_hz


def by_sleepecg(lead_mv: np.ndarray, rate_hz: int) -> np.ndarray:
    return sleepecg.detect_heartbeats(lead_mv, rate_hz) / rate_hz


def measure(name: str, detect: Callable[..., np.ndarray], headers: list[Path]) -> float:
    """Print a detector's accuracy on each of the two leads, and return its CPU time on them all."""
    counts, seconds = np.zeros((2, 3)), 0.0
    for header in headers:
        signal_mv, fields = wfdb.rdsamp(str(header.with_suffix("")))
        annotated_s = read_beats(header, "atr").time_s
        for lead, lead_mv in enumerate(np.ascontiguousarray(signal_mv.T)):
            work = partial(detect, lead_mv, fields["fs"])
            found_s = work()
            counts[lead] += len(pair_up(annotated_s, found_s)[0]), len(annotated_s), len(found_s)
            seconds += best_seconds(work, clock=time.process_time)
    for lead, (n_right, n_annotated, n_found) in zip(("first", "second"), counts, strict=True):
        shares = f"sensitivity {n_right / n_annotated:.2%}, precision {n_right / n_found:.2%}"
        print(f"{name}, {lead} lead: {shares}", flush=True)
    return seconds


def main() -> None:
    if not (folder := real_data()):
        print("QRS detection is skipped: set LEADWISE_REAL_DATA to a folder that holds mitdb.")
        return
    headers = sorted((folder / "mitdb").glob("*.hea"))
    with one_thread():
        ours_s = measure("Leadwise", ours, headers)
        neurokit_s = measure("NeuroKit2", by_neurokit, headers)
        sleepecg_s = measure("sleepecg", by_sleepecg, headers)
    what = f"QRS detection in {2 * len(headers)} half hours of one lead"
    report(what, ours_s=ours_s, peer="NeuroKit2", peer_s=neurokit_s, target=2)
    report(what, ours_s=ours_s, peer="sleepecg, in C", peer_s=sleepecg_s, target=2)


if __name__ == "__main__":
    main()
