"""Check the model card's headline figures through an installed Leadwise.

    python -P benchmarks/model_card.py FOLDER    # the public cohorts; or set LEADWISE_REAL_DATA

It uses only `leadwise.analyze` and `leadwise.complete`. It reads the labels, the annotations and
the true signals itself, and shares no code with the study that wrote the card. It fails if a figure
differs from the card's by more than the card's rounding.
"""

import ast
import contextlib
import hashlib
import os
import re
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy
import wfdb
from sklearn.metrics import roc_auc_score

import leadwise

CARD = (Path(__file__).resolve().parents[1] / "docs/model-card.md").read_text(encoding="utf-8")
SUPERCLASSES = ("NORM", "MI", "STTC", "CD", "HYP")
BEAT_SYMBOLS = list("NLRejAaJSVEF/fQ")
AT_ONCE = 600  # It bounds the signals that are held.
# Of the card's last digit. Batches of another size round a network's sums a little differently.
TOLERANCE = 0.55


class Figure(NamedTuple):
    name: str
    found: float
    card: str
    is_bound: bool = False  # The card's figure is cross-validated, so ours may be lower.

    @property
    def holds(self) -> bool:
        digits, scale = self.card.removesuffix("%"), 100 if "%" in self.card else 1
        excess = (scale * self.found - float(digits)) * 10 ** len(digits.partition(".")[2])
        return bool((excess if self.is_bound else abs(excess)) <= TOLERANCE)


def in_card(*first_cells: str, column: int, place: int = 0) -> str:
    """Return a number in the card's first row that starts with these cells."""
    start = f"| {' | '.join(first_cells)} |"
    row = next(line for line in CARD.splitlines() if line.startswith(start))
    cell = row.split("|")[1 + column].replace("−", "-").replace(",", "")
    return str(re.findall(r"[-+]?[\d.]+%?", cell)[place])


def rank_of(record_id: str) -> int:
    """Return the hash by which the study holds out records of RDB and Chapman."""
    digest = hashlib.sha256(repr((0, "delineation", record_id)).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def analyze(headers: list[Path], **options: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the recordings' table and their beats, both by the files' names."""
    found = [
        leadwise.analyze(headers[start : start + AT_ONCE], **options)
        for start in range(0, len(headers), AT_ONCE)
    ]
    table = pd.concat(each.to_pandas() for each in found).set_index("record_id")
    beats = pd.concat(each.to_pandas("beats") for each in found).set_index("record_id")
    digest = re.findall(r"those of the shipped model (\w+)", CARD)[0]
    if digest not in (origin := table["origin"].dropna().iloc[0]):
        sys.exit(f"The card is of the model {digest}, but the answers come from: {origin}")
    return table.loc[[header.stem for header in headers]], beats


def fold_10(folder: Path) -> pd.DataFrame:
    """Return the test records that have a file, with a column for each finding."""
    table = pd.read_csv(folder / "ptbxl_database.csv").query("strat_fold == 10")
    table["path"] = [
        next(filter(Path.exists, (folder / f"{name}.hea" for name in names)), None)
        for names in zip(table["filename_hr"], table["filename_lr"], strict=True)
    ]
    table = table.dropna(subset="path")
    classes = pd.read_csv(folder / "scp_statements.csv", index_col=0)["diagnostic_class"]
    classes[["AFIB", "AFLT"]] = "AF"
    held = [set(classes[list(ast.literal_eval(codes))]) for codes in table["scp_codes"]]
    return table.assign(**{name: [name in own for own in held] for name in (*SUPERCLASSES, "AF")})


def findings(records: pd.DataFrame) -> Iterator[Figure]:
    yield Figure("Fold 10: records", len(records), in_card("I, II, V2", "PTB-XL", column=2))
    for leads, column, row in (None, 1, "Five superclasses, AUROC"), ("I", 2, "The same from I"):
        table, _ = analyze(list(records["path"]), leads=leads)
        aurocs = {
            name: float(roc_auc_score(records[name], table[f"p_{name}"].fillna(-1)))
            for name in (*SUPERCLASSES, "AF")
        }
        where = f"Fold 10, {leads or 'twelve leads'}"
        mean = np.mean([aurocs[name] for name in SUPERCLASSES])
        yield Figure(f"{where}: mean AUROC", float(mean), in_card(row, column=2))
        for name, auroc in aurocs.items():
            yield Figure(f"{where}: AUROC of {name}", auroc, in_card(name, column=column))
        if leads is None:
            is_called = (table["call"] == "NORM").to_numpy()
            groups = {"without that label": ~records["NORM"], "with MI": records["MI"]}
            for title, among in groups.items():
                card = in_card(f"NORM {title}", column=2)
                yield Figure(f"{where}: NORM {title}", is_called[among].mean(), card)


def errors(
    cohort: str, table: pd.DataFrame, reference_ms: pd.DataFrame, is_bound: bool = False
) -> Iterator[Figure]:
    for name, column in ("qrs_ms", 4), ("qt_ms", 6):
        error_ms = (table[name] - reference_ms[name]).dropna()
        mean, sd = (in_card(cohort, "twelve", "all", column=column, place=at) for at in (0, 1))
        if not is_bound:
            yield Figure(f"{cohort}: mean error of {name}", error_ms.mean(), mean)
        yield Figure(f"{cohort}: SD of {name}", error_ms.std(), sd, is_bound)


def against_machine(data: Path) -> Iterator[Figure]:
    headers = [h for h in (data / "chapman-large").glob("*.hea") if rank_of(h.stem) < 0.4 * 2**63]
    by_ge = pd.read_csv(data / "reference/chapman_ge.csv", index_col="record")
    by_ge = by_ge.rename(columns={"QRSDuration": "qrs_ms", "QTInterval": "qt_ms"})
    yield from errors("Chapman", analyze(sorted(headers))[0], by_ge)


def ludb_intervals_ms(header: Path, beats: pd.DataFrame) -> dict[str, float]:
    """Return the median over the commonest kind of beat, of each point's median over leads."""
    r_ms = 1000 * beats["time_s"][beats["kind"] == beats["kind"].mode()[0]].to_numpy()
    points_ms = np.full((len(leadwise.LEADS), len(r_ms), 3), np.nan)
    for own_ms, lead in zip(points_ms, leadwise.LEADS, strict=True):
        notes = wfdb.rdann(str(header.with_suffix("")), lead.lower())
        time_ms = 1000 * notes.sample / notes.fs
        for wave in re.finditer(r"\(N\)(\(?t\))?", "".join(notes.symbol)):
            onset, end = wave.start(), wave.end() - 1
            t_offset_ms = time_ms[end] if wave[1] else np.nan
            is_near = np.abs(r_ms - time_ms[onset + 1]) < 150
            own_ms[is_near] = time_ms[onset], time_ms[onset + 2], t_offset_ms
    with warnings.catch_warnings(action="ignore"):  # The beats at the ends are not annotated.
        onset_ms, j_ms, end_ms = np.nanmedian(points_ms, axis=0).T
        return {"qrs_ms": np.nanmedian(j_ms - onset_ms), "qt_ms": np.nanmedian(end_ms - onset_ms)}


def against_cardiologists(data: Path) -> Iterator[Figure]:
    """The shipped delineator learnt from these records, so it must do as well as the card says."""
    headers = sorted((data / "ludb").glob("*.hea"))
    table, beats = analyze(headers, override_units_per_mv=1000)
    annotated = {h.stem: ludb_intervals_ms(h, beats.loc[h.stem]) for h in headers}
    yield from errors("LUDB", table, pd.DataFrame(annotated).T, is_bound=True)


def detection(data: Path) -> Iterator[Figure]:
    """A detection beyond a record's first or last annotation is not judged."""
    n_annotated = n_found = n_matched = 0
    for header in sorted((data / "mitdb").glob("*.hea")):
        found_s = analyze([header], channels="II,V1")[1]["time_s"].to_numpy()
        notes = wfdb.rdann(str(header.with_suffix("")), "atr")
        true_s = notes.sample[np.isin(notes.symbol, BEAT_SYMBOLS)] / notes.fs
        found_s = found_s[(found_s > true_s[0] - 0.15) & (found_s < true_s[-1] + 0.15)]
        distance_s, nearest = scipy.spatial.KDTree(found_s[:, None]).query(true_s[:, None])
        n_matched += len(set(nearest[distance_s <= 0.15]))
        n_annotated, n_found = n_annotated + len(true_s), n_found + len(found_s)
    values = {"beats": n_annotated, "sensitivity": n_matched / n_annotated}
    values["precision"] = n_matched / n_found
    for column, (name, value) in enumerate(values.items(), 4):
        yield Figure(f"MIT-BIH: {name}", value, in_card("MIT-BIH", "both", column=column))


def completion(records: pd.DataFrame) -> Iterator[Figure]:
    """The truth is the five other chest leads, at 100 Hz and 0.5 to 40 Hz."""
    band = scipy.signal.butter(4, (0.5, 40), "bandpass", fs=100, output="sos")
    missing = [leadwise.LEADS.index(lead) for lead in ("V1", "V3", "V4", "V5", "V6")]
    manifest = records[["path", "age"]].assign(sex=records["sex"].map({0: "male", 1: "female"}))
    rmse_mv, coverage, width_mv = [], [], []
    for start in range(0, len(manifest), AT_ONCE):
        (some := manifest[start : start + AT_ONCE]).to_csv("manifest.csv", index=False)
        signals = leadwise.complete("manifest.csv", leads="I,II,V2").signals
        for header, ours in zip(some["path"], signals.values(), strict=True):
            counts = np.fromfile(header.with_suffix(".dat"), "<i2").reshape(-1, 12).T[missing]
            slow = scipy.signal.resample_poly(
                1.0 * counts, 1000, counts.shape[1], 1, padtype="edge"
            )
            true_mv = scipy.signal.sosfiltfilt(band, slow / 1000)
            low_mv, high_mv = ours.low_mv[missing], ours.high_mv[missing]
            rmse_mv.append(np.sqrt(np.mean((ours.signal_mv[missing] - true_mv) ** 2)))
            coverage.append(np.mean((low_mv <= true_mv) & (true_mv <= high_mv)))
            width_mv.append(np.mean(high_mv - low_mv))
    for name, value, column in (
        ("median RMSE, mV", np.median(rmse_mv), 3),
        ("coverage", np.mean(coverage), 5),
        ("band width, mV", np.mean(width_mv), 6),
    ):
        card = in_card("I, II, V2", "PTB-XL", column=column)
        yield Figure(f"Fold 10, from I, II and V2: {name}", float(value), card)


def main() -> None:
    data = Path(sys.argv[1] if sys.argv[1:] else os.environ["LEADWISE_REAL_DATA"]).resolve()
    records, n_differing = fold_10(data / "ptbxl-large"), 0
    checks = findings(records), against_machine(data), against_cardiologists(data)
    print(f"{Path(leadwise.__file__).parent}\n{'':48}{'found':>10}{'card':>10}")
    # No store lies in a new folder, so every part is the shipped one.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for figures in (*checks, detection(data), completion(records)):
            for each in figures:
                found = format(each.found, ".3%" if "%" in each.card else ".5g")
                card = "≤ " * each.is_bound + each.card
                print(f"{each.name:48}{found:>10}{card:>10}{'' if each.holds else '  DIFFERS'}")
                n_differing += not each.holds
    print(f"It took {time.process_time():.0f} s of CPU time.")
    if n_differing:
        sys.exit(f"{n_differing} figures differ from the card's.")


if __name__ == "__main__":
    main()
