"""A predictor is fitted to PTB-XL through a simulated handheld, and then meets the real one."""

from collections.abc import Iterator
from dataclasses import replace

from leadwise.jobs.devices import open_devices
from leadwise.jobs.studies.devices.plan import DevicePlan
from leadwise.jobs.studies.experiment import Experiment
from leadwise.jobs.studies.shipped.data import HANDHELDS, PublicData
from leadwise.jobs.studies.shipped.devices.handheld import (
    EXPERIMENT,
    compare_handhelds,
)
from leadwise.jobs.studies.shipped.findings.experiment import handheld_labels
from leadwise.orchestrator.task import step
from leadwise.tasks.devices.device import DeviceProperties


def _calls(data: PublicData) -> Iterator[object]:
    # The Challenge's device has the front end of the profile, and only its first lead.
    (handheld,) = open_devices(["handheld"], DeviceProperties(leads=("I",)))
    # The shipped predictor may have learnt from real handhelds, so this one is of PTB-XL alone.
    core, sources = data.core, data.sources(HANDHELDS)
    general = core.findings_training.predictor(core.settings.seeds[0], lead_sets=[("I",)])
    core = replace(core, own_parts={**core.own_parts, "pack_findings": general})
    plan = DevicePlan(core, [handheld])
    labels = handheld_labels(data)
    real = plan.real_recordings(handheld, sources)
    yield step(compare_handhelds)(plan.draws(handheld)[0], plan.labels, real, labels)


SIMULATED_HANDHELD = Experiment(
    name=EXPERIMENT,
    question="Does a simulated handheld foretell the AUROC for fibrillation on the real one?",
    calls=_calls,
    report=None,
)
