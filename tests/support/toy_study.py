"""A user's study that logs each task that it starts, and can be held at a gate."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import leadwise


@dataclass(frozen=True)
class Settings:
    folder: str = ""  # Holds `log`, and the files that steer the tasks.
    n_items: int = 12
    n_values: int = 20_000
    seconds: float = 0.0


@dataclass(frozen=True)
class Total:
    item: int
    total: float


@leadwise.task
def draw(item: int, settings: Settings):
    folder = Path(settings.folder)
    with (folder / "log").open("a") as log:
        print(item, os.getpid(), file=log)
    time.sleep(settings.seconds)
    give_up = time.monotonic() + 300  # A test that fails leaves its gate shut.
    while (folder / f"hold-{item}").exists() and time.monotonic() < give_up:
        time.sleep(0.02)
    if (folder / f"raise-{item}").exists():
        raise ValueError("told to")
    return leadwise.random_stream(42, "draw", item).random(settings.n_values if item % 2 else 10)


@leadwise.task(table="totals")
def add_up(item: int, values) -> Total:
    return Total(item, np.sum(values))


def study(settings: Settings):
    return [add_up(item, draw(item, settings)) for item in range(settings.n_items)]
