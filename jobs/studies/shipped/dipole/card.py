"""The model card's section on the dipole model."""

from collections.abc import Sequence

from leadwise.jobs.studies.shipped.dipole.scores import COMPONENTS, DIPOLE, EXPERIMENT
from leadwise.jobs.studies.shipped.markdown import cell, markdown_table, where
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.surrogate.dipole import Dipole


def card(estimates: Sequence[Estimate]) -> str:
    own = where(estimates, experiment=EXPERIMENT)
    n_records = next((each.n_records for each in own), None) or 0
    size = len(Dipole.parameters)
    titles = {DIPOLE: f"The dipole model's {size} parameters", COMPONENTS: f"{size} {COMPONENTS}"}
    rows = [[title, cell(own, method=method)] for method, title in titles.items()]
    return (
        "## The fitted beat\n\n"
        f"The [dipole model](models.md) is fitted to the median beats of {n_records:,} records of "
        "PTB-XL's fold 10. The principal components are those of its training beats. NRMSE is the "
        "norm of the error over the norm of the twelve-lead beat.\n\n"
        + markdown_table(["A beat described by", "Median NRMSE"], rows)
    )
