"""Bytes into text."""

from charset_normalizer import from_bytes

from leadwise.tasks.errors import InputError


def decode(data: bytes) -> str:
    """Return the text of a file saved as UTF-8, UTF-16 or Windows-1252, without its BOM."""
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if text is None:
        raise InputError("it is not text in a known encoding. Save it as UTF-8.")
    return str(text)
