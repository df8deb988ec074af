"""From a study, a cohort and what the user set, to a run."""

import gc
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Unpack

from leadwise.jobs import settings as tree
from leadwise.jobs.devices import PROFILES, open_devices
from leadwise.jobs.study import Study, blame, find_study
from leadwise.orchestrator.compact import CompactTexts
from leadwise.orchestrator.errors import RunFailedError
from leadwise.orchestrator.files import FileDigests
from leadwise.orchestrator.graph import Graph
from leadwise.orchestrator.hashing import hash_on_workers
from leadwise.orchestrator.memory import rare_collections
from leadwise.orchestrator.resources import ResourceSettings, refuse_unknown_tasks
from leadwise.orchestrator.run import (
    Outcome,
    RunOptions,
    preview,
    refuse_temporary_store,
    run_graph,
)
from leadwise.orchestrator.terminal import tell
from leadwise.storage.runs import RunLabel
from leadwise.storage.store import DEFAULT_STORE, Store, UsageError, digest_of_lines
from leadwise.storage.task_log import TaskRun
from leadwise.tasks.devices.device import DeviceProperties
from leadwise.tasks.errors import refuse_urls
from leadwise.tasks.io.cohorts.cohort import (
    Cohort,
    CohortSettings,
    cohort_settings,
    refuse_idle_label_map,
)
from leadwise.tasks.io.cohorts.listing import file_names
from leadwise.tasks.io.cohorts.open import open_cohort
from leadwise.tasks.io.recording import Reading, ReadOptions
from leadwise.tasks.terms import Protocol, Size

_MANY_RECORDS = 20_000  # Fewer are not worth a search for garbage.


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """The settings of every study."""

    protocol: Annotated[Protocol, "`default` is our method, and `published` the source's"] = (
        "default"
    )
    size: Annotated[Size, "`full`, or `quick` for minutes on two cores"] = "full"
    resources: ResourceSettings = field(default_factory=ResourceSettings)


@dataclass(frozen=True, kw_only=True)
class _OfCohort:
    cohort: CohortSettings


@dataclass(frozen=True, kw_only=True)
class _OfExternals:
    external: CohortSettings


@rare_collections()
def run(
    study: str | Path | Callable[..., object],
    *,
    cohort: str | Path | None = None,
    externals: Sequence[str | Path] = (),
    devices: str | Path | Sequence[str | Path] = (),
    store: str | Path = DEFAULT_STORE,
    settings: Mapping[str, object] | None = None,
    sweep: Mapping[str, Sequence[object]] | None = None,
    force: str | Sequence[str] = (),
    debug: bool = False,
    **reading: Unpack[Reading],
) -> Outcome:
    """Run a study, as `leadwise run` does.

    Args:
        study: One of ours by name, a `.py` file, or a function that returns calls.
        cohort: A folder of recordings or a manifest, here or at an ``s3://`` URL.
        devices: Device files, or the names of shipped profiles, such as ``watch``.
        settings: Values by key, such as ``{"size": "quick", "seeds": [42]}``.
        sweep: Lists of values by key. Their grid is one run.
        force: The names of tasks to compute again, though the store has their results.
        debug: Run the tasks in this process, one at a time, so that `breakpoint()` works.
        reading: How to read the files, as in `ReadOptions`: `rate_hz`, `units_per_mv`,
            `override_units_per_mv`, `high_pass_hz`, `channels`, `start_s`, `duration_s`, `array`
            and `record`.

    Raises:
        RunFailedError: If a task failed, once all that did not depend on it has finished.
    """
    refuse_urls(store)
    launch = Launch(
        find_study(study),
        cohort=cohort,
        externals=externals,
        devices=[devices] if isinstance(devices, str | Path) else devices,
        store=Path(store),
        overrides=with_reading(tree.from_dotted(settings or {}), reading, externals),
        sweep=sweep or {},
        force=[force] if isinstance(force, str) else force,
    )
    outcome = launch.run(debug=debug)
    if outcome.run.status == "failed":
        raise RunFailedError(outcome)
    return outcome


def with_reading(
    overrides: tree.Overrides, reading: Reading, externals: Sequence[object]
) -> tree.Overrides:
    """Add how to read the files. Of that, only what fills gaps holds for external cohorts too."""
    options = ReadOptions().updated(reading)
    given = {name: getattr(options, name) for name, value in reading.items() if value is not None}
    gaps = given.keys() & {"rate_hz", "units_per_mv"} if externals else set()
    external: tree.Overrides = {("external", name): given[name] for name in gaps}
    return external | overrides | {("cohort", name): value for name, value in given.items()}


def settings_of(study: Study, overrides: tree.Overrides) -> dict[str, Any]:
    """Return the study's settings, by the parameter that each part serves."""
    shared = {key: value for key, value in overrides.items() if key[0] in ("protocol", "size")}
    common = tree.replaced(RunSettings(), shared)
    protocol, size = common.protocol, common.size
    roots: dict[str, Any] = {"run": common}
    if study.needs & {"cohort", "core"}:
        roots["cohort"] = _OfCohort(cohort=cohort_settings(protocol, size))
    if "externals" in study.needs:
        roots["externals"] = _OfExternals(external=cohort_settings(protocol, size))
    if "core" in study.needs:
        from leadwise.jobs.studies.core.parts import core_settings  # It brings PyTorch.

        roots["core"] = core_settings(protocol, size)
    if "devices" in study.needs:
        roots["devices"] = DeviceProperties()
    if "settings" in study.needs:
        roots["settings"] = study.default_settings(protocol, size)
    return dict(zip(roots, tree.apply(list(roots.values()), overrides), strict=True))


class Launch:
    """A study whose settings are checked and whose graph is laid out. Nothing is written yet."""

    def __init__(
        self,
        study: Study,
        *,
        cohort: str | Path | None,
        externals: Sequence[str | Path],
        store: Path,
        overrides: tree.Overrides,
        sweep: Mapping[str, Sequence[object]],
        force: Sequence[str] = (),
        devices: Sequence[str | Path] = (),
    ) -> None:
        refuse_temporary_store(store)
        _check_request(study, cohort, externals, sweep)
        refuse_urls(*devices)
        _check_devices(study, devices)
        self._device_names = devices
        self._study, self._cohort_path, self._external_paths = study, cohort, externals
        self._store = Store.open(store) if Store(store).exists else Store(store)
        self._files = FileDigests(self._store)
        self._points = tree.grid(sweep)
        self._cohorts: dict[tuple[str | Path, str], Cohort] = {}
        with blame(study.file):
            self._settings: dict[str | None, dict[str, Any]] = {
                name: settings_of(study, overrides | tree.from_dotted(point))
                for name, point in self._points.items()
            } or {None: settings_of(study, overrides)}
            self._first = next(iter(self._settings.values()))
            self._graph = Graph({name: self._lay_out(s) for name, s in self._settings.items()})
        names = {task.name for task in self._graph.tasks}
        refuse_unknown_tasks(self._first["run"].resources.tasks, names, "resources.tasks")
        refuse_unknown_tasks(force, names, "--force")
        self._force = force

    def preview(self) -> list[TaskRun]:
        return preview(self._graph, self._store, self._files, self._force)

    def run(self, *, debug: bool = False) -> Outcome:
        store = Store.create(self._store.folder)
        options = RunOptions(self._first["run"].resources, self._force, debug)
        label, files = self._label(), self._release_cohorts()
        hash_on_workers(self._graph, store, self._files, options)
        if self._cohort_path:
            lines = (self._files.identity(each) if each[0] == os.sep else each for each in files)
            label = replace(label, cohort_digest=digest_of_lines(lines))
        return run_graph(self._graph, store, label, options, self._files)

    def _lay_out(self, settings: dict[str, Any]) -> object:
        offered: dict[str, Any] = {"settings": settings.get("settings")}
        if "devices" in settings:
            offered["devices"] = open_devices(self._device_names, settings["devices"])
        if self._cohort_path:
            offered["cohort"] = self._open(self._cohort_path, settings["cohort"].cohort)
            refuse_idle_label_map([offered["cohort"]])
        if "core" in settings:
            from leadwise.jobs.studies.core.parts import Core

            protocol, size = settings["run"].protocol, settings["run"].size
            as_given = settings["cohort"].cohort == cohort_settings(protocol, size)
            offered["core"] = Core(offered["cohort"], settings["core"], protocol, size, as_given)
        if "externals" in settings:
            external = settings["externals"].external
            offered["externals"] = [self._open(path, external) for path in self._external_paths]
            refuse_idle_label_map(offered["externals"])
        return self._study.function(**{name: offered[name] for name in self._study.needs})

    def _open(self, path: str | Path, settings: CohortSettings) -> Cohort:
        key = path, repr(settings)
        if key not in self._cohorts:
            cohort = self._cohorts[key] = open_cohort(path, settings)
            for note in cohort.notes:
                tell(f"{cohort.name}: {note}")
        return self._cohorts[key]

    def _label(self) -> RunLabel:
        runs = [settings["run"] for settings in self._settings.values()]
        is_nameless = self._study.name == "<lambda>" and self._graph.tasks
        swept = {key for point in self._points.values() for key in point}
        values = {s.key: s.value for root in self._first.values() for s in tree.listed(root)}
        return RunLabel(
            study=self._graph.tasks[-1].name if is_nameless else self._study.name,
            protocol=",".join(dict.fromkeys(run.protocol for run in runs)),
            size=",".join(dict.fromkeys(run.size for run in runs)),
            settings={key: value for key, value in values.items() if key not in swept},
            variants={
                name: {key: str(value) for key, value in point.items()}
                for name, point in self._points.items()
            },
            **self._describe_cohort(),
        )

    def _main_cohort(self) -> Cohort | None:
        path = self._cohort_path
        return self._open(path, self._first["cohort"].cohort) if path else None

    def _release_cohorts(self) -> CompactTexts:
        """Keep only the names of the main cohort's files. The graph has all else that it needs."""
        sources = cohort.sources if (cohort := self._main_cohort()) else {}
        files, n_records = CompactTexts(file_names(sources)), len(sources)
        del cohort, sources
        self._cohorts.clear()
        if n_records > _MANY_RECORDS:
            gc.collect()  # A study's parts refer to each other.
        return files

    def _describe_cohort(self) -> dict[str, Any]:
        if not (cohort := self._main_cohort()):
            return {}
        training = {record.patient_id for record in cohort.records if record.split == "train"}
        return {
            "cohort": cohort.name,
            "synthetic": cohort.synthetic,
            "n_training_patients": len(training),
            "notes": list(cohort.notes),
        }


def _check_devices(study: Study, devices: Sequence[str | Path]) -> None:
    if "devices" in study.needs and not devices:
        raise UsageError(
            f"The study {study.name} needs a device. Name each with --device: a TOML file, or one "
            f"of the profiles {', '.join(PROFILES)}."
        )
    if devices and "devices" not in study.needs:
        raise UsageError(f"The study {study.name} uses no device. Run `devices`, or drop --device.")


def _check_request(
    study: Study,
    cohort: str | Path | None,
    externals: Sequence[str | Path],
    sweep: Mapping[str, object],
) -> None:
    needs_cohort = bool(study.needs & {"cohort", "core"})
    if needs_cohort and cohort is None:
        raise UsageError(f"The study {study.name} needs recordings. Name them with --cohort.")
    if cohort and not needs_cohort:
        raise UsageError(
            f"The study {study.name} has no parameter cohort or core. Add one, or drop --cohort."
        )
    if externals and "externals" not in study.needs:
        raise UsageError(f"The study {study.name} uses no external cohort. Drop --external.")
    for key in sweep:
        if key.startswith("resources."):
            raise UsageError(f"{key} changes no result, so it cannot be swept. Use --set.")
