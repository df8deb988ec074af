import numpy as np

from benchmarks.ludb_intervals import GREATEST_SD_MS, Ludb, column
from leadwise.jobs.answers.models import load_model
from leadwise.tasks.analysis.analyzer import Analyzer
from leadwise.tasks.measurements.boundaries import BoundaryRules


def test_intervals_agree_with_cardiologists(real_data, real_core):
    analyzer = load_model("pack_analyzer", Analyzer, store=real_core.store).value
    ludb = Ludb(real_data / "ludb", analyzer.trained)

    rows = ludb.measure(BoundaryRules())

    for name, greatest_sd_ms in GREATEST_SD_MS.items():
        ours, theirs = column(rows, name), ludb.reference[name]
        both = np.isfinite(ours - theirs)
        assert both.sum() >= 0.95 * np.isfinite(theirs).sum()
        assert abs(np.mean((ours - theirs)[both])) <= 10
        assert np.std((ours - theirs)[both], ddof=1) <= greatest_sd_ms
        assert np.corrcoef(ours[both], theirs[both])[0, 1] >= 0.8
    # It withholds 12 of 15. The floor allows for one record that another CPU may decide otherwise.
    assert np.isnan(column(rows, "pr_ms")[np.isnan(ludb.reference["pr_ms"])]).mean() >= 0.7
