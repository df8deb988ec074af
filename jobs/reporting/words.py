"""Numbers, lists and names, as a reader sees them."""

import functools
import math
import re
from collections.abc import Iterable, Sequence

MISSING = "–"

_LONGEST_SLUG = 80
_MOST_NAMED = 5
_LEADS = ("I", "II", "III", "aVR", "aVL", "aVF")
_SPELLINGS = {
    **{word.lower(): word for word in ("AUROC", "NRMSE", "RMSE", "QRS", "QT", "QTc", "PR", "ST")},
    **{
        word.lower(): word for word in ("CRB", "SD", "mV", "Hz", "F1", "APD", "RR", "AV", "XGBoost")
    },
}


@functools.lru_cache(maxsize=65_536)  # Each format writes each cell, and the page several times.
def number(value: float | None, *, like: float | None = None) -> str:
    """Write a number to about three significant digits, or to the decimals that suit `like`."""
    if value is None or math.isnan(value):
        return MISSING
    size = abs(value if like is None else like)
    if size >= 1e7 or 0 < size < 1e-4:
        text = f"{value:z.2g}"
    elif like is None and value == round(value):
        text = f"{value:z,.0f}"
    else:
        decimals = 3 + (0 < size < 0.01) - sum(size >= step for step in (1.0001, 10, 1000))
        text = f"{value:z,.{decimals}f}"
    return f"−{text[1:]}" if text.startswith("-") else text


def percent(share: float | None) -> str:
    if share is None or math.isnan(share):
        return MISSING
    # A few cases must not be rounded to none, nor all but a few to all.
    to_end = min(share, 1 - share)
    decimals = sum(1e-9 < to_end < limit for limit in (0.1, 5e-4, 5e-5))
    return f"{share:.{decimals}%}"


def count(n: float, noun: str) -> str:
    return f"{n:,.0f} {noun}{'' if n == 1 else 's'}"


def clock(time_s: float) -> str:
    """Write a time into a recording as 0:30, or as 1:05:30."""
    minutes, seconds = divmod(round(time_s), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def listed(things: Iterable[object]) -> str:
    """Return "a, b and c"."""
    names = [str(thing) for thing in things]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def some(names: Sequence[str]) -> str:
    """Return a list in words, which ends in "and 7 more" if it is long."""
    rest = len(names) - _MOST_NAMED
    return listed(names if rest < 2 else [*names[:_MOST_NAMED], f"{rest} more"])


def spell(name: str) -> str:
    """Return one of our snake_case names as words: "median_nrmse" gives "median NRMSE"."""
    words = " ".join(_SPELLINGS.get(word, word) for word in name.rstrip("_").split("_"))
    return re.sub(r"\b[ptu](?= (wave|dipole))", lambda letter: letter[0].upper(), words)


def slug(text: str) -> str:
    """Return a name that is safe in a path or a link, whatever the text."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:_LONGEST_SLUG].strip("-") or "unnamed"


def capitalised(text: str) -> str:
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]  # Not mV or aVR.


@functools.lru_cache(maxsize=4096)
def natural(value: object) -> tuple[bool, list[tuple[float, str]]]:
    """Return a sorting key under which 2 precedes 10, aVR precedes V1, and None comes last."""
    if isinstance(value, int | float):
        return False, [(value, "")]
    if value in _LEADS:
        return False, [(_LEADS.index(str(value)), "")]
    pieces = re.findall(r"([0-9]+(?:\.[0-9]+)?)|([^0-9]+)", str(value))
    return value is None, [(float(digits or "inf"), text.casefold()) for digits, text in pieces]
