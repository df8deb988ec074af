"""Reading recordings, beside the fastest of the libraries that read each format.

A short file matters only in a folder of thousands, so those are the formats of cohorts and carts,
and are read into millivolts. Of a long file or a stack, both sides give the stored samples. Each
peer is told the file's layout, which ours has to find. Times are CPU times of one file or record.
"""

import json
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import wfdb
import xmltodict
from ecgdatakit import FileParser
from scipy.io import loadmat, savemat

from benchmarks.inputs import cohort_folder, real_data
from benchmarks.timing import best_seconds, one_thread, report, report_overhead
from leadwise.tasks.io.cohorts.open import find_recordings
from leadwise.tasks.io.read import read_recording, source_at
from leadwise.tasks.io.recording import ReadOptions
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.standard import LEADS, TWELVE_FROM_EIGHT

Read = Callable[[Path], Any]

N_RECORDS, N_SHORT_FILES = 100, 20
RATE_HZ = 500
TWELVE = ReadOptions(rate_hz=RATE_HZ, units_per_mv=1000)
ONE = ReadOptions(rate_hz=RATE_HZ, units_per_mv=1000, channels=("II",))


def seconds_each(read: Callable[[Any], object], items: Sequence[object]) -> float:
    def read_all() -> None:
        for item in items:
            read(item)

    return best_seconds(read_all, clock=time.process_time) / len(items)


def compare(what: str, paths: list[Path], ours: Read, peers: Mapping[str, Read]) -> None:
    with warnings.catch_warnings(action="ignore"):
        peer_s, peer = min((seconds_each(read, paths), name) for name, read in peers.items())
    report(what, ours_s=seconds_each(ours, paths), peer=peer, peer_s=peer_s, target=2)


def in_millivolts(path: Path) -> object:
    return read_recording(path, TWELVE)


def stored(source: RecordingSource) -> object:
    return [channel.stored[:] for channel in source.channels()]


def with_fromfile(header: Path) -> Any:
    """It trusts format 16 and the order of the leads, and finds no gap, flat lead or cut file."""
    record, *lines = map(str.split, header.read_text().splitlines())
    lines = lines[: int(record[1])]
    scales = [line[2].partition("/")[0].rstrip(")").partition("(") for line in lines]
    gain, baseline = np.array([(gain, base or 0) for gain, _, base in scales], float).T[..., None]
    offset = int(lines[0][1].partition("+")[2] or 0)
    values = np.fromfile(header.with_name(lines[0][0]), "<i2", offset=offset)
    return (values.reshape(-1, len(lines)).T.astype(float, order="C") - baseline) / gain


def compare_wfdb(name: str, folder: Path) -> None:
    headers, what = sorted(folder.rglob("*.hea"))[:N_RECORDS], f"10 s of WFDB, {name}"
    compare(what, headers, in_millivolts, {"wfdb": lambda at: wfdb.rdsamp(str(at.with_suffix("")))})
    report_overhead(
        what,
        ours_s=seconds_each(in_millivolts, headers),
        floor="numpy.fromfile, which checks nothing",
        floor_s=seconds_each(with_fromfile, headers),
    )


def cardiosoft_with_xmltodict(path: Path) -> object:
    strip = xmltodict.parse(path.read_bytes())["CardiologyXML"]["StripData"]
    rows = [np.fromstring(lead["#text"], int, sep=",") for lead in strip["WaveformData"]]
    return np.array(rows) * float(strip["Resolution"]["#text"]) / 1000


def schiller_with_xmltodict(path: Path) -> object:
    [root] = xmltodict.parse(path.read_bytes()).values()
    wave = root["eventdata"]["event"]["wavedata"]
    rows = [np.fromstring(lead["data"], int, sep=",") for lead in wave["channel"]]
    return np.array(rows) * float(wave["resolution"]["yres"]["unitperbit"]) / 1000


def compare_carts(real: Path) -> None:
    ecgdatakit = {"ecgdatakit": lambda path: FileParser().parse(str(path))}
    for name, file, peers in (
        ("DICOM", "formats/mortara_eli250.dcm", ecgdatakit),
        ("GE MUSE", "formats/egm_muse_sinus.xml", ecgdatakit),
        ("HL7 aECG", "formats/hl7_example.xml", ecgdatakit),
        ("Philips", "formats/sierra_1_04.xml", ecgdatakit),
        ("SCP-ECG", "field/scp_example.scp", ecgdatakit),
        ("CardioSoft", "field/cardiosoft.xml", {"xmltodict": cardiosoft_with_xmltodict}),
        ("Schiller", "field/schiller.xml", {"xmltodict": schiller_with_xmltodict}),
    ):
        compare(f"10 s of {name}", [real / file] * 5, read_recording, peers)


def signal_uv(seconds: int) -> Any:
    steps = np.random.default_rng(0).normal(0, 10, (8, seconds * RATE_HZ))
    return (TWELVE_FROM_EIGHT @ steps.cumsum(axis=1)).round(1)


def write_text(path: Path, titles: str, columns: Sequence[Any], delimiter: str = ",") -> Path:
    with path.open("wb") as file:
        file.write(titles.encode())
        table = pa.table(list(columns), names=[str(at) for at in range(len(columns))])
        pa.csv.write_csv(
            table, file, pa.csv.WriteOptions(include_header=False, delimiter=delimiter)
        )
    return path


def text_peers(n_titles: int, columns: Sequence[int], delimiter: str = ",") -> dict[str, Read]:
    def with_arrow(path: Path) -> object:
        types = {f"f{at}": pa.float64() for at in columns}
        table = pa.csv.read_csv(
            path,
            pa.csv.ReadOptions(
                use_threads=False, skip_rows=n_titles, autogenerate_column_names=True
            ),
            pa.csv.ParseOptions(delimiter=delimiter),
            pa.csv.ConvertOptions(column_types=types, include_columns=list(types)),
        )
        return [column.to_numpy() for column in table.columns]

    layout: dict[str, Any] = {"skiprows": n_titles, "usecols": columns, "delimiter": delimiter}
    return {
        "pyarrow.csv": with_arrow,
        "pandas": lambda path: pd.read_csv(path, header=None, **layout).to_numpy(),
        "numpy.loadtxt": lambda path: np.loadtxt(path, **layout),
    }


def with_loadmat(path: Path) -> Any:
    return loadmat(path)["ECG"]["data"][0, 0]


def compare_short(folder: Path) -> None:
    uv, header = signal_uv(10), ",".join(LEADS) + "\n"
    paths = [write_text(folder / "short.csv", header, uv)] * N_SHORT_FILES
    compare("10 s of CSV", paths, in_millivolts, text_peers(1, range(12)))
    savemat(path := folder / "short.mat", {"ECG": {"sex": "Male", "age": 60, "data": uv}})
    peers = {"loadmat": lambda at: with_loadmat(at) / 1000}
    compare("10 s in a MATLAB struct", [path] * N_SHORT_FILES, in_millivolts, peers)


def compare_long(folder: Path) -> None:
    uv = signal_uv(600)
    device = {"column": ["nSeq", "I1", "I2", "O1", "O2", "A2"], "sampling rate": RATE_HZ}
    titles = f"# OpenSignals Text File Format\n# {json.dumps({'0': device})}\n# EndOfHeader\n"
    times_ns = 10**18 + np.arange(uv.shape[1]) * 10**9 // RATE_HZ
    write_text(folder / "twelve.csv", ",".join(LEADS) + "\n", uv)
    write_text(
        folder / "opensignals.txt", titles, [0 * uv[0].astype(int)] * 5 + [uv[0].round()], "\t"
    )
    write_text(folder / "polar.csv", "time,ecg\n", [times_ns, uv[0]])
    write_text(folder / "bare.txt", "", uv[:1])
    savemat(folder / "compressed.mat", {"ECG": {"data": uv[:2]}}, do_compression=True)
    np.savez(folder / "plain.npz", x=uv)
    with h5py.File(folder / "plain.h5", "w") as root:
        root["x"] = uv
    pd.DataFrame(uv.T, columns=LEADS).to_parquet(folder / "leads.parquet")

    def with_parquet(path: Path) -> object:
        table = pa.parquet.ParquetFile(path).read(use_threads=False)
        return [column.to_numpy() for column in table.columns]

    for name, options, peers in (
        ("twelve.csv", TWELVE, text_peers(1, range(12))),
        ("opensignals.txt", ONE, text_peers(3, [5], "\t")),
        ("polar.csv", ONE, text_peers(1, [0, 1])),
        ("bare.txt", ONE, text_peers(0, [0])),
        ("compressed.mat", TWELVE.updated({"channels": "I,II"}), {"loadmat": with_loadmat}),
        ("plain.npz", TWELVE, {"numpy.load": lambda at: np.load(at)["x"]}),
        ("plain.h5", TWELVE, {"h5py": lambda at: h5py.File(at)["x"][()]}),
        ("leads.parquet", TWELVE, {"pyarrow.parquet": with_parquet}),
    ):
        source = source_at(folder / name, options)
        compare(f"10 minutes of {name}", [folder / name], lambda _, s=source: stored(s), peers)


def compare_stack(path: Path) -> None:
    sources = [each.source for each in find_recordings(path, TWELVE)]
    with h5py.File(path) as root:
        peer_s = seconds_each(root["x"].__getitem__, range(N_RECORDS))
    what, ours_s = "One record of an HDF5 stack", seconds_each(stored, sources)
    report(what, ours_s=ours_s, peer="h5py, with the array kept open", peer_s=peer_s, target=2)


def main(folder: Path) -> None:
    with h5py.File(folder / "stack.h5", "w") as root:
        root["x"] = np.array([signal_uv(10).T] * N_RECORDS, np.float32)
    with cohort_folder(N_RECORDS) as cohort:
        compare_wfdb("100 Hz", cohort)
    if real := real_data():
        compare_wfdb("500 Hz", real / "chapman")
        compare_carts(real)
    compare_short(folder)
    compare_long(folder)
    compare_stack(folder / "stack.h5")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, one_thread():
        main(Path(scratch))
