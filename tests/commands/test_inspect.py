import errno
import json
from pathlib import Path

import numpy as np
import pytest
from typer import Typer
from typer.testing import CliRunner

from leadwise.commands.recordings import inspect
from leadwise.jobs.answers.inspection import inspect_file
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.recording import ReadOptions
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.signal.synthetic import Recorder, draw_heart, record_heart
from tests.support.recording_files import PATIENT, WRITERS, edit, write_npy, write_wfdb


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(0)
    device = Recorder(name="quiet", rate_hz=500, noise_mv=0.005, wander_mv=0.02, mains_mv=0)
    recording, _ = record_heart(rng, draw_heart(rng, ()), device)
    return np.rint(recording.signal_mv * 1000).astype("<i2")


def run(*arguments):
    app = Typer()
    app.command()(inspect)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_json_gives_the_rate_length_and_range_of_each_lead(tmp_path, counts):
    path = write_npy(tmp_path, counts)

    facts = json.loads(run(path, "--json", "--rate", 500, "--units-per-mv", 1000))

    assert (facts["rate_hz"], facts["seconds"], facts["problems"]) == (500, 10, [])
    assert tuple(facts["leads"]) == LEADS
    assert facts["leads"]["V2"] == {
        "min_mv": counts[7].min() / 1000,
        "max_mv": counts[7].max() / 1000,
    }


def test_a_flat_lead_is_shown_as_missing(tmp_path, counts):
    path = write_wfdb(tmp_path, counts * (np.arange(12) != 8)[:, None])

    facts = json.loads(run(path, "--json"))

    assert "V3" not in facts["leads"]
    assert facts["missing_leads"] == ["V3"]
    assert ["V3", "missing"] in [line.split() for line in run(path).splitlines()]


def test_wrong_gains_are_named_and_the_override_mends_them(tmp_path, counts):
    path = edit(write_wfdb(tmp_path, counts), "1000/mV 16 0 0 0 0 II\n", "400/mV 16 0 0 0 0 II\n")

    assert "Excluded from studies: lead III differs" in run(path)
    assert "No quality problem" in run(path, "--override-units-per-mv", 1000)


@pytest.mark.parametrize("gain", ["1/mV", "1000/uV"])
def test_amplitudes_a_thousand_times_off_blame_the_units(tmp_path, counts, gain):
    assert "units are likely wrong" in run(write_wfdb(tmp_path, counts, gain=gain))


def test_swapped_arms_are_flagged_and_left_as_they_are(tmp_path, counts):
    swapped = counts[[0, 2, 1, 4, 3, 5, *range(6, 12)]]
    swapped[0] *= -1

    facts = json.loads(run(write_wfdb(tmp_path, swapped), "--json"))

    assert [problem["name"] for problem in facts["problems"]] == ["arms_swapped"]
    assert facts["leads"]["I"]["min_mv"] == swapped[0].min() / 1000


def test_a_lone_lead_upside_down_is_a_warning_with_its_fix(tmp_path, counts):
    text = run(write_wfdb(tmp_path, -counts[:1], labels=["I"]))

    assert "Warning: lead I was likely recorded upside down. Swap its two electrodes" in text


@pytest.mark.parametrize("write", WRITERS)
def test_no_output_names_the_patient(tmp_path, write):
    arguments = (write(tmp_path), "--rate", 500, "--units-per-mv", 1000)

    assert PATIENT not in run(*arguments) + run(*arguments, "--json")


def test_the_plot_is_a_png_and_stdout_stays_json(tmp_path, counts):
    plot = tmp_path / "new" / "a.png"

    assert json.loads(run(write_wfdb(tmp_path, counts), "--json", "--plot", plot))["leads"]
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_a_plot_in_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"End its name with \.png"):
        run(write_wfdb(tmp_path), "--plot", tmp_path / "a.docx")


def test_the_paper_is_true_to_scale_and_no_leads_overlap(tmp_path, counts):
    figure = inspect_file(write_wfdb(tmp_path, counts), ReadOptions()).as_sheet().as_figure()

    (paper,) = figure.axes
    traces = [line for line in paper.lines if line.get_label() in LEADS]
    inches = (paper.transData - figure.dpi_scale_trans).transform(traces[1].get_xydata())
    assert np.ptp(inches, axis=0) * 25.4 == pytest.approx([250, np.ptp(counts[1]) / 100], rel=1e-3)
    heights = np.array([trace.get_ydata() for trace in traces])
    assert np.all(heights.min(axis=1)[:-1] >= heights.max(axis=1)[1:])


@pytest.mark.parametrize("gain", ["1/mV", "1000/uV"])
def test_a_signal_in_the_wrong_units_still_fits_the_page(tmp_path, counts, gain):
    figure = (
        inspect_file(write_wfdb(tmp_path, counts, gain=gain), ReadOptions()).as_sheet().as_figure()
    )

    traces = [line for line in figure.axes[0].lines if line.get_label() in LEADS]
    assert 20 < max(np.ptp(trace.get_ydata()) for trace in traces) <= 60


def test_a_fault_of_the_disk_is_told_in_a_sentence(tmp_path, monkeypatch):
    def fail(_path, _mode):
        raise OSError(errno.EIO, "Input/output error")

    path = write_wfdb(tmp_path)
    monkeypatch.setattr(Path, "open", fail)

    with pytest.raises(InputError, match=r"a\.hea: Input/output error"):
        run(path)


def test_a_file_that_holds_only_a_difference_of_leads_is_shown(tmp_path, counts):
    path = write_wfdb(tmp_path, counts[[7]] - counts[[6]], labels=["V2-V1"])

    facts = json.loads(run(path, "--json", "--plot", tmp_path / "a.svg"))

    assert list(facts["leads"]) == ["V2-V1"]
    assert facts["n_beats"] > 5
    assert "0 of 12 leads and V2-V1" in run(path)


def test_a_channel_that_is_left_out_is_reported_without_its_label(tmp_path, counts):
    path = write_wfdb(tmp_path, counts[:3], labels=["ECG", "MLII", PATIENT])

    text, facts = run(path, "--channel", "ECG=I"), json.loads(run(path, "--json"))

    assert "6 of 12 leads" in text
    assert "Note: channel 3 was left out" in text
    assert facts["left_out_channels"] == ["channel 1 (ECG)", "channel 3"]
