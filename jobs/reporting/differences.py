"""The main values of several runs or points of a sweep, with their paired differences."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from leadwise.jobs.reporting.blocks import Blocks, Figure, Finding, KeyResult, Note, ReportTable
from leadwise.jobs.reporting.estimates import Estimates, ReportedEstimate
from leadwise.jobs.reporting.pairs import Pair, Sides, lined_up, swept_numbers, which_runs
from leadwise.jobs.reporting.plots import dot_plot, line_plot
from leadwise.jobs.reporting.results import RunResults
from leadwise.jobs.reporting.style import COVER_WIDTH_IN
from leadwise.jobs.reporting.tables import without_empty_columns
from leadwise.jobs.reporting.words import capitalised, number, some, spell

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

Measured = tuple[RunResults, ReportedEstimate]

_MOST_STAND_INS = 4
_COLUMNS = ("Of", "Point", "Value", "Against", "Difference", "Paired by")


@dataclass(frozen=True)
class MainValue:
    """A quantity that a comparison leads with."""

    label: str
    estimates: Callable[[RunResults], Estimates]  # `item` says what each is of.
    # The second less the first, from resampling their patients together, if that can be done.
    by_patients: Callable[[Measured, Measured], ReportedEstimate | None] = lambda *_: None


@dataclass(frozen=True)
class _Difference:
    pair: Pair
    item: str
    estimate: ReportedEstimate
    paired_by: str | None


def show_main_values(sides: Sides, pairs: Sequence[Pair], wanted: Sequence[MainValue]) -> Blocks:
    """Show those that differ, or if none does, the estimates that differ most."""
    shown = [each for each in wanted if _differing_items(sides, each)] or _stand_ins(sides)
    if shown:
        yield Note(
            "A difference that is paired by patients has its confidence interval from resampling "
            "the same test patients for both values. One that is paired by seeds is the mean over "
            "the seeds, with Student's interval. Any other is a plain subtraction."
        )
    for rank, value in enumerate(shown, 1):
        items = _differing_items(sides, value)
        points = {
            (each.item, name): replace(each, condition=name)
            for name, results in sides.items()
            for each in value.estimates(results).where(item=items)
            if each.is_known
        }
        found = [each for item in items for each in _paired(sides, pairs, value, item, points)]
        title, note = capitalised(value.label), which_runs(sides)
        plot = _plot(sides, title, list(points.values()))
        yield Figure(f"compared {value.label}", f"{title}. {note}".strip(), plot)
        caption = f"{title}, and its differences."
        table = ReportTable(
            f"{value.label} paired", caption, _COLUMNS, _rows(points, found), note=note
        )
        yield without_empty_columns(table)
        for item in items:
            if own := [each for each in found if each.item == item]:
                yield Finding(sentence := _in_words(value.label, item, points, own))
                yield KeyResult(sentence, rank=rank if item == items[0] else rank + 4)


def seed_differences(first: ReportedEstimate, second: ReportedEstimate) -> list[float]:
    each = (value - first.by_seed.get(seed, math.nan) for seed, value in second.by_seed.items())
    return [difference for difference in each if not math.isnan(difference)]


def _differing_items(sides: Sides, value: MainValue) -> list[str]:
    found = [e for results in sides.values() for e in value.estimates(results) if e.is_known]
    items = dict.fromkeys(each.item for each in found)
    return [item for item in items if len({e.value for e in found if e.item == item}) > 1]


def _stand_ins(sides: Sides) -> list[MainValue]:
    """Return the estimates that move most against their intervals, or else against their size."""
    moves = {}
    for experiment in sorted({name for results in sides.values() for name in results.experiments}):
        for key, by_side in lined_up(sides, experiment).items():
            known = [each for each in by_side.values() if each.is_known]
            values = [each.value for each in known]
            if len(set(values)) > 1:
                width = max((e.high - e.low for e in known if e.has_interval), default=0)
                move = (max(values) - min(values)) / (width or max(map(abs, values)))
                moves[experiment, *key] = bool(width), move
    most = sorted(moves, key=moves.__getitem__, reverse=True)[:_MOST_STAND_INS]
    return [_stand_in(*key) for key in most]


def _stand_in(experiment: str, model: str | None, item: str, metric: str) -> MainValue:
    def estimates(results: RunResults) -> Estimates:
        found = results.peek(experiment).where(model=model, item=item, metric=metric)
        return found.labelled(item=" · ".join(filter(None, [model, item])) or experiment)

    return MainValue(f"{spell(metric)} in {spell(experiment)}", estimates)


def _paired(
    sides: Sides,
    pairs: Sequence[Pair],
    value: MainValue,
    item: str,
    points: dict[tuple[str, str], ReportedEstimate],
) -> Iterator[_Difference]:
    from scipy.special import stdtrit

    for pair in pairs:
        a, b = (points.get((item, name)) for name in pair)
        if not (a and b):
            continue
        if resampled := value.by_patients((sides[pair[0]], a), (sides[pair[1]], b)):
            yield _Difference(pair, item, resampled, "patients")
        elif len(each := seed_differences(a, b)) > 1:
            mean, n = statistics.fmean(each), len(each)
            reach = float(stdtrit(n - 1, 0.975)) * statistics.stdev(each) / math.sqrt(n)
            yield _Difference(
                pair, item, ReportedEstimate.of(mean, mean - reach, mean + reach), "seeds"
            )
        else:
            yield _Difference(pair, item, ReportedEstimate(value=b.value - a.value), None)


def _plot(sides: Sides, label: str, points: list[ReportedEstimate]) -> "Canvas":
    if not (swept := swept_numbers(sides)):
        return dot_plot(
            points, rows="condition", series="item", x_label=label, width_in=COVER_WIDTH_IN
        )
    key, values = swept
    return line_plot(
        points,
        x=lambda point: values[point.condition],
        x_label=key,
        y_label=label,
        series="item",
        x_ticks=list(values.values()),
        width_in=COVER_WIDTH_IN,
    )


def _rows(
    points: dict[tuple[str, str], ReportedEstimate], found: Sequence[_Difference]
) -> list[list[object]]:
    rows: list[list[object]] = []
    for item in dict.fromkeys(item for item, _ in points):
        for name, point in ((name, point) for (i, name), point in points.items() if i == item):
            own = [each for each in found if (each.item, each.pair[1]) == (item, name)]
            ends: list[list[object]] = [[d.pair[0], d.estimate, d.paired_by] for d in own]
            rows += [[item, name, point, *end] for end in ends or [[None] * 3]]
    return rows


def _in_words(
    label: str,
    item: str,
    points: dict[tuple[str, str], ReportedEstimate],
    found: Sequence[_Difference],
) -> str:
    """Give the largest difference, and say whether chance could explain it."""
    largest = max(found, key=lambda each: abs(each.estimate.value))
    values = [f"{number(points[item, name].value)} for {name}" for name in largest.pair]
    which = "The largest difference" if len(found) > 1 else "The difference"
    if largest.paired_by == "seeds":  # The two values are the first seed's.
        which += ", as a mean over seeds,"
    verdict = largest.estimate.verdict("a clear rise", "a clear fall", "which may be chance")
    how = f", {verdict}" if largest.paired_by else ", with no paired interval"
    return f"{capitalised(label)}, {item}: {some(values)}. {which} is {largest.estimate}{how}."
