"""Which lead each channel of a file is: by its label, by its place, or as the user says."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

from leadwise.tasks.errors import InputError
from leadwise.tasks.io.recording import ReadOptions, Recording
from leadwise.tasks.leads.names import LEFT_OUT, spell_lead
from leadwise.tasks.leads.standard import INDEPENDENT_LEADS, LEADS

# A channel's label: "" if it has none, and None for a column that is no signal, such as time.
Label = str | None

# What channels without names are taken to be, by their number.
LEAD_ORDERS = {len(leads): leads for leads in (LEADS, INDEPENDENT_LEADS)}

NO_SAMPLES = "it holds no signal. Export the recording again."

_LEADS = {lead.casefold(): lead for lead in LEADS}
_LEADS |= {"di": "I", "dii": "II", "diii": "III"}  # As in French, Italian and Spanish.
_PREFIX = r"(?:(?:mdc|ecg|ekg|lead)[_.:-]*)*"
_LEAD_LABEL = re.compile(
    rf"{_PREFIX}(?P<lead>[a-z]+?[1-6]?)"
    r"(?:[_.-]*(?:ecg|lead|ref))?(?:\((?:einthoven|goldberger|wilson)\))?"
)
# In "ECG -aVR", as Cabrera's order has it, the dash is a sign.
_INVERTED_AVR = re.compile(r"\s[-−]aVR", re.IGNORECASE)
_TORSO_LABEL = re.compile(rf"{_PREFIX}mli{{1,3}}")
_LONGEST_LABEL = 100
# Any other label may hold a name or a number that identifies the patient, and is never shown.
_HARMLESS = re.compile(
    r"(?:ecg|ekg|eeg|emg|eog|eda|ch|channel|lead|signal|a)_?\d{0,2}|v\dr?|v?[xyz]|voltage"
    r"|resp|pleth|ppg|spo2|abp|art|bp|cvp|pap"
)
# `--leads` may name such a channel, if it is alone.
_BARE_ECG = re.compile(r"(?:ecg|ekg|ch|channel|lead|signal|voltage)_?[01]?")
_MOST_SHOWN = 6
_CODE_RUNS = {
    1: "I II V1 V2 V3 V4 V5 V6 V7 V2R V3R V4R V5R V6R V7R X Y Z CC5 CM5",
    61: "III aVR aVL aVF -aVR V8 V9 V8R V9R",
    92: "MCL1 MCL2 MCL3 MCL4 MCL5 MCL6",
}
_CODED = {
    n: label for first, run in _CODE_RUNS.items() for n, label in enumerate(run.split(), first)
}


def coded_label(code: int) -> str:
    """Return the label of a lead's number in SCP-ECG, or in DICOM's SCPECG and MDC schemes."""
    return _CODED.get(code, f"code {code}")


@lru_cache(maxsize=1024)
def plain_label(text: str) -> str:
    """Drop case and spaces, and spell full-width letters and Roman numerals in the usual way."""
    return "".join(normalize("NFKC", text[:_LONGEST_LABEL]).casefold().split())


@lru_cache(maxsize=1024)
def named_lead(label: str) -> str | None:
    """Return the lead that a label such as ``ECG AVR``, ``MLII`` or ``V5-RA`` means, or None."""
    if _INVERTED_AVR.search(label):
        return "-aVR"
    plain = plain_label(label)
    if (match := _LEAD_LABEL.fullmatch(plain)) and match["lead"] in _LEADS:
        return _LEADS[match["lead"]]
    try:
        return spell_lead(re.sub(f"^{_PREFIX}", "", plain))
    except InputError:
        return None


class Naming(NamedTuple):
    """What a file's channels are taken to be."""

    leads: tuple[str | None, ...]  # One for each channel; None if it is left out.
    left_out: tuple[str, ...]  # Words for each signal that has no lead.
    is_order_assumed: bool  # Whether neither the file nor the user names the channels.
    is_on_torso: bool  # Whether a name such as MLII puts the limb electrodes there.


def name_channels(labels: Sequence[Label], options: ReadOptions) -> Naming:
    """Say which lead each channel is.

    Raises:
        InputError: If no channel is a lead, two are the same one, or `--channel` does not fit.
    """
    return _naming(tuple(labels), options)


@lru_cache(maxsize=64)  # A cohort's files have the same few labels.
def _naming(labels: tuple[Label, ...], options: ReadOptions) -> Naming:
    leads = _leads(labels, options)
    names = [each.rpartition("=")[2] for each in options.channels] or labels
    return Naming(
        leads=tuple(leads),
        left_out=_left_out(labels, leads),
        is_order_assumed=_is_order_assumed(labels, options),
        is_on_torso=any(_TORSO_LABEL.fullmatch(plain_label(name)) for name in names if name),
    )


def _leads(labels: Sequence[Label], options: ReadOptions) -> list[str | None]:
    signals = [at for at, label in enumerate(labels) if label is not None]
    if not signals:
        raise InputError(NO_SAMPLES)
    own = [named_lead(label) if label else None for label in labels]
    if any("=" in each for each in options.channels):
        leads = _by_pairs(labels, own, options.channels)
    elif order := _order(labels, len(signals), options):
        in_order = dict(zip(signals, order, strict=True))
        leads = [in_order.get(at) for at in range(len(labels))]
    else:
        leads = own
    leads = [None if lead == LEFT_OUT else lead for lead in leads]
    named = [lead for lead in leads if lead]
    if not named:
        raise InputError(_unnamed(labels, signals))
    if len(set(named)) < len(named):
        twice = next(lead for lead in named if named.count(lead) > 1)
        raise InputError(
            f"two channels are named {twice}. Choose one by its place, "
            f"as in --channel {leads.index(twice) + 1}={twice}."
        )
    return leads


def _is_order_assumed(labels: Sequence[Label], options: ReadOptions) -> bool:
    return not (any(labels) or options.channels or len(options.leads) == labels.count(""))


def _order(labels: Sequence[Label], n_signals: int, options: ReadOptions) -> tuple[str, ...]:
    """Return a lead for each signal, or none if the file's labels are to decide."""
    if options.channels and len(options.channels) != n_signals:
        raise InputError(
            f"--channel names {len(options.channels)}, but the file has {n_signals} "
            f"channel{'s' * (n_signals > 1)}. Name each in order, with {LEFT_OUT} for one to leave "
            f"out, or give pairs such as --channel {labels.count(None) + n_signals}=II."
        )
    if _is_order_assumed(labels, options):
        return LEAD_ORDERS.get(n_signals, ())
    is_bare = n_signals == len(options.leads) == 1 and any(map(_is_bare_ecg, labels))
    return options.channels or (options.leads if is_bare or not any(labels) else ())


def _is_bare_ecg(label: Label) -> bool:
    return bool(label and _BARE_ECG.fullmatch(plain_label(label)))


def _by_pairs(
    labels: Sequence[Label], own: Sequence[str | None], pairs: Sequence[str]
) -> list[str | None]:
    """A channel that no pair names keeps its own lead, unless a pair gives that to another."""
    given: dict[int, str] = {}
    for pair in pairs:
        key, _, lead = pair.rpartition("=")
        at = _place(key, labels, own)
        # In a folder, some files may have the lead under its own name already.
        if at is None and lead not in (*own, LEFT_OUT):
            held = _some(_left_out(labels, [None] * len(labels)))
            raise InputError(
                f"no channel is named or numbered as the one that --channel makes {lead}. "
                f"It has {held}."
            )
        if at is not None and given.setdefault(at, lead) != lead:
            raise InputError(
                f"--channel makes channel {at + 1} both {given[at]} and {lead}. Keep one."
            )
    taken = set(given.values())
    return [given.get(at, None if lead in taken else lead) for at, lead in enumerate(own)]


def _place(key: str, labels: Sequence[Label], own: Sequence[str | None]) -> int | None:
    """Return the index of the channel that one side of a pair means."""
    plain, lead = plain_label(key), named_lead(key)
    found = [at for at, label in enumerate(labels) if label and plain_label(label) == plain]
    found = found or [at for at, each in enumerate(own) if lead and each == lead]
    if plain.isdecimal() and 0 < int(plain) <= len(labels) and labels[int(plain) - 1] is not None:
        found = sorted({*found, int(plain) - 1})
    if len(found) > 1:
        raise InputError(
            f"a pair in --channel could mean channel {found[0] + 1} or channel {found[1] + 1}. "
            f"Name each channel in order instead, with {LEFT_OUT} for one to leave out."
        )
    return found[0] if found else None


def _unnamed(labels: Sequence[Label], signals: Sequence[int]) -> str:
    if len(signals) == 1:
        return (
            "its one channel is not named as a lead. Say which it is, as in --channel II, or "
            "--channel I for a watch or a handheld."
        )
    in_order = ",".join(("I", "II", "V2")[: len(signals)]) + ",..." * (len(signals) > 3)
    return (
        f"none of its {len(signals)} channels is named as a lead. Name them in order, as in "
        f"--channel {in_order}, or by place, as in --channel {signals[-1] + 1}=II."
    )


def _described(at: int, label: Label) -> str:
    """Return words such as ``channel 13 (V4R)``, with the label only if it is a common one."""
    plain = plain_label(label or "")
    shown = plain.upper() if _HARMLESS.fullmatch(plain) else named_lead(plain)
    return f"channel {at + 1} ({shown})" if shown else f"channel {at + 1}"


def _some(channels: Sequence[str]) -> str:
    n_more = len(channels[_MOST_SHOWN:])
    return ", ".join(channels[:_MOST_SHOWN]) + f" and {n_more} more" * bool(n_more)


def _left_out(labels: Sequence[Label], leads: Sequence[str | None]) -> tuple[str, ...]:
    return tuple(
        _described(at, label)
        for at, (label, lead) in enumerate(zip(labels, leads, strict=True))
        if label is not None and lead is None
    )


def about_left_out(channels: Sequence[str]) -> list[str]:
    """Return a sentence on the channels that `Naming.left_out` describes, if there are any."""
    verb = "was" if len(channels) == 1 else "were"
    sentence = f"{_some(channels)} {verb} left out. --channel says which lead a channel is."
    return [sentence] if channels else []


def about_order(leads: Sequence[str]) -> list[str]:
    """Return a sentence on the order that was assumed, if one was."""
    sentence = (
        f"Nothing names the {len(leads)} channels, so they were taken to be {', '.join(leads)}, "
        "in that order. If they are not, name them with --channel."
    )
    return [sentence] if leads else []


def about_channels(recording: Recording) -> list[str]:
    """Return what the user should know of how a recording's channels became leads."""
    return [*about_order(recording.assumed_order), *about_left_out(recording.left_out)]
