"""A made-up heart: the path that one current dipole takes through a beat, and how disease bends it.

Axes are x to the left, y to the feet and z to the back. A moment of 1 gives about 1 mV.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from leadwise.tasks.arrays import Floats

FINDINGS = ("MI", "STTC", "CD")

# The dipole at each landmark of a normal beat: its moment, then its place in cm.
_NORMAL = np.array(
    [
        [0.00, 0.00, 0.00, -2.0, -2.5, 1.0],  # P begins.
        [0.04, 0.09, -0.04, -2.0, -2.0, 0.5],  # Right atrium.
        [0.07, 0.08, 0.03, 0.0, -2.0, 2.5],  # Left atrium.
        [0.00, 0.00, 0.00, 0.0, -1.5, 2.0],  # P ends.
        [-0.01, -0.01, 0.00, 0.0, 0.0, 0.0],  # QRS begins.
        [-0.10, -0.04, -0.15, 0.0, 0.0, -0.5],  # Septum.
        [0.45, 0.30, -0.35, 1.0, 1.0, -1.0],  # Apex.
        [1.05, 0.65, 0.15, 1.5, 0.5, 0.0],  # Left free wall.
        [0.20, 0.20, 0.80, 1.0, 0.0, 0.5],  # Posterior wall.
        [-0.16, -0.10, 0.32, 0.0, -1.0, 0.5],  # Base.
        [0.00, 0.00, -0.03, 0.5, 0.0, 0.0],  # J point.
        [0.04, 0.03, -0.08, 1.0, 0.5, -0.5],  # ST ends.
        [0.27, 0.18, -0.20, 1.0, 0.5, -1.0],  # T peaks.
        [0.06, 0.04, -0.04, 1.0, 0.0, -0.5],  # T fades.
        [0.00, 0.00, 0.00, 1.0, 0.0, 0.0],  # T ends.
    ]
)
_EARLY_QRS, _LATE_QRS, _ST, _T = slice(5, 7), slice(8, 10), slice(10, 12), slice(12, 14)
_SPREAD = np.array([0, 2, 2, 0, 0.5, 5, 13, 18, 16, 9, 1.5, 2, 5, 1.2, 0])[:, None] / 100
_WALLS = np.array([[0.0, 1.0, 0.2], [0.2, 0.0, -1.0]])  # Inferior and anterior.
_BLOCKED_SIDES = np.array([[-0.6, 0.0, -0.8], [0.8, -0.4, 0.5]])  # Right and left bundle.


@dataclass(frozen=True, kw_only=True)
class Heart:
    """What stays the same between one patient's recordings."""

    moment: Floats  # (n_landmarks, 3)
    place_cm: Floats  # (n_landmarks, 3)
    pr_s: float
    qrs_s: float
    qtc_s: float

    def landmarks_s(self, rr_s: float) -> Floats:
        """Return (n_landmarks,) times from the start of the QRS, at a given beat interval."""
        p_wave = -self.pr_s + np.array([0, 0.04, 0.07, 0.11])
        qrs = self.qrs_s * np.array([0, 0.15, 0.33, 0.47, 0.63, 0.8, 1])
        st_t_s = self.qtc_s * rr_s ** (1 / 3) - 0.09
        return np.concatenate([p_wave, qrs, qrs[-1] + st_t_s * np.array([0.33, 0.68, 0.87, 1.05])])


def draw_heart(rng: np.random.Generator, findings: tuple[str, ...]) -> Heart:
    """Draw a heart. Every heart has a little of each finding, so the classes overlap."""
    infarct, strain, block = (
        rng.normal(1.0, 0.42) if name in findings else rng.normal(0.0, 0.24) for name in FINDINGS
    )
    moment = _NORMAL[:, :3] + _SPREAD * rng.normal(size=(len(_NORMAL), 3))
    wall, side = rng.choice(_WALLS), rng.choice(_BLOCKED_SIDES)

    moment[_EARLY_QRS] -= infarct * np.outer([0.3, 0.55], wall)
    moment[_ST] += infarct * 0.04 * wall
    moment[_T] -= infarct * np.outer([0.14, 0.03], wall)

    moment[_ST] -= strain * np.array([0.05, 0.03, 0.0])
    moment[_T] -= strain * np.outer([1.0, 0.22], [0.24, 0.14, -0.08])

    moment[_LATE_QRS] += block * np.outer([0.4, 0.45], side)
    moment[_T] -= block * np.outer([0.1, 0.02], side)

    lie = Rotation.from_rotvec(rng.normal(0, [8, 10, 16]), degrees=True).as_matrix()
    return Heart(
        moment=rng.lognormal(0, 0.2) * moment @ lie.T,
        place_cm=_NORMAL[:, 3:] @ lie.T + rng.normal(0, 0.5, 3),
        pr_s=max(0.125, rng.normal(0.16 + 0.015 * block, 0.018)),
        qrs_s=max(0.07, rng.normal(0.094 + 0.036 * block, 0.008)),
        qtc_s=rng.normal(0.405 + 0.012 * strain, 0.018),
    )
