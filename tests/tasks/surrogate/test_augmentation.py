from dataclasses import replace

import numpy as np
import torch

from leadwise.tasks.leads.standard import INDEPENDENT_ROWS, TWELVE_FROM_EIGHT
from leadwise.tasks.surrogate.graph47 import Graph47
from leadwise.tasks.surrogate.recipe import FAST
from leadwise.tasks.surrogate.training import SurrogateTrainer, gather_training_set, start_training
from tests.support.surrogates import synthetic_shard

DATA = gather_training_set([synthetic_shard("train", 70)[0]], max_records=70)


def epoch(**changes):
    recipe = replace(FAST, **{"min_epoch_records": 0} | changes)
    start = start_training(DATA, model=Graph47(), seed=0, recipe=recipe).latest
    trainer = SurrogateTrainer(start, DATA, recipe, "cpu")
    return torch.cat([trainer.batch(draws) for draws in trainer.draw_epoch(0)]).numpy()


def test_a_longer_epoch_repeats_every_beat_equally():
    beats = epoch(gain_jitter=0, mixing=0, min_epoch_records=140)

    np.testing.assert_allclose(np.sort(beats, axis=0)[::2], np.sort(DATA.train, axis=0), atol=1e-5)


def test_with_no_variation_an_epoch_holds_each_beat_once():
    beats = epoch(gain_jitter=0, mixing=0)

    np.testing.assert_allclose(np.sort(beats, axis=0), np.sort(DATA.train, axis=0), atol=1e-5)


def test_varied_beats_keep_the_limb_identities_and_their_r_peak():
    beat_mv = DATA.scaler.unscale(epoch(lead_jitter=0.06, time_jitter=0.05))

    np.testing.assert_allclose(TWELVE_FROM_EIGHT @ beat_mv[:, INDEPENDENT_ROWS], beat_mv, atol=1e-5)
    assert np.median(beat_mv[:, 1].argmax(axis=1)) == 30
