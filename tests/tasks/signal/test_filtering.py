import numpy as np
import pytest
from scipy import signal

from leadwise.tasks.signal.beats import TIME_S
from leadwise.tasks.signal.filtering import band_pass, resample
from leadwise.tasks.signal.median import cut_beats


@pytest.mark.parametrize("rate_hz", [50, 128, 240, 257, 360, 500, 1000])
def test_resampling_equals_scipy(rate_hz):
    noise = np.random.default_rng(rate_hz).normal(size=(3, 4 * rate_hz + 3))
    noise -= noise.mean(axis=1, keepdims=True)

    expected = signal.resample_poly(noise, 100, rate_hz, axis=1, padtype="edge")

    np.testing.assert_allclose(resample(noise, rate_hz), expected, atol=1e-12)


def test_an_electrode_offset_leaves_no_trace():
    noise = np.random.default_rng(0).normal(size=(2, 1000))

    np.testing.assert_allclose(resample(noise + 300, 257), resample(noise, 257), atol=1e-9)


@pytest.mark.parametrize("shape", [(28,), (3, 700), (2, 2, 1002), (1, 20_000)])
def test_the_band_pass_equals_scipy(shape):
    noise = np.random.default_rng(0).normal(3, 1, size=shape)
    sections = signal.butter(4, (0.5, 40), "bandpass", fs=100, output="sos")

    np.testing.assert_allclose(band_pass(noise), signal.sosfiltfilt(sections, noise), atol=1e-11)


@pytest.mark.parametrize(("r_sample", "tolerance"), [(150.0, 1e-12), (150.4, 0.01), (149.5, 0.01)])
def test_a_beat_is_cut_at_its_exact_time(r_sample, tolerance):
    wave = np.sin(2 * np.pi * 23 * np.arange(400) / 100)

    cut = cut_beats(wave[None], np.array([r_sample]))

    expected = np.sin(2 * np.pi * 23 * (r_sample / 100 + TIME_S))
    np.testing.assert_allclose(cut[0, 0], expected, atol=tolerance)
