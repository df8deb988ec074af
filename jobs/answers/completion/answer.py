"""From a user's recordings and a trained model to the files of `complete`."""

from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from leadwise.jobs.answers.batches import Batches
from leadwise.jobs.answers.completion.compute import CompletionMethod, list_lead_sets
from leadwise.jobs.answers.completion.delivery import Delivered, Delivery, complete_batch, marked
from leadwise.jobs.answers.completion.files import SUMMARY_NAME, OutputFolder
from leadwise.jobs.answers.completion.own_device import gather_own_cases, recalibrate
from leadwise.jobs.answers.completion.summary import SIGNATURE, Completions
from leadwise.jobs.answers.inputs import Recordings, find_inputs, paths_among
from leadwise.jobs.answers.models import Loaded, Models, load_shipped
from leadwise.jobs.answers.output import refuse_losing
from leadwise.orchestrator.terminal import printable, tell
from leadwise.storage.store import DEFAULT_STORE
from leadwise.tasks.errors import InputError, refuse_urls
from leadwise.tasks.io.cohorts.open import Input
from leadwise.tasks.io.patients import Patient
from leadwise.tasks.io.recording import Reading, ReadOptions
from leadwise.tasks.leads.names import parse_leads
from leadwise.tasks.leads.sets import Leads
from leadwise.tasks.reconstruction.calibration import calibration_for
from leadwise.tasks.reconstruction.pack import PackedCompleter

_SECONDS_EACH = 0.006  # To complete a recording of 10 s.


def complete(
    path: Recordings,
    *,
    out: str | Path | None = None,
    leads: str | Sequence[str] | None = None,
    calibrate: Recordings | None = None,
    age: float | None = None,
    sex: str | None = None,
    keep_signals: bool = True,
    store: str | Path = DEFAULT_STORE,
    run: str | None = None,
    model: str | Path | None = None,
    **reading: Unpack[Reading],
) -> Completions:
    """Reconstruct the missing leads of recordings, as `leadwise complete` does.

    Args:
        path: A file, a folder, a `Recording`, an array or a list of these, as for `analyze`.
        out: The folder for each recording's WFDB record and npz file, and for completion.csv.
            Without it nothing is written, and the answer's `signals` hold the twelve leads.
        leads: Those to complete from, such as ``"I,II,V2"``; by default, all that a file holds.
        calibrate: Twelve-lead recordings from the same device, on which the bands are tightened.
        age: In years, in place of a table's or a header's.
        sex: ``"female"`` or ``"male"``, likewise.
        keep_signals: Without `out`, false leaves `signals` empty. They take 50 MB an hour.
        model: A file from `leadwise.export`, in place of the store.
        reading: How to read the files, as in `ReadOptions`: `rate_hz`, `units_per_mv`,
            `override_units_per_mv`, `high_pass_hz`, `channels`, `start_s`, `duration_s`, `array`
            and `record`.

    Returns:
        `to_pandas()` gives completion.csv, and `failures` says why any recording has no leads.

    Raises:
        InputError: If no recording could be completed, or a file would be lost.
    """
    refuse_urls(out, *paths_among(() if calibrate is None else calibrate))
    models = Models(store, run, model)
    out = None if out is None else Path(out).expanduser()
    named = None if leads is None else parse_leads(leads)
    stated = Patient.stated(age, sex)
    options = ReadOptions(leads=named or ()).updated(reading)
    inputs = _find(path, options, out)
    own = [] if calibrate is None else _find(calibrate, options, out)
    folder = OutputFolder.of(out, inputs) if out else None
    if folder:
        folder.refuse_losing_files([*inputs, *own])
        refuse_losing({folder.path / SUMMARY_NAME: SIGNATURE}, "completion")
    loaded = _whole(models.load("pack_completer", PackedCompleter))
    if own:
        loaded = replace(loaded, value=_recalibrated(loaded.value, own, named, inputs))
    measuring = models.measurement_model().value
    method = CompletionMethod(packed=loaded.value, measuring=measuring, leads=named, stated=stated)
    batches = Batches(inputs, _SECONDS_EACH)
    delivery = Delivery(
        method=method,
        origin=loaded.origin,
        out=folder,
        keeps_signals=keep_signals and not out,
        n_threads=batches.n_threads,
    )
    completions = _complete(batches, delivery)
    # The error tells in full of a single failure, and an earlier completion then stays.
    if folder and (len(inputs) > 1 or not completions.failures):
        completions.write()
        folder.remove_earlier(completions.failures)
    _require_some(completions)
    return completions


def _find(given: Recordings, options: ReadOptions, out: Path | None) -> list[Input]:
    without = {out.resolve()} if out else set()
    if without & {path.resolve() for path in paths_among(given)}:
        raise InputError(f"{out} holds your recordings. Choose another --out, to keep them apart.")
    return find_inputs(given, options, without=without)


def _whole(loaded: Loaded[PackedCompleter]) -> Loaded[PackedCompleter]:
    """Take from the shipped model what an older part lacks, or that of a small cohort."""
    packed, lacking = loaded.value, []
    if packed.amplitudes and packed.calibrations[0].margin:
        return loaded
    shipped = load_shipped("pack_completer", PackedCompleter)
    if not packed.amplitudes:
        packed = replace(packed, amplitudes=shipped.value.amplitudes)
        lacking.append("amplitudes and findings")
    if not packed.calibrations[0].margin:
        margin = shipped.value.calibrations[0].margin or 1.0
        wider = (replace(c, factors=margin * c.factors, margin=margin) for c in packed.calibrations)
        packed = replace(packed, calibrations=tuple(wider))
        lacking.append("the bands' margin for other hospitals")
    about = f"For {', and '.join(lacking)}: {shipped.origin[0].lower()}{shipped.origin[1:]}"
    return replace(loaded, value=packed, origin=f"{loaded.origin} {about}")


def _recalibrated(
    packed: PackedCompleter, own: list[Input], named: Leads | None, inputs: list[Input]
) -> PackedCompleter:
    """Return the model with calibrations from `own`, for each lead set that the inputs need."""
    if {each.source.paths for each in own} & {each.source.paths for each in inputs} - {()}:
        tell("Some recordings both calibrate and are completed. The promise is for other patients.")
    lead_sets = [named] if named else _lead_sets(inputs)
    gathered = Batches(own, _SECONDS_EACH * (2 + len(lead_sets))).map(
        gather_own_cases, "Calibrating", packed=packed, lead_sets=lead_sets
    )
    batches = [cases for _, cases in gathered]
    calibrations = recalibrate(batches, lead_sets, packed.calibrations)
    for leads, each in zip(lead_sets, calibrations, strict=True):
        if (each.factors > calibration_for(packed.calibrations, leads).factors).any():
            tell(
                f"From {', '.join(leads)}, the default bands fail your patients, and were widened."
            )
    if left_out := [reason for batch in batches for reason in batch.left_out]:
        told = f"--calibrate left out {len(left_out):,} of {len(own):,}. The first is {left_out[0]}"
        tell(told)
    return replace(packed, calibrations=calibrations)


def _lead_sets(inputs: list[Input]) -> list[Leads]:
    listed = Batches(inputs, _SECONDS_EACH / 2).map(list_lead_sets, "Finding the leads")
    return list(dict.fromkeys(leads for _, own in listed for leads in own))


def _complete(batches: Batches, delivery: Delivery) -> Completions:
    """Gather the rows, and deliver from here whatever a worker could not."""
    folder, done = delivery.out.path if delivery.out else None, dict[str, Delivered]()
    with marked(folder) if folder and len(batches) > 1 else nullcontext() as marker:
        shared = replace(delivery, marker=marker)
        with closing(batches.map(complete_batch, "Completing", delivery=shared)) as answers:
            for batch, found in answers:
                for given, each in zip(batch, found, strict=True):
                    done[given.record_id] = (
                        each if isinstance(each, Delivered) else delivery.deliver(given, each)
                    )
    lead_sets = dict.fromkeys(each.leads for each in done.values() if each.leads)
    return Completions(
        folder=folder,
        rows=[each.row for each in done.values()],
        lead_sets=list(map(delivery.lead_set, lead_sets)),
        signals={name: each.completed for name, each in done.items() if each.completed},
    )


def _require_some(completions: Completions) -> None:
    failures, n_recordings = completions.failures, len(completions.rows)
    if len(failures) == n_recordings:
        first = printable(": ".join(next(iter(failures.items()))))
        table = f", and {completions.folder / SUMMARY_NAME} says why" if completions.folder else ""
        many = f"No recording could be completed{table}. The first is "
        raise InputError(f"{many if n_recordings > 1 else ''}{first}")
