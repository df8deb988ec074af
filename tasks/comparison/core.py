"""Which of `core`'s estimates answers to which figure of the graph-surrogate study."""

from collections.abc import Sequence

from leadwise.tasks.comparison.compare import Comparison, Ours, compare
from leadwise.tasks.comparison.published import Paper, Published
from leadwise.tasks.statistics.estimate import Estimate

_OVER_SEEDS = {"seed 42": "", "five-seed mean": "_mean", "five-seed sd": "_sd"}
_REDRAWING = {
    **{name: f"median_{name}" for name in ("nrmse", "correlation", "st_error_mv")},
    **{f"nrmse_{wave}": f"median_{wave}_nrmse" for wave in ("p", "qrs", "st", "t")},
    "boundary_rate": "boundary_rate",
}


def compare_core(
    paper: Paper, estimates: Sequence[Sequence[Estimate]], departures: Sequence[str]
) -> list[Comparison]:
    return compare(paper, pair_core, estimates, departures)


def pair_core(figure: Published) -> Ours | None:
    """Return our estimate of a figure, or None if `core` does not compute it."""
    row, metric = figure.row, figure.metric
    match figure.topic, row.split():
        case "cohort", ["train" | "validation" | "test"]:
            item = row if metric == "n_total" else f"{row} {metric.removeprefix('n_')}"
            return Ours("class_counts", item, "n_listed")
        case "reconstruction", _ if row in _OVER_SEEDS:
            return Ours("reconstruction", "single_class", _REDRAWING[metric] + _OVER_SEEDS[row])
        case "baselines", ["hand", "features"]:
            return Ours("diagnosis_xgboost", row, metric)
        case "descriptor_groups", [_, "minus", _]:
            return Ours("group_contrasts", row, metric)
        case "descriptor_groups", [group, label]:
            return Ours("diagnosis_xgboost", group, f"{metric}_{label}")
        case "descriptor_groups", [group] if not metric.startswith("n_"):
            ours = "macro_recall" if metric == "balanced_accuracy" else metric
            return Ours("diagnosis_xgboost", group, ours)
    return None
