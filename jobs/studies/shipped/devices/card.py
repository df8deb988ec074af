"""The model card's section on simulated devices."""

from collections.abc import Sequence

from leadwise.jobs.studies.shipped.devices.handheld import DIFFERENCE, EXPERIMENT, REAL, SIMULATED
from leadwise.jobs.studies.shipped.markdown import cell, markdown_table, where
from leadwise.tasks.statistics.estimate import Estimate

_TITLES = {SIMULATED: "PTB-XL fold 10, simulated", REAL: "Challenge 2017, real"}


def card(estimates: Sequence[Estimate]) -> str:
    own = where(estimates, experiment=EXPERIMENT)
    n_records = {each.subset: each.n_records for each in own if each.metric == "n_cases"}
    rows = [
        [
            title,
            f"{n_records.get(subset) or 0:,}",
            cell(own, ",.0f", subset=subset, metric="n_cases"),
            cell(own, ",.0f", subset=subset, metric="n_refused"),
            cell(own, subset=subset, metric="auroc"),
            cell(own, ".0%", subset=subset, metric="sensitivity"),
        ]
        for subset, title in _TITLES.items()
    ]
    header = [
        "Recordings",
        "Records",
        "Cases",
        "Refused",
        "AUROC",
        "Sensitivity at 90% specificity",
    ]
    difference = cell(own, subset=DIFFERENCE, metric="auroc")
    return (
        "## A simulated device against the real one\n\n"
        "One predictor is fitted to PTB-XL through lead I of the `handheld` profile, and never "
        "sees a real handheld. It then looks for fibrillation in both. Other rhythms and noisy "
        "recordings count as being without it, and a refused recording ranks last.\n\n"
        f"{markdown_table(header, rows)}\n"
        f"The simulation's AUROC less the real one is {difference}. "
        "The target is a difference within 0.03.\n"
    )
