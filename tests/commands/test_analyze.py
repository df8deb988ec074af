import json
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import leadwise
from leadwise.cli import app
from leadwise.jobs.answers.analysis.compute import analyze_batch
from leadwise.jobs.answers.inputs import find_inputs
from leadwise.jobs.answers.output import RESEARCH_ONLY
from leadwise.jobs.studies.shipped.model import shipped_part
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.formats.wfdb_writer import write_wfdb
from leadwise.tasks.io.patients import Patient
from leadwise.tasks.io.recording import ReadOptions
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.surrogate.pack import ReferenceLimits
from tests.support import recording_files
from tests.support.ecgs import ecg, ecg_with_times, only_leads, with_episode, with_signal, write_ecg
from tests.support.model_files import write_model

RECORDING, QRS_S = ecg_with_times(rate_hz=250)
V1, V2, V3 = map(LEADS.index, ("V1", "V2", "V3"))


@pytest.fixture
def analyze(tmp_path):
    def run(path, *options, out=tmp_path / "out"):
        return Answer(out, command(path, "--out", out, *options))

    return run


@pytest.fixture
def header(tmp_path):
    return saved(tmp_path / "in" / "ecg.hea", RECORDING)


def command(*arguments):
    words = ["analyze", *map(str, arguments)]
    return " ".join(CliRunner().invoke(app, words, catch_exceptions=False).stdout.split())


def saved(header, recording, comments=()):
    header.parent.mkdir(parents=True, exist_ok=True)
    write_wfdb(header, recording, comments)
    return header


def saved_as_csv(path, leads_mv):
    samples = pd.DataFrame(leads_mv).to_csv(index=False)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"Sampling rate (Hz): {RECORDING.rate_hz}\nUnit: mV\n{samples}")
    return path


def standard_mv():
    return dict(zip(LEADS, RECORDING.signal_mv, strict=True))


class Answer:
    def __init__(self, out, printed):
        self.out, self.printed = out, printed
        self.table = pd.read_csv(out / "analysis.csv", dtype={"record_id": str})
        self.row = self.table.iloc[0]
        self.probability = self.table.filter(regex="^p_")
        with np.load(out / "beats.npz", allow_pickle=False) as arrays:
            self.beats = dict(arrays)
        self.page = " ".join(" ".join(p.read_text() for p in out.glob("*.html")).split())

    @property
    def numbers(self):
        return self.table.select_dtypes("number").to_numpy()


def test_one_file_gets_its_tables_its_beats_and_a_page(analyze, header):
    answer = analyze(header)

    row, trained = answer.row, shipped_part("pack_analyzer").trained
    written = sorted(path.name for path in answer.out.iterdir())
    assert written == ["analysis.csv", "beats.csv", "beats.npz", "ecg.html"]
    assert list(answer.table.record_id) == list(answer.beats["record_id"]) == ["ecg"]
    names = ["sd_qt_ms", "v2_st_j_mv", "cornell_mv", "pwave_duration_ms", "qtc_bazett_ms"]
    assert np.isfinite(row[[*names, *trained.model.parameter_names]].astype(float)).all()
    assert row.rr_mean_ms == pytest.approx(1000 * np.diff(QRS_S).mean(), rel=0.01)
    assert list(answer.probability) == [f"p_{n}" for n in shipped_part("pack_findings").names]
    assert row.origin.startswith("Measurements, findings and fit: from the shipped model")
    observed, redrawn = (
        trained.scaler.scale(answer.beats[f"{n}_mv"]) for n in ("observed", "redrawn")
    )
    error = np.linalg.norm(observed - redrawn) / np.linalg.norm(observed)
    assert row["nrmse"] == pytest.approx(error, abs=1e-5)


def test_every_qrs_is_listed_at_its_time_in_the_file(header):
    beats = leadwise.analyze(header, start_s=2).to_pandas("beats")

    inside = QRS_S[(QRS_S > 2.3) & (QRS_S < 9.7)]
    listed = beats[beats.time_s.between(inside[0] - 0.1, inside[-1] + 0.1)]
    np.testing.assert_allclose(listed.time_s, inside, atol=0.04)
    assert set(listed.kind) == {"dominant"}


def test_without_out_nothing_is_written_and_the_result_leads(header, monkeypatch):
    monkeypatch.chdir(header.parent)
    brief, full = (
        CliRunner().invoke(app, ["analyze", "ecg.hea", *more]).stdout
        for more in ([], ["--details"])
    )

    assert sorted(path.name for path in header.parent.iterdir()) == ["ecg.dat", "ecg.hea"]
    assert brief.startswith("ecg: ")
    assert len(brief.splitlines()) <= 16
    assert "Sensitivity" in full
    assert "Sensitivity" not in brief


def test_an_array_gives_the_table_that_its_file_does(analyze, header):
    signal_mv = leadwise.read_recording(header).signal_mv

    found = leadwise.analyze(np.stack([signal_mv, signal_mv]), rate_hz=250)

    table, written = found.to_pandas(), analyze(header)
    assert (found.table, list(table.record_id)) == (None, ["0", "1"])
    assert list(table) == list(written.table)
    numbers = list(written.table.select_dtypes("number").dropna(axis=1))
    np.testing.assert_allclose(table[numbers][:1], written.table[numbers], rtol=0.01, atol=0.01)


def test_every_output_says_that_it_is_for_research_and_rules_out_nothing(analyze, header):
    answer = analyze(header)

    assert answer.beats["notice"] == RESEARCH_ONLY
    for text in (answer.printed, answer.page, answer.row.notice):
        assert RESEARCH_ONLY in text
        assert "cannot rule infarction out" in text


def test_the_values_are_those_of_the_store(small_core):
    source = {"store": small_core.store, "run": small_core.run}

    ours = leadwise.analyze(small_core.cohort, **source).to_pandas().set_index("record_id")

    query = "FROM measurements JOIN reconstruction USING (model, seed, record_id)"
    stored = leadwise.sql(f"{query} WHERE model = 'dipole'", **source)
    assert len(stored) > 5
    assert f"fit: from run {small_core.run}" in ours.origin.iloc[0].lower()
    for name in ("pr_ms", "qrs_ms", "qt_ms", "ii_r_mv", "nrmse"):
        np.testing.assert_allclose(ours[name][stored.record_id], stored[name], rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("leads", ["II", "aVL", "V2-V1", "I,II,V2-V1"])
def test_chosen_leads_give_what_a_file_of_only_those_gives(analyze, tmp_path, leads):
    every_mv = standard_mv() | {"V2-V1": RECORDING.signal_mv[V2] - RECORDING.signal_mv[V1]}
    few = saved_as_csv(tmp_path / "few.csv", {lead: every_mv[lead] for lead in leads.split(",")})
    # Leads that were not chosen hold another heart, at another rate.
    used = leads.replace("-", ",").split(",")
    others_mv = dict(zip(LEADS, 3 * ecg(seed=5, rate_hz=250).signal_mv, strict=True))
    full = saved_as_csv(tmp_path / "full.csv", others_mv | {lead: every_mv[lead] for lead in used})

    chosen, alone = analyze(full, "--leads", leads.lower()), analyze(few)

    np.testing.assert_allclose(chosen.numbers, alone.numbers, rtol=1e-3, atol=1e-3)
    assert np.isfinite(chosen.beats["redrawn_mv"]).all()
    seen = np.isfinite(chosen.beats["observed_mv"][0]).all(axis=1)
    assert list(seen) == [lead in chosen.row.leads.split(",") for lead in LEADS]
    assert not seen[V1:].any()


def test_one_lead_is_measured_and_says_what_it_cannot_assess(analyze, header):
    twelve, one = analyze(header).row, analyze(header, "--leads", "I")

    row = one.row
    assert row.heart_rate_bpm == pytest.approx(twelve.heart_rate_bpm, abs=1)
    assert row.qt_ms == pytest.approx(twelve.qt_ms, abs=40)
    assert row[["v2_r_mv", "qrs_axis_deg", "quality_flags"]].isna().all()
    assert row.call != "NORM"
    assert {"AMI", "IMI", "ST_ELEVATION"} <= set(row.cannot_assess.split(","))
    assert "AF" not in row.cannot_assess.split(",")
    for text in (one.printed, one.page):
        assert "Cannot assess:" in text
        assert "anterior infarction" in text


def test_leads_name_a_lone_channel_that_is_called_ecg(tmp_path):
    path = saved_as_csv(tmp_path / "handheld.csv", {"ECG": RECORDING.signal_mv[0]})

    assert leadwise.analyze(path, leads="I").to_pandas().leads[0] == "I"
    with pytest.raises(InputError, match="--channel I for a watch or a handheld"):
        leadwise.analyze(path)


def test_a_lead_that_the_file_lacks_is_named(analyze, tmp_path):
    limbs = saved(tmp_path / "limbs.hea", only_leads(RECORDING, LEADS[:6]))

    with pytest.raises(InputError, match=r"limbs\.hea: lead V2 is missing"):
        analyze(limbs, "--leads", "II,V2")


def test_a_poor_fit_is_told_and_changes_no_finding(analyze, header, tmp_path):
    limits = ReferenceLimits(most_nrmse=0.01, most_distance=999.0, least_size=0.0)
    strict = replace(shipped_part("pack_analyzer"), usual=limits)
    model = write_model(tmp_path / "model", "pack_analyzer", strict)

    answer, usual = analyze(header, "--model", model), analyze(header)

    assert answer.row.fit_flags == "poor_fit"
    assert "has a poor fit" in answer.page
    assert "Fit: made on the spot" in answer.row.origin
    assert answer.table[["call", "quality_flags"]].equals(usual.table[["call", "quality_flags"]])


def test_a_gap_is_told_everywhere_and_raises_no_flag(analyze, header):
    signal_mv, rate_hz = RECORDING.signal_mv.copy(), round(RECORDING.rate_hz)
    signal_mv[V3, 3 * rate_hz : 6 * rate_hz] = np.nan

    answer = analyze(saved(header, with_signal(RECORDING, signal_mv)))

    assert (answer.row["duration_s"], answer.row["used_s"]) == (10, 7)
    assert "dead_lead" not in str(answer.row["quality_flags"])
    for text in (answer.printed, answer.page):
        assert "7 s of 10 s were used" in " ".join(text.split())


def test_swapped_arms_and_a_loose_electrode_are_flagged_and_never_normal(analyze, tmp_path):
    swapped_mv = RECORDING.signal_mv[[0, 2, 1, 4, 3, 5, *range(6, 12)]]
    swapped_mv[0] *= -1
    loose_mv = RECORDING.signal_mv.copy()
    loose_mv[V3] = np.random.default_rng(0).normal(0, 0.05, loose_mv.shape[1])
    saved(tmp_path / "in" / "a.hea", with_signal(RECORDING, swapped_mv))
    saved(tmp_path / "in" / "b.hea", with_signal(RECORDING, loose_mv))

    table = analyze(tmp_path / "in").table

    assert list(table.quality_flags.str.split(",").str[0]) == ["arms_swapped", "dead_lead"]
    assert "NORM" not in set(table.call)
    assert "no heartbeat shows in lead v3" in table.notes[1].lower()


def test_a_rule_changes_the_quoted_sensitivity_but_no_probability(analyze, header):
    usual, keen = analyze(header), analyze(header, "--rule", "sensitivity-90")

    held = shipped_part("pack_findings").performance(LEADS)["MI"].rules["sensitivity-90"]
    assert usual.probability.equals(keen.probability)
    assert keen.row.target_sensitivity == held.sensitivity > usual.row.target_sensitivity
    assert f"found {held.sensitivity:.0%} of" in keen.printed


@pytest.mark.parametrize(
    ("options", "words"),
    [({"rule": "90"}, "most-probable, sens"), ({"age": 300}, "--age"), ({"sex": "1"}, "--sex")],
)
def test_a_value_that_means_nothing_is_refused(header, options, words):
    with pytest.raises(InputError, match=words):
        leadwise.analyze(header, **options)


def with_st_in_v2_and_v3(level_mv):
    """Return the recording with those two leads' J points at a level."""
    row = leadwise.analyze(RECORDING).to_pandas().iloc[0]
    after_ms = 1000 * (np.arange(RECORDING.signal_mv.shape[1]) / 250 - QRS_S[:, None])
    shape = np.interp(after_ms, [0, 24, 160, 300], [0, 1, 1, 0]).sum(axis=0)
    signal_mv = RECORDING.signal_mv.copy()
    signal_mv[[V2, V3]] += np.outer([level_mv - row.v2_st_j_mv, level_mv - row.v3_st_j_mv], shape)
    return with_signal(RECORDING, signal_mv)


def test_age_and_sex_reach_the_criteria_from_a_manifest_a_header_or_an_option(tmp_path):
    raised = with_st_in_v2_and_v3(0.2)
    woman = saved(tmp_path / "a.hea", raised, ["Age: 30", "Sex: Female"])
    (tmp_path / "manifest.csv").write_text("path,Age,Gender\na.hea,30,M\n")

    rows = [
        leadwise.analyze(path, **options).to_pandas().iloc[0]
        for path, options in ((woman, {}), (woman, {"sex": "male"}), (tmp_path, {}))
    ]

    assert [row.sex_used for row in rows] == ["female", "male", "male"]
    assert ["ST_ELEVATION" in str(row.findings) for row in rows] == [True, False, False]
    assert rows[0].call == "ST_ELEVATION"
    assert "ST_ELEVATION: ST at J in V2 0." in rows[0].evidence


def test_a_manifests_columns_come_along_and_take_none_of_ours(analyze, header):
    (header.parent / "manifest.csv").write_text(
        "path,patient_id,qt_ms,manifest_qt_ms,p_value,ward,weight\n"
        "ecg.hea,007,1,2,0.5,=1+1,70.12345678\n"
    )

    row = leadwise.analyze(header.parent, out=header.parent).to_pandas().iloc[0]

    assert (row.manifest_manifest_qt_ms, row.manifest_qt_ms, row.manifest_p_value) == (1, 2, 0.5)
    assert (row.patient_id, row.ward, row.weight) == ("007", "=1+1", 70.12345678)
    assert row.qt_ms > 300
    assert ",'=1+1," in (header.parent / "analysis.csv").read_text()


def test_an_episode_shows_in_its_windows_and_in_the_recordings_own_row(analyze, header):
    answer = analyze(saved(header.with_name("long.hea"), with_episode()))

    windows = pd.read_csv(answer.out / "windows.csv")
    assert list(windows.start_s) == [0, 30, 60, 90, 120]
    is_fast = windows.findings.fillna("").str.contains("FAST_RATE")
    assert list(is_fast) == [False, False, False, True, False]
    assert answer.row.heart_rate_bpm < 100
    assert "FAST_RATE" in answer.row.findings.split(",")
    assert "FAST_RATE=1" in answer.row.episodes.split(",")
    assert "FAST_RATE: in 1 of 5 windows; at 1:30, rate 1" in answer.row.evidence
    analyze(header)
    assert not (answer.out / "windows.csv").exists()


def test_a_bad_file_in_a_folder_gets_its_reason_and_stops_nothing(analyze, header):
    folder = header.parent
    (folder / "blank.csv").touch()
    saved_as_csv(folder / "huge.csv", {"II": 1000 * RECORDING.signal_mv[1]})
    saved_as_csv(folder / "patch.csv", {"V2-V1": RECORDING.signal_mv[V2]})
    write_ecg(folder / "short.hea", seed=1)

    answer = analyze(folder)

    table = answer.table.set_index("record_id")
    assert list(table.index) == list(answer.beats["record_id"])
    assert list(table.index[table.qrs_ms.notna()]) == ["ecg", "patch", "short"]
    assert "units are likely wrong" in table.failed_because["huge"]
    assert list(np.isnan(answer.beats["redrawn_mv"][:, 0, 0])) == list(table.failed_because.notna())
    assert "Analysed 3 of 5 recordings" in answer.printed
    assert not answer.page
    assert list(table.index[table["v2-v1_r_mv"].notna()]) == ["patch"]


def test_one_bad_file_alone_is_an_error_and_leaves_earlier_answers(analyze, header):
    earlier = analyze(header)
    header.with_suffix(".dat").write_bytes(b"\0" * 10)

    with pytest.raises(InputError, match=r"ecg\.hea: "):
        analyze(header)

    assert Answer(earlier.out, "").table.equals(earlier.table)


def test_a_folder_of_bad_files_is_an_error_whose_table_says_why(analyze, tmp_path):
    (folder := tmp_path / "in").mkdir()
    recording_files.write_npy(folder)

    with pytest.raises(InputError, match=r"No recording could be analysed.*--rate"):
        analyze(folder)

    assert "--rate" in Answer(tmp_path / "out", "").row.failed_because


def test_ids_stay_text(analyze, tmp_path):
    names = ["007", "=1+1", "<img src=x>", 'a, "b"', "Zoë", "NA"]
    for name in names:
        saved_as_csv(tmp_path / "in" / f"{name}.csv", {"II": RECORDING.signal_mv[1]})

    many = leadwise.analyze(tmp_path / "in", out=tmp_path / "many")
    one = analyze(tmp_path / "in" / "<img src=x>.csv")

    for table in ("analysis", "beats"):
        assert set(many.to_pandas(table).record_id) == set(names)
        assert "\n'=1+1," in (tmp_path / "many" / f"{table}.csv").read_text()
    assert "&lt;img src=x&gt;" in one.page
    assert "<img" not in one.page


def test_answers_can_lie_beside_the_recordings(analyze, header):
    first, again = (analyze(header.parent, out=header.parent) for _ in range(2))

    assert list(first.table.record_id) == list(again.table.record_id) == ["ecg"]


def test_no_recording_is_ever_replaced(analyze, tmp_path):
    own = saved_as_csv(tmp_path / "in" / "analysis.csv", standard_mv())
    (tmp_path / "dicom").mkdir()
    named_as_its_page = tmp_path / "dicom" / "a.html"
    shutil.move(recording_files.write_dicom(tmp_path / "dicom"), named_as_its_page)
    before = own.read_bytes(), named_as_its_page.read_bytes()

    for path, out in (
        (own, own.parent),
        (own.parent,) * 2,
        (named_as_its_page, tmp_path / "dicom"),
    ):
        with pytest.raises(InputError, match="is no earlier analysis"):
            analyze(path, out=out)

    assert (own.read_bytes(), named_as_its_page.read_bytes()) == before


def test_nor_is_a_users_own_file_of_beats(analyze, header):
    np.savez(header.parent / "beats.npz", record_id=["mine"])

    with pytest.raises(InputError, match=r"beats\.npz is no earlier analysis"):
        analyze(header, out=header.parent)


def test_an_out_that_is_a_file_is_told_in_a_sentence(analyze, header):
    with pytest.raises(InputError, match="Cannot write"):
        analyze(header, out=header)


def test_answers_survive_the_trip_to_a_worker_and_back(header):
    (header.parent / "blank.csv").touch()
    method = leadwise.analyze(header, leads="II,V2-V1").method
    arguments = find_inputs([header.parent, with_episode()], ReadOptions()), method, Patient(age=50)

    answers = analyze_batch(*pickle.loads(pickle.dumps(arguments)))
    failure, short, long = pickle.loads(pickle.dumps(answers))

    assert failure == answers[0]
    assert short.interpretation == answers[1].interpretation
    assert long.windows[3].measurement == answers[2].windows[3].measurement


def test_one_file_imports_nothing_that_it_does_not_need(header, tmp_path):
    script = (
        "import atexit, json, sys; from leadwise.cli import main; "
        "atexit.register(lambda: print(json.dumps(list(sys.modules)))); main()"
    )
    arguments = ["analyze", header, "--out", tmp_path / "out"]

    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    imported = json.loads(done.stdout.splitlines()[-1])
    assert not {"ray", "duckdb", "matplotlib", "neurokit2", "wfdb", "pandas"} & {*imported}


def test_a_channel_that_is_no_lead_is_reported_and_is_no_flag(analyze, tmp_path):
    extra = {recording_files.PATIENT: RECORDING.signal_mv[0]}
    answer = analyze(saved_as_csv(tmp_path / "in" / "a.csv", standard_mv() | extra))

    assert answer.row.left_out_channels == "channel 13"
    assert pd.isna(answer.row.quality_flags)
    for text in (answer.printed, answer.page):
        assert "channel 13 was left out" in text
        assert recording_files.PATIENT.casefold() not in text.casefold()


def test_a_recorded_cm5_is_analysed_as_v5_less_the_right_arm(analyze, header, tmp_path):
    leads_mv = standard_mv()
    cm5_mv = leads_mv["V5"] + (leads_mv["I"] + leads_mv["II"]) / 3

    recorded = analyze(saved_as_csv(tmp_path / "own" / "ecg.csv", {"CM5": cm5_mv}))
    chosen = analyze(header, "--leads", "V5-RA")

    assert recorded.row.leads == chosen.row.leads == "V5-RA"
    np.testing.assert_allclose(recorded.beats["redrawn_mv"], chosen.beats["redrawn_mv"], atol=0.02)


def test_an_assumed_order_is_told_and_a_doubtful_one_is_flagged(analyze, tmp_path):
    folder, gaps = tmp_path / "in", ("--rate", "250", "--units-per-mv", "1")
    folder.mkdir(exist_ok=True)
    np.save(folder / "a.npy", RECORDING.signal_mv[[0, 1, *range(6, 12)]])
    np.save(folder / "b.npy", RECORDING.signal_mv[[1, 2, *range(6, 12)]])

    one = analyze(folder / "a.npy", *gaps)
    for text in (one.printed, one.page):
        assert "taken to be I, II, V1, V2" in " ".join(text.split())
    both = analyze(folder, *gaps)

    assert "Note on 2 recordings: Nothing names the 8" in both.printed
    assert set(both.table.assumed_order) == {"I,II,V1,V2,V3,V4,V5,V6"}
    assert list(both.table.quality_flags.fillna("").str.contains("lead_order")) == [False, True]
