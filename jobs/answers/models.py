"""The parts of the model behind the answers: from the store, from an exported file, or shipped."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, cast

from threadpoolctl import threadpool_limits

from leadwise.jobs.model_file import (
    Packed,
    from_format_1,
    read_model_file,
    write_model_file,
)
from leadwise.jobs.studies.shipped.model import shipped_digest, shipped_part
from leadwise.orchestrator.terminal import printable, tell
from leadwise.storage import codec
from leadwise.storage.runs import (
    Run,
    best_run,
    list_runs,
    match_run_id,
    passed_over,
    read_by_digest,
)
from leadwise.storage.store import DEFAULT_STORE, Store, UsageError, find_database
from leadwise.tasks.errors import refuse_urls
from leadwise.tasks.fingerprints import Fingerprint, changed_outputs

if TYPE_CHECKING:
    from leadwise.tasks.diagnosis.findings.predictor import FindingsPredictor
    from leadwise.tasks.measurements.examination import MeasurementModel

Model = TypeVar("Model")


class _Part(NamedTuple):
    subject: str
    study: str  # The one that trains it.
    is_expected: bool = True  # Whether `export` says that it is missing.
    is_often_swept: bool = False  # Then a sweep of its study must not stop an export of the rest.


# By the step that packs each.
_PARTS = {
    "pack_delineator": _Part("delineation", "model", is_expected=False),
    "pack_electrode_checks": _Part("electrode checks", "model", is_expected=False),
    "pack_findings": _Part("findings", "core"),
    "pack_analyzer": _Part("analyze", "core"),
    "pack_advice": _Part("advise", "lead-advice"),
    "pack_completer": _Part("complete", "lead-advice"),
    "pack_devices": _Part("analyze --device", "devices", is_expected=False, is_often_swept=True),
    "pack_model_card": _Part("model card", "model", is_expected=False),
}
# The parts of format 1 that nothing reads any more.
_RETIRED = {
    "pack_advice": "Your advice is from an older Leadwise, which ranked with a classifier that "
    "`analyze` does not apply."
}
# An encoder keeps 64 principal components, which give away the beats of not many more patients.
_LEAST_SHARED_PATIENTS = 300


@dataclass(frozen=True)
class Loaded(Generic[Model]):
    value: Model
    origin: str  # Sentences for the user: which run made it, from what, and any reason for doubt.
    is_shipped: bool = False


class Models:
    """The user's parts: those in the file `model`, or of the store's run `run`, or of its best."""

    def __init__(
        self,
        store: str | Path = DEFAULT_STORE,
        run: str | None = None,
        model: str | Path | None = None,
    ) -> None:
        refuse_urls(store, model)
        if model is not None and run is not None:
            raise UsageError("--run chooses from the store, which --model replaces. Drop one.")
        self.store, self.run = Path(store), run
        self.file = Path(model).expanduser() if model else None

    def load(self, step: str, kind: type[Model]) -> Loaded[Model]:
        """Return what `step` made for the user, or else the shipped part, and say which it is."""
        packed = self._in_file.get(step) if self.file else self._in_store(step)
        if packed is None:
            return load_shipped(step, kind)
        if _is_retired(step, packed):
            shipped, why = load_shipped(step, kind), _RETIRED[step]
            tell(f"{why} The shipped model answers instead. To replace it, run lead-advice.")
            return replace(shipped, origin=f"{why} {shipped.origin}")
        value = _unpacked(step, kind, packed, is_exported=bool(self.file))
        tell(packed.origin)
        return Loaded(value, packed.origin)

    def each_own(self, step: str, kind: type[Model]) -> Iterator[Loaded[Model]]:
        """Yield each that `step` made for the user, the best run's first, and no shipped one."""
        for packed in [self._in_file.get(step)] if self.file else self._each_in_store(step):
            if packed:
                value = _unpacked(step, kind, packed, is_exported=bool(self.file))
                yield Loaded(value, packed.origin)

    def measurement_model(self) -> Loaded["MeasurementModel"]:
        """Return the delineator and the electrode checks."""
        # These bring PyTorch, which `advise` and `export` do without.
        from leadwise.tasks.measurements.delineation import Delineator
        from leadwise.tasks.measurements.electrodes import ElectrodeChecks
        from leadwise.tasks.measurements.examination import measurement_model

        waves = self.load("pack_delineator", Delineator)
        checks = self.load("pack_electrode_checks", ElectrodeChecks)
        origin = " ".join(dict.fromkeys([waves.origin, checks.origin]))
        is_shipped = waves.is_shipped and checks.is_shipped
        return Loaded(measurement_model(waves.value, checks.value), origin, is_shipped)

    def findings(self) -> Loaded["FindingsPredictor"]:
        """Return the user's predictor, with the shipped one for what it cannot replace."""
        from leadwise.tasks.diagnosis.findings.predictor import FindingsPredictor, join_predictors

        own = self.load("pack_findings", FindingsPredictor)
        if own.is_shipped:
            return own
        shipped = load_shipped("pack_findings", FindingsPredictor)
        joined = join_predictors(own.value, shipped.value)
        if joined is own.value:
            return own
        kept = [
            name for name in joined.names if joined.ensemble_for(name) in shipped.value.ensembles
        ]
        sentence = (
            f"{', '.join(kept)}: from the shipped model {shipped_digest()}, as that cohort has "
            "under half as many cases."
        )
        tell(sentence)
        if joined is shipped.value:
            return shipped
        return Loaded(joined, f"{own.origin} {sentence}")

    def maker_of(self, step: str) -> Run | None:
        """Return the run whose part is used, and name any other that the user might expect."""
        part, wanted = _PARTS[step], self._run_id
        # A sweep has no one model, and is chosen so that the user is told so.
        sweeps = () if part.is_often_swept else (part.study, "all")
        makers = [
            r for r in self._runs if step in r.sole_results or (r.variants and r.study in sweeps)
        ]
        named = next((run for run in makers if run.run_id == wanted), None)
        chosen = best_run(makers) if wanted is None else named
        for note in passed_over(chosen, makers, by_request=bool(self.run)) if chosen else ():
            tell(f"For `{part.subject}`: {note}")
        return chosen

    def packed_by(self, run: Run, step: str) -> Packed | None:
        """Return None if the step made nothing, as it does of a cohort that is too small."""
        if step not in run.sole_results:
            raise UsageError(
                f"Run {run.run_id} is a sweep, so it has no one model. Run the point that you want "
                "with --set, which computes nothing again, or name another run with --run."
            )
        if (data := read_by_digest(Store(self.store), run.sole_results[step])) is None:
            raise UsageError(
                f"The store no longer has the model of run {run.run_id}. Run {run.study} again."
            )
        return _packed(data, run)

    def _in_store(self, step: str) -> Packed | None:
        run = self.maker_of(step)
        # Format 1 had no shipped model, and its trials go on giving what they gave.
        if run and self.run is None and not all(run.standing) and run.store_format > 1:
            part = _PARTS[step].subject
            tell(f"For `{part}`: run {run} is a trial, and is passed over. Choose it with --run.")
            return None
        return self.packed_by(run, step) if run else None

    def _each_in_store(self, step: str) -> Iterator[Packed | None]:
        """Pass over the parts that `gc` has freed."""
        wanted = self._run_id
        runs = [r for r in self._runs if step in r.sole_results and wanted in (None, r.run_id)]
        while best := best_run(runs):
            runs.remove(best)
            if data := read_by_digest(Store(self.store), best.sole_results[step]):
                yield _packed(data, best)

    @cached_property
    def _run_id(self) -> str | None:
        run_ids = [run.run_id for run in self._runs]
        return None if self.run is None else match_run_id(run_ids, self.run)

    @cached_property
    def _runs(self) -> list[Run]:
        exists = Store(self.store).exists or find_database(self.store)
        return list_runs(Store.open(self.store)) if exists else []

    @cached_property
    def _in_file(self) -> dict[str, Packed]:
        return read_model_file(self.file) if self.file else {}


def load_shipped(step: str, kind: type[Model]) -> Loaded[Model]:
    """A test checks the shipped parts' fingerprints, so that no answer has to wait for that."""
    value = shipped_part(step)
    assert isinstance(value, kind)
    return Loaded(value, f"From the shipped model {shipped_digest()}.", is_shipped=True)


def export(
    file: str | Path,
    *,
    store: str | Path = DEFAULT_STORE,
    run: str | None = None,
    allow_small_cohort: bool = False,
) -> dict[str, str]:
    """Write the trained models to one file, which holds no recording and no patient's id.

    Args:
        allow_small_cohort: Also write models that so few patients trained that they may be traced.

    Returns:
        Where each part came from, by the command or the stage that it serves.
    """
    refuse_urls(file)
    models = Models(store, run)
    makers = {step: maker for step in _PARTS if (maker := models.maker_of(step))}
    packed = {step: models.packed_by(maker, step) for step, maker in makers.items()}
    found = {step: each for step, each in packed.items() if each and not _is_retired(step, each)}
    if not found:
        searched = f"Run {run} made" if run else f"The store in {store} has"
        raise UsageError(
            f"{searched} no trained model. Run `leadwise run core --cohort PATH` for "
            "`analyze`, and `lead-advice` for `advise` and `complete`."
        )
    if not allow_small_cohort:
        _refuse_small_cohorts(makers[step] for step in found)
    write_model_file(Path(file).expanduser(), found)
    for step, part in _PARTS.items():
        if part.is_expected and step not in found:
            tell(f"The file has no model for `{part.subject}`, which the study {part.study} makes.")
    return {_PARTS[step].subject: each.origin for step, each in found.items()}


def outdated_outputs(model: Any) -> list[str]:
    """Run again the probe that made a model's fingerprint, which is that field's default."""
    (probe,) = (each.default_factory for each in fields(model) if each.name == "fingerprint")
    with threadpool_limits(1):  # As in the task that made it. More threads would only spin.
        return changed_outputs(model.fingerprint, cast(Callable[[], Fingerprint], probe)())


def _refuse_small_cohorts(runs: Iterable[Run]) -> None:
    for run in runs:
        n_patients = run.n_training_patients
        if not run.synthetic and n_patients is not None and n_patients < _LEAST_SHARED_PATIENTS:
            raise UsageError(
                f"Run {run.run_id} learnt from {n_patients} patients. With under "
                f"{_LEAST_SHARED_PATIENTS}, whoever has a recording may be able to tell from the "
                "file that it was among them. If all who get the file may know that, add "
                "--allow-small-cohort."
            )


def _is_retired(step: str, packed: Packed) -> bool:
    return packed.is_format_1 and step in _RETIRED


def _packed(data: bytes, run: Run) -> Packed | None:
    if data == codec.encode(None).data:
        return None
    is_old = run.store_format == 1
    return Packed(from_format_1(data) if is_old else data, _origin(run), is_old)


def _unpacked(step: str, kind: type[Model], packed: Packed, *, is_exported: bool) -> Model:
    subject, study, *_ = _PARTS[step]
    again = ", and export it again" if is_exported else " again"
    fix = f"Run `leadwise run {study} --cohort PATH`{again}."
    try:
        value = codec.decode_named(packed.data)
    except (TypeError, ValueError):
        value = None
    if not isinstance(value, kind):
        raise UsageError(f"Another version of Leadwise made the model for `{subject}`. {fix}")
    if changed := outdated_outputs(value):
        raise UsageError(
            f"The code behind {printable(changed[0])} has changed since the model for `{subject}` "
            f"was made, so its results would be wrong. It needs the Leadwise that made it, or "
            f"training again. {fix}"
        )
    return value


def _origin(run: Run) -> str:
    cohort = printable(run.cohort or "no cohort")
    sentences = [
        f"From run {run.run_id}: {run.study} on {cohort}, {run.protocol} protocol, {run.size} size."
    ]
    if run.synthetic:
        sentences.append("It learned from synthetic recordings, and says nothing of real ones.")
    if run.size == "quick":
        sentences.append("A quick run is a trial, and less accurate than a full one.")
    return " ".join(sentences)
