import json
import re
import shutil

import numpy as np
import pytest
import wfdb
from scipy import signal

import leadwise
from leadwise.jobs.answers.output import RESEARCH_ONLY
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.formats.wfdb_writer import write_wfdb
from leadwise.tasks.io.observe import observe
from leadwise.tasks.leads.sets import LIMB, THREE_SPANNING
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.signal.filtering import band_pass
from tests.support.completions import arrays, folder_of, table
from tests.support.ecgs import (
    ecg,
    ecg_with_times,
    only_leads,
    with_flat_limb_lead,
    with_signal,
    write_ecg,
)

REBUILT = [6, 8, 9, 10, 11]


def write_csv(path, rate_hz, **leads_mv):
    time_s = np.arange(len(next(iter(leads_mv.values())))) / rate_hz
    header = ",".join(["time (s)", *(f"{lead} (mV)" for lead in leads_mv)])
    columns = np.column_stack([time_s, *leads_mv.values()])
    np.savetxt(path, columns, "%.6f", ",", header=header, comments="")


def filtered_mv(recording):
    at_100_hz = signal.resample_poly(
        recording.signal_mv, 100, round(recording.rate_hz), axis=1, padtype="edge"
    )
    return signal.sosfiltfilt(signal.butter(4, (0.5, 40), "band", fs=100, output="sos"), at_100_hz)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_one_file_gives_a_marked_record_its_bands_and_a_drawing(complete, tmp_path):
    out, recording = tmp_path / "out", ecg()

    text = complete(folder_of(tmp_path / "in", a=recording) / "a.hea", "--leads", "i, II,v2")

    found, record, row = arrays(out, "a"), wfdb.rdrecord(out / "a"), table(out)["a"]
    assert (record.sig_name, record.fs, found["rate_hz"]) == (list(LEADS), 100, 100)
    assert found["signal_mv"].shape == found["low_mv"].shape == found["high_mv"].shape == (12, 1000)
    np.testing.assert_allclose(record.p_signal.T, found["signal_mv"], atol=0.000501)
    np.testing.assert_allclose(found["signal_mv"][:6], filtered_mv(recording)[:6], atol=0.003)
    assert "Rebuilt by Leadwise, not recorded: V1 V3 V4 V5 V6" in record.comments
    for reach_mv in (found["high_mv"] - found["signal_mv"], found["signal_mv"] - found["low_mv"]):
        assert (reach_mv[REBUILT] > 0).all()
        assert not np.delete(reach_mv, REBUILT, axis=0).any()
    tiers = [row[f"tier_{lead}_QRS"] for lead in ("II", "III", "V4")]
    assert tiers[:2] == ["observed", "derived"]
    assert re.fullmatch(r"within [\d.]+ mV", tiers[2])
    assert row["off_dipole_flag"] in ("True", "False")
    assert (out / "a.png").read_bytes().startswith(b"\x89PNG")
    assert all(RESEARCH_ONLY in said for said in (text, record.comments, row["notice"]))
    assert found["notice"] == RESEARCH_ONLY
    assert text.startswith("a: From I, II, V2: reconstructed V1, V3, V4, V5 and V6.")
    assert len(text.splitlines()) <= 19
    assert "For amplitudes and findings: from the shipped model" in row["origin"]


def test_a_lead_is_labelled_by_the_reach_of_its_band_whatever_the_noise_gain():
    recording = ecg()
    found = leadwise.complete(recording, leads="V1,V2,V3")

    (row,), (completed,) = found.rows, found.signals.values()
    assert row["rank_QRS"] == 3
    reach_mv = (completed.high_mv - completed.signal_mv)[11]
    in_qrs = np.rint(100 * ecg_with_times()[1][1:-1, None] + np.arange(-4, 5)).astype(int)
    told_mv = [float(row[f"tier_V6_{segment}"].split()[1]) for segment in ("P", "QRS")]
    assert told_mv[0] < told_mv[1]
    assert 0.35 * told_mv[1] < reach_mv[in_qrs].mean() < 1.1 * told_mv[1]


def test_with_no_store_observed_leads_and_findings_are_those_of_analyze(tmp_path):
    folder = folder_of(tmp_path / "in", a=ecg(0), b=with_signal(ecg(1), 2.5 * ecg(1).signal_mv))
    options = {"store": tmp_path / "none", "sex": "female"}

    whole, few = (leadwise.complete(folder, leads=n, **options) for n in (None, "I,II,V2"))

    measured = leadwise.analyze(folder, leads="I,II,V2", **options).to_pandas()
    assert list(whole.to_pandas().high_voltage)[1] == "present"
    assert "cannot tell" not in {*whole.rows[0].values(), *whole.rows[1].values()}
    table = few.to_pandas()
    for name in ("v2_r_mv", "ii_s_mv", "v2_st_j_mv", "v2_st_mv", "i_t_mv"):
        np.testing.assert_allclose(table[name], measured[name].astype(float), atol=1e-3)
    assert table.v2_r_low_mv.isna().all()
    assert ((table.v4_t_low_mv < table.v4_t_mv) & (table.v4_t_mv < table.v4_t_high_mv)).all()
    assert table.high_voltage[1] != "absent"
    assert list(table.sex_used) == ["female"] * 2
    assert "From the shipped model" in few.as_text()


def test_swapped_electrodes_and_a_high_pass_filter_are_warned_of():
    signal_mv = ecg().signal_mv
    arms_swapped_mv = np.array([-signal_mv[0], signal_mv[2], signal_mv[7]])
    options = {"rate_hz": 500, "leads": "I,II,V2"}

    swapped, sound = leadwise.complete([arms_swapped_mv, signal_mv[[0, 1, 7]]], **options).rows
    (filtered,) = leadwise.complete(signal_mv[[0, 1, 7]], high_pass_hz=0.67, **options).rows

    assert "arm" in swapped["warnings"]
    assert sound["warnings"] is None
    assert "0.67 Hz high-pass" in filtered["warnings"]


def test_leads_that_are_not_named_have_no_influence(complete, tmp_path):
    recording = ecg()
    spoilt_mv = np.random.default_rng(0).normal(0, 3, recording.signal_mv.shape)
    spoilt_mv[[0, 1, 7]], spoilt_mv[8] = recording.signal_mv[[0, 1, 7]], 0
    few = only_leads(recording, THREE_SPANNING)
    folder = folder_of(tmp_path / "in", a=recording, b=with_signal(recording, spoilt_mv), c=few)

    complete(folder, "--leads", "I,II,V2")
    complete(folder, out=tmp_path / "held")

    first = arrays(tmp_path / "out", "a")
    for other in (*(arrays(tmp_path / "out", n) for n in "bc"), arrays(tmp_path / "held", "c")):
        for name in ("signal_mv", "low_mv", "high_mv"):
            np.testing.assert_allclose(other[name], first[name], atol=1e-6)
    assert not list((tmp_path / "out").glob("*.png"))


def test_without_leads_each_file_is_completed_from_its_own_at_any_rate_and_length(
    complete, tmp_path
):
    limb = only_leads(ecg(1, rate_hz=257, seconds=3), LIMB)
    folder = folder_of(tmp_path / "in", limb=limb, whole=ecg(2, rate_hz=1000, seconds=31))
    chest_mv = ecg(3, rate_hz=250).signal_mv
    write_csv(folder / "patch.csv", 250, **{"V2-V1": chest_mv[7] - chest_mv[6]})

    complete(folder)

    rows = table(tmp_path / "out")
    shapes = {name: arrays(tmp_path / "out", name)["low_mv"].shape[1] for name in rows}
    assert shapes == {"limb": 300, "patch": 1000, "whole": 3100}
    assert [rows[name]["rebuilt"].count("V") for name in shapes] == [6, 9, 0]
    assert rows["limb"]["tier_V2_ST"].endswith(" mV")
    assert ["median of 2" in rows[name]["calibrated_on"] for name in ("limb", "patch")] == [0, 1]


@pytest.mark.parametrize("fault", ["flat", "noise", "hum", "off at once"])
def test_a_dead_lead_is_refused_if_named_and_reconstructed_if_not(complete, tmp_path, fault):
    recording = ecg()
    signal_mv, time_s = recording.signal_mv.copy(), np.arange(5000) / 500
    signal_mv[7] = {
        "flat": 0.2,
        "noise": np.random.default_rng(0).normal(0, 0.05, 5000),
        "hum": 0.3 * np.sin(2 * np.pi * 16.7 * time_s) + 0.1 * time_s,
        "off at once": signal_mv[7] * (time_s < 0.5),
    }[fault]
    folder = folder_of(tmp_path / "in", a=with_signal(recording, signal_mv), b=recording)

    with pytest.raises(InputError, match=r"a: lead V2 is (dead|missing or flat)"):
        complete(folder / "a.hea", "--leads", "I,II,V2")
    assert not (tmp_path / "out").exists()
    complete(folder)
    assert table(tmp_path / "out")["a"]["rebuilt"] == "V2"


def test_limb_leads_that_were_derived_from_a_dead_one_are_not_used(complete, tmp_path):
    noise_mv = np.random.default_rng(0).normal(0, 0.02, 5000)
    write_csv(tmp_path / "a.csv", 500, I=ecg().signal_mv[0], III=noise_mv)
    with pytest.raises(InputError, match=r"lead III is dead.*--leads"):
        complete(tmp_path / "a.csv")


@pytest.mark.parametrize("flat", [0, 1])
def test_limb_leads_that_a_device_derived_from_a_flat_one_are_reconstructed(
    complete, tmp_path, flat
):
    write_wfdb(tmp_path / "a.hea", with_flat_limb_lead(ecg(), flat))
    complete(tmp_path / "a.hea")
    assert table(tmp_path / "out")["a"]["rebuilt"].split(",") == [LEADS[flat], *LEADS[2:6]]


@pytest.mark.parametrize("value", [np.nan, 0.2])
def test_nothing_is_reconstructed_in_a_gap(complete, tmp_path, value):
    signal_mv, out = ecg().signal_mv.copy(), tmp_path / "out"
    signal_mv[7, 1500:3000] = value
    folder = folder_of(tmp_path / "in", a=with_signal(ecg(), signal_mv), clean=ecg())

    complete(folder, "--leads", "I,II,V2")

    found, clean = arrays(out, "a"), arrays(out, "clean")
    blank = np.zeros((12, 1000), dtype=bool)
    blank[6:, 300:600] = True
    for name in ("signal_mv", "low_mv", "high_mv"):
        np.testing.assert_array_equal(np.isnan(found[name]), blank)
    np.testing.assert_array_equal(np.isnan(wfdb.rdrecord(out / "a").p_signal.T), blank)
    assert np.sqrt(np.nanmean((found["signal_mv"] - clean["signal_mv"]) ** 2)) < 0.03
    assert "7 s of 10 s were used" in table(out)["a"]["warnings"]


def test_leads_name_the_rows_of_a_short_array(complete, tmp_path):
    recording = ecg(rate_hz=250)
    np.save(tmp_path / "few.npy", recording.signal_mv[[7, 0, 1]])
    np.save(tmp_path / "all.npy", recording.signal_mv)
    for name in ("few", "all"):
        complete(tmp_path / f"{name}.npy", "--leads", "V2,I,II", "--rate", 250, "--units-per-mv", 1)
    few, whole = (arrays(tmp_path / "out", name) for name in ("few", "all"))
    np.testing.assert_array_equal(few["signal_mv"], whole["signal_mv"])
    assert few["tier"].shape == (12, len(few["segments"]))


def test_a_users_own_table_is_not_replaced(complete, tmp_path):
    folder = folder_of(tmp_path / "in", a=ecg())
    (folder_of(tmp_path / "out") / "completion.csv").write_text("task,done")
    with pytest.raises(InputError, match="no earlier completion"):
        complete(folder)


def test_a_recording_that_now_fails_keeps_no_earlier_completion(complete, tmp_path):
    folder = folder_of(tmp_path / "in", a=ecg(), b=only_leads(ecg(), ["I", "II"]))
    complete(folder, "--leads", "I,II")
    complete(folder, "--leads", "I,II,V2")
    assert {path.stem for path in (tmp_path / "out").iterdir()} == {"a", "completion"}
    with pytest.raises(InputError, match="No recording could be completed"):
        complete(folder_of(folder, a=only_leads(ecg(), ["I", "II"])), "--leads", "V2")
    assert {path.stem for path in (tmp_path / "out").iterdir()} == {"completion"}


def test_faulty_files_get_their_reasons_and_the_rest_go_on(complete, tmp_path):
    recording = ecg(seconds=5)
    folder = folder_of(
        tmp_path / "in",
        sound=recording,
        faint=with_signal(recording, recording.signal_mv / 100),
        brief=with_signal(recording, recording.signal_mv[:, :300]),
        lacking=only_leads(recording, LIMB),
    )
    (folder / "empty.csv").touch()

    assert "Completed 1 of 5" in complete(folder, "--leads", "I,II,V2")

    causes = {"faint": "units", "brief": "lasts 0.6 s", "lacking": "V2", "empty": "empty"}
    rows = table(tmp_path / "out")
    assert all(cause in rows[name]["failed_because"] for name, cause in causes.items())
    assert {path.stem for path in (tmp_path / "out").iterdir()} == {"sound", "completion"}
    (folder / "sound.hea").unlink()
    with pytest.raises(InputError, match="No recording could be completed"):
        complete(folder, "--leads", "I,II,V2")


def test_any_id_stays_text_and_gets_files_of_its_own(complete, tmp_path):
    ids = ["a b", "a.b", "a_b", "007", "心电图", "心電図", "=1+1", "-x", '$\\frac$ <b>"#', "x\ny"]
    folder, out = folder_of(tmp_path / "in"), tmp_path / "out"
    for seed, record_id in enumerate(ids):
        write_csv(folder / f"{record_id}.csv", 100, II=ecg(seed, 100, 4).signal_mv[1])
    for seed, name in enumerate(["p/same.hea", "q/same.hea"]):
        write_ecg(folder / name, seed)

    complete(folder)

    rows = table(out)
    assert len({row["wfdb_record"] for row in rows.values()}) == len(ids) + 2
    for record_id in (*ids, "p/same.hea"):
        row = rows[f"'{record_id}" if record_id[0] in "=-" else record_id]
        record = wfdb.rdrecord(out / row["wfdb_record"])
        found = arrays(out, record_id if record_id in ids else row["wfdb_record"])
        np.testing.assert_allclose(record.p_signal.T, found["signal_mv"], atol=0.000501)
        assert found["record_id"] == record_id
        assert f"Record id: {json.dumps(record_id)}" in record.comments
    shutil.copy(folder / "007.csv", odd := tmp_path / "心 $\\frac$.csv")
    complete(odd)
    assert (out / f"{odd.stem}.png").exists()


def test_no_file_of_the_user_is_ever_replaced(complete, tmp_path):
    folder = folder_of(tmp_path / "in", a=ecg(0, seconds=4), b=ecg(1, seconds=4))
    (tmp_path / "link").symlink_to(folder)
    truth = folder_of(tmp_path / "truth", b=ecg(2, seconds=4))
    shutil.copy(folder / "a.dat", folder_of(tmp_path / "arrays") / "a.npz")
    before = contents(tmp_path)

    for path, out in [
        (folder, folder),
        (folder, tmp_path / "link"),
        (folder / "a.hea", folder),
        (folder, truth),
        (folder, tmp_path / "arrays"),
        (folder, truth / "b.hea"),
    ]:
        with pytest.raises(InputError, match="Choose another"):
            complete(path, "--leads", "II", out=out)
    assert contents(tmp_path) == before


def test_a_second_run_replaces_the_first_and_does_not_read_it(complete, tmp_path):
    folder = folder_of(tmp_path / "in", a=ecg(0, seconds=4), b=ecg(1, seconds=4))
    for leads in ("I,II", "V1"):
        complete(folder, "--leads", leads, out=folder / "out")
    assert [row["leads"] for row in table(folder / "out").values()] == ["V1", "V1"]
    with pytest.raises(InputError, match="Choose another"):
        complete(folder / "out" / "a.hea", out=folder / "out")


def test_reconstructed_leads_are_never_read_as_recorded_ones(complete, tmp_path):
    folder, out = folder_of(tmp_path / "in", a=ecg(0, seconds=4), b=ecg(1)), tmp_path / "first"
    complete(folder, "--leads", "I,II,V2", out=out)
    assert leadwise.read_recording(out / "a.hea", leadwise.ReadOptions()).leads == (*LIMB, "V2")
    with pytest.raises(InputError, match=r"those of 0\..*a\.hea: it has no recorded V1, V3"):
        complete(folder, "--calibrate", out)
    complete(folder, "--leads", "V2-V1", out=out)
    with pytest.raises(InputError, match="reconstructed all its leads"):
        leadwise.read_recording(out / "a.hea", leadwise.ReadOptions())


@pytest.mark.parametrize("gain", [1, 2.2])
def test_calibration_tightens_the_bands_unless_they_fail_the_device(complete, tmp_path, gain):
    def recorded(seed):
        recording = ecg(seed, rate_hz=100, seconds=4 + seed % 2)
        return with_signal(recording, recording.signal_mv * np.repeat([1, gain], 6)[:, None])

    def coverage(out):
        shares = []
        for name, recording in new.items():
            found, true_mv = arrays(out, name), filtered_mv(recording)
            shares.append(((found["low_mv"] < true_mv) & (true_mv < found["high_mv"]))[6:].mean())
        return np.mean(shares)

    own = folder_of(tmp_path / "own", **{f"c{seed}": recorded(seed) for seed in range(40)})
    new = {f"n{seed}": recorded(seed) for seed in range(40, 70)}
    folder = folder_of(tmp_path / "in", **{n: only_leads(r, LIMB) for n, r in new.items()})

    complete(folder)
    text = complete(folder, "--calibrate", own, out=tmp_path / "refitted")

    before, after = (
        float(table(tmp_path / out)["n40"]["band_width_mv"]) for out in ("out", "refitted")
    )
    assert after < before if gain == 1 else coverage(tmp_path / "out") < 0.8
    assert 0.87 < coverage(tmp_path / "refitted") < 0.96
    assert "40 of your patients" in text


def test_a_patient_calibrates_once_whether_a_manifest_or_a_copy_repeats_them(complete, tmp_path):
    own = tmp_path / "own"
    for index in range(12):
        write_ecg(own / f"r{index}.hea", seed=index % 9)
    with pytest.raises(InputError, match=r"10 patients at the very least.*those of 9\."):
        complete(own / "r0.hea", "--leads", "II", "--calibrate", own)
    rows = "".join(f"r{index}.hea,p{index // 3}\n" for index in range(9))
    (own / "manifest.csv").write_text(f"path,patient_id\n{rows}")
    with pytest.raises(InputError, match=r"those of 3\."):
        complete(own / "r0.hea", "--leads", "II", "--calibrate", own)


def test_the_store_and_its_export_give_the_same_and_name_no_patient(small_advice, tmp_path):
    folder = folder_of(tmp_path / "in", a=ecg(0, seconds=4), b=ecg(1, seconds=4))
    leadwise.export(tmp_path / "models", store=small_advice.store)
    sources = {
        "store": {"store": small_advice.store, "run": small_advice.run},
        "model": {"model": tmp_path / "models"},
    }

    found = [
        leadwise.complete(folder, out=tmp_path / name, leads=["III", "V3-V1"], **source)
        for name, source in sources.items()
    ]

    assert found[0].rows == found[1].rows
    assert not found[0].failures
    exported = (tmp_path / "models").read_bytes()
    assert not [h for h in small_advice.cohort.rglob("*.hea") if h.stem.encode() in exported]


def test_an_array_in_another_order_is_refused_until_its_rows_are_named(complete, tmp_path):
    recording, order = ecg(rate_hz=100), [0, 1, *range(6, 12), *range(2, 6)]
    np.save(tmp_path / "rows.npy", recording.signal_mv[order])
    options = ("--rate", 100, "--units-per-mv", 1, "--leads", "I,II,V2")
    channels = ",".join(LEADS[row] for row in order)

    with pytest.raises(InputError, match=f"--channel {channels}"):
        complete(tmp_path / "rows.npy", *options)
    complete(tmp_path / "rows.npy", *options, "--channel", channels)

    v2_mv = np.load(tmp_path / "out" / "rows.npz")["signal_mv"][7]
    assert np.corrcoef(v2_mv, recording.signal_mv[7])[0, 1] > 0.95


def test_electrode_pairs_are_kept_and_a_channel_left_out_is_reported(complete, tmp_path):
    pairs = observe(ecg(rate_hz=100), ("V5-RA", "V1-LA")).signal_mv
    write_csv(tmp_path / "holter.csv", 100, CM5=pairs[0], ecg2=pairs[1], resp=pairs[0])

    printed = " ".join(complete(tmp_path / "holter.csv", "--channel", "ecg2=MCL1").split())

    assert "From V5-RA, V1-LA:" in printed
    assert "channel 4 (RESP) was left out" in printed
    one, two, *_, v5, _ = np.load(tmp_path / "out" / "holter.npz")["signal_mv"]
    np.testing.assert_allclose(v5 + (one + two) / 3, band_pass(pairs[0]), atol=1e-3)


def test_an_array_gives_what_its_file_does_and_nothing_is_written(model, tmp_path, monkeypatch):
    folder = folder_of(tmp_path / "in", a=only_leads(ecg(), ["I", "II", "V2"]))
    signal_mv = leadwise.read_recording(folder / "a.hea").signal_mv[[0, 1, 7]]
    written = leadwise.complete([folder / "a.hea"], out=tmp_path / "out", model=model)
    monkeypatch.chdir(folder)

    kept = leadwise.complete(signal_mv, rate_hz=500, leads="I,II,V2", model=model)

    with np.load(tmp_path / "out" / "a.npz") as arrays:
        np.testing.assert_allclose(
            kept.signals["recording"].signal_mv, arrays["signal_mv"], atol=1e-3
        )
    assert list(kept.to_pandas().rebuilt) == list(written.to_pandas().rebuilt)
    assert sorted(path.name for path in folder.iterdir()) == ["a.dat", "a.hea"]


def test_signals_are_let_go_on_request(model):
    found = leadwise.complete(ecg(), leads="II", model=model, keep_signals=False)
    assert (found.signals, found.rows[0]["leads"]) == ({}, "II")
