import math

import pytest

from leadwise.jobs.reporting.blocks import NothingToShowError
from leadwise.jobs.reporting.estimates import Estimates, ReportedEstimate, fold_seeds
from leadwise.jobs.reporting.tables import Spread, pivot, reading_notes
from leadwise.jobs.reporting.words import natural, number, percent


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (15709.0, "15,709"),
        (170.66, "170.7"),
        (4.361, "4.36"),
        (0.9011, "0.901"),
        (-0.0076, "−0.0076"),
        (3.2e-7, "3.2e-07"),
        (math.nan, "–"),
        (math.inf, "inf"),
    ],
)
def test_numbers_show_about_three_digits(value, text):
    assert number(value) == text


def test_a_value_and_its_interval_share_their_decimals():
    assert str(ReportedEstimate(value=1.0, low=0.9, high=1.0)) == "1.000 (0.900 to 1.000)"
    assert str(ReportedEstimate(value=0.0, low=-0.02, high=0.03)) == "0.000 (−0.020 to 0.030)"


def test_leads_and_numbers_sort_as_readers_expect():
    for names in (["I", "II", "III", "aVR", "aVL", "aVF", "V1", None], ["w 0.5", "w 2", "w 10"]):
        assert sorted(names[3:] + names[1:3] + names[:1], key=natural) == names


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.1, 0.3, "up"),
        (-0.3, -0.1, "down"),
        (0.0, 0.3, "unclear"),
        (math.nan, math.nan, "unclear"),
    ],
)
def test_a_verdict_needs_an_interval_clear_of_zero(low, high, verdict):
    assert (
        ReportedEstimate(value=0.2, low=low, high=high).verdict("up", "down", "unclear") == verdict
    )


def test_the_first_seed_is_shown_and_carries_the_others():
    rows = [
        ReportedEstimate(metric="x", seed=seed, value=v) for seed, v in {1: 0.2, 42: 0.4}.items()
    ]
    rows += [
        ReportedEstimate(metric="x_mean", value=0.3),
        ReportedEstimate(metric="x_sd", value=0.14),
    ]

    (shown,) = fold_seeds(rows, [42, 1])

    assert (shown.value, shown.seed_mean, shown.seed_sd) == (0.4, 0.3, 0.14)
    assert shown.over_seeds() == " Over 2 seeds it runs from 0.200 to 0.400."
    assert pivot("t", "", [shown], seeds=True).rows[0][1:] == [shown, Spread(0.3, 0.14)]
    assert fold_seeds(rows[:1], [42])[0].over_seeds() == ""


def test_a_seed_that_gave_an_experiment_no_value_is_passed_over():
    values = {42: [math.nan, math.nan], 2: [0.2, math.nan], 1: [0.3, 0.4]}
    rows = [
        ReportedEstimate(metric=metric, seed=seed, value=value)
        for seed, of_seed in values.items()
        for metric, value in zip("xy", of_seed, strict=True)
    ]

    assert fold_seeds(rows, [42, 2, 1]).distinct("seed") == [2]
    assert fold_seeds(rows[:2], [42, 2, 1]).distinct("seed") == [42]


def test_a_metric_of_each_class_is_picked_by_the_column_and_not_by_its_prefix():
    named = {"auroc_MI": "MI", "auroc_a_b": "a_b", "auroc_difference": "", "recall_MI": "MI"}
    found = Estimates(ReportedEstimate(metric=m, class_=c, value=1) for m, c in named.items())

    table = pivot("t", "", found.per("class_", "auroc"), rows="class_")

    assert table.columns == ["Class", "AUROC"]
    assert [row[0] for row in table.rows] == ["MI", "a_b"]


def test_a_dict_picks_orders_and_renames():
    found = Estimates(ReportedEstimate(item=item, value=1) for item in "abc")

    assert found.where(item={"c": "Sea", "a": "Ay"}).distinct("item") == ["Sea", "Ay"]


def test_a_null_gives_its_reason_in_words_and_in_a_table():
    null = ReportedEstimate(item="rare", value=math.nan, null_because="it has 3 records")

    with pytest.raises(NothingToShowError, match="it has 3 records"):
        Estimates([null]).one(item="rare")
    assert "no value: it has 3 records" in reading_notes(pivot("t", "Scores.", [null]))


def test_two_values_for_one_cell_are_neither_averaged_nor_hidden():
    with pytest.raises(NothingToShowError, match="several values"):
        pivot("t", "", [ReportedEstimate(item="a", value=1), ReportedEstimate(item="a", value=2)])


def test_a_few_cases_are_never_shown_as_none_nor_all_but_a_few_as_all():
    shares = 0, 2 / 4824, 0.05, 0.5, 1 - 1 / 21799, 1

    assert [*map(percent, shares)] == ["0%", "0.04%", "5.0%", "50%", "99.995%", "100%"]
