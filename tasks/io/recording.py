"""The one form that every format is read into, and how large a recording may be."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypedDict

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.errors import InputError
from leadwise.tasks.leads.names import ChannelNames, parse_channels
from leadwise.tasks.leads.standard import LEADS

MIB = 2**20
MAX_FILE_BYTES = 64 * MIB
MAX_XML_BYTES = 16 * MIB
MAX_HEADER_BYTES = MIB
MAX_XML_DEPTH = 64
MAX_XML_ELEMENTS = 200_000
MAX_XML_ATTRIBUTES = 400_000
MAX_HOURS = 48
# Of what is held in memory at once.
MAX_SECONDS = 3_600
MAX_SAMPLES = 2_000_000  # In each lead.
MAX_CHANNELS = 256
MIN_RATE_HZ = 50
MAX_RATE_HZ = 32_000
MAX_HIGH_PASS_HZ = 20  # A greater value is a low-pass filter's, in the wrong place.

_CUT_IT = "Export a shorter part of the recording."


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user knows of a file that the file does not say."""

    rate_hz: float | None = None  # Fills a gap only.
    units_per_mv: float | None = None  # Fills a gap only.
    override_units_per_mv: float | None = None  # Replaces the file's own gains.
    high_pass_hz: float | None = None  # A filter that the signal passed. The file's may be higher.
    channels: tuple[str, ...] = ()  # Leads in the file's order, or pairs such as "ECG=I".
    start_s: float | None = None  # Where the stretch to read starts.
    duration_s: float | None = None  # How long it lasts.
    array: str | None = None  # Names the ECG in a file of several arrays.
    record: str | None = None  # Chooses from an array of many recordings, by id or else by index.
    leads: tuple[str, ...] = ()  # Names the rows of an unnamed array that has just as many.

    def __post_init__(self) -> None:
        object.__setattr__(self, "channels", parse_channels(self.channels))
        object.__setattr__(self, "leads", tuple(self.leads))
        if self.start_s is not None and not 0 <= self.start_s < math.inf:
            raise InputError(f"--start must be 0 or more seconds, not {self.start_s:g}.")
        if self.high_pass_hz is not None and not 0 <= self.high_pass_hz <= MAX_HIGH_PASS_HZ:
            raise InputError(
                f"--high-pass must be from 0 to {MAX_HIGH_PASS_HZ} Hz, not {self.high_pass_hz:g}. "
                "Give the lower edge of the recording's band, such as 0.5."
            )
        for name in ("rate_hz", "units_per_mv", "override_units_per_mv", "duration_s"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                option = name.removesuffix("_hz").removesuffix("_s").replace("_", "-")
                raise InputError(f"--{option} must be a positive number, not {value:g}.")

    def updated(self, reading: "Reading") -> "ReadOptions":
        """Return these options, with each that `reading` gives in place of its own."""
        given: dict[str, Any] = {key: value for key, value in reading.items() if value is not None}
        return replace(self, **given) if given else self


class Reading(TypedDict, total=False):
    """The keywords by which every function that reads recordings takes its `ReadOptions`."""

    rate_hz: float | None
    units_per_mv: float | None
    override_units_per_mv: float | None
    high_pass_hz: float | None
    channels: ChannelNames | None
    start_s: float | None
    duration_s: float | None
    array: str | None
    record: str | None


class Samples(Protocol):
    """One channel's values: an array, or something that reads each stretch from the file."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> Floats | Ints: ...


@dataclass(frozen=True, kw_only=True)
class Recording:
    """A signal and nothing else: no name, date or number that could identify a patient."""

    signal_mv: Floats  # (12, n_samples), in `LEADS` order. NaN in a gap or a missing lead.
    rate_hz: float
    # Channels such as V2-V1 that show what the standard leads do not, each (n_samples,).
    combinations_mv: dict[str, Floats] = field(default_factory=dict)
    flat_leads: tuple[str, ...] = ()  # Missing leads that the file has a channel for.
    left_out: tuple[str, ...] = ()  # The file's channels that are no lead, as "channel 13 (V4R)".
    assumed_order: tuple[str, ...] = ()  # What its rows were taken for, if nothing names them.
    is_order_doubtful: bool = False  # Whether they look more like other leads.
    high_pass_hz: float | None = None  # The highest cutoff that the file or the user states.
    is_on_torso: bool = False  # Whether the limb electrodes are, as MLII says.

    @property
    def seconds(self) -> float:
        return float(self.signal_mv.shape[1] / self.rate_hz)

    @property
    def leads(self) -> tuple[str, ...]:
        """The leads that are not missing."""
        starts_lost = np.asarray(np.isnan(self.signal_mv[:, :1]).all(axis=1)).tolist()
        rows = zip(LEADS, starts_lost, self.signal_mv, strict=True)
        return tuple(lead for lead, is_lost, mv in rows if not (is_lost and np.isnan(mv).all()))


def check_bytes(size: int, limit: int = MAX_FILE_BYTES) -> None:
    """Refuse contents that are too large, on disk or once expanded."""
    if size > limit:
        raise InputError(f"its contents are over the limit of {limit // MIB} MiB. {_CUT_IT}")


def check_size(n_samples: int, n_channels: int = 1) -> None:
    """Refuse a signal too large to hold, whether it is real or only claimed by a header."""
    if n_channels > MAX_CHANNELS:
        raise InputError(
            f"{n_channels:,} channels are over the limit of {MAX_CHANNELS}. Export the ECG alone."
        )
    if n_samples > MAX_SAMPLES:
        raise InputError(
            f"{n_samples:,} samples a lead are over the limit of {MAX_SAMPLES:,}. {_CUT_IT}"
        )


def check_length(n_samples: int, n_channels: int) -> None:
    """Refuse a signal that is too long at any rate, even to be read in pieces."""
    check_size(0, n_channels)
    if n_samples > MAX_HOURS * 3_600 * MAX_RATE_HZ:
        raise InputError(
            f"{n_samples:,} samples a lead are over the limit of {MAX_HOURS} hours. {_CUT_IT}"
        )


def check_rate(rate_hz: float) -> None:
    """Refuse a rate that no ECG has."""
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise InputError(
            f"a rate of {rate_hz:g} Hz is outside the limits of {MIN_RATE_HZ} to "
            f"{MAX_RATE_HZ:,} Hz. Give the rate in samples a second."
        )


def check_duration(n_samples: int, rate_hz: float) -> None:
    """Refuse a rate that no ECG has, or a recording too long to be expanded in memory."""
    check_rate(rate_hz)
    check_size(n_samples)
    if n_samples > MAX_SECONDS * rate_hz:
        raise InputError(
            f"{n_samples / rate_hz:,.0f} s is over the limit of {MAX_SECONDS:,} s. {_CUT_IT}"
        )
