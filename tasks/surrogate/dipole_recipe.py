"""How the dipole model is trained. It has no published recipe, so protocols share this one."""

from dataclasses import replace

from leadwise.tasks.surrogate.dipole_encoder import DipoleMlp
from leadwise.tasks.surrogate.recipe import Recipe
from leadwise.tasks.terms import Size

_FULL = Recipe(
    encoder=DipoleMlp(),
    epochs=80,
    encoder_rate=0.005,
    field_rate=0.02,
    field_penalty=3e-4,
    mixing=0.1,
    lead_jitter=0.06,
    time_jitter=0.05,
    refinement_steps=5,
)


def dipole_recipe(size: Size) -> Recipe:
    """Return the recipe. A quick one costs a few CPU seconds, whatever the cohort."""
    if size == "full":
        return _FULL
    return replace(_FULL, max_records=2_000, max_steps=250, n_stages=1)
