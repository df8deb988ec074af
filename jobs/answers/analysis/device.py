"""Finds the predictor that was fitted for a device."""

import shlex
from dataclasses import replace
from pathlib import Path

from leadwise.jobs.answers.models import Loaded, Models, load_shipped
from leadwise.jobs.devices import PROFILES, find_device, read_device
from leadwise.orchestrator.terminal import printable, tell
from leadwise.storage.store import UsageError
from leadwise.tasks.devices.device import KEYS, Device
from leadwise.tasks.devices.predictors import FittedDevice, FittedDevices
from leadwise.tasks.diagnosis.findings.predictor import FindingsPredictor, join_predictors
from leadwise.tasks.errors import refuse_urls


def load_device(typed: str | Path, models: Models) -> Loaded[FittedDevice]:
    """Return the best run's predictor for a device's file, or for a bare name that a run knows.

    A file goes by what it says and not by its name, so an edited one gets no stale predictor.
    """
    is_bare = str(typed) not in PROFILES and not (Path(typed).suffix or Path(typed).is_file())
    refuse_urls(typed)
    path = Path(typed) if is_bare else find_device(typed)
    wanted = None if is_bare else read_device(path)[0]
    others: dict[str, Device] = {}
    for found in models.each_own("pack_devices", FittedDevices):
        for fitted in found.value.devices:
            if fitted.device == wanted or (is_bare and fitted.name == str(typed)):
                return _with_shipped_findings(fitted, found.origin)
            others.setdefault(fitted.name, fitted.device)
    where = models.file or (f"Run {models.run}" if models.run else f"The store in {models.store}")
    if wanted and (stale := others.get(path.stem)):
        changed = next(key for key in KEYS if getattr(stale, key) != getattr(wanted, key))
        cause = f"The predictor for {path.stem} was fitted when its {changed} was different."
    else:
        held = f", only for {printable(', '.join(others))}" if others else ""
        cause = f"{where} has no predictor for {path.stem}{held}."
    argument = shlex.quote(f"{typed}.toml" if is_bare else str(typed))
    raise UsageError(
        f"{cause} Run `leadwise run devices --cohort PATH --device {argument}` on a cohort with "
        f"labels, without --sweep{', and export it' if models.file else ''}."
    )


def _with_shipped_findings(fitted: FittedDevice, origin: str) -> Loaded[FittedDevice]:
    """Add those that the device's cohort did not teach, or nothing would look for them."""
    shipped = load_shipped("pack_findings", FindingsPredictor)
    origin = f"Fitted for the device {printable(fitted.name)}. {origin}"
    if others := [name for name in shipped.value.names if name not in fitted.predictor.names]:
        origin += f" {', '.join(others)}: not fitted for it. {shipped.origin}"
    tell(origin)
    predictor = join_predictors(fitted.predictor, shipped.value, least_share=0)
    return Loaded(replace(fitted, predictor=predictor), origin)
