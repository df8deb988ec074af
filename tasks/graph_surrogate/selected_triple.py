"""The triple that a search picks, as the input of a further experiment."""

from leadwise.tasks.observability.criteria import LOG_DET
from leadwise.tasks.observability.search import TRIPLES, Search


def pick_triple(search: Search) -> tuple[str, ...]:
    """Return the best triple by D under unit noise."""
    return TRIPLES[search.scores[search.noise_models.index("identity"), :, LOG_DET].argmax()]
