"""Dower's matrix: the eight independent leads of a dipole on Frank's axes."""

import numpy as np

# (8, 3): I, II and V1 to V6, from x (to the left), y (to the feet) and z (to the back).
DOWER = np.array(
    [
        [0.632, -0.235, 0.059],
        [0.235, 1.066, -0.132],
        [-0.515, 0.157, -0.917],
        [0.044, 0.164, -1.387],
        [0.882, 0.098, -1.277],
        [1.213, 0.127, -0.601],
        [1.125, 0.127, -0.086],
        [0.831, 0.076, 0.230],
    ]
)
