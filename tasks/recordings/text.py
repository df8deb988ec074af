"""Bytes into text."""

from bs4 import UnicodeDammit


def decode(data: bytes) -> str:
    """Return a file's text: as its BOM says, or else as UTF-8, or else as Windows-1252."""
    if not data:  # The library would log a false warning.
        return ""
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
