"""Group QRS complexes by their shape, and say how wide and how noisy each is."""

from dataclasses import dataclass

import numpy as np

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.signal.beats import N_SAMPLES, sample_offsets, samples_between, samples_in
from leadwise.tasks.signal.short_arrays import diff, lower_median, windows

SAME_SHAPE = 0.85  # The likeness of two complexes in one family.

_TINY = np.float32(1e-20)
_IDENTITY = np.eye(N_SAMPLES, dtype=np.float32)
# These matrices take a beat's samples to the following.
_QRS = _IDENTITY[:, samples_between(-130, 130)]
_SMOOTH_QRS = (_QRS[:, :-2] + 2 * _QRS[:, 1:-1] + _QRS[:, 2:]) / 4
_BENDS_AROUND = diff(diff(_IDENTITY))[:, samples_between(-300, 390)][:, :: samples_in(30)].copy()
# And this takes the smoothed QRS to 100 ms on each side of each shift, less its mean.
_N_SHIFTS = len(sample_offsets(-20, 20))
_SHIFTS = windows(np.eye(_SMOOTH_QRS.shape[1], dtype=np.float32), _N_SHIFTS).transpose(2, 0, 1)
_SHIFTS = np.ascontiguousarray(_SHIFTS - _SHIFTS.mean(axis=2, keepdims=True))
_BEFORE_QRS = samples_between(-300, -120)
_MOST_TEMPLATES = 48
_MOST_FAMILIES = 6


@dataclass(frozen=True, kw_only=True)
class Families:
    """The shapes that repeat, the commonest first. Only that one may have a single member."""

    members: Bools  # (n_families, n_complexes)
    # (n_families, n_complexes): the correlation with its mean, lowered by any difference in size.
    likeness: Floats
    width: Floats  # (n_complexes,): size over slope.
    noise: Floats  # (n_complexes,): around each, as a share of a typical complex.
    sway: Floats  # (n_complexes,): how far the signal strays from 0 before each, likewise.


def group_by_shape(beats_mv: Floats) -> Families:
    """Group (n_complexes, n_leads, N_SAMPLES), which are NaN in a lead where they lie in a gap."""
    scaled, (noise, sway) = _scaled(beats_mv)
    shifted = (scaled @ _SHIFTS).reshape(_N_SHIFTS, *beats_mv.shape[:2], -1)
    shapes, powers = shifted[_N_SHIFTS // 2], np.vecdot(shifted, shifted)
    sound = (powers[_N_SHIFTS // 2] > 0).astype(np.float32)

    def likeness(templates: Floats) -> Floats:
        """Compare each pair on the leads that both have, at the shift that suits it best."""
        theirs = np.vecdot(templates, templates)
        products = shifted.reshape(*shifted.shape[:2], -1) @ templates.reshape(len(theirs), -1).T
        together = powers @ np.sign(theirs).T + sound @ theirs.T
        return np.asarray(2 * (products / (together + _TINY)).max(axis=0).T)

    chosen = np.arange(len(shapes))[:: -(-len(shapes) // _MOST_TEMPLATES)]
    alike = likeness(shapes[chosen]) > SAME_SHAPE
    alike[np.arange(len(chosen)), chosen] = True
    members = _largest_first(alike, chosen)
    weights = members.astype(np.float32)
    sums = (weights @ shapes.reshape(len(shapes), -1)).reshape(-1, *shapes.shape[1:])
    means = sums / np.maximum(weights @ sound, 1)[..., None]
    slope_power = np.square(diff(shapes)).sum(axis=(1, 2))
    return Families(
        members=members,
        likeness=likeness(means),
        width=np.sqrt((powers[_N_SHIFTS // 2].sum(axis=1) + _TINY) / (slope_power + _TINY)),
        noise=noise,
        sway=sway,
    )


def _scaled(beats_mv: Floats) -> tuple[Floats, Floats]:
    """Return each lead of each complex, smoothed, and (2, n_complexes): the noise and the sway.

    Small leads are raised, and noisy ones lowered.
    """
    shape, rows_mv = beats_mv.shape[:2], beats_mv.reshape(-1, N_SAMPLES)
    # With time first, NumPy finds the extremes of all rows at once.
    smooth_mv, before_mv = _SMOOTH_QRS.T @ rows_mv.T, np.abs(rows_mv.T[_BEFORE_QRS], order="C")
    swing_mv = smooth_mv.max(axis=0) - smooth_mv.min(axis=0)
    noise_mv = lower_median(np.abs(rows_mv @ _BENDS_AROUND))
    sizes_mv = np.array([swing_mv, noise_mv, before_mv.max(axis=0)]).reshape(3, *shape)
    smooth_mv, in_gap = smooth_mv.reshape(-1, *shape), np.isnan(sizes_mv[1])
    if in_gap.any():
        middle = np.maximum((~in_gap).sum(axis=0) - 1, 0) // 2
        usual_mv = np.fmax(np.sort(sizes_mv[:2], axis=1)[:, middle, np.arange(shape[1])], 0)
        smooth_mv[:, in_gap] = sizes_mv[:, in_gap] = 0
    else:
        usual_mv = lower_median(sizes_mv[:2].mT)
    size_mv, usual_noise_mv = usual_mv
    scale = 1 / (size_mv + size_mv.max() / 5 + 10 * usual_noise_mv + 1e-9)
    weight = size_mv * scale**2
    typical_mv = ~in_gap @ (weight * size_mv) + _TINY
    return (smooth_mv * scale).reshape(-1, len(rows_mv)).T, sizes_mv[1:] @ weight / typical_mv


def _largest_first(alike: Bools, chosen: Ints) -> Bools:
    """Take the template with the most complexes like it, then the same among those that remain."""
    free, families = np.ones(alike.shape[1], dtype=bool), list[Bools]()
    while free[chosen].any() and len(families) < _MOST_FAMILIES:
        members = free & alike[((alike & free).sum(axis=1) * free[chosen]).argmax()]
        if families and members.sum() < 2:
            break
        families.append(members)
        free &= ~members
    return np.array(families)
