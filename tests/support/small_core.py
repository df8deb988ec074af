"""Settings that cut `core` to seconds, and leave every step in."""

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
