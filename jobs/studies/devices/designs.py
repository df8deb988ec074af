"""Each device's rows, put into plain words for the page, the report and the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from leadwise.jobs.reporting.results import Row, RunResults
from leadwise.jobs.reporting.words import capitalised, count, listed, number
from leadwise.jobs.studies.devices.tables import MEAN_AUROC
from leadwise.tasks.devices.device import IMPERFECTIONS
from leadwise.tasks.devices.goals import UNITS
from leadwise.tasks.diagnosis.findings.names import FINDINGS, NORMAL, TITLES

VERDICTS = ("Catches", "Catches only some", "Misses", "Cannot assess")
MEASUREMENTS = {"rate": "heart rate", "pr": "PR", "qrs": "QRS", "qt": "QT", "st": "ST level"}
PROPERTIES = {"leads": "the choice of leads", **IMPERFECTIONS}

_TITLES = TITLES | {NORMAL: "normal against abnormal", MEAN_AUROC: "mean over findings"}
_LEAST_SHARES = (0.8, 0.5)  # Of the cases, at 90% specificity, for the first two verdicts.
_LEAST_GAP = 0.05  # In that share.
_MOST_NAMED = 3
_LEAST_LOSS = 0.005  # Of AUROC. A smaller difference is no reason to choose.


def title_of(finding: str) -> str:
    return _TITLES.get(finding, finding)


def verdict_place(row: Row) -> int:
    """Return the place in `VERDICTS` of a row of `device_findings`, rounded as it is shown."""
    if not row.is_assessed:
        return len(VERDICTS) - 1
    return sum(round(row.sensitivity, 2) < least for least in _LEAST_SHARES)


@dataclass(frozen=True, kw_only=True)
class Design:
    """A device at one point of a sweep."""

    name: str
    row: Row  # Of `devices`.
    findings: dict[str, Row]  # Those with enough cases, in their usual order.
    errors: dict[str, Row]
    costs: list[Row]
    beats: list[Row]

    @property
    def specification(self) -> str:
        """Its front end, as on a data sheet."""
        row = self.row
        band = {"high-pass": row.high_pass_hz, "low-pass": row.low_pass_hz}
        parts = [
            row.rate_hz and f"{row.rate_hz:g} samples a second",
            *(hz and f"{kind} {hz:g} Hz" for kind, hz in band.items()),
            (row.filter_order or 1) > 1 and f"filters of order {row.filter_order}",
            row.resolution_uv and f"steps of {row.resolution_uv:g} µV",
            row.noise_uv and f"white noise {row.noise_uv:g} µV",
            row.noise_recording
            and f"noise of {row.noise_recording} at {row.noise_recording_uv:g} µV",
            row.placement_sd_cm and f"placed within an SD of {row.placement_sd_cm:g} cm",
            row.duration_s and f"records {row.duration_s:g} s",
        ]
        return capitalised(", ".join(part for part in parts if part) or "an ideal front end") + "."

    @property
    def verdicts(self) -> dict[str, list[Row]]:
        """The abnormal findings under each of `VERDICTS`, the best found first."""
        groups: dict[str, list[Row]] = {verdict: [] for verdict in VERDICTS}
        abnormal = (row for name, row in self.findings.items() if name != NORMAL)
        for row in sorted(abnormal, key=lambda row: -row.sensitivity):
            groups[VERDICTS[verdict_place(row)]].append(row)
        return groups

    @property
    def mean_auroc(self) -> float | None:
        aurocs = [row.auroc for row in self.findings.values()]
        return sum(aurocs) / len(aurocs) if aurocs else None

    def costs_in(self, outcome: str = MEAN_AUROC) -> list[Row]:
        """Return what each property costs in an outcome, the dearest first."""
        known = (row for row in self.costs if row.outcome == outcome and row.cost is not None)
        return sorted(known, key=lambda row: -row.cost)

    def dearest(self, outcome: str = MEAN_AUROC, *, among_front_end: bool = False) -> Row | None:
        """Return the property that costs the most, unless chance could explain its cost."""
        rows = [
            r for r in self.costs_in(outcome) if not (among_front_end and r.property == "leads")
        ]
        return next((row for row in rows[:1] if (row.cost_low or 0) > 0), None)

    def about_findings(self) -> str:
        caught, partly, *lost = self.verdicts.values()
        missed = [row for rows in reversed(lost) for row in reversed(rows)]
        if not (rows := [*caught, *partly, *missed]):
            return f"{self.name} cannot be scored on findings: too few test records have any."
        clauses = [f"catches {len(caught)} of {count(len(rows), 'finding')}"]
        clauses += [f"catches only some cases of {len(partly)}"] if partly else []
        clauses += [f"misses {_some(missed)}"] if missed else []
        sentence = f"{self.name} {listed(clauses)}."
        worst = max(rows, key=lambda row: row.twelve_lead_sensitivity - row.sensitivity)
        if worst.loss_low <= 0 or worst.twelve_lead_sensitivity - worst.sensitivity < _LEAST_GAP:
            return sentence
        return (
            f"{sentence} It is furthest behind twelve leads for {title_of(worst.finding)}, with "
            f"{worst.sensitivity:.0%} of cases against {worst.twelve_lead_sensitivity:.0%}."
        )

    def about_costs(self) -> str:
        """Say which property costs the most: in findings, and in the ST level."""
        sentences = []
        if first := self.dearest():
            sentences.append(f"{PROPERTIES[first.property]} costs the most ({_auroc(first.cost)}).")
        elif self.costs_in():
            sentences.append("no one property clearly costs it any findings.")
        if first and first.property == "leads" and len(self.costs_in()) > 1:
            second = self.dearest(among_front_end=True)
            sentences.append(
                f"next is {PROPERTIES[second.property]} ({_auroc(second.cost)})."
                if second and second.cost >= _LEAST_LOSS
                else "the rest of the design costs few findings, if any."
            )
        if st := self.dearest("st"):
            sentences.append(
                f"{PROPERTIES[st.property]} adds the most to the error of the ST level: "
                f"{number(st.cost, like=10)} of {number(self.errors['st'].rmse, like=10)} µV."
            )
        return " ".join(map(capitalised, sentences))

    def caveats(self) -> Iterator[str]:
        row = self.row
        if row.duration_s and row.recorded_s and row.recorded_s < 0.9 * row.duration_s:
            yield (
                f"It records {row.duration_s:g} s, but the cohort's recordings last "
                f"{row.recorded_s:.3g} s, so it may do better than this."
            )
        if (row.refused_share or 0) >= 0.005:
            yield f"{row.refused_share:.0%} of its recordings get no answer, and raise no alarm."


@dataclass(frozen=True, kw_only=True)
class Contrast:
    """The paired differences of two designs, by finding. The mean over findings comes first."""

    first: str
    second: str
    rows: dict[str, Row]

    def in_words(self) -> str:
        clear = [row for name, row in self.rows.items() if name != MEAN_AUROC and is_clear(row)]
        clear.sort(key=lambda row: -abs(row.difference))
        ahead = {
            name: rows
            for name, sign in ((self.first, 1), (self.second, -1))
            if (rows := [row for row in clear if sign * row.difference > 0])
        }
        if not ahead:
            return f"{self.first} and {self.second} tie: no finding tells them apart."
        clauses = [f"{name} is better for {_some(rows)}" for name, rows in ahead.items()]
        beside = f"Of {self.first} and {self.second}, "
        return (
            beside
            + "; ".join(clauses)
            + ("." if len(ahead) > 1 else ", and clearly worse for none.")
        )


def is_clear(row: Row) -> bool:
    """Tell whether a paired difference is beyond chance, and large enough to matter."""
    is_beyond_chance = row.difference_low > 0 or row.difference_high < 0
    return bool(is_beyond_chance and abs(row.difference) >= _LEAST_LOSS)


def designs_of(results: RunResults) -> list[Design]:
    def rows_of(table: str, device: str) -> list[Row]:
        return results.rows(f"FROM {table} WHERE device = ?", device) if results.has(table) else []

    designs = []
    for row in results.rows("FROM devices ORDER BY place") if results.has("devices") else []:
        scored = [each for each in rows_of("device_findings", row.device) if each.auroc is not None]
        errors = {each.measurement: each for each in rows_of("device_errors", row.device)}
        beats = rows_of("device_beats", row.device)
        design = Design(
            name=_named(row.device, results),
            row=row,
            findings=_by_finding(scored),
            errors={name: errors[name] for name in UNITS if name in errors},
            costs=rows_of("device_costs", row.device),
            beats=sorted(beats, key=lambda beat: row.leads.index(beat.lead)),
        )
        designs.append(design)
    return designs


def contrasts_of(results: RunResults) -> list[Contrast]:
    """Return every other device against the first one."""
    if not (results.has("device_differences") and results.has("devices")):
        return []
    first, *others = results.column("SELECT device FROM devices ORDER BY place")
    query = "FROM device_differences WHERE device = ? AND other = ? AND difference IS NOT NULL"
    return [
        Contrast(first=_named(first, results), second=_named(other, results), rows=rows)
        for other in others
        if (rows := _by_finding(results.rows(query, first, other)))
    ]


def _named(device: str, results: RunResults) -> str:
    return f"{device} ({results.variant})" if results.variant else device


def _by_finding(rows: Sequence[Row]) -> dict[str, Row]:
    usual = (MEAN_AUROC, *FINDINGS)
    place = {name: at for at, name in enumerate(usual)}
    ordered = sorted(rows, key=lambda row: (place.get(row.finding, len(usual)), row.finding))
    return {row.finding: row for row in ordered}


def _some(rows: Sequence[Row]) -> str:
    titles, n_more = [title_of(row.finding) for row in rows], len(rows) - _MOST_NAMED
    return listed(titles if n_more < 2 else [*titles[:_MOST_NAMED], f"{n_more} more"])


def _auroc(cost: float) -> str:
    return f"{cost:.3f} of AUROC"
