"""Linear filters that take a block of samples at a time.

They do SciPy's sums as products of matrices, which is several times as quick as its loops.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from leadwise.tasks.arrays import Floats
from leadwise.tasks.signal.short_arrays import windows

IIR_BLOCK = 32
_FIR_BLOCK = 16  # Samples, at the lower of its two rates.


@dataclass(frozen=True, kw_only=True)
class FirFilter:
    """A filter without delay, which may also change the rate, as `resample_poly` does."""

    matrix: Floats  # (n_in, n_out): from a block and its surroundings to the filtered block.
    n_before: int  # The samples of those that precede the block.
    step: int  # The block's length before it is filtered.

    @classmethod
    def of(cls, taps: Floats, up: int = 1, down: int = 1) -> Self:
        """Lay out an odd number of symmetric taps, whose type will be that of the output."""
        reach, n_periods = len(taps) // 2 // up + 1, -(-_FIR_BLOCK // min(up, down))
        inputs, outputs = np.arange(-reach, n_periods * down + reach), np.arange(n_periods * up)
        at = len(taps) // 2 + outputs * down - inputs[:, None] * up
        matrix = np.pad(up * taps, 1).take(at + 1, mode="clip")
        return cls(matrix=matrix, n_before=reach, step=n_periods * down)

    def apply(self, signal: Floats, level: Floats | float = 0) -> Floats:
        """Filter (n_rows, n_samples) less a level, as if the values at both ends were held."""
        (n_in, n_out), dtype = self.matrix.shape, self.matrix.dtype
        n_blocks, stop = -(-signal.shape[1] // self.step), self.n_before + signal.shape[1]
        padded = np.empty((len(signal), (n_blocks - 1) * self.step + n_in), dtype)
        np.subtract(signal, level, out=padded[:, self.n_before : stop])
        padded[:, : self.n_before] = padded[:, self.n_before, None]
        padded[:, stop:] = padded[:, stop - 1, None]
        blocks = windows(padded, n_in, self.step)
        sums = np.empty((len(signal), n_blocks, n_out), dtype)
        # Neighbouring blocks overlap. Those that do not are multiplied together, without a copy.
        apart = -(-n_in // self.step)
        for first in range(apart):
            np.matmul(blocks[:, first::apart], self.matrix, out=sums[:, first::apart])
        return sums.reshape(len(signal), -1)[:, : -(-signal.shape[1] * n_out // self.step)]


@dataclass(frozen=True, kw_only=True)
class IirFilter:
    """A recursive filter, as the matrices that take it through `IIR_BLOCK` samples."""

    input_to_output: Floats  # (n_block, n_block)
    input_to_state: Floats  # (n_block, n_states)
    state_to_output: Floats  # (n_states, n_block)
    decays: list[Floats]  # Each (n_states, n_states): of a state over 1, 2, 4, ... blocks.

    @classmethod
    def of(cls, sections: Floats) -> Self:
        """Lay out a stable filter's second-order sections."""
        # Each row starts with a 1 in one sample, or in one of the states.
        samples, states = np.split(np.eye(IIR_BLOCK + 2 * len(sections)), [IIR_BLOCK], axis=1)
        starts = states.reshape(len(states), -1, 2).swapaxes(0, 1)
        outputs, ends = scipy.signal.sosfilt(sections, samples, zi=starts)
        ends = ends.swapaxes(0, 1).reshape(states.shape)
        decays = [ends[IIR_BLOCK:]]
        while np.abs(further := decays[-1] @ decays[-1]).max() > np.finfo(float).eps:
            decays.append(further)
        return cls(
            input_to_output=outputs[:IIR_BLOCK],
            input_to_state=ends[:IIR_BLOCK],
            state_to_output=outputs[IIR_BLOCK:],
            decays=decays,
        )

    def apply(self, signal: Floats) -> Floats:
        """Filter (n_rows, n_samples), which are whole blocks, starting from rest."""
        n_rows, n_blocks = len(signal), signal.shape[1] // IIR_BLOCK
        blocks, n_states = signal.reshape(-1, IIR_BLOCK), len(self.state_to_output)
        ends = (blocks @ self.input_to_state).reshape(n_rows, n_blocks, n_states)
        starts = np.zeros((n_blocks, n_rows, n_states))
        starts[1:] = ends.swapaxes(0, 1)[:-1]
        # Each round doubles the number of earlier blocks that a block's state has felt.
        states = starts.reshape(-1, n_states)
        for doubling, decay in enumerate(self.decays[: (n_blocks - 2).bit_length()]):
            states[n_rows << doubling :] += states[: -(n_rows << doubling)] @ decay
        output = blocks @ self.input_to_output
        output += starts.swapaxes(0, 1).reshape(-1, n_states) @ self.state_to_output
        return output.reshape(signal.shape)
