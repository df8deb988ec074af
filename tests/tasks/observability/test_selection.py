from dataclasses import replace

import numpy as np
import pytest

from leadwise.jobs.studies.core.lead_choice.selection import (
    FAMILIES,
    Resampling,
    choose_leads,
    count_winners,
    rank_lead_sets,
    search_greedily,
    weigh_contributions,
)
from leadwise.tasks.leads.standard import INDEPENDENT_LEADS
from leadwise.tasks.observability.noise import UNIT_NOISE
from leadwise.tasks.observability.search import (
    TRIPLES,
    score_single_records,
    search_per_record,
    search_pooled,
)
from tests.support.observability import RIDGE, margins, random_design
from tests.support.surrogates import untrained

NOISE = [UNIT_NOISE]
RESAMPLING = Resampling(unit="patient", draws=20, seed=0)


@pytest.fixture(scope="module")
def trained():
    """A model in which I, V2 and V6 each see one axis of the heart, and the rest see little."""
    plain = untrained()
    leads = 0.1 * plain.field["leads"]
    leads[[INDEPENDENT_LEADS.index(lead) for lead in ("I", "V2", "V6")]] = np.eye(3)
    return replace(plain, field=plain.field | {"leads": leads})


@pytest.fixture(scope="module")
def design(trained):
    return random_design(trained.model, 10)


@pytest.fixture(scope="module")
def pooled(trained, design):
    return search_pooled(trained, design, NOISE, ridge=RIDGE)


@pytest.fixture(scope="module", params=["pooled", "per_record"])
def search(request, trained, design, pooled):
    if request.param == "pooled":
        return pooled
    scores = score_single_records(trained, design, NOISE, ridge=RIDGE, rows=(0, None))
    return search_per_record(trained, design, NOISE, [scores])


def test_a_planted_best_triple_is_found(search):
    best = {row.rule: row.leads for row in choose_leads(search, search)}
    (first,) = (row for row in rank_lead_sets(search) if row.d_rank == 1)

    assert best["d_optimal"] == best["a_optimal"] == first.leads == "I+V2+V6"
    # One record cannot tell gain from strength, so by E all its triples tie and none is chosen.
    assert best.get("e_optimal") == {"pooled": "I+V2+V6", "per_record": None}[search.pooling]


def test_greedy_search_and_every_resample_find_it_too(trained, design, pooled):
    path = search_greedily(trained, design, design, NOISE, ridge=RIDGE)
    (winner,) = count_winners(trained, design, ridge=RIDGE, resampling=RESAMPLING)
    lost = {
        row.item: row.value for row in weigh_contributions(trained, pooled, design, ridge=RIDGE)
    }

    assert [step.n_leads for step in path] == [1, 2, 3, 4]
    assert (path[2].leads, winner.item, winner.value) == ("I+V2+V6", "I+V2+V6", 1)
    assert path[2].log_det == pytest.approx(pooled.scores[0, :, 0].max())
    assert lost[path[2].added_lead] == pytest.approx(path[2].log_det - path[1].log_det)


def test_device_families_have_the_published_sizes():
    assert [sum(map(belongs, TRIPLES)) for belongs in FAMILIES.values()] == [1, 6, 20, 21]


def test_a_family_gives_its_best_member(search):
    (choice,) = (row for row in choose_leads(search, search) if row.rule == "chest_only")
    members = [row for row in rank_lead_sets(search) if row.leads.startswith("V")]

    assert choice.log_det == max(row.log_det for row in members)


def test_leads_are_chosen_on_one_split_and_scored_on_the_other(pooled):
    reversed_test = replace(pooled, scores=-pooled.scores)

    choice = choose_leads(replace(pooled, split="validation"), reversed_test)[0]

    assert (choice.leads, choice.selected_on, choice.d_rank) == ("I+V2+V6", "validation", 56)


def margin(trained, search, design, resampling=RESAMPLING):
    (row,) = margins(trained, search, design, NOISE, resampling)
    return row


def test_the_margin_is_the_clinical_triples_loss_with_an_interval(trained, design, search):
    (clinical,) = (row for row in choose_leads(search, search) if row.rule == "clinical")

    row = margin(trained, search, design)

    assert row.value == pytest.approx(clinical.loss_to_optimum)
    assert 0 < row.low < row.high


def test_nine_records_give_no_margin_and_no_win_share(trained, design, pooled):
    nine = design.take(list(range(9)))

    wins = count_winners(trained, nine, ridge=RIDGE, resampling=RESAMPLING)

    assert {
        (row.value, row.low, row.null_because) for row in (margin(trained, pooled, nine), *wins)
    } == {(None, None, "there are under 10 records")}


def test_resamples_keep_a_patients_records_together(trained, design, pooled):
    one_patient = replace(design, patient_id=("p",) * len(design))

    by_patient = margin(trained, pooled, one_patient)
    by_record = margin(trained, pooled, one_patient, replace(RESAMPLING, unit="record"))

    assert by_patient.low == pytest.approx(by_patient.high)
    assert by_record.high - by_record.low > 0.1
