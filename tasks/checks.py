"""The check that settings share."""

from typing import Any

from leadwise.tasks.errors import InputError


def require_positive(settings: Any, *, may_be_zero: tuple[str, ...] = ()) -> None:
    """Refuse a dataclass with an empty tuple, or with a number that is not above zero."""
    for name, value in vars(settings).items():
        if value == ():
            raise InputError(f"{name} is empty. List one value at least.")
        for number in value if isinstance(value, tuple) else (value,):
            if type(number) not in (int, float) or number > 0:
                continue
            if name not in may_be_zero:
                raise InputError(f"{name} is {value}. Make it more than 0.")
            if number != 0:
                raise InputError(f"{name} is {value}. Make it 0 or more.")
