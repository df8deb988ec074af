"""What a surrogate's classifiers read. It lives apart from the model, so edits retrain nothing."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from leadwise.tasks.arrays import Floats
from leadwise.tasks.beats.shard import Beats
from leadwise.tasks.diagnosis.descriptors import Columns, Descriptors, Group
from leadwise.tasks.surrogate.trained import Fit, Trained, redraw_mv


@dataclass(frozen=True, kw_only=True)
class Describer(ABC):
    """A model's parameters, functions of them, and measures of the beat that they redraw."""

    groups: ClassVar[tuple[Group, ...]]
    main_group: ClassVar[Group]  # The one whose calls are explained and probed.
    # Groups read from the observed beat instead, to show what the model adds.
    observed_groups: ClassVar[tuple[Group, ...]] = ()

    @abstractmethod
    def measure(self, trained: Trained, parameters: Floats, beat_mv: Floats) -> Columns:
        """Return the measures of (n_records, 12, n_samples) beats, redrawn or observed."""

    @abstractmethod
    def derive(self, trained: Trained, parameters: Floats) -> Columns:
        """Return the descriptors that need the (n_records, n_parameters) values themselves."""

    def describe(self, trained: Trained, parameters: Floats) -> Descriptors:
        """Return every descriptor. The observed beat has no part in any."""
        return Descriptors.of(
            dict(zip(trained.model.parameter_names, parameters.T, strict=True))
            | self.derive(trained, parameters)
            | self.measure(trained, parameters, redraw_mv(trained, parameters))
        )


def describe_fit(fit: Fit, describer: Describer, trained: Trained) -> Descriptors:
    """Return a shard's descriptors, from its parameters alone."""
    return describer.describe(trained, fit.parameters)


def describe_observed(
    fit: Fit, beats: Beats, describer: Describer, trained: Trained
) -> Descriptors:
    """Return the same measures of a shard's observed beats."""
    return Descriptors.of(describer.measure(trained, fit.parameters, beats.beat_mv))
