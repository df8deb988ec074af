"""The README's table: a few of the model card's figures, each beside its peer."""

from collections.abc import Sequence

from leadwise.jobs.studies.core.findings.scores import ALL_LEADS, EVERYONE, MEAN, ONLY_NORMAL
from leadwise.jobs.studies.shipped.completion.experiment import HOME
from leadwise.jobs.studies.shipped.data import RDB
from leadwise.jobs.studies.shipped.delineation import scores as delineation
from leadwise.jobs.studies.shipped.dipole import scores as dipole
from leadwise.jobs.studies.shipped.findings.experiment import ON_HANDHELDS, ON_PTBXL
from leadwise.jobs.studies.shipped.findings.handheld import METHODS
from leadwise.jobs.studies.shipped.findings.published import NETWORK
from leadwise.jobs.studies.shipped.markdown import bare, markdown_table, where
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.terms import MOST_PROBABLE


def headlines(estimates: Sequence[Estimate]) -> str:
    """The confidence intervals are left to the model card."""
    others = (row(estimates) for row in (_handhelds, _intervals, _completion, _fit))
    rows = [*_findings(estimates), *others]
    return markdown_table(["Task", "Leadwise", "For comparison"], rows)


def _findings(estimates: Sequence[Estimate]) -> list[list[str]]:
    own = where(estimates, experiment=ON_PTBXL, subset=EVERYONE)

    def auroc(leads: str, name: str, method: str | None = None) -> str:
        return bare(own, leads=leads, class_=name, metric="auroc", method=method)

    def called_normal(name: str) -> str:
        return bare(own, ".1%", leads=ALL_LEADS, class_=name, metric="called_normal")

    def infarction(leads: str) -> str:
        sensitivity, specificity = (
            bare(own, ".0%", leads=leads, class_="MI", metric=metric, method=MOST_PROBABLE)
            for metric in ("sensitivity", "specificity")
        )
        return f"AUROC {auroc(leads, 'MI')}; sensitivity {sensitivity} at {specificity} specificity"

    return [
        [
            "[Five diagnostic superclasses](docs/model-card.md#findings), from twelve leads",
            f"Mean AUROC {auroc(ALL_LEADS, MEAN)}",
            f"{auroc(ALL_LEADS, MEAN, NETWORK)} for xresnet1d101, a published deep network",
        ],
        [
            "Myocardial infarction, from twelve leads",
            infarction(ALL_LEADS),
            f"AUROC {auroc(ALL_LEADS, 'MI', NETWORK)} for that network",
        ],
        [
            "The same from I, II and V2",
            infarction("I+II+V2"),
            f"AUROC {auroc('I', 'MI')} from lead I alone",
        ],
        [
            "Calling a twelve-lead ECG normal",
            f"{called_normal(ONLY_NORMAL)} of plainly normal ECGs",
            f"{called_normal('MI')} of infarctions are wrongly called normal",
        ],
    ]


def _handhelds(estimates: Sequence[Estimate]) -> list[str]:
    shipped, without = (where(estimates, experiment=ON_HANDHELDS, method=m) for m in METHODS)
    auroc = bare(shipped, metric="auroc")
    sensitivity, precision = (bare(shipped, ".0%", metric=m) for m in ("sensitivity", "precision"))
    return [
        "Atrial fibrillation, in real handheld recordings of lead I",
        f"AUROC {auroc}; sensitivity {sensitivity} at {precision} precision",
        f"AUROC {bare(without, metric='auroc')} if it trains on no handheld recording",
    ]


def _intervals(estimates: Sequence[Estimate]) -> list[str]:
    own = where(estimates, experiment=delineation.KEY.experiment)

    def sds_ms(**wanted: str) -> str:
        sds = (bare(own, ".0f", metric="sd_ms", feature=f, **wanted) for f in ("qrs_ms", "qt_ms"))
        return f"{' and '.join(sds)} ms"

    ours = sds_ms(subset=RDB, leads=delineation.TWELVE, condition=delineation.ALL)
    return [
        "[QRS and QT](docs/model-card.md#pr-qrs-and-qt) against annotators, mostly in arrhythmias",
        f"The errors have an SD of {ours}",
        f"{sds_ms(method='RDB less GE')} for a GE machine, on the records that it measured. "
        "Unlike Leadwise, it did not learn from these annotators",
    ]


def _completion(estimates: Sequence[Estimate]) -> list[str]:
    wanted = {"experiment": "completion_accuracy", "leads": "I+II+V2", "subset": HOME}
    ours, theirs = (
        bare(estimates, model=model, metric="median_rmse_mv", **wanted) for model in ("ours", "ols")
    )
    return [
        "[Five chest leads reconstructed](docs/model-card.md#completing-missing-leads) from I, II "
        "and V2",
        f"Median RMS error {ours} mV",
        f"{theirs} mV for least squares",
    ]


def _fit(estimates: Sequence[Estimate]) -> list[str]:
    ours, theirs = (
        bare(estimates, experiment=dipole.EXPERIMENT, method=method)
        for method in (dipole.DIPOLE, dipole.COMPONENTS)
    )
    return [
        "[A beat fitted](docs/model-card.md#the-fitted-beat) with 80 named parameters",
        f"Median normalised RMS error (NRMSE) {ours}",
        f"{theirs} for 80 principal components",
    ]
