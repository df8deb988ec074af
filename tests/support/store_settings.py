"""The settings of the shared stores. They cut the studies short, and leave every step in."""

SMALL_CORE = {
    "size": "quick",
    "seeds": "42,1",
    "dipole.max_steps": 20,
    "graph47.max_steps": 20,
    "findings.training.epochs": 2,
    "findings.training.rounds": 3,
    "diagnosis.draws": 20,
    "diagnosis.contrast_draws": 20,
    "diagnosis.boosting.rounds": 3,
    "diagnosis.baseline_boosting.rounds": 3,
    "observability.max_records": 6,
    "observability.max_single_records": 1,
    "observability.draws": 3,
}
# On 20 records the usual encoder overfits until it counts as stalled.
TINY_CORE = SMALL_CORE | {"graph47.encoder.n_components": 3, "graph47.max_steps": 30}
SMALL_ADVICE = SMALL_CORE | {
    "search.most_leads": 3,
    "search.n_examined_records": 12,
    "search.draws": 50,
    "rebuilding.recipe.epochs": 1,
    "rebuilding.recipe.width": 8,
    "rebuilding.promises.coverage": 0.8,  # Its seven validation patients cannot promise more.
}
SMALL_RECOVERABILITY = SMALL_CORE | {
    "parts": "certificates,completion",
    "recovery.resamples": 5,
    "completion.recipe.epochs": 1,
    "completion.recipe.width": 8,
    "completion.n_splits": 2,
}

# The dipole model and the completer are trained by their full recipes.
REAL_CORE = {
    "models": "dipole",
    "seeds": "42",
    "dipole.n_stages": 1,
    "findings.training.epochs": 20,
    "findings.training.folds": 3,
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
# Its tests read the completed signals, and the advice on them. Every other step has a few records.
REAL_ADVICE = REAL_CORE | {
    "search.most_leads": 1,
    "search.n_train_records": 10,
    "search.n_held_out_records": 10,
    "search.n_fisher_records": 16,
    "search.n_examined_records": 2,
    "search.draws": 50,
    "rebuilding.excerpt_seconds": 1,
    "rebuilding.amplitudes.n_records": 200,
    "rebuilding.amplitudes.least_patients": 100,
}
