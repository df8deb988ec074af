"""Our figures beside the published ones."""

from collections import Counter

from leadwise.jobs.reports.blocks import Blocks, Finding, Note, Table
from leadwise.jobs.reports.estimates import Estimate
from leadwise.jobs.reports.grid import grouped
from leadwise.jobs.reports.results import Results, Row, or_nan
from leadwise.jobs.reports.section import Chapter, section
from leadwise.jobs.reports.tables import without_empty_columns
from leadwise.jobs.reports.words import count, listed, number, spell

_COLUMNS = ("Figure", "Source", "Ours", "Published", "Tolerance", "Within it", "Agrees", "Caveat")


@section("Do our figures agree with the published ones?", "comparison")
def comparison(results: Results) -> Blocks:
    yield Note(
        "Two figures are comparable only if ours comes from the published protocol, at full size, "
        "on the whole of PTB-XL, and theirs is not withdrawn or an artefact. They agree if they "
        "are comparable and no further apart than the tolerance in their row."
    )
    rows = results.rows("FROM comparison ORDER BY paper, experiment, published_as, source")
    papers = grouped(rows, "paper")
    for paper, of_paper in papers.items():
        reasons = Counter(reason for row in of_paper for reason in _reasons(row))
        general = [reason for reason, n in reasons.items() if n == len(of_paper)]
        yield Note(f"Source: {paper}.")
        for experiment, members in grouped(of_paper, "experiment").items():
            caption = f"Ours and the published: {spell(experiment)}."
            if general:
                caption += f" Not comparable: {listed(general)}."
            body = [_line(row, general) for row in members]
            yield without_empty_columns(Table(f"published {experiment}", caption, _COLUMNS, body))
        name = f"{paper.split(':')[0]}: " if len(papers) > 1 else ""
        yield Finding(name + _verdict(of_paper, general))


def _verdict(rows: list[Row], general: list[str]) -> str:
    comparable = [row for row in rows if row.comparable]
    if comparable:
        agreeing = sum(row.agrees for row in comparable)
        return (
            f"Of {count(len(rows), 'published figure')}, {len(comparable)} can be compared with "
            f"ours, and {agreeing} of those agree within their tolerance."
        )
    why = listed(general) or "each row says why"
    return (
        f"This run neither confirms nor refutes them: {why}. "
        f"Ours are set beside {count(len(rows), 'published figure')} as a guide only."
    )


def _reasons(row: Row) -> list[str]:
    return list(dict.fromkeys(row.not_comparable_because.split("; "))) if not row.comparable else []


def _line(row: Row, general: list[str]) -> list[object]:
    ours = Estimate(value=or_nan(row.value), low=or_nan(row.low), high=or_nan(row.high))
    published: object = Estimate(
        value=or_nan(row.published), low=or_nan(row.published_low), high=or_nan(row.published_high)
    )
    if row.published is None:
        published = f"{number(row.published_low)} to {number(row.published_high)}"
    caveats = [reason for reason in (*_reasons(row), row.null_because) if reason not in general]
    caveat = "; ".join(filter(None, caveats)) or None
    verdicts = [row.tolerance, row.within_tolerance, row.agrees, caveat]
    return [spell(row.published_as.replace(": ", ":_")), row.source, ours, published, *verdicts]


PUBLISHED = Chapter("Beside the published figures", [comparison])
