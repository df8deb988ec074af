"""Fiducial points of 10 s recordings at 500 Hz, beside NeuroKit2's quickest method.

The peer is handed a cleaned lead II and its R peaks, untimed. Ours is handed the median beat of
twelve leads.
"""

import warnings

import neurokit2

from benchmarks.inputs import benchmark_cohort, real_data
from benchmarks.timing import best_seconds, one_thread, report
from leadwise.jobs.studies.shipped.model import shipped_part
from leadwise.tasks.io.cohorts.cohort import Cohort
from leadwise.tasks.io.read import read_recording
from leadwise.tasks.io.recording import ReadOptions, Recording
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.measurements.delineation import delineate
from leadwise.tasks.signal.tracing import trace_recording

N_RECORDINGS = 64
RATE_HZ = 500


def load_recordings(cohort: Cohort) -> list[Recording]:
    if real := real_data():
        headers = sorted((real / "ludb").glob("*.hea"))
        recordings = [
            read_recording(header, ReadOptions(override_units_per_mv=1000)) for header in headers
        ]
    else:
        sources = cohort.sources.values()
        recordings = [source.read() for source in sources]
    return [each for each in recordings if each.rate_hz == RATE_HZ][:N_RECORDINGS]


def peer_seconds_each(recordings: list[Recording]) -> float:
    prepared = []
    for recording in recordings:
        cleaned = neurokit2.ecg_clean(recording.signal_mv[LEADS.index("II")], RATE_HZ)
        r_peaks = neurokit2.ecg_peaks(cleaned, RATE_HZ)[1]["ECG_R_Peaks"]
        if len(r_peaks) > 3:  # With fewer it finds no heart rate, and raises an error.
            prepared.append((cleaned, r_peaks))

    def by_prominence() -> None:
        for cleaned, r_peaks in prepared:
            neurokit2.ecg_delineate(cleaned, r_peaks, RATE_HZ, method="prominence")

    return best_seconds(by_prominence) / len(prepared)


def main() -> None:
    with benchmark_cohort() as cohort:
        recordings = load_recordings(cohort)
    with warnings.catch_warnings(action="ignore"):
        peer_s = peer_seconds_each(recordings)
    delineator = shipped_part("pack_delineator")
    tracings = [trace_recording(each) for each in recordings]
    ways = {
        f"in a batch of {len(tracings)}": lambda: delineate(delineator, tracings),
        "alone": lambda: [delineate(delineator, [each]) for each in tracings],
    }
    for way, work in ways.items():
        report(
            f"A recording's fiducial points from its median beat, {way}",
            ours_s=best_seconds(work) / len(tracings),
            peer="NeuroKit2's prominence delineation of one lead",
            peer_s=peer_s,
            target=2,
        )


if __name__ == "__main__":
    with one_thread():
        main()
