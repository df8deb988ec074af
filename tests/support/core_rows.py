"""The rows of a very small run of `core`, computed without Ray."""

from collections import defaultdict
from dataclasses import fields, replace

from leadwise.jobs.studies.comparison import calls_among
from leadwise.jobs.studies.core import Core, core_settings, study
from leadwise.tasks.diagnosis.learners import Boosting
from leadwise.tasks.surrogate.recipe import Recipe
from tests.support.evaluate import evaluate

_STUMPS = Boosting(rounds=3, depth=2, rate=0.5, bins=8)


def core_rows(cohort, **changes):
    """Return each table's rows. The models are barely trained, so only names and shapes count."""
    settings = core_settings("default", "quick")
    recipes = {
        field.name: replace(recipe, epochs=1)
        for field in fields(settings)
        if isinstance(recipe := getattr(settings, field.name), Recipe)
    }
    diagnosis = replace(
        settings.diagnosis, boosting=_STUMPS, baseline_boosting=_STUMPS, draws=20, contrast_draws=20
    )
    observability = replace(settings.observability, max_records=10, max_single_records=1, draws=5)
    settings = replace(
        settings, **recipes, diagnosis=diagnosis, observability=observability, **changes
    )
    calls = calls_among(study(Core(cohort, settings, "default", "quick")))
    tables, known = defaultdict(list), {}
    for call in (call for call in calls if call.task.table):
        tables[call.task.table] += evaluate(call, known)
    return {name: rows for name, rows in tables.items() if rows}
