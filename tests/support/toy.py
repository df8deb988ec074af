"""Drives `toy_study` through the command line."""

import subprocess
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq

from leadwise import random_stream
from tests.support.stores import LEADWISE, leadwise, query

STUDY = Path(__file__).with_name("toy_study.py")


class Toy:
    def __init__(self, folder, environment=None, **settings):
        self.folder, self.store, self.environment = folder, folder / "store", environment
        self.settings = {"folder": folder, "n_items": 12, "n_values": 20_000} | settings
        (folder / "log").touch()

    @property
    def arguments(self):
        assignments = [f"--set={key}={value}" for key, value in self.settings.items()]
        return ["run", str(STUDY), "--store", str(self.store), *assignments]

    def run(self):
        return leadwise(*self.arguments, env=self.environment)

    def start(self):
        return subprocess.Popen([*LEADWISE, *self.arguments], env=self.environment)

    def started(self):
        """Return the items whose task began, once for each time that it did."""
        return [int(line.split()[0]) for line in (self.folder / "log").read_text().splitlines()]

    def committed(self):
        """Count how often each key's result was committed."""
        packs = (self.store / "packs").glob("*.parquet")
        return Counter(key for pack in packs for key in pq.read_table(pack)["key"].to_pylist())

    def assert_as_if_undisturbed(self):
        expected = [
            (
                item,
                random_stream(42, "draw", item)
                .random(self.settings["n_values"] if item % 2 else 10)
                .sum(),
            )
            for item in range(self.settings["n_items"])
        ]
        assert query(self.store, "SELECT item, total FROM totals ORDER BY item") == expected

    def assert_nothing_finished_twice(self):
        assert list(self.committed().values()) == [1] * 2 * self.settings["n_items"]

    def assert_resumes(self):
        finished = self.run()
        assert finished.returncode == 0, finished.stderr
        self.assert_as_if_undisturbed()
        self.assert_nothing_finished_twice()
