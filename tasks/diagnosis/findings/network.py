"""A small network that encodes each lead on its own, and pools whichever leads there are."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from leadwise.tasks.arrays import Floats
from leadwise.tasks.diagnosis.findings.inputs import BEAT_TIME_MS, STEP_MS, FindingInputs
from leadwise.tasks.diagnosis.findings.lead_sets import ATRIAL_ROWS, KNOWN_LEADS, VECTORS
from leadwise.tasks.signal.atrial import ATRIAL_MEASURES
from leadwise.tasks.signal.rr import RR_STATISTICS
from leadwise.tasks.training import Weights, seeded

_BEFORE_MS, _QRS_MS, _AFTER_MS = (
    np.arange(-400, -80, 2 * STEP_MS),
    np.arange(-80, 120, STEP_MS),
    np.arange(120, 540, 2 * STEP_MS),
)
READ_TIME_MS = np.concatenate([_BEFORE_MS, _QRS_MS, _AFTER_MS])
_QRS = slice(len(_BEFORE_MS), len(_BEFORE_MS) + len(_QRS_MS))
_T_WAVE = slice(_QRS.stop + 2, None)
# Above these sizes, levels and steps are compressed, so a Q wave counts beside a tall R.
_LEVEL_MV, _STEP_MV = 0.2, 0.07
_N_PEAKS = 6
_RR = RR_STATISTICS.index("rr_median_ms")
_RHYTHM_WIDTH = 16
_MOST_SDS = 4.0


@dataclass(frozen=True, kw_only=True)
class RhythmScale:
    """Makes rhythm statistics about normal: each is compressed, and then standardised."""

    typical: Floats
    centre: Floats
    sd: Floats

    def __call__(self, values: Floats) -> Tensor:
        """Return (..., n_statistics), where an unknown value is the mean."""
        z = np.nan_to_num((np.arcsinh(values / self.typical) - self.centre) / self.sd)
        return torch.from_numpy(z.clip(-_MOST_SDS, _MOST_SDS).astype(np.float32))


def rhythm_scale(values: Floats) -> RhythmScale:
    """Return the scale of (..., n_statistics) values, of which any may be unknown."""
    scales = []
    for column in values.reshape(-1, values.shape[-1]).T:
        known = column[np.isfinite(column)].astype(float)
        size = max(np.median(np.abs(known)) if len(known) else 0, 0.01)
        compressed = np.arcsinh(known / size)
        spread = (compressed.mean(), max(compressed.std(), 0.1)) if len(known) else (0, 1)
        scales.append((size, *spread))
    typical, centre, sd = np.array(scales).T.copy()
    return RhythmScale(typical=typical, centre=centre, sd=sd)


class LeadSetNetwork(nn.Module):
    """Leads share their weights. A lead's own code says which it is.

    The rhythm has a narrow branch of its own. Mixed with the waves, its many statistics would let
    the network tell its training records apart, and learn less of the waves.
    """

    def __init__(self, width: int, n_targets: int) -> None:
        super().__init__()
        self.first = nn.Linear(2 * len(READ_TIME_MS) + _N_PEAKS + 1, width)
        self.second = nn.Linear(width, width)
        self.hidden = nn.Linear(2 * width, 4 * width // 3)
        self.rhythm = nn.Linear(len(ATRIAL_MEASURES) + len(RR_STATISTICS), _RHYTHM_WIDTH)
        self.rhythm_hidden = nn.Linear(2 * _RHYTHM_WIDTH, _RHYTHM_WIDTH)
        self.last = nn.Linear(4 * width // 3 + _RHYTHM_WIDTH, n_targets)
        # A pair's code is made of its electrodes' too, as few batches hold any one pair.
        self.own_codes = nn.Parameter(0.2 * torch.randn(len(KNOWN_LEADS), 3 * width))
        self.shared_codes = nn.Parameter(0.15 * torch.randn(2 * VECTORS.shape[1], 3 * width))
        sides = torch.from_numpy(np.hstack([VECTORS, -VECTORS]).clip(0)).float()
        self.sides: Tensor
        self.register_buffer("sides", sides, persistent=False)
        self.widths = [width, _RHYTHM_WIDTH]

    def encode(self, waves: Tensor, rhythm: Tensor, leads: Tensor) -> Tensor:
        """Return (n_records, n_leads, n_features), none of it negative.

        Args:
            waves, rhythm: From `lead_features`.
            leads: (n_leads,): places in `KNOWN_LEADS`.
        """
        codes = self.own_codes[leads] + self.sides[leads] @ self.shared_codes
        shift, gain, late_shift = codes.chunk(3, dim=-1)
        early = functional.gelu(_by_lead(self.first, waves) + shift)
        late = _by_lead(self.second, early * (1 + gain)) + late_shift
        return torch.cat([late, self.rhythm(rhythm)], dim=-1).relu_()

    def decide(self, pooled: Tensor) -> Tensor:
        """Return the logits, (..., n_targets), of what `pool` gives."""
        waves, rhythm = (part.flatten(-2) for part in pooled.split(self.widths, dim=-1))
        hidden = torch.cat([self.hidden(waves), self.rhythm_hidden(rhythm)], dim=-1)
        return torch.as_tensor(self.last(functional.gelu(hidden)))


def _by_lead(layer: nn.Linear, features: Tensor) -> Tensor:
    """Apply a layer to (n_records, n_leads, n) as a convolution: oneDNN's is quicker than MKL."""
    kernel = layer.weight[:, None, None].permute(0, 3, 1, 2)
    applied = functional.conv2d(features[:, None].permute(0, 3, 1, 2), kernel, layer.bias)
    return applied.permute(0, 2, 3, 1).squeeze(1)


def pool(encoded: Tensor) -> Tensor:
    """Return (n_records, 2, n_features): the greatest over the leads, and their scaled sum."""
    return torch.stack([encoded.amax(1), encoded.sum(1) / (2 * encoded.shape[1] ** 0.5)], 1)


def pool_views(encoded: Tensor, views: Tensor) -> Tensor:
    """Return (n_records, n_views, 2, n_features): `pool` over each view's own leads.

    Args:
        views: (n_records, n_views, n_leads): 1 for each lead that counts, and 0 for the others.
    """
    with torch.no_grad():
        # The same as `argmax`, which takes ten times as long.
        images = (encoded + hiding[..., None] for hiding in views.log().unbind(1))
        places = [
            functional.max_pool2d_with_indices(each[:, None].permute(0, 3, 1, 2), (1, len(each[0])))
            for each in images
        ]
    greatest = encoded.gather(1, torch.stack([place.flatten(1) for _, place in places], 1))
    return torch.stack([greatest, views / (2 * views.sum(2, True).sqrt()) @ encoded], 2)


def lead_features(beat_mv: Tensor, atrial: Tensor, rr: Tensor) -> tuple[Tensor, Tensor]:
    """Return what the network reads of the waves and of the rhythm, each (n_records, n_leads, n).

    Args:
        beat_mv: (n_records, n_leads, n_times), at `READ_TIME_MS`.
        atrial: (n_records, n_leads, n_measures), scaled.
        rr: (n_records, n_statistics), scaled.
    """
    rr = rr[:, None].expand(-1, beat_mv.shape[1], -1)
    levels = _compressed(beat_mv / _LEVEL_MV)
    steps = _compressed(torch.diff(beat_mv, prepend=beat_mv[..., :1]) / _STEP_MV)
    r_mv, s_mv = beat_mv[..., _QRS].amax(-1, True), beat_mv[..., _QRS].amin(-1, True)
    t_mv = beat_mv[..., _T_WAVE].amax(-1, True), beat_mv[..., _T_WAVE].amin(-1, True)
    peaks = [2 * r_mv, 2 * s_mv, 4 * t_mv[0], 4 * t_mv[1]]
    peaks += [_compressed(r_mv / _LEVEL_MV), _compressed(s_mv / _LEVEL_MV)]
    waves = torch.cat([levels.mul_(0.8), steps.mul_(0.8), *peaks, rr[..., _RR, None]], dim=-1)
    return waves, torch.cat([atrial, rr], dim=-1)


def _compressed(values: Tensor) -> Tensor:
    """The inverse hyperbolic sine, which torch's own kernel takes ten times as long for."""
    return (values * values).add_(1).sqrt_().add_(values.abs()).log_().copysign_(values)


@dataclass(frozen=True, kw_only=True)
class Networks:
    """One network for each fold of patients, trained on the other folds."""

    targets: tuple[str, ...]  # The findings, and then the auxiliary labels.
    width: int
    weights: tuple[Weights, ...]  # In half precision.
    rr_scale: RhythmScale
    atrial_scale: RhythmScale

    def module(self, fold: int) -> LeadSetNetwork:
        with seeded(0):
            module = LeadSetNetwork(self.width, len(self.targets))
        weights = self.weights[fold]
        module.load_state_dict({name: torch.tensor(weights[name]) for name in weights})
        return module

    def features(self, inputs: FindingInputs, leads: Tensor) -> tuple[Tensor, Tensor]:
        """Return `lead_features` for some places in `KNOWN_LEADS`."""
        eight_mv = inputs.beat_mv[..., np.searchsorted(BEAT_TIME_MS, READ_TIME_MS)]
        beat_mv = torch.from_numpy(VECTORS).float()[leads] @ torch.from_numpy(eight_mv).float()
        atrial = self.atrial_scale(inputs.atrial_activity)[:, torch.from_numpy(ATRIAL_ROWS)[leads]]
        return lead_features(beat_mv, atrial, self.rr_scale(inputs.rr_statistics))
