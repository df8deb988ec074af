"""Bytes into text."""

from charset_normalizer import from_bytes

from leadwise.tasks.errors import InputError

# In order of trust. The library's own ranking takes some valid UTF-8 for Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decode(data: bytes) -> str:
    """Return the text of a file saved as UTF-8, UTF-16 or Windows-1252, without its BOM."""
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    if not readings:
        raise InputError("it is not text in a known encoding. Save it as UTF-8.")
    return str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))
