"""Which channel is which lead: by label, by `--channel`, by `--leads`, or by an assumed order."""

import numpy as np
import pytest

import leadwise
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.labels import name_channels, named_lead
from leadwise.tasks.io.lead_order import check_order
from leadwise.tasks.io.observe import keep_leads, observe
from leadwise.tasks.io.pieces import read_pieces
from leadwise.tasks.io.read import source_at
from leadwise.tasks.io.recording import ReadOptions
from leadwise.tasks.leads.standard import INDEPENDENT_LEADS, LEADS
from tests.support.ecgs import ecg
from tests.support.recording_files import (
    COUNTS,
    PATIENT,
    WRITERS,
    assert_reads_as_written,
    counts_uv,
    read,
    refusal,
    write_npy,
    write_wfdb,
)

GAPS = {"rate_hz": 500, "units_per_mv": 1000}
CHEST = "V1,V2,V3,V4,V5,V6"
ORDERS = [
    f"I,II,III,aVR,aVF,aVL,{CHEST}",
    f"I,II,{CHEST},III,aVR,aVL,aVF",
    f"{CHEST},I,II,III,aVR,aVL,aVF",
    f"aVL,I,-aVR,II,aVF,III,{CHEST}",
]


def in_order(order, seed=0):
    """Return a heart's microvolts, with noise of its own on every row."""
    signal_uv = 1000 * observe(ecg(seed, seconds=3), order.split(",")).signal_mv
    return signal_uv + np.random.default_rng(seed).normal(0, 5, signal_uv.shape)


@pytest.mark.parametrize(
    ("label", "lead"),
    [("MLII", "II"), ("ECG mlIII", "III"), ("CM5", "V5-RA"), ("ECG V1-LA", "V1-LA"), ("RA", None)],
)
def test_monitoring_leads_and_electrode_pairs_are_known_by_their_labels(label, lead):
    assert named_lead(label) == lead


@pytest.mark.parametrize(
    ("labels", "channels", "leads"),
    [
        (["", "", ""], "ii iii v1", ["II", "III", "V1"]),
        ([None, "ecg"], "II", [None, "II"]),
        (["a", "b", "c"], "II,-,CM5", ["II", None, "V5-RA"]),
        (["I", "II"], "II,I", ["II", "I"]),
        (["I", "II"], "I=II,II=I", ["II", "I"]),
        (["ECG", "V5"], "ecg = lead I", ["I", "V5"]),
        (["Chest strap", "II"], "chest strap=II", ["II", None]),
        ([None, "a", "b"], {3: "II"}, [None, None, "II"]),
        (["MLII", "V1"], ["II=I", "V1=-"], ["I", None]),
        (["II", "II"], "2=II", [None, "II"]),
        (["I", "II"], "ECG=I", ["I", "II"]),
        (["7", "8"], "8=V2", [None, "V2"]),
        ([""] * 8, "2=II", [None, "II", *[None] * 6]),
    ],
)
def test_channels_are_named_in_order_or_by_pairs(labels, channels, leads):
    assert name_channels(labels, ReadOptions(channels=channels)).leads == tuple(leads)


@pytest.mark.parametrize(
    ("labels", "channels", "cause"),
    [
        (["ECG"], (), "as in --channel II"),
        ([""] * 5, (), "none of its 5 channels"),
        (["II", "MLII"], (), "two channels are named II.*--channel 1=II"),
        ([""] * 8, "II,III", "names 2, but the file has 8"),
        (["ECG", PATIENT], "EGC=I", r"It has channel 1 \(ECG\), channel 2\.$"),
        (["0", "1"], "1=II", "could mean channel 1 or channel 2"),
        (["ECG"], "ECG=I,1=II", "both I and II"),
        (["a", "b"], "I,2=II", "not both"),
        (["a"], "=II", "not both"),
        (["a", "b"], "II,MLII", "names II twice"),
        ([""] * 8, "I,II,V1-V6", "could be a range"),
        (["a"], "ECG", "'ECG' is no lead"),
    ],
)
def test_channels_that_cannot_be_named_are_refused_with_the_fix(labels, channels, cause):
    with pytest.raises(InputError, match=cause):
        name_channels(labels, ReadOptions(channels=channels))


def test_only_a_common_label_is_shown_for_a_channel_that_is_left_out():
    labels = [None, "II", "v4r", f"ECG {PATIENT}", "40012345", ""]

    found = name_channels(labels, ReadOptions()).left_out

    assert found == ("channel 3 (V4R)", "channel 4", "channel 5", "channel 6")


@pytest.mark.parametrize("write", WRITERS)
def test_channel_renames_and_leaves_out_in_every_format(tmp_path, write):
    path = write(tmp_path)
    own, is_array = read(path, **GAPS), write is write_npy
    channels = f"I,II,III,aVR,aVL,aVF,V2,-,{CHEST[6:]}" if is_array else "V1=V2"

    named = leadwise.read_recording(path, channels=channels, **GAPS)

    assert "V1" not in named.leads
    np.testing.assert_array_equal(named.signal_mv[7], own.signal_mv[6])
    assert len(named.left_out) == 1


def test_a_wfdb_label_may_be_a_number(tmp_path):
    path = write_wfdb(tmp_path, COUNTS[:3], labels=["I", "II", "31"])

    assert read(path).left_out == ("channel 3",)
    assert "V2" in read(path, channels="31=V2").leads


def test_leads_name_an_arrays_rows_only_if_they_are_as_many(tmp_path):
    order = ("II", "III", *INDEPENDENT_LEADS[2:])

    assert_reads_as_written(write_npy(tmp_path, counts_uv(leads=order)), leads=order, **GAPS)
    assert_reads_as_written(write_npy(tmp_path, COUNTS[::-1]), leads=LEADS[::-1], **GAPS)
    assert_reads_as_written(write_npy(tmp_path), leads=order, **GAPS)
    assert_reads_as_written(write_wfdb(tmp_path), leads=LEADS[::-1])


@pytest.mark.parametrize("order", ORDERS)
def test_an_array_in_another_known_order_is_refused_with_the_channels_that_fit(tmp_path, order):
    path = write_npy(tmp_path, in_order(order))

    assert f"Pass --channel {order}." in refusal(path, **GAPS)
    signal_mv = read(path, channels=order, **GAPS).signal_mv
    np.testing.assert_allclose(signal_mv, ecg(seconds=3).signal_mv, atol=0.05)


@pytest.mark.parametrize(
    "order", [f"II,V1,I,aVR,aVL,aVF,III,{CHEST[3:]}", "I,II,III,aVR,aVL,aVF,V1,V2"]
)
def test_an_array_in_no_known_order_is_refused(tmp_path, order):
    assert "--channel" in refusal(write_npy(tmp_path, in_order(order)), **GAPS)


@pytest.mark.parametrize("leads", [LEADS, INDEPENDENT_LEADS])
@pytest.mark.parametrize("seed", range(3))
def test_noise_offsets_and_a_dead_lead_contradict_no_order(tmp_path, leads, seed):
    signal_uv = in_order(",".join(leads), seed) + 500 * np.arange(len(leads))[:, None]
    signal_uv[2] = 0

    assert "II" in read(write_npy(tmp_path, signal_uv), **GAPS).leads


@pytest.mark.parametrize(
    ("name", "channels", "lead", "range_mv"),
    [
        ("npy8_II_III", f"II,III,{CHEST}", "II", (-0.140, 0.435)),
        ("npy12_mimic_order", ORDERS[0], "V2", (-1.121, 0.309)),
        ("npy12_sssd_order", ORDERS[1], "V2", (-1.377, 0.410)),
    ],
)
def test_real_arrays_are_read_as_named(real_data, name, channels, lead, range_mv):
    path, gaps = real_data / "field" / f"{name}.npy", {"rate_hz": 100, "units_per_mv": 1}

    lead_mv = read(path, channels=channels, **gaps).signal_mv[LEADS.index(lead)]

    assert (lead_mv.min(), lead_mv.max()) == pytest.approx(range_mv, abs=1e-3)
    if channels in ORDERS:
        assert f"--channel {channels}." in refusal(path, **gaps)


@pytest.mark.parametrize("leads", [LEADS, INDEPENDENT_LEADS])
def test_an_assumed_order_is_known_until_the_rows_are_named(tmp_path, leads):
    path = write_npy(tmp_path, in_order(",".join(leads)))

    assert keep_leads(read(path, **GAPS), ["II"]).assumed_order == leads
    assert not read(path, **GAPS).is_order_doubtful
    assert read(path, channels=leads, **GAPS).assumed_order == ()


def test_the_order_of_a_long_array_is_checked_where_its_signal_starts(tmp_path):
    signal_uv = np.pad(in_order(ORDERS[1])[:, ::5], [(0, 0), (70_000, 0)]).astype(np.int16)
    source = source_at(write_npy(tmp_path, signal_uv), ReadOptions(rate_hz=100, units_per_mv=1000))

    with pytest.raises(InputError, match="not in the standard order"):
        list(read_pieces(source))


def test_most_real_arrays_of_ii_and_iii_are_doubted_and_few_of_i_and_ii(real_data):
    recordings = map(read, sorted((real_data / "chapman").rglob("*.hea")))
    signals_mv = [each.signal_mv for each in recordings if each.leads == LEADS]

    def doubted_share(first_rows):
        rows = [*first_rows, *range(2, 12)]
        return np.mean([check_order(mv[rows], INDEPENDENT_LEADS, 500) for mv in signals_mv])

    assert doubted_share([0, 1]) < 0.04
    assert doubted_share([1, 2]) > 0.7
    assert read(real_data / "field/npy8_II_III.npy", rate_hz=100, units_per_mv=1).is_order_doubtful
