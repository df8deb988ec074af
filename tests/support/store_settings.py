"""The settings of the shared stores. They cut the studies short, and leave every step in."""

SMALL_CORE = {
    "size": "quick",
    "seeds": "42,1",
    "dipole.max_steps": 20,
    "graph47.max_steps": 20,
    "diagnosis.draws": 20,
    "diagnosis.contrast_draws": 20,
    "diagnosis.boosting.rounds": 3,
    "diagnosis.baseline_boosting.rounds": 3,
    "observability.max_records": 6,
    "observability.max_single_records": 1,
    "observability.draws": 3,
}
SMALL_ADVICE = SMALL_CORE | {
    "rebuilding.recipe.epochs": 1,
    "rebuilding.recipe.width": 8,
}

# The dipole model and the completer are trained by their full recipes.
REAL_CORE = {
    "models": "dipole",
    "seeds": "42",
    "dipole.n_stages": 1,
    "diagnosis.boosting.rounds": 100,
    "diagnosis.boosting.rate": 0.15,
    "diagnosis.baseline_boosting.rounds": 5,
    "diagnosis.draws": 100,
    "diagnosis.contrast_draws": 20,
    "diagnosis.probe_repeats": 1,
    "observability.max_records": 12,
    "observability.max_single_records": 1,
    "observability.draws": 3,
}
REAL_ADVICE = REAL_CORE | {
    "rebuilding.n_records": 40,
    "rebuilding.excerpt_seconds": 1,
}
