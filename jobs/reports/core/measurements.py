"""Clinical measurements, and whether a redrawn beat keeps them."""

from leadwise.jobs.reports.blocks import Blocks, Finding
from leadwise.jobs.reports.grid import grouped
from leadwise.jobs.reports.results import Results
from leadwise.jobs.reports.section import section
from leadwise.jobs.reports.tables import pivot
from leadwise.jobs.reports.words import spell

_FAITHFUL_R = 0.8


@section("Does a redrawn beat measure like the real one?", "measure_fidelity")
def measure_fidelity(results: Results) -> Blocks:
    found = results.estimates("measure_fidelity")
    for model, measures in grouped(found.known(), "model").items():
        caption = f"{model}: Pearson's r between each measure of the redrawn and the observed beat."
        yield pivot(
            f"measure fidelity {model}",
            caption,
            found.where(model=model, metric={"pearson_r": "r"}),
            rows=lambda each: spell(each.item),
            heading="measure",
            seeds=True,
        )
        faithful = sum(each.value >= _FAITHFUL_R for each in measures)
        worst = min(measures, key=lambda each: each.value)
        yield Finding(
            f"For {model}, r is {_FAITHFUL_R} or more for {faithful or 'none'} of {len(measures)} "
            f"measures. The weakest is {spell(worst.item)}, at {worst}."
        )
