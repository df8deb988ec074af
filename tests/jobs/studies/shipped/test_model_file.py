"""The model file that comes with the package, and the study that makes it."""

from collections import Counter

import numpy as np
import pytest

from leadwise.jobs.answers.models import outdated_outputs
from leadwise.jobs.model_file import read_model_file
from leadwise.jobs.studies.core.parts import Core, core_settings
from leadwise.jobs.studies.core.tracings import join_traced, try_tracing
from leadwise.jobs.studies.shipped import model
from leadwise.jobs.studies.shipped.data import PTBXL, PublicData
from leadwise.jobs.studies.shipped.model import SHIPPED_FILE, shipped_part
from leadwise.jobs.studies.shipped.study import ModelSettings, study
from leadwise.orchestrator.graph import Graph
from leadwise.tasks.io.cohorts.cohort import CohortSettings
from leadwise.tasks.io.cohorts.open import open_cohort
from tests.support.evaluate import evaluate

TRAINED = [
    "pack_advice",
    "pack_analyzer",
    "pack_completer",
    "pack_delineator",
    "pack_electrode_checks",
    "pack_findings",
]


def test_it_has_every_part_and_its_card_in_under_ten_megabytes():
    assert sorted(read_model_file(SHIPPED_FILE)) == [*TRAINED, "pack_model_card"]
    assert SHIPPED_FILE.stat().st_size < 10_000_000


@pytest.mark.parametrize("step", TRAINED)
def test_todays_code_computes_what_each_part_was_trained_for(step):
    assert outdated_outputs(shipped_part(step)) == [], "Run `make model`."


def test_its_study_needs_no_model_file_and_packs_each_part_once(real_data, monkeypatch):
    shipped_part.cache_clear()
    monkeypatch.setattr(model, "_packed", dict)
    cohort = open_cohort(real_data / "ptbxl-large", CohortSettings())
    core = Core(cohort, core_settings("default", "quick"), "default", "quick")

    graph = Graph({None: study(core, ModelSettings(data=str(real_data)))})

    names = Counter(call.task.name for call in graph.calls.values())
    assert {step: names[step] for step in read_model_file(SHIPPED_FILE)} == dict.fromkeys(
        [*TRAINED, "pack_model_card"], 1
    )


def test_the_shards_give_ptbxls_own_tracings_of_the_wanted_split_alone(real_data):
    core = Core(None, core_settings("default", "quick"), "default", "quick")
    data = PublicData(real_data, core)
    splits = {record.record_id: record.split for record in data.records(PTBXL)}

    traced = join_traced(evaluate(data.ptbxl_tracings("validation")))

    assert traced.keys() == {name for name, split in splits.items() if split == "validation"}
    for name, tracing in traced.items():
        alone = try_tracing(data.sources(PTBXL)[name])
        np.testing.assert_array_equal(tracing.beat.beat_mv, alone.beat.beat_mv)
