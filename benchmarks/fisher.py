"""Each model's Fisher blocks, against compiled `vmap(jacfwd)`, in float64 on one thread.

Ours gives all 64 blocks between leads. The peer is asked only for each lead's own block.
The time does not depend on the values, so the lead field and the parameters are random.
The peer is not charged for `torch.compile`, which needs a C++ compiler.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch.func import jacfwd, vmap
from torch.fx.experimental.proxy_tensor import make_fx

from benchmarks.timing import best_seconds, one_thread, report
from leadwise.tasks.arrays import Floats
from leadwise.tasks.leads.standard import INDEPENDENT_ROWS
from leadwise.tasks.observability.fisher import pooled_blocks
from leadwise.tasks.surrogate.trained import Trained
from tests.support.surrogates import MODELS, random_parameters, untrained

N_RECORDS = 400
# The peer's fastest, of sizes from 4 to 100.
PEER_BATCH_SIZE = 16


def autodiff_blocks(trained: Trained) -> Callable[[Floats], Floats]:
    """Return a function that gives the mean of each lead's block at some records' parameters."""
    decoder = trained.decoder()
    jacobian_of = vmap(jacfwd(lambda position: decoder(position[None])[0, INDEPENDENT_ROWS]))

    def batch_sum(position: torch.Tensor) -> torch.Tensor:
        by_lead = jacobian_of(position).swapaxes(0, 1).flatten(1, 2)
        return by_lead.mT @ by_lead

    # Dynamo cannot trace through `jacfwd`, so it is given the operations.
    example = torch.zeros(PEER_BATCH_SIZE, len(trained.model.parameters), dtype=torch.float64)
    own = torch.compile(make_fx(batch_sum)(example), dynamic=False)
    return lambda parameters: np.asarray(
        sum(map(own, trained.position(parameters).split(PEER_BATCH_SIZE))) / len(parameters)
    )


def time_blocks(trained: Trained) -> None:
    parameters = random_parameters(trained.model, N_RECORDS)
    weight, peer = np.full(N_RECORDS, 1 / N_RECORDS), autodiff_blocks(trained)
    own_blocks = np.einsum("llpq->lpq", pooled_blocks(trained, parameters, weight))
    np.testing.assert_allclose(own_blocks, peer(parameters), atol=1e-8)
    report(
        f"Fisher blocks of {N_RECORDS} {trained.model.name} records",
        ours_s=best_seconds(lambda: pooled_blocks(trained, parameters, weight), repeats=10),
        peer="torch.compile of vmap(jacfwd)",
        peer_s=best_seconds(lambda: peer(parameters)),
        target=2,
    )


if __name__ == "__main__":
    with one_thread():
        for model in MODELS:
            time_blocks(untrained(model))
