"""Words for a terminal, which no user's text may steer."""

import sys


def printable(text: str) -> str:
    """Return text with its control characters spelt out."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def tell(text: str) -> None:
    """Say one line on stderr, beside a command's own output."""
    print(printable(text), file=sys.stderr, flush=True)
