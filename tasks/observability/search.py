"""Score every triple of independent leads under every noise model, on the shared parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
import torch

from leadwise.tasks.arrays import Floats
from leadwise.tasks.gpu import own_stream
from leadwise.tasks.leads.standard import INDEPENDENT_LEADS
from leadwise.tasks.observability.design import Design
from leadwise.tasks.observability.fisher import ObservedLeads, PooledInformation, record_information
from leadwise.tasks.observability.noise import UNIT_NOISE, NoiseModel
from leadwise.tasks.observability.optimality import criteria
from leadwise.tasks.surrogate.trained import Trained
from leadwise.tasks.terms import Split

# `pooled` scores the records' mean Fisher matrix, as if they shared one set of parameters.
# `per_record` scores each record's own matrix, and takes the mean of the scores.
Pooling = Literal["pooled", "per_record"]

TRIPLES = tuple(combinations(INDEPENDENT_LEADS, 3))
CLINICAL_INDEX = TRIPLES.index(("II", "V1", "V5"))


@dataclass(frozen=True, kw_only=True)
class Search:
    """The scores of all triples on one split. They are NaN if it has no records."""

    model: str
    seed: int
    split: Split
    pooling: Pooling
    n_records: int
    noise_models: tuple[str, ...]
    scores: Floats  # (n_noise_models, n_triples, 3): the D, A and E criteria.


def search_pooled(
    trained: Trained, design: Design, noise_models: Sequence[NoiseModel], *, ridge: float
) -> Search:
    """Return the scores of the design's mean Fisher matrices."""
    pooled = PooledInformation(trained, design)
    fisher = np.stack([pooled.fisher(ObservedLeads.under(each, TRIPLES)) for each in noise_models])
    scores = criteria(torch.from_numpy(fisher), ridge)
    return _search(trained, design, noise_models, "pooled", scores)


def score_single_records(
    trained: Trained,
    design: Design,
    noise_models: Sequence[NoiseModel],
    *,
    ridge: float,
    rows: tuple[int, int | None],
    device: str = "cpu",
) -> Floats:
    """Return (n_records, n_noise_models, n_triples, 3) for a (start, stop) slice of the design."""
    triples = [ObservedLeads.under(noise, TRIPLES) for noise in noise_models]
    eight_leads = ObservedLeads.under(UNIT_NOISE, [INDEPENDENT_LEADS])
    scores: list[Floats] = [np.empty((0, len(noise_models), len(TRIPLES), 3))]
    with own_stream(device):
        for some in record_information(trained, design.parameters[slice(*rows)], device):
            # A direction that eight leads do not see is seen by no three, whatever the noise.
            (all_leads,) = some.fisher(eight_leads).numpy(force=True)
            rank = np.linalg.matrix_rank(all_leads, hermitian=True)
            singular = bool(np.all(rank < all_leads.shape[-1]))
            by_noise = [
                criteria(some.fisher(each), ridge, singular=singular, exact=False)
                for each in triples
            ]
            scores.append(np.stack(by_noise).transpose(2, 0, 1, 3))
    return np.concatenate(scores)


def search_per_record(
    trained: Trained, design: Design, noise_models: Sequence[NoiseModel], parts: Sequence[Floats]
) -> Search:
    """Return the design's mean of the scores that `score_single_records` gave in parts."""
    # A plain sum adds every triple's scores in the same order, so that ties stay ties.
    scores = (design.weight[:, None, None, None] * np.concatenate(parts)).sum(axis=0)
    return _search(trained, design, noise_models, "per_record", scores)


def _search(
    trained: Trained,
    design: Design,
    noise_models: Sequence[NoiseModel],
    pooling: Pooling,
    scores: Floats,
) -> Search:
    return Search(
        model=trained.model.name,
        seed=trained.seed,
        split=design.split,
        pooling=pooling,
        n_records=len(design),
        noise_models=tuple(noise.name for noise in noise_models),
        scores=scores if len(design) else np.full_like(scores, np.nan),
    )


def greedy_path(score: Callable[[Sequence[Sequence[str]]], Floats], n_leads: int) -> list[str]:
    """Return independent leads in the order in which each best adds to those before it."""
    chosen: list[str] = []
    for _ in range(n_leads):
        sets = [[*chosen, lead] for lead in INDEPENDENT_LEADS if lead not in chosen]
        chosen = sets[score(sets).argmax()]
    return chosen
