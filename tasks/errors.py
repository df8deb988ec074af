"""The error that users can mend themselves."""


class InputError(ValueError):
    """A file, folder or value is unusable. The message names the cause and the fix."""
