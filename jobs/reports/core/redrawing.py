"""How closely the surrogates redraw real beats."""

from leadwise.jobs.reports.blocks import Blocks, Figure, Finding, Note
from leadwise.jobs.reports.plots import dot_plot
from leadwise.jobs.reports.results import Results
from leadwise.jobs.reports.section import section
from leadwise.jobs.reports.tables import pivot

_WINDOWS = {
    "median_nrmse": "Whole beat",
    "median_p_nrmse": "P wave",
    "median_qrs_nrmse": "QRS",
    "median_st_nrmse": "ST segment",
    "median_t_nrmse": "T wave",
}
_OTHERS = {
    "median_correlation": "Correlation",
    "median_p_correlation": "Correlation, P wave",
    "median_st_error_mv": "ST error (mV)",
    "boundary_rate": "Share of parameters at a bound",
}


@section("How closely is a beat redrawn?", "reconstruction")
def redrawing(results: Results) -> Blocks:
    yield Note("NRMSE is the size of the error over the size of the beat: 0 is exact, 1 is no fit.")
    found = results.estimates("reconstruction").where(item="all")
    plot = dot_plot(
        found.where(metric=_WINDOWS), rows="metric", x_label="Median NRMSE", reference=0
    )
    yield Figure("redrawing", "Median NRMSE of test records, by part of the beat.", plot)
    names = {metric: f"NRMSE, {window}" for metric, window in _WINDOWS.items()} | _OTHERS
    caption = "Medians over test records."
    shown = found.where(metric=names)
    yield pivot("redrawing", caption, shown, rows="metric", columns="model", seeds=True)
    for error in found.where(metric="median_nrmse").known():
        yield Finding(f"{error.model} has a median NRMSE of {error}.{error.over_seeds()}")
