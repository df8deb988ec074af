"""Many small items as one call, so that the driver plans a cohort in blocks and not by record.

A key covers this module wherever a block is taken, so it imports nothing of ours.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Generic, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

USUAL_ITEMS = 64


@dataclass(frozen=True, kw_only=True)
class Block(Generic[Value]):
    """A function's value for each of some items."""

    keys: tuple[str, ...]  # Of each item's contents and files, by which its value is reused.
    values: tuple[Value, ...]


@dataclass(frozen=True, kw_only=True)
class BlockSpan(Generic[Value]):
    """The values of consecutive items, within the blocks that hold them."""

    blocks: Sequence[Block[Value]]
    start: int
    stop: int

    def __iter__(self) -> Iterator[Value]:
        values = chain.from_iterable(block.values for block in self.blocks)
        return islice(values, self.start, self.stop)


def cut_into_blocks(items: Iterable[tuple[str, Item, float]]) -> Iterator[tuple[str, list[Item]]]:
    """Yield each block's name and items, given each item with its name and its share of a block.

    Whether an item starts a block depends on that item alone, so a new one changes no other block.
    """
    block_name, block = "", list[Item]()
    for name, item, share in items:
        draw = zlib.crc32(name.encode(errors="surrogatepass")) / 2**32
        if block and draw < max(share, 1 / USUAL_ITEMS):
            yield block_name, block
            block = []
        block_name = block_name if block else name
        block.append(item)
    if block:
        yield block_name, block


def in_blocks(by_name: Mapping[str, Item], size: int = 256) -> list[dict[str, Item]]:
    """Split a mapping in its order, for a task that treats many items at once. Empty gives none."""
    pairs = list(by_name.items())
    return [dict(pairs[start : start + size]) for start in range(0, len(pairs), size)]


def fill_block(
    compute: Callable[[Item], Value],
    items: Sequence[Item],
    keys: Sequence[str],
    earlier: Block[Value] | None,
) -> Block[Value]:
    """Return the block for some items, and compute only those that its earlier form lacks."""
    known = dict(zip(earlier.keys, earlier.values, strict=True)) if earlier else {}
    for key, item in zip(keys, items, strict=True):
        if key not in known:
            try:
                known[key] = compute(item)
            except Exception as error:
                error.add_note(f"The item was {item!r:.400}.")
                raise
    return Block(keys=tuple(keys), values=tuple(known[key] for key in keys))
