"""Whom a cohort's labels keep and drop, a score for each label, and a cohort's best leads.

The counts need no signal, so records without a file count too.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.diagnosis.metrics import Scorecard
from leadwise.tasks.diagnosis.predictions import Predictions
from leadwise.tasks.io.cohorts.cohort import Record, sole_class
from leadwise.tasks.leads.standard import INDEPENDENT_LEADS
from leadwise.tasks.observability.bounds import pooled_fisher
from leadwise.tasks.observability.design import Design
from leadwise.tasks.observability.optimality import floored_log_det, log_det
from leadwise.tasks.observability.search import greedy_path
from leadwise.tasks.statistics.bootstrap import Resampled
from leadwise.tasks.statistics.estimate import LEAST_RECORDS, Estimate
from leadwise.tasks.statistics.results import ResultKey
from leadwise.tasks.surrogate.trained import Trained

ANSWERS = ("absent", "present")

# Each finding's SCP-ECG statements, as in PTB-XL, and SNOMED CT codes, as in the Challenge's data.
FIRST_DEGREE_BLOCK = "1AVB 270492004"
_TERRITORIES = {
    "anterior": "AMI ASMI ALMI INJAS INJAL INJLA",
    "inferior": "IMI ILMI IPMI IPLMI INJIN INJIL",
    "lateral": "LMI",
    "posterior": "PMI",
}
_ST_T_FAMILIES = {
    "t_wave": "NDT 164934002 59931005",
    "nonspecific": "NST_ 428750005 164930006",
    "depression": "429622005",
    "elevation": "164931005",
    "ischaemia": "ISC_ ISCAL ISCAS ISCLA ISCAN ISCIN ISCIL 413444003 425623009 425419005 426434006",
    "other": "DIG LNGQT ANEUR EL",
}


@dataclass(frozen=True, kw_only=True)
class Labelling:
    """Labels and codes that some records share."""

    labels: tuple[str, ...]
    codes: tuple[str, ...]
    n_records: int

    def is_kept(self, classes: Sequence[str]) -> bool:
        return sole_class(self.labels, classes) is not None


def codes_of(record: Record) -> tuple[str, ...]:
    text = record.details.get("scp_codes") or record.details.get("snomed_codes")
    return tuple(str(text).split(",")) if text else ()


def has_finding(codes: Sequence[str], finding: str) -> bool:
    return not set(codes).isdisjoint(finding.split())


def tally(records: Sequence[Record]) -> list[Labelling]:
    """Return each labelling once, which is all that the counts below need of a cohort."""
    counts = Counter((record.labels, codes_of(record)) for record in records)
    return [Labelling(labels=a, codes=b, n_records=n) for (a, b), n in sorted(counts.items())]


def measure_retention(labellings: Sequence[Labelling], classes: Sequence[str]) -> list[Estimate]:
    """Return the share of each class's records that have no other label."""
    rows = []
    for name in classes:
        carrying = sum(each.n_records for each in labellings if name in each.labels)
        alone = sum(each.n_records for each in labellings if each.labels == (name,))
        statistics = {"n_carrying": carrying, "share_kept": alone / max(1, carrying)}
        rows += ResultKey("class_retention").under(class_=name).estimates(statistics, carrying)
    return rows


def count_territories(labellings: Sequence[Labelling], classes: Sequence[str]) -> list[Estimate]:
    """Return each territory's share of the infarcts, in records that are kept and dropped."""
    rows = []
    for subset, kept in (("kept", True), ("dropped", False)):
        side = [each for each in labellings if each.is_kept(classes) == kept]
        counts, n_records = _count_findings(side, _TERRITORIES)
        key = ResultKey("infarct_territories").under(subset=subset)
        rows += _shares(key, counts, sum(counts.values()), n_records)
    return rows


def count_st_t_families(
    cohort: str, labellings: Sequence[Labelling], classes: Sequence[str]
) -> list[Estimate]:
    """Return the share of the kept records with an ST-T change that have each kind of it."""
    kept = [each for each in labellings if each.is_kept(classes)]
    counts, n_records = _count_findings(kept, _ST_T_FAMILIES)
    return _shares(ResultKey("st_t_families").under(subset=cohort), counts, n_records, n_records)


def count_external_records(
    cohort: str, labellings: Sequence[Labelling], classes: Sequence[str]
) -> list[Estimate]:
    """Count the records kept in each class, and those dropped for each first reason."""
    counts: Counter[tuple[str, str]] = Counter(dict.fromkeys((("kept", c) for c in classes), 0))
    for each in labellings:
        foreign = sorted(set(each.labels) - set(classes))
        if each.is_kept(classes):
            counts["kept", each.labels[0]] += each.n_records
        elif foreign:
            counts["dropped", f"labelled {foreign[0]}"] += each.n_records
        else:
            counts["dropped", "several classes" if each.labels else "no label"] += each.n_records
    key = ResultKey("external_counts").under(subset=cohort)
    n_kept = sum(counts["kept", name] for name in classes)
    rows = key.under(condition="kept").estimates({"n": n_kept}) if n_kept else []
    for (fate, label), n in counts.items():
        rows += key.under(condition=fate, class_=label).estimates({"n": n})
    return rows


def score_labels(key: ResultKey, by_label: Mapping[str, Predictions], draws: int) -> list[Estimate]:
    """Return each label's AUROC, and their mean over the labels that have enough records."""
    rows, scored = [], []
    for label, predictions in by_label.items():
        card = Scorecard(predictions)
        # With two classes each has the same AUROC, and so has their mean.
        auroc = card.resample(card.macro_auroc, draws)
        because = card.null_because() and (
            f"under {LEAST_RECORDS} training or test records have {label}, or lack it"
        )
        rows += key.labelled(class_=label).estimates(
            {f"auroc_{label}": auroc}, null_because=because
        )
        scored += [] if because else [auroc]
    if not scored:
        return rows + key.estimates({"macro_auroc": np.nan}, None, "no label has enough records")
    macro = Resampled(
        value=np.mean([each.value for each in scored], axis=0),
        draws=np.mean([each.draws for each in scored], axis=0),
        n_records=scored[0].n_records,
    )
    return rows + key.estimates({"macro_auroc": macro})


def pick_three_greedily(
    key: ResultKey, trained: Trained, design: Design, *, ridge: float, floor: float | None
) -> list[Estimate]:
    """Return the step at which each of three leads is picked. A `floor` replaces the ridge."""
    alone = pooled_fisher(trained, design, [[lead] for lead in INDEPENDENT_LEADS])

    def score(sets: Sequence[Sequence[str]]) -> Floats:
        fisher = np.array([alone[np.isin(INDEPENDENT_LEADS, leads)].sum(axis=0) for leads in sets])
        return log_det(fisher, ridge) if floor is None else floored_log_det(fisher, floor)

    path = greedy_path(score, 3) if len(design) >= LEAST_RECORDS else []
    return key.for_each("lead", path, {"greedy_step": range(1, len(path) + 1)}, len(design))


def _count_findings(
    labellings: Sequence[Labelling], findings: Mapping[str, str]
) -> tuple[dict[str, int], int]:
    """Return how many records have each finding, and how many have any."""

    def count(finding: str) -> int:
        return sum(each.n_records for each in labellings if has_finding(each.codes, finding))

    any_finding = " ".join(findings.values())
    return {name: count(each) for name, each in findings.items()}, count(any_finding)


def _shares(
    key: ResultKey, counts: Mapping[str, int], total: int, n_records: int
) -> list[Estimate]:
    rows = []
    for name, n in counts.items():
        share = {f"share_{name}": n / max(1, total)}
        rows += key.labelled(feature=name).estimates(share, n_records)
    return rows
