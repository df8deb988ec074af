"""Which few leads are tried, and how long their encoders train."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Self

from leadwise.jobs.studies.graph_surrogate.inputs import (
    SharedSettings,
)
from leadwise.tasks.errors import require_positive
from leadwise.tasks.leads.names import parse_subset
from leadwise.tasks.leads.standard import lead_set_name
from leadwise.tasks.observability.search import TRIPLES
from leadwise.tasks.seeding import random_stream
from leadwise.tasks.surrogate.recipe import Recipe
from leadwise.tasks.terms import Protocol, Size

_RANDOM_TRIPLES = tuple(
    lead_set_name(TRIPLES[index])
    for index in random_stream(42, "random triples").choice(len(TRIPLES), 10, replace=False)
)
# The paper drew with replacement.
_PUBLISHED_TRIPLES = (
    *("I+V4+V6", "I+V4+V6", "V2+V4+V5", "II+V2+V3", "II+V1+V2"),
    *("V1+V2+V5", "I+II+V1", "I+V5+V6", "I+V4+V6", "V2+V4+V6"),
)


@dataclass(frozen=True, kw_only=True)
class EncoderBudget:
    """How long an encoder of a few leads trains. The rest of its recipe is `graph47`'s."""

    epochs: Annotated[int, "Most passes over the training records"] = 60
    max_steps: Annotated[int, "Batches after which no new epoch starts"] = Recipe.max_steps
    batch_size: Annotated[int, "Records in a batch"] = 64
    n_stages: Annotated[int, "Tasks that training is cut into; a run resumes between them"] = 1
    patience: Annotated[int | None, "Stop after this many epochs with no better validation"] = None

    def __post_init__(self) -> None:
        require_positive(self)


@dataclass(frozen=True, kw_only=True)
class ReducedLeadSettings:
    """Which few leads are tried, and how."""

    lead_sets: Annotated[tuple[str, ...], "The sets to classify from, such as I+V1+V4"] = (
        *("II+V1+V5", "I+V1+V4", "I+V1+V5", "II"),
    )
    contrasted: Annotated[
        tuple[str, ...], "The sets compared with each other and with 12 leads, and without teacher"
    ] = ("I+V1+V4", "II+V1+V5", "II")
    random_triples: Annotated[tuple[str, ...], "Sets whose mean shows what chance would pick"] = (
        _RANDOM_TRIPLES
    )
    try_selected: Annotated[bool, "Also try the triple that each model's own search picks"] = True
    single_lead: Annotated[str, "The lead whose encoder is varied"] = "II"
    realign: Annotated[bool, "Find the beats on each set's own leads, not on all twelve"] = True
    gentle_start: Annotated[bool, "Start each encoder's last layer small"] = True
    training: EncoderBudget = field(default_factory=EncoderBudget)
    single_lead_training: EncoderBudget = field(default_factory=EncoderBudget)

    def __post_init__(self) -> None:
        require_positive(self)
        for name in (*self.lead_sets, *self.contrasted, *self.random_triples, self.single_lead):
            parse_subset(name)


_AS_PUBLISHED = ReducedLeadSettings(
    random_triples=_PUBLISHED_TRIPLES,
    try_selected=False,
    realign=False,
    gentle_start=False,
    training=EncoderBudget(epochs=80, max_steps=40_000, batch_size=128, n_stages=8, patience=15),
    single_lead_training=EncoderBudget(
        epochs=120, max_steps=40_000, batch_size=256, n_stages=12, patience=15
    ),
)


@dataclass(frozen=True, kw_only=True)
class FewLeadSettings(SharedSettings):
    reduced_leads: ReducedLeadSettings = field(default_factory=ReducedLeadSettings)

    @classmethod
    def of(cls, protocol: Protocol, size: Size) -> Self:
        own = _AS_PUBLISHED if protocol == "published" else ReducedLeadSettings()
        if size != "full":
            # A step of the published encoder costs as much as fifty of ours.
            steps = 8 if protocol == "published" else 300
            own = replace(
                own,
                random_triples=own.random_triples[1:3],
                training=replace(own.training, max_steps=steps, n_stages=1),
                single_lead_training=replace(own.single_lead_training, max_steps=steps, n_stages=1),
            )
        return replace(super().of(protocol, size), reduced_leads=own)
