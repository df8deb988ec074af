"""Fisher information on a model's parameters, in units of their half-ranges.

*Blocks* are J[l]ᵀ Q J[m] for every pair of independent leads l and m, with time precision Q. The
Fisher matrix of any set of leads, under any covariance between leads, is a weighted sum of them.

A lead may have parameters of its own, such as its baseline. To score those would reward a set for
how many it has. They are nuisances instead: drawn anew in each record, with the spread between
people that the model states, and marginalised. With A for the shared parameters' block of a
record's Fisher matrix, C for the nuisances', B between them and P for the nuisances' prior
precision, what is left is the Schur complement A − Bᵀ(C + P)⁻¹B.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.gpu import constant, on_gpu
from leadwise.tasks.leads.standard import INDEPENDENT_LEADS
from leadwise.tasks.observability.design import Design
from leadwise.tasks.observability.noise import NoiseModel, ar1_whitener
from leadwise.tasks.statistics.bootstrap import ratio
from leadwise.tasks.surrogate.model import Jacobian, Surrogate, differentiate
from leadwise.tasks.surrogate.trained import Trained

_BATCH_SIZE = 128
# Records whose own blocks are held at once: a few stay in a processor's cache.
_BLOCK_RECORDS, _GPU_BLOCK_RECORDS = 4, 128
_POOLED_RECORDS = 16
_N_LEADS = len(INDEPENDENT_LEADS)


def _jacobians(trained: Trained, parameters: Floats, device: str = "cpu") -> Iterator[Jacobian]:
    decoder, position = trained.decoder().to(device), trained.position(parameters).to(device)
    return (differentiate(decoder, batch) for batch in position.split(_BATCH_SIZE))


def pooled_blocks(
    trained: Trained, parameters: Floats, weight: Floats, *, autocorrelated: bool = False
) -> Floats:
    """Return the records' weighted sum of blocks, (8, 8, n_parameters, n_parameters).

    The sum is taken between terms of the Jacobian, so no record's Jacobian or block is formed.
    """
    roots = np.split(np.sqrt(weight), range(_BATCH_SIZE, len(weight), _BATCH_SIZE))
    half: Floats = np.zeros(())
    for jacobian, root in zip(_jacobians(trained, parameters), roots, strict=True):
        curves = jacobian.curves.numpy()
        leads, curves = _join_records(
            jacobian.leads.numpy() * root[:, None, None],
            curves @ ar1_whitener() if autocorrelated else curves,
        )
        half = half + _half_between_terms(leads, curves)
    wiring = jacobian.wiring.numpy()
    blocks: Floats = wiring.T @ half.transpose(1, 2, 0, 3) @ wiring
    return blocks + blocks.transpose(1, 0, 3, 2)


def _join_records(leads: Floats, curves: Floats) -> tuple[Floats, Floats]:
    """Lay records end to end as one, if they see each term along the same direction in the leads.

    That holds under a shared lead field, and leaves one Gram matrix to compute for a batch.
    """
    first = leads[:1]
    size = ratio(np.vecdot(leads, first), np.vecdot(first, first))
    if not len(leads) or not np.allclose(size[..., None] * first, leads, rtol=1e-13, atol=0):
        return leads, curves
    joined = np.multiply(size.T[..., None], curves.swapaxes(0, 1), order="C")
    return first, joined.reshape(1, len(joined), -1)


def _half_between_terms(leads: Floats, curves: Floats) -> Floats:
    """Return [i, l, m, j] = Σ_n leads[n, i, l] ⟨curves[n, i], curves[n, j]⟩ leads[n, j, m].

    That is symmetric, so it is left at zero where j < i, and halved where j = i.
    """
    n_terms = leads.shape[1]
    half = np.zeros((n_terms, _N_LEADS, _N_LEADS, n_terms))
    gram, right = curves @ curves.mT, leads.mT.copy()
    np.einsum("nii->ni", gram)[...] /= 2
    # Term by term, so that the products stay in the processor's cache.
    for term, row in enumerate(half):
        later = gram[:, None, term, term:] * right[..., term:]
        row[..., term:] = np.tensordot(leads[:, term].T, later, axes=1)
    return half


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
        # Every lead gets equally many slots for its nuisances, so that lead sets can be batched.
        slot = np.tril(self.lead[:, None] == self.lead, -1).sum(axis=1)
        self.slots = np.zeros((_N_LEADS, len(spread), slot.max(initial=-1) + 1))
        self.slots[self.lead, self.own, slot] = 1
        self.slot_precision = 1 + (self.prior_precision - 1) @ self.slots


class ObservedLeads:
    """Sets of leads, as the (n_sets, 8, 8) precisions of their noise: zero for unseen leads.

    Leads with independent noise add their information, since each one's nuisances cost it alone.
    Many such sets are therefore sums of a few `parts`. Otherwise each set is its own part.
    """

    def __init__(self, precisions: Floats, *, autocorrelated: bool = False) -> None:
        self.precisions, self.autocorrelated = precisions, autocorrelated
        self.parts, self._sums = precisions, None
        alone = precisions[:, None] * np.eye(_N_LEADS)[:, None] * np.eye(_N_LEADS)[..., None]
        sets, leads = np.nonzero(alone.any(axis=(2, 3)))
        if len(precisions) > _N_LEADS and np.array_equal(alone.sum(axis=1), precisions):
            kinds = np.column_stack([leads, precisions[sets, leads, leads]])
            _, first, part = np.unique(kinds, axis=0, return_index=True, return_inverse=True)
            self.parts = alone[sets[first], leads[first]]
            self._sums = np.zeros((len(precisions), len(self.parts)))
            self._sums[sets, part] = 1

    @staticmethod
    def under(noise: NoiseModel, lead_sets: Sequence[Sequence[str]]) -> "ObservedLeads":
        precisions = np.stack([noise.lead_precision(leads) for leads in lead_sets])
        return ObservedLeads(precisions, autocorrelated=noise.autocorrelated)

    def add_up(self, parts: Tensor) -> Tensor:
        """Return each set's information, given each part's along the first axis."""
        return parts if self._sums is None else _combine(self._sums, parts)


def _combine(coefficients: Floats, arrays: Tensor) -> Tensor:
    combined: Tensor = torch.tensordot(arrays.new_tensor(coefficients), arrays, dims=1)
    return combined


def _index(places: Ints, array: Tensor) -> Tensor:
    return array.new_tensor(places, dtype=torch.long)


def _known_nuisances(precisions: Floats, block: Callable[[int, int], Tensor]) -> Tensor:
    """Return A for each precision. `block` gives a pair of leads' block plus its transpose."""
    first, second = np.nonzero(np.triu(precisions.any(axis=0)))
    coefficients = precisions[:, first, second] / (1 + (first == second))
    return _combine(coefficients, torch.stack(list(map(block, first.tolist(), second.tolist()))))


class _NuisanceRows:
    """The rows of some records' blocks that belong to nuisances."""

    def __init__(self, nuisances: Nuisances, by_lead: Tensor) -> None:
        self._prior = constant(nuisances.slot_precision, by_lead)
        n_shared = len(nuisances.shared)
        own = by_lead[..., n_shared:].permute(1, 0, 3, 2).flatten(1, 2)
        rows = torch.stack([own @ lead for lead in by_lead]).unflatten(2, self._prior.shape)
        rows = rows.permute(2, 0, 1, 3, 4)  # (8, 8, n_records, n_slots, n_shared + n_slots)
        self._shared, self._own = rows[..., :n_shared].contiguous(), rows[..., n_shared:].clone()

    def between(self, precisions: Floats, leads: Ints) -> tuple[Tensor, Tensor]:
        """Return B and C, each (n_sets, n_records, …), for the slots of (n_sets, n) `leads`."""
        _, _, n_records, *block = self._shared.shape
        cross = self._shared.new_empty(len(leads), n_records, leads.shape[1], *block)
        for lead in np.unique(leads):
            sets, places = np.nonzero(leads == lead)
            rows = _combine(precisions[sets, lead], self._shared[lead])
            cross[_index(sets, cross), :, _index(places, cross)] = rows
        pairs = leads[:, :, None], leads[:, None]
        weights = precisions[np.arange(len(leads))[:, None, None], *pairs]
        own = self._own[_index(pairs[0], cross), _index(pairs[1], cross)] * cross.new_tensor(
            weights[..., None, None, None]
        )
        return cross.flatten(2, 3), own.permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)

    def root_of_loss(self, precisions: Floats) -> Tensor:
        """Return R with RᵀR = Bᵀ(C + P)⁻¹B, (n_sets, n_records, n_slots_seen, n_shared)."""
        is_seen = precisions.any(axis=2)
        leads = np.argsort(~is_seen, axis=1, kind="stable")[:, : max(1, is_seen.sum(axis=1).max())]
        cross, own = self.between(precisions, leads)
        own.diagonal(0, 2, 3).add_(self._prior[_index(leads, own)].flatten(1)[:, None])
        root: Tensor = torch.linalg.solve_triangular(torch.linalg.cholesky(own), cross, upper=False)
        return root


def _by_lead(
    trained: Trained, nuisances: Nuisances, parameters: Floats, n_records: int, device: str = "cpu"
) -> Iterator[Tensor]:
    """Yield Jacobians as (8, n_records, n_samples, n_shared + n_slots), a few records at a time."""
    shared = np.eye(len(trained.model.parameters))[:, nuisances.shared]
    columns = np.concatenate([[shared] * _N_LEADS, nuisances.slots], axis=2)
    for jacobian in _jacobians(trained, parameters, device) if len(parameters) else ():
        wiring = jacobian.wiring @ constant(columns, jacobian.wiring)
        terms = jacobian.leads.split(n_records), jacobian.curves.split(n_records)
        for leads, curves in zip(*terms, strict=True):
            pairs = zip(leads.unbind(2), wiring, strict=True)
            yield torch.stack([curves.mT @ (lead[..., None] * own) for lead, own in pairs])


def _whitened(by_lead: Tensor, autocorrelated: bool) -> Tensor:
    if not autocorrelated:
        return by_lead
    # An AR(1) whitener has only two diagonals.
    own, following = (constant(ar1_whitener().diagonal(i)[:, None], by_lead) for i in (0, -1))
    whitened = by_lead * own
    whitened[..., :-1, :].addcmul_(by_lead[..., 1:, :], following)
    return whitened


class _Blocks:
    """A few records' blocks under one noise in time. Each is computed when it is first needed."""

    def __init__(self, nuisances: Nuisances, by_lead: Tensor) -> None:
        self.rows = _NuisanceRows(nuisances, by_lead)
        self._shared = by_lead[..., : len(nuisances.shared)]
        self._blocks: dict[tuple[int, int], Tensor] = {}

    def shared(self, first: int, second: int) -> Tensor:
        if (first, second) not in self._blocks:
            block = torch.bmm(self._shared[first].mT, self._shared[second])
            self._blocks[first, second] = block + block.mT
        return self._blocks[first, second]


class RecordInformation:
    """A few records' own information, for any leads and noise."""

    def __init__(self, nuisances: Nuisances, by_lead: Tensor) -> None:
        self._nuisances = nuisances
        self._under = cache(lambda slow: _Blocks(nuisances, _whitened(by_lead, slow)))

    def fisher(self, observed: ObservedLeads) -> Tensor:
        """Return (n_sets, n_records, n_shared, n_shared), with the nuisances marginalised."""
        blocks = self._under(observed.autocorrelated)
        fisher = _known_nuisances(observed.parts, blocks.shared)
        if len(self._nuisances.own):
            lost = blocks.rows.root_of_loss(observed.parts).flatten(0, 1)
            fisher.flatten(0, 1).baddbmm_(lost.mT, lost, alpha=-1)
        return observed.add_up(fisher)

    def whole_fisher(self, observed: ObservedLeads) -> Tensor:
        """Return (n_sets, n_records, n_parameters, n_parameters), nuisances included."""
        blocks = self._under(observed.autocorrelated)
        nuisances, precisions = self._nuisances, observed.precisions
        every_lead = np.tile(np.arange(_N_LEADS), (len(precisions), 1))
        cross, own = blocks.rows.between(precisions, every_lead)
        shared = torch.cat([_known_nuisances(precisions, blocks.shared), cross.mT], dim=3)
        whole = torch.cat([shared, torch.cat([cross, own], dim=3)], dim=2)
        columns = [np.eye(len(nuisances.prior_precision))[:, nuisances.shared], *nuisances.slots]
        order = _index(np.hstack(columns).argmax(axis=1), whole)
        return whole.index_select(2, order).index_select(3, order)


def record_information(
    trained: Trained, parameters: Floats, device: str = "cpu"
) -> Iterator[RecordInformation]:
    """Yield the information at (n_records, n_parameters) values, a few records at a time."""
    nuisances = Nuisances(trained.model)
    n_records = _GPU_BLOCK_RECORDS if on_gpu(device) else _BLOCK_RECORDS
    for by_lead in _by_lead(trained, nuisances, parameters, n_records, device):
        yield RecordInformation(nuisances, by_lead)


def record_matrices(
    trained: Trained, parameters: Floats, observed: Sequence[ObservedLeads]
) -> Floats:
    """Return (n_records, n_sets, n_shared, n_shared) for all the sets of `observed`, in order."""
    batches = [
        torch.cat([some.fisher(each) for each in observed]).swapaxes(0, 1).numpy()
        for some in record_information(trained, parameters)
    ]
    return np.concatenate(batches)


class PooledInformation:
    """A design's mean information on the shared parameters, for any leads and noise.

    Each record loses its own nuisances before the mean is taken. The other order would assume
    that all people have one baseline and one placing of the electrodes.
    """

    def __init__(self, trained: Trained, design: Design) -> None:
        self._trained, self._design = trained, design
        self._nuisances = nuisances = Nuisances(trained.model)
        parameters = design.parameters if len(nuisances.own) else design.parameters[:0]
        self._by_lead = list(_by_lead(trained, nuisances, parameters, _POOLED_RECORDS))
        self._root_weights = torch.tensor(design.weight).sqrt().split(_POOLED_RECORDS)
        self._blocks: dict[bool, tuple[Tensor, list[_NuisanceRows]]] = {}

    def fisher(self, observed: ObservedLeads) -> Floats:
        """Return (n_sets, n_shared, n_shared)."""
        blocks, batches = self._under(observed.autocorrelated)
        fisher = _known_nuisances(observed.parts, lambda *pair: blocks[pair])
        for rows, root_weight in zip(batches, self._root_weights, strict=False):
            lost = (rows.root_of_loss(observed.parts) * root_weight[:, None, None]).flatten(1, 2)
            fisher.baddbmm_(lost.mT, lost, alpha=-1)
        return observed.add_up(fisher).numpy()

    def _under(self, autocorrelated: bool) -> tuple[Tensor, list[_NuisanceRows]]:
        if autocorrelated not in self._blocks:
            design, shared = self._design, self._nuisances.shared
            blocks = pooled_blocks(
                self._trained, design.parameters, design.weight, autocorrelated=autocorrelated
            )[:, :, shared][..., shared]
            rows = [
                _NuisanceRows(self._nuisances, _whitened(by_lead, autocorrelated))
                for by_lead in self._by_lead
            ]
            self._blocks[autocorrelated] = torch.from_numpy(blocks + blocks.mT), rows
        return self._blocks[autocorrelated]
