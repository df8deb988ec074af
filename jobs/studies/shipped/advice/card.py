"""The model card's section on the advice."""

from collections.abc import Sequence
from dataclasses import replace

from leadwise.jobs.studies.shipped.advice.scores import (
    ADVISED,
    CHECKED_SETS,
    CLINICAL,
    ELECTRODES,
    FIRST,
    HIDDEN,
    INFARCTION,
    INFARCTION_SETS,
    INFARCTIONS,
    KEY,
)
from leadwise.jobs.studies.shipped.markdown import cell, markdown_table, where
from leadwise.tasks.devices.goals import FINDINGS, RECONSTRUCTION
from leadwise.tasks.leads.standard import INDEPENDENT_LEADS, lead_set_name
from leadwise.tasks.statistics.estimate import Estimate


def card(estimates: Sequence[Estimate]) -> str:
    own = [_in_uv(each) for each in where(estimates, experiment=KEY.experiment)]
    n_records = next((each.n_records for each in own if each.metric == "mean_auroc"), None) or 0
    return (
        "## Advice on leads\n\n"
        "PTB-XL's folds 1–9 [choose the sets](choosing-leads-method.md), and fold 10 scores them. "
        "A set has all the leads that its electrodes give. Each electrode has 10 µV of noise.\n\n"
        f"{_best_sets(own)}\nOne AUROC for infarction hides where a set is blind.\n\n"
        f"{_infarctions(own)}\nHere all {n_records:,} test records are also examined from a set's "
        "leads alone, as `analyze --leads` examines them. A gap is another method's AUROC less "
        f"that one: the mean over the findings, and the largest in size.\n\n{_gaps(own)}"
    )


def _best_sets(own: Sequence[Estimate]) -> str:
    header = ["First for findings", "Worst loss of AUROC", "First for reconstruction", "Error (µV)"]
    best = [[n, *_cells(own, subset=FIRST, condition=str(n))] for n in ELECTRODES]
    clinical = ["5: the clinical I+II+V1+V5", *_cells(own, subset=CLINICAL)]
    return markdown_table(["Electrodes", *header], [*best, clinical])


def _infarctions(own: Sequence[Estimate]) -> str:
    rows = [
        [
            "All twelve" if name == lead_set_name(INDEPENDENT_LEADS) else name,
            *(cell(own, ".2f", subset=INFARCTION, leads=name, class_=each) for each in INFARCTIONS),
        ]
        for name in map(lead_set_name, INFARCTION_SETS)
    ]
    return markdown_table(["Leads", "Any infarction", "Inferior", "Anterior"], rows)


def _gaps(own: Sequence[Estimate]) -> str:
    rows = [
        [
            name,
            cell(own, leads=name, metric="mean_auroc"),
            *(
                cell(own, form, leads=name, method=method, metric=metric)
                for method in (ADVISED, HIDDEN)
                for metric, form in (("mean_gap", "+z.3f"), ("largest_gap", ".3f"))
            ),
        ]
        for name in map(lead_set_name, CHECKED_SETS)
    ]
    gaps = [f"{way}: {gap}" for way in ("`advise`", "Hiding alone") for gap in ("mean", "largest")]
    return markdown_table(["Leads", "Mean AUROC", *gaps], rows)


def _cells(own: Sequence[Estimate], **wanted: str) -> list[str]:
    """Return the first set and its score, for findings and then for reconstruction."""
    cells = []
    for goal, form in ((FINDINGS, ".3f"), (RECONSTRUCTION, ".0f")):
        rows = where(own, method=goal, **wanted)
        tied, n_sets = (cell(rows, ".0f", metric=name) for name in ("n_tied", "n_sets"))
        leads, finding = (rows[0].leads, rows[0].class_) if rows else (None, None)
        cells.append(f"{leads} (of {n_sets} sets, {tied} others tie)" if leads else "")
        cells.append(cell(rows, form, metric="value") + (f", for {finding}" if finding else ""))
    return cells


def _in_uv(estimate: Estimate) -> Estimate:
    if (estimate.method, estimate.metric) != (RECONSTRUCTION, "value"):
        return estimate
    value, low, high = (x and 1000 * x for x in (estimate.value, estimate.low, estimate.high))
    return replace(estimate, value=value, low=low, high=high)
