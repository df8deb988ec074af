"""For each set of leads: calibration, thresholds and accuracy, from out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.diagnosis.findings.names import NORMAL, SUPERCLASS_OF
from leadwise.tasks.statistics.auroc import aurocs
from leadwise.tasks.terms import RULES, SOUGHT_SENSITIVITY

EVEN_ODDS = 0.5
LEAST_CASES_FOR_RULE = 30  # With fewer, a 90% threshold would rest on one or two patients.

# A weak prior keeps a rare finding's slope near 1 and its intercept near 0.
_PRIOR_MEAN, _PRIOR_PRECISION = np.array([1.0, 0.0]), np.diag([4.0, 0.25])
_LEAST_SLOPE = 0.05
_NEWTON_STEPS = 12
# Of records without the label NORM, and of those with a finding, the most to be called normal.
# They lie below what is promised (5%, 3% and 1%), which leaves room for chance.
_MOST_ABNORMAL_MISSED = 0.0375
_MOST_MISSED = {"MI": 0.0175, "AF": 0.005}


@dataclass(frozen=True, kw_only=True)
class LeadSetTable:
    """What is known of each finding from each set of leads."""

    sets: Bools  # (n_sets, n_known)
    platt: Floats  # (n_sets, n_findings, 2): the slope and the intercept that calibrate a logit.
    n_cases: Ints  # (n_sets, n_findings)
    auroc: Floats  # (n_sets, n_findings), NaN without records on both sides.
    thresholds: Floats  # (n_sets, n_findings, n_rules), in the order of `RULES`.
    sensitivity: Floats  # The same shape, as is the next.
    specificity: Floats


@dataclass(frozen=True, kw_only=True)
class NormalCall:
    """How probable NORM must be for that call, and how often it was then made."""

    threshold: float
    ceilings: dict[str, float]  # The most probable that some grave findings may be.
    share_of_normal: float | None = None  # Of the records labelled NORM.
    share_of_abnormal: float | None = None


def calibrated(logits: Floats, platt: Floats, names: Sequence[str]) -> Floats:
    """Return (n_records, n_findings) probabilities. None exceeds that of its superclass."""
    probabilities: Floats = scipy.special.expit(logits * platt[:, 0] + platt[:, 1])
    for column, name in enumerate(names):
        if (superclass := SUPERCLASS_OF.get(name)) in names:
            above = probabilities[:, names.index(superclass)]
            np.maximum(above, probabilities[:, column], out=above)
    return probabilities


def tabulate(sets: Bools, logits: Floats, truth: Floats, names: Sequence[str]) -> LeadSetTable:
    """Return the table of (n_sets, n_records, n_findings) out-of-fold logits.

    A logit is NaN for a record that lacks the set's leads, and a label if it is unknown.
    """
    platt = np.empty((len(sets), len(names), 2), np.float32)
    n_cases, auroc = np.empty(platt.shape[:2], np.int32), np.empty(platt.shape[:2], np.float16)
    points = np.empty((3, len(sets), len(names), len(RULES)), np.float32)
    for row, own in enumerate(logits):
        has_leads = np.isfinite(own[:, 0])
        scores, labels = own[has_leads].astype(np.float32), truth[has_leads]
        platt[row] = fit_platt(scores, labels)
        for column, probability in enumerate(calibrated(scores, platt[row], names).T):
            cases, others = (np.sort(probability[labels[:, column] == side]) for side in (1, 0))
            auroc[row, column] = _auroc(cases, others)
            n_cases[row, column] = len(cases)
            points[:, row, column] = _operating_points(cases, others)
    return LeadSetTable(
        sets=sets,
        platt=platt,
        n_cases=n_cases,
        auroc=auroc,
        thresholds=points[0],
        sensitivity=points[1].astype(np.float16),
        specificity=points[2].astype(np.float16),
    )


def join_tables(tables: Sequence[LeadSetTable]) -> LeadSetTable:
    each = [vars(table) for table in tables]
    return LeadSetTable(**{name: np.concatenate([own[name] for own in each]) for name in each[0]})


def fit_platt(logits: Floats, truth: Floats) -> Floats:
    """Return (n_findings, 2): the logistic regression of each column's labels on its logits."""
    scores, known = np.ascontiguousarray(logits.T), np.isfinite(truth.T)
    labels = np.nan_to_num(truth.T)
    design = np.stack([scores, np.ones_like(scores)], axis=1)
    fitted = np.tile(_PRIOR_MEAN, (len(scores), 1))
    for _ in range(_NEWTON_STEPS):
        slope, intercept = fitted.T[..., None].astype(scores.dtype)
        probability = 0.5 + 0.5 * np.tanh((slope * scores + intercept) / 2)
        gradient = np.matvec(design, known * (labels - probability))
        curvature = (design * (known * probability * (1 - probability))[:, None]) @ design.mT
        gradient = gradient + (_PRIOR_MEAN - fitted) @ _PRIOR_PRECISION
        step = np.linalg.solve(curvature + _PRIOR_PRECISION, gradient[..., None])[..., 0]
        # A full step overshoots where the start is far too confident.
        fitted += step / np.maximum(1, np.abs(step * [3, 1]).max(axis=1, keepdims=True))
        fitted[:, 0] = fitted[:, 0].clip(_LEAST_SLOPE)
        if np.abs(step).max() < 1e-2:
            break
    return fitted


def _auroc(cases: Floats, others: Floats) -> float:
    is_case = np.arange(len(cases) + len(others)) < len(cases)
    return float(aurocs(np.hstack([cases, others])[None, None], is_case[:, None]).item())


def _operating_points(cases: Floats, others: Floats) -> Floats:
    """Return (3, n_rules): thresholds, sensitivities and specificities, given sorted scores.

    A new case is as likely to fall in any of the n + 1 gaps between n known ones, which sets the
    rank. No rule reports less than `most-probable` does.
    """
    thresholds = np.full(len(RULES), EVEN_ODDS, np.float32)
    if len(cases) >= LEAST_CASES_FOR_RULE:
        for rule, sought in SOUGHT_SENSITIVITY.items():
            rank = int((1 - sought) * (len(cases) + 1) + 1e-9)
            thresholds[RULES.index(rule)] = min(cases[rank - 1], EVEN_ODDS)
    missed, cleared = (
        np.searchsorted(side, thresholds) / (len(side) or np.nan) for side in (cases, others)
    )
    return np.array([thresholds, 1 - missed, cleared])


def set_normal_call(
    probabilities: Floats, truth: Floats, names: Sequence[str], may_be_normal: Bools
) -> NormalCall:
    """Return the loosest limits at which few enough abnormal records are called normal.

    Args:
        probabilities: (n_records, n_findings), out of fold and from twelve leads.
    """
    if NORMAL not in names:
        return NormalCall(threshold=np.inf, ceilings={})
    column = names.index(NORMAL)
    normal, abnormal = truth[:, column] == 1, truth[:, column] == 0
    called = may_be_normal & (np.delete(probabilities, column, axis=1) < EVEN_ODDS).all(axis=1)

    def limit(scores: Floats, group: Bools, share: float) -> float:
        """Return the least score that no more than a share of a group reach and are called."""
        falling, n_allowed = np.sort(scores[group & called])[::-1], int(share * group.sum())
        return float(falling[n_allowed]) + 1e-6 if n_allowed < len(falling) else -np.inf

    threshold = max(EVEN_ODDS, limit(probabilities[:, column], abnormal, _MOST_ABNORMAL_MISSED))
    called &= probabilities[:, column] >= threshold
    ceilings = {}
    for name in (name for name in _MOST_MISSED if name in names):
        own, cases = probabilities[:, names.index(name)], truth[:, names.index(name)] == 1
        ceilings[name] = min(EVEN_ODDS, -limit(-own, cases, _MOST_MISSED[name]))
        called &= own <= ceilings[name]
    shares = [float(called[rows].mean()) if rows.any() else None for rows in (normal, abnormal)]
    return NormalCall(
        threshold=threshold,
        ceilings=ceilings,
        share_of_normal=shares[0],
        share_of_abnormal=shares[1],
    )
