"""The tables of the model card."""

from collections.abc import Iterable, Sequence

from leadwise.tasks.statistics.estimate import Estimate


def where(estimates: Iterable[Estimate], **wanted: object) -> list[Estimate]:
    """Return the estimates whose fields are as `wanted`."""
    return [each for each in estimates if wanted.items() <= vars(each).items()]


def cell(estimates: Iterable[Estimate], form: str = ".3f", **wanted: object) -> str:
    """Return the one such estimate, with any confidence interval.

    Args:
        form: A format for its numbers, such as ``".1%"``.
    """
    found = where(estimates, **wanted)
    if len(found) > 1:
        raise ValueError(f"{len(found)} estimates have {wanted}.")
    if not found or found[0].value is None:
        return "—"
    numbers = (found[0].value, found[0].low, found[0].high)
    value, *interval = (format(x, form).replace("-", "−") for x in numbers if x is not None)
    return f"{value} ({' to '.join(interval)})" if interval else value


def bare(estimates: Iterable[Estimate], form: str = ".3f", **wanted: object) -> str:
    """Return its value alone, for a table with no room for confidence intervals."""
    return cell(estimates, form, **wanted).partition(" (")[0]


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(
        "| " + " | ".join(str(each).replace("|", r"\|") for each in line) + " |\n" for line in lines
    )
