"""The many ways in which files spell a lead or a unit."""

import re
from functools import lru_cache
from unicodedata import normalize

from leadwise.tasks.leads import LEADS

_LEADS = {lead.casefold(): lead for lead in LEADS}
_LEADS |= {"di": "I", "dii": "II", "diii": "III"}  # As in French, Italian and Spanish.
_LEAD_LABEL = re.compile(
    r"(?:(?:mdc|ecg|ekg|lead)[_.:-]*)*(?P<lead>[a-z]+?[1-6]?)"
    r"(?:[_.-]*(?:ecg|lead|ref))?(?:\((?:einthoven|goldberger|wilson)\))?"
)
_LONGEST_LABEL = 100

# Keys are case-folded, which turns the micro sign into the Greek letter.
_UNITS_PER_MV = {
    **dict.fromkeys(["v", "volt"], 1e-3),
    **dict.fromkeys(["mv", "millivolt"], 1.0),
    **dict.fromkeys(["uv", "μv", "mcv", "microvolt"], 1e3),
    **dict.fromkeys(["nv", "nanovolt"], 1e6),
}
_UNITS_PER_SECOND = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "millisecond", "milliseconds"], 1e3),
    **dict.fromkeys(["us", "μs", "microsecond", "microseconds"], 1e6),
}


def standard_lead(label: str) -> str | None:
    """Return the standard name for a label such as ``ECG AVR``, or None for any other channel."""
    match = _LEAD_LABEL.fullmatch(_plain(label))
    return _LEADS.get(match["lead"]) if match else None


def units_per_mv(unit: str) -> float | None:
    """Return how many of a unit make 1 mV, or None if it is not a voltage."""
    return _UNITS_PER_MV.get(_plain(unit).removesuffix("s"))


def units_per_second(unit: str) -> float | None:
    """Return how many of a unit make 1 s, or None if it is not a time."""
    return _UNITS_PER_SECOND.get(_plain(unit))


@lru_cache(maxsize=1024)
def _plain(text: str) -> str:
    """Drop case and spaces, and spell full-width letters and Roman numerals in the usual way."""
    return "".join(normalize("NFKC", text[:_LONGEST_LABEL]).casefold().split())
