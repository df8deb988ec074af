"""The public cohorts on which the shipped model is trained and scored."""

import csv
import functools
from dataclasses import dataclass, replace
from pathlib import Path

from leadwise.jobs.studies.core.parts import Core
from leadwise.jobs.studies.core.shards import Shard, shard_cohort
from leadwise.jobs.studies.core.tracings import Traced, trace_sources, unpack_tracings
from leadwise.orchestrator.blocks import in_blocks
from leadwise.orchestrator.task import Call, step
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.cohorts.cohort import Cohort, CohortSettings, Record
from leadwise.tasks.io.cohorts.open import open_cohort
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.terms import Split

# The cohorts' subfolders.
PTBXL, CHAPMAN, RDB, LUDB, HANDHELDS = "ptbxl-large", "chapman-large", "rdb", "ludb", "cinc2017"

_READING = {
    # Its headers scale each lead to 1 mV, and its counts are µV.
    LUDB: CohortSettings(override_units_per_mv=1000),
    HANDHELDS: CohortSettings(channels=("I",)),
}
_QUICK_RECORDS = 60


@dataclass(frozen=True)
class PublicData:
    """A folder with a cohort in each subfolder, and tables of reference values in `reference`."""

    folder: Path
    core: Core  # On PTB-XL. It holds the size and the seeds.

    def cohort(self, name: str) -> Cohort:
        return _open(self._existing(name))

    def sources(self, name: str) -> dict[str, RecordingSource]:
        """Return a cohort's recordings by id. At the quick size there are only a few."""
        sources = list(self.cohort(name).sources.items())
        every = max(1, len(sources) // _QUICK_RECORDS) if self.core.size == "quick" else 1
        return dict(sources[::every])

    def records(self, name: str) -> list[Record]:
        """Return the records of those recordings."""
        sources = self.sources(name)
        return [record for record in self.cohort(name).records if record.record_id in sources]

    def tracings(self, name: str, leads: tuple[str, ...] | None = None) -> list[Call[Traced]]:
        """Return their tracings, in blocks."""
        return [step(trace_sources)(block, leads) for block in in_blocks(self.sources(name))]

    def ptbxl_tracings(self, *splits: Split) -> list[Call[Traced]]:
        """Return those of some of PTB-XL's splits, from the calls that `core` makes anyway."""
        unpack = step(unpack_tracings, is_copy=True)
        shards = (shard for shard in self._ptbxl_shards if shard.split in splits)
        return [unpack(s.tracings, [record.record_id for record in s.records]) for s in shards]

    def reference(self, name: str) -> list[dict[str, str]]:
        """Return a table's rows."""
        return _read_table(self._existing(f"reference/{name}.csv"))

    def reference_column(self, name: str, column: str) -> dict[str, str]:
        """Return one of a table's columns, by record."""
        return {row["record"]: row[column] for row in self.reference(name)}

    @functools.cached_property
    def _ptbxl_shards(self) -> tuple[Shard, ...]:
        """These are not `core.shards`, which need the checks that are yet to be trained."""
        cohort = replace(self.cohort(PTBXL), records=tuple(self.records(PTBXL)))
        return shard_cohort(cohort, self.core.settings.beats).shards

    def _existing(self, name: str) -> Path:
        if not (path := self.folder / name).exists():
            raise InputError(f"{self.folder} has no {name}. The model card lists what it needs.")
        return path


@functools.cache
def _open(folder: Path) -> Cohort:
    return open_cohort(folder, _READING.get(folder.name, CohortSettings()))


@functools.cache
def _read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
