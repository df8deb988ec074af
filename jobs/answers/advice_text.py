"""A ranking in words and tables for a terminal of 100 columns, and as rows for other programs."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from leadwise.jobs.answers.output import wrapped
from leadwise.jobs.reporting.words import MISSING, count, listed
from leadwise.orchestrator.terminal import printable
from leadwise.tasks.devices.advice import WORST_LOSS
from leadwise.tasks.devices.goals import DIAGNOSIS, MEASUREMENTS, PARAMETERS, TOLERANCES
from leadwise.tasks.devices.profile import LeadAdviceRow
from leadwise.tasks.devices.recommendation import Recommendation
from leadwise.tasks.diagnosis.findings.names import NORMAL, TITLES

Columns = Mapping[str, Sequence[str]]

_SCOPE = "From the leads of resting 12-lead ECGs."
_EVIDENCE_KEY = (
    "Bits: what a beat tells of the model's parameters. Rank: directions of the QRS seen, of 3. κ: "
    "how much noise can grow. Ambiguity: SD of what is unseen, in the worst lead. Error and band: "
    "RMS over the 12 completed leads, and width around the reconstructed ones."
)
_WIDTH = 100
_MOST_NAMED = 4  # Of the tied sets, in the short answer.
_MOST_FINDINGS_BESIDE = 3
# Each metric or column of `lead_advice`: its heading, a factor to the heading's unit, a format.
_STYLES = {
    WORST_LOSS: ("worst loss", 1, "z.3f"),
    "auroc": ("mean AUROC", 1, "z.3f"),
    "information_bits": ("bits", 1, "z.1f"),
    "rank": ("rank", 1, ".0f"),
    "noise_gain": ("κ", 1, ".1f"),
    "ambiguity_mv": ("ambiguity µV", 1000, ".0f"),
    "rmse_mv": ("error µV", 1000, "z.1f"),
    "band_width_mv": ("band µV", 1000, ".0f"),
}
_TWELVE = "12 leads"


def as_text(answer: Recommendation, n_rows: int, *, details: bool = False) -> str:
    summary = [wrapped(*verdict(answer, every_tie=details)), _ranking_table(answer, n_rows)]
    if details:
        return "\n\n".join(filter(None, [*summary, *_details(answer, n_rows)]))
    if len(_findings(answer)) > _MOST_FINDINGS_BESIDE:
        summary.append(_findings_in_lines(answer))
    key = " ".join([*_key(answer, n_rows), _SCOPE, answer.origin, "See --details."])
    return "\n\n".join(summary) + "\n" + wrapped(" ".join(key.split()))


def verdict(answer: Recommendation, *, every_tie: bool = True) -> Iterator[str]:
    """Yield the first set with its score, and those that cannot be told apart from it."""
    device, n_sets = answer.device, len(answer.standings)
    size = count(device.n_leads, "lead") if device.n_leads else f"{device.n_electrodes} electrodes"
    terms = [f" with {listed(device.require)}"] * bool(device.require)
    terms += [f" without {listed(device.exclude)}"] * bool(device.exclude)
    question = f"For {answer.ranked_for.title} from {size}{' and'.join(terms)}"
    if answer.substitution:
        yield answer.substitution
    if answer.best is None:
        yield f"{question}, there is no winner: of {count(n_sets, 'set')}, none beats chance."
        return
    _, *others = answer.tied
    place = "comes first of" if others else "is the best of"
    place = f"{place} {n_sets} sets" if n_sets > 1 else "is the one set"
    sentences = [f"{question}, {answer.best} {place}: {_score_in_words(answer)}."]
    if others:
        named = others if every_tie else others[:_MOST_NAMED]
        rest = [f"{len(others) - len(named)} more"] * (len(others) > len(named))
        sentences.append(f"It cannot be told apart from {listed([*named, *rest])}.")
    first = answer.profiles[0]
    if first.free_leads:
        sentences.append(
            f"Its {first.n_electrodes} electrodes also give {listed(first.free_leads)}: see "
            f"--electrodes {first.n_electrodes}."
        )
    yield " ".join(sentences)


def _score_in_words(answer: Recommendation) -> str:
    first, metric = answer.standings[0], answer.evidence.metric
    value, twelve, clinical = (
        _value_text(metric, each) for each in (first.value, *answer.evidence.scored.value[-2:])
    )
    if first.worst_finding:
        if first.value <= 0:
            return "it loses no AUROC against 12 leads"
        title = "telling normal ECGs" if first.worst_finding == NORMAL else first.worst_finding
        return f"against 12 leads it loses at most {value} of AUROC, for {TITLES.get(title, title)}"
    if tolerance := TOLERANCES.get(answer.goal):
        return f"it is within {tolerance.within} {tolerance.unit} of 12 leads in {value} of records"
    if answer.ranked_for.kind == DIAGNOSIS:
        return f"its {_style(metric)[0]} is {value}, against {twelve} for 12 leads"
    score = f"it gives {value} bits" if answer.goal == PARAMETERS else f"its error is {value} µV"
    return f"{score}, against {clinical} for I+II+V1+V5, the clinical II+V1+V5 with its free lead"


def _key(answer: Recommendation, n_rows: int) -> Iterator[str]:
    yield "± is half of the 95% confidence interval."
    if _has_free_leads(answer):
        yield "Free leads are those that the same electrodes also give."
    findings = set(_findings(answer))
    shown = answer.profiles[: 1 if len(findings) > _MOST_FINDINGS_BESIDE else n_rows]
    if any(findings.intersection(each.cannot_assess) for each in shown):
        yield "A * marks what `analyze` cannot assess from those leads."


def limits(answer: Recommendation) -> Iterator[str]:
    """Yield what a whole answer must say of itself, in any format."""
    yield (
        f"Sets are {answer.evidence.patients}, so the scores need not fall in order. The device's "
        f"noise is {answer.profiles[0].noise_uv:g} µV RMS on each electrode: the setting noise_uv "
        "of `lead-advice`."
    )
    if answer.goal == PARAMETERS:
        yield (
            "Information describes the model, and not diagnosis. The dipole model takes the "
            "placing of I, II and V2 as known, which favours them."
        )
    if answer.goal == "rate":
        yield "Only a single lead finds its own beats here, so all larger sets have the same rate."
    if answer.ranked_for.kind == DIAGNOSIS and answer.too_rare and not answer.ranked_for.findings:
        yield f"Too few patients to score: {', '.join(answer.too_rare)}."
    yield f"{_SCOPE} `leadwise run devices` adds filters and movement. {answer.origin}".strip()


def _findings(answer: Recommendation) -> Sequence[str]:
    """Return those that were asked about."""
    goal = answer.ranked_for
    return (goal.findings or answer.classes) if goal.kind == DIAGNOSIS else ()


def _has_free_leads(answer: Recommendation) -> bool:
    return any(each.n_electrodes > each.n_leads + 1 for each in answer.profiles)


def _ranking_table(answer: Recommendation, n_rows: int) -> str:
    rows, profiles = answer.standings[:n_rows], answer.profiles[:n_rows]
    metric, findings = answer.evidence.metric, _findings(answer)

    def with_margin(*names: str) -> list[str]:
        return [
            _value_text(metric, value) + ("" if low is None else f" ±{_margin(metric, low, high)}")
            for value, low, high in ([getattr(row, name) for name in names] for row in rows)
        ]

    columns = {"tied": ["yes" if row.tied else "no" for row in rows]}
    if answer.device.n_leads:
        columns["electrodes"] = [str(each.n_electrodes) for each in profiles]
    columns[_style(metric)[0]] = with_margin("value", "low", "high")
    if _has_free_leads(answer):
        columns["with free leads"] = [_value_text(metric, r.value_with_free_leads) for r in rows]
    if metric == WORST_LOSS:
        columns["worst for"] = [str(row.worst_finding) for row in rows]
        if len(findings) <= _MOST_FINDINGS_BESIDE:
            columns |= {f"{n} AUROC": [_auroc(each, n) for each in profiles] for n in findings}
        else:
            columns["mean AUROC"] = [_mean_auroc(each, findings) for each in profiles]
    elif answer.ranked_for.kind == MEASUREMENTS:
        tolerance = TOLERANCES[answer.goal]
        errors = [each.by_measurement[tolerance.error_column(answer.goal)] for each in profiles]
        columns[f"mean error {tolerance.unit}"] = [_number(each, ".1f") for each in errors]
    else:
        name = "loss_to_twelve" if findings else "loss_to_clinical"
        title = f"lost to {_TWELVE}" if findings else "lost to I+II+V1+V5"
        if findings or not _has_free_leads(answer):
            columns[title] = with_margin(name, f"{name}_low", f"{name}_high")
        if len(findings) == 1:
            marks = ("*" * (findings[0] in each.cannot_assess) for each in profiles)
            columns["AUROC"] = [
                mark + text for mark, text in zip(marks, columns["AUROC"], strict=True)
            ]
            columns["found at 90% spec."] = [_sensitivity(each, *findings) for each in profiles]
    return _aligned("leads", [row.leads for row in rows], columns)


def _findings_in_lines(answer: Recommendation) -> str:
    """Return the first set's AUROC for each finding over that of twelve leads, in few lines."""
    shown = {answer.standings[0].leads: answer.profiles[0], _TWELVE: answer.references[0]}
    if max(map(len, shown)) > len(_TWELVE) + 4:
        shown = dict(zip(("first set", _TWELVE), shown.values(), strict=True))
    columns = {
        name: [_auroc(each, name, ".2f") for each in shown.values()] for name in _findings(answer)
    }
    return _aligned("AUROC", [*shown], columns, gap=1)


def _details(answer: Recommendation, n_rows: int) -> Iterator[str]:
    profiles, n_hidden = answer.profiles[:n_rows], len(answer.standings) - n_rows
    yield wrapped(
        " ".join([*_key(answer, n_rows), *[f"{n_hidden} more follow: see --top."] * (n_hidden > 0)])
    )
    yield wrapped(*_electrodes(answer))
    if answer.best:
        spots = [f"- {spot}" for spot in profiles[0].blind_spots]
        yield wrapped(f"What {answer.best} is blind to:", *spots or ["- Nothing that was tested."])
    twelve, clinical = answer.references
    shown = {each.leads: each for each in (*profiles, clinical)} | {_TWELVE: twelve}
    if answer.classes and profiles[0].auroc is not None:
        yield "Each finding's AUROC, and the share of its cases found at 90% specificity:"
        yield _findings_table(answer, shown)
    shares = {
        f"{name} ±{each.within} {each.unit}": [
            _number(row.by_measurement[f"{name}_agreement"], ".0%") for row in shown.values()
        ]
        for name, each in TOLERANCES.items()
    }
    yield "Records in which a measurement agrees with that of 12 leads:"
    yield _aligned("leads", [*shown], shares)
    yield _aligned(
        "leads",
        [*shown],
        {
            title: [_value_text(name, getattr(each, name)) for each in shown.values()]
            for name, (title, _, _) in _STYLES.items()
        },
    )
    yield wrapped(_EVIDENCE_KEY, *limits(answer))


def _findings_table(answer: Recommendation, shown: Mapping[str, LeadAdviceRow]) -> str:
    names = answer.classes
    labels = [
        textwrap.shorten(f"{name}, {TITLES[name]}" if name in TITLES else name, 40) or name
        for name in names
    ]
    columns = {"cases": [f"{answer.n_cases[name]:,}" for name in names]} | {
        title: [f"{_auroc(each, name)} {_sensitivity(each, name):>4}" for name in names]
        for title, each in shown.items()
    }
    return _aligned("finding", labels, columns)


def _electrodes(answer: Recommendation) -> Iterator[str]:
    first = answer.profiles[0]
    yield (
        f"{first.leads} needs {first.n_electrodes} electrodes ({', '.join(first.electrodes)}), and "
        "one more if the device drives the right leg. Any chest lead needs three limb electrodes, "
        "which give I and II free. A difference such as V2-V1 or V5-RA needs only its own two."
    )
    if answer.device.n_electrodes and not answer.device.joins_chest_to_limb:
        yield (
            "Sets with chest electrodes and only one or two limb ones are not ranked here. To rank "
            "them, require one of their leads, as in --require V5-RA."
        )


def flat_rows(answer: Recommendation) -> tuple[list[str], list[list[object]]]:
    """Return the columns of `lead_standings` and `lead_advice`, and a row for every set."""
    rows = []
    for standing, profile in zip(answer.standings, answer.profiles, strict=True):
        row: dict[str, Any] = {"leads": standing.leads} | asdict(standing) | asdict(profile)
        if standing.worst_finding:  # Among those asked about, as the profile's is among all.
            row |= {"worst_finding": standing.worst_finding, WORST_LOSS: standing.value}
        row |= row.pop("by_class") | row.pop("by_measurement")
        rows.append([list(value) if isinstance(value, tuple) else value for value in row.values()])
    return list(row), rows


def _auroc(row: LeadAdviceRow, finding: str, form: str = ".3f") -> str:
    mark = "*" * (finding in row.cannot_assess)
    return mark + _number(row.by_class[f"auroc_{finding}"], form).removeprefix(
        "0" * (form == ".2f")
    )


def _mean_auroc(row: LeadAdviceRow, findings: Sequence[str]) -> str:
    values = [row.by_class[f"auroc_{name}"] for name in findings]
    return MISSING if None in values else f"{sum(filter(None, values)) / len(values):.3f}"


def _sensitivity(row: LeadAdviceRow, finding: str) -> str:
    return _number(row.by_class[f"sensitivity_{finding}"], ".0%")


def _style(metric: str) -> tuple[str, int, str]:
    if metric.startswith("auroc_"):
        return "AUROC", 1, "z.3f"
    if metric.endswith("_agreement"):
        return "agreement", 1, "z.0%"
    return _STYLES[metric.removeprefix("linear_")]


def _value_text(metric: str, value: float | None) -> str:
    """Write a value in the unit of its heading."""
    _, factor, form = _style(metric)
    return _number(value and factor * value, form)


def _margin(metric: str, low: float, high: float) -> str:
    return _value_text(metric, (high - low) / 2)


def _number(value: float | None, form: str) -> str:
    return MISSING if value is None else format(value, form)


def _aligned(corner: str, labels: Sequence[str], columns: Columns, gap: int = 2) -> str:
    """Return values flush right under their headings. Columns that do not fit go underneath."""
    first = [printable(label) for label in (corner, *labels)]
    first = [label.ljust(max(map(len, first))) for label in first]
    tables = [first]
    for title, cells in columns.items():
        texts = [printable(text) for text in (title, *cells)]
        width = gap + max(map(len, texts))
        if tables[-1] is not first and len(tables[-1][0]) + width > _WIDTH:
            tables.append(first)
        tables[-1] = [
            line + text.rjust(width) for line, text in zip(tables[-1], texts, strict=True)
        ]
    return "\n\n".join("\n".join(lines) for lines in tables)
