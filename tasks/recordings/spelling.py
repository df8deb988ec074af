"""The many ways in which files spell a lead or a unit."""

import re
from functools import lru_cache
from unicodedata import normalize

from leadwise.tasks.errors import InputError
from leadwise.tasks.lead_names import spell_lead
from leadwise.tasks.leads import LEADS

_LEADS = {lead.casefold(): lead for lead in LEADS}
_LEADS |= {"di": "I", "dii": "II", "diii": "III"}  # As in French, Italian and Spanish.
_PREFIX = r"(?:(?:mdc|ecg|ekg|lead)[_.:-]*)*"
_LEAD_LABEL = re.compile(
    rf"{_PREFIX}(?P<lead>[a-z]+?[1-6]?)"
    r"(?:[_.-]*(?:ecg|lead|ref))?(?:\((?:einthoven|goldberger|wilson)\))?"
)
# In "ECG -aVR", as Cabrera's order has it, the dash is a sign.
_INVERTED_AVR = re.compile(r"\s[-−]aVR", re.IGNORECASE)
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
    return _LEADS.get(match["lead"]) if match and not _INVERTED_AVR.search(label) else None


@lru_cache(maxsize=1024)
def named_lead(label: str) -> str | None:
    """Return a label's standard lead, or its combination such as ``V2-V1``, or else None."""
    if _INVERTED_AVR.search(label):
        return "-aVR"
    try:
        return standard_lead(label) or spell_lead(re.sub(f"^{_PREFIX}", "", _plain(label)))
    except InputError:
        return None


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
