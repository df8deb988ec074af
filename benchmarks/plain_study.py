"""A study that fills a store quickly, for `commands`: ten rows for each task."""

from dataclasses import dataclass

import leadwise

_TASKS_IN_A_SHARD = 2_000


@dataclass(frozen=True)
class Settings:
    n_tasks: int = 500


@dataclass(frozen=True)
class Score:
    record_id: str
    seed: int
    label: str
    score: float


@leadwise.task
def name(number: int) -> str:
    return f"record {number}"


@leadwise.task(table="scores")
def score(names: list[str]) -> list[Score]:
    rng = leadwise.random_stream(42, names[0])
    return [
        Score(name, seed, "ABCD"[seed % 4], value)
        for name in names
        for seed, value in enumerate(rng.random(10))
    ]


def study(settings: Settings) -> list[object]:
    numbers = range(settings.n_tasks)
    return [
        score(name.map(numbers[start : start + _TASKS_IN_A_SHARD]))
        for start in numbers[::_TASKS_IN_A_SHARD]
    ]
