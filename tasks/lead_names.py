"""Leads as people type them, in an option or as a channel's label."""

import re
from collections.abc import Sequence
from unicodedata import normalize

from leadwise.tasks.errors import InputError
from leadwise.tasks.lead_vectors import lead_weights
from leadwise.tasks.leads import LEADS

MAX_TYPED_CHARACTERS = 1_000

_SPELLINGS = {lead.casefold(): lead for lead in LEADS}
_DASHES = str.maketrans("−–—‐×", "----*")
_NAME = re.compile(r"[a-z]+\d*")


def parse_leads(typed: str | Sequence[str]) -> tuple[str, ...]:
    """Return the leads of ``i, II, v2−V1`` or ``II+V1+V5``, each once and in the order given.

    A plus joins the leads of a set, as in the tables, unless there are weights:
    ``0.5*V1+0.5*V2`` is one lead. A difference that reads as a range needs brackets: ``(V1-V6)``.
    """
    text = typed if isinstance(typed, str) else ",".join(typed)
    if len(text) > MAX_TYPED_CHARACTERS:
        raise InputError(f"The leads take over {MAX_TYPED_CHARACTERS:,} characters. Name fewer.")
    # A sign with a space on one side only starts a lead, as in "I -aVR II".
    tight = re.sub(r" ?([*+]) ?| (-) ", r"\1\2", " ".join(_plain(text).split()))
    items = re.findall(r"[^,; ]+", re.sub(r"\bleads? ", "", tight))
    leads = [lead for item in items for lead in ([item] if "*" in item else item.split("+"))]
    if not any(leads):
        raise InputError("No lead is named. Give some such as I,II,V2.")
    for lead in leads:
        _refuse_range(lead)
    return tuple(dict.fromkeys(spell_lead(lead.strip("()")) for lead in leads if lead))


def _refuse_range(lead: str) -> None:
    ends = re.fullmatch(r"v([1-6])-v([1-6])", lead)
    if ends and len(between := range(int(ends[1]), int(ends[2]) + 1)) > 2:
        raise InputError(
            f"{lead.upper()} could be a range or a difference. For the range, write "
            f"{','.join(f'V{n}' for n in between)}. For the difference, write '({lead.upper()})'."
        )


def spell_lead(typed: str) -> str:
    """Return one lead in its usual spelling: ``V2-V1`` for ``v2 − v1``."""
    plain = "".join(_plain(typed).split())
    lead = _NAME.sub(lambda name: _SPELLINGS.get(name[0], name[0].upper()), plain)
    lead_weights(lead)  # It refuses what is no lead.
    return lead.removeprefix("+")


def _plain(text: str) -> str:
    return normalize("NFKC", text).casefold().translate(_DASHES)
