"""The network that gives each fiducial point of a median beat a distribution over time.

One bank of filters reads every lead, and the sizes of its outputs are pooled over the leads. So
the network takes any number of leads, and neither a lead's sign nor the unit matters. A U-Net then
reads those sizes along the beat.
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np
import torch
from numpy.polynomial.hermite_e import HermiteE
from torch import Tensor, nn
from torch.nn import functional

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.signal.diagnostic import DIAGNOSTIC_TIME_MS
from leadwise.tasks.signal.kinds import measured_beats
from leadwise.tasks.signal.rhythm import QrsComplexes
from leadwise.tasks.signal.short_arrays import diff, lower_median, order_statistic

POINTS = ("p_onset_ms", "p_offset_ms", "qrs_onset_ms", "qrs_offset_ms", "t_offset_ms")
P_ONSET, P_OFFSET, QRS_ONSET, QRS_OFFSET, T_OFFSET = range(len(POINTS))

STEP_MS = 4
GRID_MS = np.arange(-604.0, 804, STEP_MS)  # From the R time. Its length halves five times.

_ON_GRID = DIAGNOSTIC_TIME_MS.searchsorted(GRID_MS)
_STRIDE = 2
_REACH_MS = 80
_BLOCK = 16  # Samples that are filtered at once. It divides the grid.
_REACH = _REACH_MS // STEP_MS
_BLOCKS = np.arange(0, len(GRID_MS), _BLOCK)[:, None] + np.arange(-_REACH, _BLOCK + _REACH)
_SCALES_MS = (3, 6, 12, 24)
_ORDERS = (1, 2, 3)
_N_SIZES = 2 * (len(_SCALES_MS) * len(_ORDERS) + 1)
# Waves start and end at slightly different times in each of these views of the heart.
_VIEWS = (("I", "aVL"), ("II", "III", "aVR", "aVF"), ("V1", "V2", "V3"), ("V4", "V5", "V6"))
_IN_VIEW = np.array([[lead in view for view in _VIEWS] for lead in LEADS])
_N_CONTEXT = 6 + len(_VIEWS)
_WIDTHS = (32, 48, 64, 80)
_LONGEST_RR_MS = 2_000
_USUAL_IRREGULARITY = 0.03
_FLOOR = 0.002  # Of a lead's swing. The logarithm flattens what is smaller.


@cache
def _filters() -> Floats:
    """Return the matrix from a block and its surroundings to each filter's output at each stride.

    The filters are derivatives of Gaussians, and last a plain smoothing.
    """
    time_ms = np.arange(-_REACH_MS, _REACH_MS + 1, STEP_MS)
    shapes = np.array(
        [
            HermiteE.basis(order)(time_ms / scale_ms) * np.exp(-((time_ms / scale_ms) ** 2) / 2)
            for scale_ms in _SCALES_MS
            for order in _ORDERS
        ]
    )
    shapes -= np.abs(shapes) * (shapes.sum(axis=1) / np.abs(shapes).sum(axis=1))[:, None]
    shapes = np.vstack([shapes, np.exp(-((time_ms / _SCALES_MS[1]) ** 2) / 2)])
    taps = 2 * shapes.T / np.abs(shapes).sum(axis=1)
    shifted = [np.pad(taps, [(at, _BLOCK - 1 - at), (0, 0)]) for at in range(0, _BLOCK, _STRIDE)]
    return np.hstack(shifted, dtype=np.float32)


def on_grid(beat_mv: Floats) -> Floats:
    """Return diagnostic beats, (..., n_times), at `GRID_MS`. A missing lead becomes flat."""
    before, at, after = (beat_mv.take(_ON_GRID + k, axis=-1, mode="clip") for k in (-1, 0, 1))
    smooth_mv = ((before + after) / 4 + at / 2).astype(np.float32, copy=False)
    smooth_mv[np.isnan(smooth_mv)] = 0
    return np.asarray(smooth_mv)


def lead_sizes(beat_mv: Floats) -> Tensor:
    """Return (n_records, n_times, n_sizes) from (n_records, n_leads, len(GRID_MS)).

    Each filter's output has its mean and its greatest size over the leads that are not flat.
    """
    swing_mv = beat_mv.max(axis=2, keepdims=True) - beat_mv.min(axis=2, keepdims=True)
    n_leads = np.maximum((swing_mv > 0).sum(axis=1, keepdims=True, dtype=np.float32), 1)
    # Small leads are enlarged, but not all the way, since their noise grows with them.
    scale_mv = (swing_mv + swing_mv.sum(axis=1, keepdims=True) / n_leads) / 2
    centred_mv = beat_mv - lower_median(beat_mv[..., :: 4 * _STRIDE])[..., None]
    scaled = centred_mv / np.maximum(scale_mv, 1e-12)
    pooled = np.empty((len(beat_mv), len(GRID_MS) // _STRIDE, 2, _N_SIZES // 2), np.float32)
    for leads, own in zip(scaled, pooled, strict=True):  # One stays in the processor's cache.
        blocks = leads.take(_BLOCKS, axis=1, mode="clip").reshape(-1, _BLOCKS.shape[1])
        sizes = (blocks @ _filters()).reshape(len(leads), len(own), -1)
        np.abs(sizes, out=sizes)
        own[:, 0], own[:, 1] = sizes.sum(axis=0), sizes.max(axis=0)
    pooled[:, :, 0] /= n_leads
    return torch.from_numpy(np.log(pooled / _FLOOR + 1) - 1.5).flatten(2)


class _Convolution(nn.Module):
    """Along time, on (n_records, n_in, 1, n_times): only images have the quick kernels.

    The kernel is kept as a matrix, which the Muon optimiser needs.
    """

    def __init__(
        self, n_in: int, n_out: int, taps: int, stride: int = 1, dilation: int = 1
    ) -> None:
        super().__init__()
        self.kernel = nn.Linear(taps * n_in, n_out, bias=False).weight
        self.norm = nn.BatchNorm2d(n_out)
        self.layout = (1, stride), (0, dilation * (taps - 1) // 2), (1, dilation)
        self.taps = taps
        self.folded: tuple[Tensor, Tensor] | None = None

    def fold(self) -> None:
        """Make the normalisation, as it stands, a part of the kernel."""
        norm = self.norm
        gain = norm.weight / (norm.get_buffer("running_var") + norm.eps).sqrt()
        bias = norm.bias - gain * norm.get_buffer("running_mean")
        self.folded = self._image(self.kernel * gain[:, None]), bias

    def forward(self, features: Tensor) -> Tensor:
        if self.folded:
            return functional.conv2d(features, *self.folded, *self.layout).relu_()
        summed = functional.conv2d(features, self._image(self.kernel), None, *self.layout)
        return torch.relu_(self.norm(summed))

    def _image(self, kernel: Tensor) -> Tensor:
        return kernel.view(len(kernel), 1, self.taps, -1).permute(0, 3, 1, 2)


class DelineationNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        deepest = _WIDTHS[-1]
        pairs = list(pairwise(_WIDTHS))
        self.first = _Convolution(_N_SIZES + _N_CONTEXT, _WIDTHS[0], 3)
        self.down = nn.ModuleList(
            nn.Sequential(_Convolution(fine, coarse, 4, 2), _Convolution(coarse, coarse, 3))
            for fine, coarse in pairs
        )
        self.wide = nn.ModuleList(_Convolution(deepest, deepest, 3, dilation=d) for d in (2, 5))
        self.whole = nn.Sequential(nn.Linear(2 * deepest, deepest), nn.ReLU())
        self.lift = nn.ModuleList(nn.Linear(coarse, 2 * fine) for fine, coarse in pairs)
        self.up = nn.ModuleList(_Convolution(fine, fine, 3) for fine, _ in pairs)
        self.where = nn.Linear(_WIDTHS[0], _STRIDE * len(POINTS))
        self.has_p = nn.Linear(deepest, 1)

    def fold(self) -> None:
        """Make it quicker to apply. It can then no longer be trained."""
        self.eval().requires_grad_(False)
        for module in self.modules():
            if isinstance(module, _Convolution):
                module.fold()

    def forward(self, sizes: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """Return logits: (n_records, 5, len(GRID_MS)) for the points, and (n_records,) for P.

        Args:
            sizes: From `lead_sizes`.
            context: From `with_views`.
        """
        features = torch.cat([sizes, _along_time(context)], dim=2)
        levels = [self.first(features[:, None].permute(0, 3, 1, 2))]
        for down in self.down:
            levels.append(down(levels[-1]))
        deep = levels.pop()
        for wide in self.wide:
            deep = deep + wide(deep)
        whole = self.whole(torch.cat([deep.mean(dim=(2, 3)), deep.amax(dim=(2, 3))], dim=1))
        deep = deep + whole[..., None, None]
        for lift, up in zip(reversed(self.lift), reversed(self.up), strict=True):
            fine = levels.pop()
            lifted = lift(deep.permute(0, 2, 3, 1)).reshape(len(fine), 1, fine.shape[3], -1)
            deep = up(fine + lifted.permute(0, 3, 1, 2))
        where = self.where(deep.permute(0, 2, 3, 1)).reshape(len(deep), -1, len(POINTS))
        return where.mT, self.has_p(whole)[:, 0]


def _along_time(context: Tensor) -> Tensor:
    """Return (n_records, n_times, _N_CONTEXT): the time, the neighbours' places, and so on."""
    time_s = context.new_tensor(GRID_MS[::_STRIDE] / 1000)
    before_ms, after_ms, irregularity, *views = context.split(1, dim=1)
    before_s, after_s = before_ms / 1000, after_ms / 1000
    channels = (
        2 * time_s,
        2 / (1 + (time_s / 0.08) ** 2),
        torch.tanh((time_s + before_s) / 0.2),
        torch.tanh((time_s - after_s) / 0.2),
        2 * torch.log((before_s + after_s) / 1.6),
        torch.log(irregularity + 0.01) + 3,
        *views,
    )
    return torch.stack(torch.broadcast_tensors(*channels), dim=2)


def with_views(rr_contexts: Floats, is_held: Bools) -> Tensor:
    """Return the network's context, given which standard leads are held, (n_records, 12)."""
    return torch.tensor(np.hstack([rr_contexts, is_held @ _IN_VIEW]), dtype=torch.float32)


def rr_context(complexes: QrsComplexes) -> Floats:
    """Return the usual RR before and after a measured beat, in ms, and how irregular RR is.

    That is its median change from beat to beat, over its median, which a few ectopic beats leave.
    """
    rr_ms = 1000 * diff(complexes.time_s)
    if len(rr_ms) < 2:
        only_ms = rr_ms.min(initial=_LONGEST_RR_MS)
        return np.array([only_ms, only_ms, _USUAL_IRREGULARITY])
    measured = measured_beats(complexes.kind)
    before_ms, after_ms = (
        order_statistic(rr_ms[own] if own.any() else rr_ms, 0.5)
        for own in (measured[1:], measured[:-1])
    )
    irregularity = order_statistic(np.abs(diff(rr_ms)), 0.5) / order_statistic(rr_ms, 0.5)
    return np.minimum([before_ms, after_ms, irregularity], [_LONGEST_RR_MS, _LONGEST_RR_MS, 1])


def quantiles_ms(logits: Tensor, shares: Sequence[float]) -> Floats:
    """Return (..., n_shares) quantiles of (..., len(GRID_MS)) distributions."""
    mass = logits.softmax(dim=-1).contiguous()
    below = mass.cumsum(dim=-1)
    wanted = mass.new_tensor(shares).expand(*mass.shape[:-1], -1).contiguous()
    step = torch.searchsorted(below, wanted).clamp(max=len(GRID_MS) - 1)
    excess = (below.gather(-1, step) - wanted) / mass.gather(-1, step)
    return np.asarray(GRID_MS[0] + STEP_MS * (step + 0.5 - excess).double().numpy())
