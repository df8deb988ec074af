"""Information on the parameters that all leads share, which is what lead sets are compared on.

A lead may have parameters of its own, such as its baseline. To score those would reward a set for
how many it has. They are nuisances instead: drawn anew in each record, with the spread between
people that the model states, and marginalised. With A for the shared parameters' block of a
record's Fisher matrix, C for the nuisances', B between them and P for the nuisances' prior
precision, what is left is the Schur complement A − Bᵀ(C + P)⁻¹B.
"""

from collections.abc import Sequence

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.observability.design import Design
from leadwise.tasks.observability.fisher import LeadSet, jacobians, pooled_block_stack
from leadwise.tasks.observability.noise import NoiseModel, ar1_precision
from leadwise.tasks.surrogate.jacobian import Jacobian
from leadwise.tasks.surrogate.model import Surrogate
from leadwise.tasks.surrogate.trained import Trained


class Nuisances:
    """A model's parameters, parted into those that belong to one lead and those that are shared."""

    def __init__(self, model: Surrogate) -> None:
        in_lead = model.wiring(model.lead_inputs).any(axis=0)
        by_source = [(*each.curve_inputs, *each.weight_inputs) for each in model.sources]
        is_own = (in_lead.sum(axis=0) == 1) & ~model.wiring(by_source).any(axis=(0, 1))
        self.shared, self.own = np.flatnonzero(~is_own), np.flatnonzero(is_own)
        self.lead = in_lead.argmax(axis=0)[self.own]  # (n_own,), among the independent leads.
        spread = np.array([each.spread for each in model.parameters], dtype=float)
        self.prior_precision = np.nan_to_num(model.half_range / spread, nan=1.0) ** 2

    def marginalise(self, fisher: Floats) -> Floats:
        """Return (..., n_shared, n_shared) from single records' whole Fisher matrices."""
        if not len(self.own):
            return fisher
        information = fisher[..., self.own, self.own].reshape(-1, len(self.own))
        seen = self.own[information.any(axis=0)]
        lost = self.root_of_loss(fisher.take(seen, axis=-2), seen)
        return np.asarray(self.shared_block(fisher) - lost.mT @ lost)

    def shared_block(self, fisher: Floats) -> Floats:
        """Return A, the information that there would be if the nuisances were known."""
        return fisher.take(self.shared, axis=-2).take(self.shared, axis=-1)

    def root_of_loss(self, rows: Floats, seen: Ints) -> Floats:
        """Return R with RᵀR = Bᵀ(C + P)⁻¹B, from Fisher matrices' rows for the `seen` nuisances."""
        prior = np.diag(self.prior_precision[seen])
        root = np.linalg.cholesky(rows.take(seen, axis=-1) + prior)
        return np.asarray(np.linalg.inv(root) @ rows.take(self.shared, axis=-1))


class PooledInformation:
    """A design's mean information on the shared parameters, for any leads and noise.

    Each record loses its own nuisances before the mean is taken. The other order would assume
    that all people have one baseline and one placing of the electrodes.
    """

    def __init__(self, trained: Trained, design: Design) -> None:
        self._nuisances = Nuisances(trained.model)
        self._root_weight = np.sqrt(design.weight)[:, None, None]
        blocks = pooled_block_stack(trained, design.parameters, design.weight)
        self._blocks = self._nuisances.shared_block(blocks)
        if len(self._nuisances.own):
            batches = map(self._nuisance_rows, jacobians(trained, design.parameters))
            self._rows = np.concatenate(list(batches), axis=3)

    def fisher(self, leads: Sequence[str], noise_models: Sequence[NoiseModel]) -> Floats:
        """Return (n_noise_models, n_shared, n_shared)."""
        fisher = LeadSet(leads, noise_models).fisher(self._blocks)
        if len(self._nuisances.own):
            for matrix, noise in zip(fisher, noise_models, strict=True):
                matrix -= self._mean_loss(noise.lead_precision(leads), noise.autocorrelated)
        return fisher

    def under_white_noise(self, lead_precision: Floats) -> Floats:
        """Return (n_shared, n_shared) for an (8, 8) precision, zero for leads that are unseen."""
        fisher = np.tensordot(lead_precision, self._blocks[0])
        if len(self._nuisances.own):
            fisher -= self._mean_loss(lead_precision, autocorrelated=False)
        return fisher

    def _nuisance_rows(self, jacobian: Jacobian) -> Floats:
        """Return each nuisance's row of the blocks between its lead and every lead.

        The shape is (2, n_own, 8, n_records, n_parameters), for white and then AR(1) noise.
        """
        leads, curves = jacobian.leads.numpy(), jacobian.curves.numpy()
        wiring, nuisances = jacobian.wiring.numpy(), self._nuisances
        slopes = (leads[:, :, nuisances.lead] * wiring[:, nuisances.own]).mT @ curves
        with_terms = np.stack([slopes, slopes @ ar1_precision()]) @ curves.mT
        by_lead = [with_terms @ (lead[..., None] * wiring) for lead in leads.transpose(2, 0, 1)]
        return np.ascontiguousarray(np.stack(by_lead).transpose(1, 3, 0, 2, 4))

    def _mean_loss(self, lead_precision: Floats, autocorrelated: bool) -> Floats:
        nuisances, blocks = self._nuisances, self._rows[int(autocorrelated)]
        precision = lead_precision[nuisances.lead]
        seen = np.flatnonzero(precision.any(axis=1))
        rows = np.zeros((len(seen), *blocks.shape[2:]))
        for row, lead in np.argwhere(precision[seen]):
            rows[row] += precision[seen[row], lead] * blocks[seen[row], lead]
        lost = self._root_weight * nuisances.root_of_loss(rows.swapaxes(0, 1), nuisances.own[seen])
        stacked = lost.reshape(-1, len(nuisances.shared))
        return stacked.T @ stacked
