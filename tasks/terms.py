"""Words that every study shares."""

from typing import Literal

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")

Protocol = Literal["default", "published"]
Size = Literal["full", "quick"]
