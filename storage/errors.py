"""Errors that are told to the user in a sentence, without a traceback."""


class UsageError(ValueError):
    """The request cannot be met as it stands. The message names the cause and the fix."""


class StoreError(OSError):
    """The store could not be read or written. The message names the cause and the fix."""
