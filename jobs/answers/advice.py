"""Rank the lead sets that a device allows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from leadwise.jobs.answers.models import Models
from leadwise.storage.store import DEFAULT_STORE
from leadwise.tasks.devices.advice import Advice
from leadwise.tasks.devices.recommendation import Recommendation, recommend
from leadwise.tasks.devices.sets import DeviceConstraints
from leadwise.tasks.leads.names import parse_leads


def advise(
    *,
    n_leads: int | None = None,
    electrodes: int | None = None,
    goal: str | Sequence[str] | None = None,
    require: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    store: str | Path = DEFAULT_STORE,
    run: str | None = None,
    model: str | Path | None = None,
) -> Recommendation:
    """Rank lead sets for a device, as `leadwise advise` does.

    The evidence comes from the leads of resting 12-lead ECGs, read as `analyze` reads them.

    Args:
        electrodes: In place of `n_leads`. A driven right-leg electrode is not counted.
        goal: ``"findings"`` (the default) ranks by the worst loss of AUROC against twelve leads,
            and so does a list such as ``["AF", "AMI"]``. It may also be one finding,
            ``"diagnosis"`` for the mean AUROC, a measurement (``"rate"``, ``"pr"``, ``"qrs"``,
            ``"qt"`` or ``"st"``), ``"reconstruction"`` or ``"parameters"``.
        require: Leads that every set must give, such as ``"II"`` or ``"aVL,V5-RA"``.
        exclude: Leads that no set may have. A chest lead takes its electrode with it.
        model: A file from `leadwise.export`, in place of the store.

    Returns:
        The `best` set, those `tied` with it, and every set's `standings` and `profiles`.
    """
    device = DeviceConstraints(
        n_leads=n_leads,
        n_electrodes=electrodes,
        require=parse_leads(require) if require else (),
        exclude=parse_leads(exclude) if exclude else (),
    )
    advice = Models(store, run, model).load("pack_advice", Advice)
    return replace(recommend(advice.value, device, goal), origin=advice.origin)
