from dataclasses import replace

import numpy as np
import pytest
import torch

from leadwise.jobs.studies.graph_surrogate.few_leads.encoders import (
    OnLeads,
    lead_recipe,
    rescale_for,
    start_lead_encoder,
)
from leadwise.jobs.studies.graph_surrogate.few_leads.realignment import (
    gather_realigned,
    realign,
    realign_block,
)
from leadwise.orchestrator.blocks import in_blocks
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.signal.median import BeatSettings, median_beat
from leadwise.tasks.surrogate.encoders import ProjectedMlp, ResNet
from leadwise.tasks.surrogate.fitting import fit_shard
from leadwise.tasks.surrogate.graph47 import Graph47
from leadwise.tasks.surrogate.metrics import record_nrmse
from leadwise.tasks.surrogate.recipe import FAST
from leadwise.tasks.surrogate.scaler import Scaler
from leadwise.tasks.surrogate.training import finish_training, gather_training_set, train_stage
from tests.support.ecgs import ecg
from tests.support.graph_surrogate import drawn_shard
from tests.support.studies import synthetic_cohort
from tests.support.surrogates import untrained

SMALL = ProjectedMlp(n_components=4, width=16, n_blocks=1)


@pytest.mark.parametrize(("lead", "sees_it"), [("V2", True), ("II", False)])
def test_a_new_encoder_recovers_a_source_only_from_a_lead_that_sees_it(lead, sees_it):
    model, nodes = Graph47(), np.zeros((3, 8))
    nodes[0, 2] = nodes[1, 7] = 1  # Lead II sees the septum alone, and V2 the apex alone.
    scaler = Scaler(median_mv=np.zeros(12, np.float32), iqr_mv=np.full(12, 0.1, np.float32))
    field = {"leads": np.eye(8)[:, [1, 3, 7]], "nodes": nodes}
    locked = replace(untrained(), field=field, scaler=scaler)
    parameters = np.tile(model.midpoint, (64, 1))
    strength = np.random.default_rng(0).uniform(0.5, 2.5, 64)
    parameters[:, model.parameter_names.index("strength_apex")] = strength
    beats, *_ = drawn_shard(locked, parameters, split="train")
    beats.beat_mv[:] += np.random.default_rng(1).normal(0, 1e-4, beats.beat_mv.shape)
    usual = replace(FAST, encoder=SMALL, epochs=80, n_stages=1, start_apart=False, gain_jitter=0)
    recipe = lead_recipe(usual, (lead,), teacher=True)
    data = rescale_for(locked, gather_training_set([beats], max_records=64))

    start = start_lead_encoder(locked, data, seed=0, recipe=recipe)
    trained = finish_training(train_stage(start, data, recipe=recipe, stage=0))

    fit = fit_shard(trained, beats, (lead,))
    error = record_nrmse(trained, beats, fit.parameters, ("V2",)).mean()
    assert error < 0.12 if sees_it else error > 0.25
    np.testing.assert_array_equal(trained.field["nodes"], nodes)


@pytest.mark.parametrize("architecture", [SMALL, ResNet(widths=(4,))], ids=["mlp", "resnet"])
def test_an_encoder_of_some_leads_is_blind_to_the_others(architecture):
    beats = torch.tensor(np.random.default_rng(0).normal(size=(8, 12, 100)), dtype=torch.float32)
    network = OnLeads(architecture=architecture, leads=("aVF", "V4")).build(5, beats).eval()

    def is_seen(lead):
        changed = beats.index_fill(1, torch.tensor(LEADS.index(lead)), 3)
        return not torch.equal(network(changed), network(beats))

    assert [lead for lead in LEADS if is_seen(lead)] == ["aVF", "V4"]


def test_only_the_teacher_minds_an_error_in_a_lead_that_is_not_read():
    observed = torch.ones(2, 12, 100)
    fitted = observed.index_fill(1, torch.tensor(LEADS.index("V6")), 0)
    taught, alone = (lead_recipe(FAST, ("II",), teacher=teacher) for teacher in (True, False))

    assert taught.misfit(observed, fitted) > alone.misfit(observed, fitted) == 0
    assert alone.validation_error(observed, fitted).tolist() == [0, 0]


def test_a_devices_beat_follows_its_own_leads_and_no_others():
    recording, settings, v2 = ecg(), BeatSettings(), LEADS.index("V2")
    others_late = np.roll(recording.signal_mv, round(0.05 * recording.rate_hz), axis=1)
    others_late[v2] = recording.signal_mv[v2]
    shifted = replace(recording, signal_mv=others_late)

    before, after = (realign(each, [["V2"]], settings)[0] for each in (recording, shifted))

    np.testing.assert_array_equal(after[v2], before[v2])
    assert after[0].argmax() - before[0].argmax() == 5
    whole = median_beat(recording, settings).beat_mv
    np.testing.assert_allclose(realign(recording, [["V2"], LEADS], settings)[1], whole)


def test_a_device_that_finds_no_beat_gets_a_flat_one():
    recording = ecg()
    recording.signal_mv[LEADS.index("V2")] = 0

    dead, sound = realign(recording, [["V2"], ["II"]], BeatSettings())

    assert (dead.any(), sound.any()) == (False, True)


def test_blocks_give_each_kept_record_its_own_beat_for_each_set(tmp_path):
    sources, sets = synthetic_cohort(tmp_path, 4).sources, [("I",), ("V2", "V5")]
    _, *kept = sources
    _, roster, _ = drawn_shard(untrained(), np.tile(Graph47().midpoint, (3, 1)))
    roster = replace(roster, record_id=tuple(kept))

    blocks = [realign_block(sets, roster, each, BeatSettings()) for each in in_blocks(sources, 2)]
    beats = gather_realigned(1, roster, blocks)

    alone = [realign(sources[each].read(), sets[1:], BeatSettings())[0] for each in kept]
    np.testing.assert_array_equal(beats.beat_mv, np.float32(alone))
