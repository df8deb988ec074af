"""Our QRS and T axes beside a GE machine's, which shares no code and no fiducial point with us."""

from collections.abc import Mapping, Sequence

import numpy as np

from leadwise.jobs.studies.core.tracings import Traced, accepted, join_traced
from leadwise.jobs.studies.shipped.amplitudes.agreement import CLOSE_DEG, KEY
from leadwise.tasks.measurements.examination import MeasurementModel, examine_each
from leadwise.tasks.measurements.uncertainty import SDS_IN_95, difference
from leadwise.tasks.statistics.bootstrap import mean_over
from leadwise.tasks.statistics.estimate import Estimate

MACHINE = "Chapman, by GE"
MACHINE_COLUMNS = {"qrs_axis_deg": "RAxis", "t_axis_deg": "TAxis"}


def score_axes(
    model: MeasurementModel, blocks: Sequence[Traced], by_ge: Mapping[str, Mapping[str, str]]
) -> list[Estimate]:
    """Score the odd records, as the even ones set the intervals. No value counts as a miss.

    Args:
        by_ge: The machine's values, by each of `MACHINE_COLUMNS` and then by record.
    """
    known = by_ge["qrs_axis_deg"]
    traced = {i: each for i, each in join_traced(blocks).items() if i in known and int(i[-1]) % 2}
    sound = accepted(traced)
    ours = np.full((len(MACHINE_COLUMNS), 2, len(traced)), np.nan)
    for found in examine_each(model, sound, sound.values()):
        pairs = [(found.measurement.values[name], found.sd[name]) for name in MACHINE_COLUMNS]
        ours[..., list(traced).index(found.measurement.record_id)] = np.array(pairs, float)
    counts = {"n_records": len(traced), "n_refused": len(traced) - len(sound)}
    rows = KEY.under(subset=MACHINE).exact(counts)
    for name, (value, sd) in zip(MACHINE_COLUMNS, ours, strict=True):
        error = difference(name, value, np.array([float(by_ge[name][i]) for i in traced]))
        means = {
            "mean_error": error,
            "half_width": SDS_IN_95 * sd,
            "close": 1.0 * (np.abs(error) <= CLOSE_DEG),
            "coverage": np.where(np.isnan(error), np.nan, np.abs(error) <= SDS_IN_95 * sd),
        }
        key = KEY.under(subset=MACHINE, feature=name)
        rows += key.estimates({metric: mean_over(x, list(traced)) for metric, x in means.items()})
    return rows
