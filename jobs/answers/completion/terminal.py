"""What `complete` prints: the findings first, and then how far the leads can be trusted."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from leadwise.jobs.answers.completion.files import FILTERED, SUMMARY_NAME, LeadSet
from leadwise.jobs.answers.output import MOST_SHOWN, RESEARCH_ONLY, aligned, some, wrapped
from leadwise.jobs.reporting.words import count, listed
from leadwise.tasks.diagnosis.criteria import CRITERIA
from leadwise.tasks.reconstruction.amplitudes import ABSENT, CANNOT_TELL, FINDINGS, PRESENT

Row = dict[str, str | float | bool | None]

ABOUT_FLAG = "The flag marks an unusual recording. It neither proves nor rules out an error."

_ORDER = (PRESENT, CANNOT_TELL, ABSENT)
_SHOWN = {"r": "R (mV)", "s": "S (mV)", "st_j": "ST at J (mV)", "t": "T (mV)"}


def answer_text(rows: Sequence[Row], lead_sets: Sequence[LeadSet], folder: Path | None) -> str:
    done = [row for row in rows if not row["failed_because"]]
    blocks = _about_one(done[0], lead_sets[0]) if len(rows) == 1 else _about_many(rows, lead_sets)
    remarks = [
        *some("Failed", texts_by_id(rows, "failed_because")),
        *some("Warning", texts_by_id(done, "warnings")),
    ]
    if n_flagged := sum(bool(row["off_dipole_flag"]) for row in done):
        whom = f" for {n_flagged:,}" if len(rows) > 1 else ""
        remarks.append(f"The off-dipole flag is raised{whom}. {ABOUT_FLAG}")
    remarks += [
        *dict.fromkeys(each.about_bands() for each in lead_sets[:MOST_SHOWN]),
        f"The signals, {FILTERED}, and {SUMMARY_NAME} are in {folder}."
        if folder
        else "Nothing was written. Add --out DIR for the leads and their bands.",
        lead_sets[0].origin,
        RESEARCH_ONLY,
    ]
    return "\n\n".join([*blocks, wrapped(*remarks)])


def texts_by_id(rows: Sequence[Row], column: str) -> dict[str, str]:
    return {str(row["record_id"]): str(row[column]) for row in rows if row[column]}


def about_findings(findings: Mapping[str, object]) -> Iterator[str]:
    """Yield a sentence for each answer that some finding has."""
    for answer in _ORDER:
        titles = [CRITERIA[name].title for name in FINDINGS if findings.get(name) == answer]
        if titles:
            plain = (title if title.startswith("ST") else title.lower() for title in titles)
            yield f"{answer.capitalize()}: {', '.join(plain)}."


def _about_one(row: Row, lead_set: LeadSet) -> Iterator[str]:
    findings = about_findings({name: row[name.lower()] for name in FINDINGS})
    yield wrapped(f"{row['record_id']}: {_about_leads(lead_set)}", " ".join(findings))
    if lead_set.reconstructed:
        lines = [
            [
                lead,
                *(_interval(row, f"{lead.lower()}_{kind}") for kind in _SHOWN),
                *(row[f"tier_{lead}_{segment}"] for segment in ("QRS", "ST")),
            ]
            for lead in lead_set.reconstructed
        ]
        about = f"{lead_set.estimator.coverage:.0%} intervals for what `analyze` would measure:\n"
        yield about + aligned(["lead", *_SHOWN.values(), "signal in QRS", "in ST"], lines)


def _about_many(rows: Sequence[Row], lead_sets: Sequence[LeadSet]) -> Iterator[str]:
    done = [row for row in rows if not row["failed_because"]]
    sentences = [f"Completed {len(done):,} of {count(len(rows), 'recording')}."]
    sentences += [_about_leads(each) for each in lead_sets[:MOST_SHOWN]]
    if n_others := len(lead_sets[MOST_SHOWN:]):
        sentences.append(f"The table has {count(n_others, 'more lead set')}.")
    yield wrapped(*sentences)
    tallies = {name: Counter(row[name.lower()] for row in done) for name in FINDINGS}
    lines = [[CRITERIA[name].title, *(own[a] for a in _ORDER)] for name, own in tallies.items()]
    promise = (
        f"Up to {lead_sets[0].estimator.missed_rate:.0%} of true findings may be called absent."
    )
    table = aligned(["finding", *_ORDER], lines)
    yield f"{table}\n{promise}" if any(each.reconstructed for each in lead_sets) else table


def _about_leads(lead_set: LeadSet) -> str:
    made = listed(lead_set.reconstructed) if lead_set.reconstructed else "no lead"
    return f"From {', '.join(lead_set.observed)}: reconstructed {made}."


def _interval(row: Row, stem: str) -> str:
    low_mv, high_mv = row[f"{stem}_low_mv"], row[f"{stem}_high_mv"]
    return "unknown" if low_mv is None else f"{low_mv:z.2f} to {high_mv:z.2f}"
