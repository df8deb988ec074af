"""Lead sets are compared on the parameters that all leads share."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import spearmanr

from leadwise.jobs.studies.core.bounds.summaries import summarise_bounds
from leadwise.jobs.studies.core.lead_choice.selection import (
    Resampling,
    count_winners,
    search_greedily,
)
from leadwise.tasks.observability.bounds import bound_named_sets, pooled_fisher
from leadwise.tasks.observability.design import observability_settings
from leadwise.tasks.observability.noise import UNIT_NOISE
from leadwise.tasks.observability.optimality import LOG_DET, MIN_EIGENVALUE, log_det
from leadwise.tasks.observability.search import (
    CLINICAL_INDEX,
    TRIPLES,
    score_single_records,
    search_per_record,
    search_pooled,
)
from leadwise.tasks.surrogate.dipole import PICKUP_LEADS, Dipole
from tests.support.observability import RIDGE, margins, noise_models_of, random_design
from tests.support.surrogates import MODELS, typical_parameters, untrained

DIPOLE = untrained(Dipole())
QUICK = observability_settings("default", "quick")
RESAMPLING = Resampling(unit="patient", draws=QUICK.draws, seed=QUICK.draw_seed)


def typical_design(model, n_records):
    return replace(random_design(model, n_records), parameters=typical_parameters(model, n_records))


DESIGN = typical_design(DIPOLE.model, 12)


def test_the_ranking_does_not_follow_the_number_of_leads_with_pickups():
    (scores,) = search_pooled(DIPOLE, DESIGN, [UNIT_NOISE], ridge=RIDGE).scores
    n_pickups = np.isin(TRIPLES, PICKUP_LEADS).sum(axis=1)

    one, two, three = (scores[n_pickups == n, LOG_DET] for n in (1, 2, 3))

    assert abs(spearmanr(n_pickups, scores[:, LOG_DET]).statistic) < 0.5
    assert max(map(min, (one, two, three))) < min(map(max, (one, two, three)))
    assert len(set(scores[:, MIN_EIGENVALUE])) == len(TRIPLES)


def test_margins_winners_and_greedy_paths_use_the_scores_of_the_search():
    noise_models = noise_models_of(DIPOLE)
    search = search_pooled(DIPOLE, DESIGN, noise_models, ridge=RIDGE)
    scores, names = search.scores[..., LOG_DET], list(map("+".join, TRIPLES))

    rows = margins(DIPOLE, search, DESIGN, noise_models, RESAMPLING)
    wins = count_winners(DIPOLE, DESIGN, ridge=RIDGE, resampling=RESAMPLING)
    third = search_greedily(DIPOLE, DESIGN, DESIGN, [UNIT_NOISE], ridge=RIDGE)[2]

    assert [row.value for row in rows] == pytest.approx(scores.max(1) - scores[:, CLINICAL_INDEX])
    assert max(wins, key=lambda row: row.value).item == names[scores[0].argmax()]
    assert third.log_det == pytest.approx(scores[0, names.index(third.leads)])
    assert log_det(pooled_fisher(DIPOLE, DESIGN, TRIPLES), RIDGE) == pytest.approx(scores[0])


def test_mean_bounds_leave_out_the_parameters_of_unseen_leads():
    rows = summarise_bounds(bound_named_sets(DIPOLE, DESIGN, ridge=RIDGE))

    means = {(r.item, r.metric): r.value for r in rows if r.experiment == "mean_crb_pooled"}

    # One unseen parameter alone would add the ridge's 31.6, over the size of its group.
    assert means["II+V1+V5", "st_level"] < 1
    assert means["II+V1+V5", "pickup"] < 1
    assert means["8 leads", "all"] < means["II+V1+V5", "all"] < 3 * means["8 leads", "all"]
    assert ("II", "pickup") not in means


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_at_quick_size_a_margin_lies_inside_its_own_interval(model):
    trained, noise = untrained(model), [UNIT_NOISE]
    many, few = (typical_design(model, n) for n in (QUICK.max_records, QUICK.max_single_records))
    single = score_single_records(trained, few, noise, ridge=RIDGE, rows=(0, None))

    for search, design in (
        (search_pooled(trained, many, noise, ridge=RIDGE), many),
        (search_per_record(trained, few, noise, [single]), few),
    ):
        (row,) = margins(trained, search, design, noise, RESAMPLING)

        assert row.low < row.value < row.high


def test_an_empty_design_has_no_scores():
    search = search_pooled(DIPOLE, DESIGN.take([]), noise_models_of(DIPOLE), ridge=RIDGE)

    assert np.isnan(search.scores).all()
