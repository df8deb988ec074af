"""Every computation that may run on a GPU, as a function of the device, on synthetic records."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from leadwise.jobs.studies.graph_surrogate.ablations import variants
from leadwise.jobs.studies.graph_surrogate.baselines.resnet import start_resnet, train_resnet
from leadwise.jobs.studies.graph_surrogate.few_leads.encoders import lead_recipe
from leadwise.jobs.studies.graph_surrogate.fit.free_fit import FreeFitSettings, fit_freely
from leadwise.jobs.studies.recoverability.networks.adversarial import AdversarialCnn
from leadwise.jobs.studies.recoverability.networks.diffusion import Diffusion, Sampling
from leadwise.jobs.studies.recoverability.networks.unet import MaskedUnet, NetworkRecipe
from leadwise.tasks.arrays import Floats
from leadwise.tasks.gpu import own_stream
from leadwise.tasks.leads.sets import THREE_SPANNING
from leadwise.tasks.observability.fisher import ObservedLeads, record_information
from leadwise.tasks.observability.optimality import LOG_DET, MIN_EIGENVALUE, TRACE_INVERSE
from leadwise.tasks.observability.search import score_single_records
from leadwise.tasks.reconstruction.completer import Completer
from leadwise.tasks.reconstruction.corrector import CompleterRecipe
from leadwise.tasks.reconstruction.reconstructors import hide_other_leads
from leadwise.tasks.reconstruction.training import Network, Training, train_network
from leadwise.tasks.surrogate.dipole import Dipole
from leadwise.tasks.surrogate.dipole_encoder import dipole_recipe
from leadwise.tasks.surrogate.encoders import ResNet
from leadwise.tasks.surrogate.fitting import fit_shard, learn_prior, parameter_sd, refit_shard
from leadwise.tasks.surrogate.graph47 import Graph47
from leadwise.tasks.surrogate.model import Surrogate
from leadwise.tasks.surrogate.recipe import FAST, PUBLISHED, Recipe
from leadwise.tasks.surrogate.trained import Trained, redraw_mv
from leadwise.tasks.surrogate.training import (
    TrainingState,
    gather_training_set,
    start_training,
    train_stage,
)
from leadwise.tasks.training import Weights, weights_of
from tests.support.observability import RIDGE, noise_models_of, random_design
from tests.support.strips import synthetic_sample
from tests.support.surrogates import synthetic_shard

# Training magnifies rounding. A step that is lost, or that reads a stale batch, costs far more.
TRAINING_TOLERANCE = 0.1
# A trial step that rounding accepts on one device and refuses on the other moves a record's fit.
FIT_TOLERANCE = 0.02


@dataclass(frozen=True)
class GpuPath:
    name: str
    run: Callable[[str], Floats]
    tolerance: float  # Of the norm of the difference, over the norm of the CPU's result.


def difference(found: Floats, expected: Floats) -> float:
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


class GpuPaths:
    """The paths at one size. Training runs just long enough for its steps to be replayed."""

    def __init__(self, *, small: bool) -> None:
        self.batch_size = 4 if small else 64
        n_records = 4 * self.batch_size + 2  # An epoch ends with a short batch.
        shards = [synthetic_shard(split, n_records)[0] for split in ("train", "validation")]
        self.data = gather_training_set(shards, max_records=n_records)
        self.labelled = synthetic_shard("train", max(48, n_records))
        self.test = synthetic_shard("test", 6 if small else 1_024)[0]
        self.strips = synthetic_sample(n_records, seconds=3 if small else 10)[0]
        self.resnet = ResNet(widths=(4,)) if small else ResNet()
        self.recipe = NetworkRecipe(
            width=8 if small else 32,
            learning_rate=2e-4,
            batch_size=self.batch_size,
            window_samples=32 if small else 256,
        )
        self.n_searched, self.n_epochs = (1, 2) if small else (100, 4)
        self.trained = {model: self._trained(model) for model in (Graph47(), Dipole())}
        self.completer = self._taught(Completer())
        sampling = Sampling(n_steps=2 if small else 20, n_draws=2)
        self.diffusion = self._taught(Diffusion(recipe=self.recipe, guidance=2, sampling=sampling))

    def __iter__(self) -> Iterator[GpuPath]:
        for name, train in self._training().items():
            yield GpuPath(f"Training {name}", train, TRAINING_TOLERANCE)
        for name, fit in self._fits().items():
            yield GpuPath(name, fit, FIT_TOLERANCE)
        yield GpuPath("Fisher matrices", self._fisher, 1e-8)
        for model in (Graph47(), Dipole()):
            yield GpuPath(f"Lead search of {model.name}", partial(self._search, model), 1e-4)
        yield GpuPath("The completer's inference", self._complete, 1e-3)
        yield GpuPath("Diffusion sampling", self._sample, 0.1)

    def _training(self) -> dict[str, Callable[[str], Floats]]:
        # At its own rate, a full ResNet turns rounding into a third of its weights' movement.
        published = replace(
            PUBLISHED, encoder=self.resnet, encoder_rate=1e-6, min_epoch_records=0, frozen_epochs=1
        )
        one_lead = lead_recipe(FAST, ("II",), teacher=False)
        recipe = self.recipe
        completer = CompleterRecipe(epochs=self.n_epochs, batch_size=10 * self.batch_size)
        return {
            "graph47": partial(self._surrogate, Graph47(), FAST),
            "dipole": partial(self._surrogate, Dipole(), dipole_recipe("full")),
            "the published recipe": partial(self._surrogate, Graph47(), published),
            "an encoder of one lead": partial(self._surrogate, Graph47(), one_lead),
            "with naive limbs": partial(self._surrogate, variants.NaiveLimbs(), FAST),
            "with free limbs": partial(self._surrogate, variants.FreeLimbs(), FAST),
            "the ResNet baseline": self._baseline,
            "the completer": partial(self._network, Completer(recipe=completer)),
            "the U-Net": partial(self._network, MaskedUnet(recipe=recipe)),
            "the diffusion model": partial(self._network, Diffusion(recipe=recipe)),
            "the adversarial CNN": partial(
                self._network, AdversarialCnn(recipe=recipe, adversarial_weight=0.5)
            ),
        }

    def _brief(self, recipe: Recipe, epochs: int, n_stages: int) -> Recipe:
        recipe = replace(recipe, batch_size=self.batch_size, min_epoch_records=0)
        return replace(recipe, epochs=epochs, n_stages=n_stages)

    def _surrogate(self, model: Surrogate, recipe: Recipe, device: str) -> Floats:
        """Train in two stages, so that an optimiser is restored on the device."""
        recipe = self._brief(recipe, self.n_epochs, n_stages=2)
        state = start = start_training(self.data, model=model, seed=1, recipe=recipe)
        if isinstance(model, variants.OwnLimbs):
            state = variants.draw_own_limbs(start)
        for stage in range(recipe.n_stages):
            state = train_stage(state, self.data, recipe=recipe, stage=stage, device=device)
        return _change(_learned(start), _learned(state))

    def _baseline(self, device: str) -> Floats:
        narrow = ResNet(widths=(8,))  # Its rate is fixed, so it must be small to repeat itself.
        start = start_resnet(self.labelled, classes=("A", "B"), network=narrow, seed=1)
        end = train_resnet(
            start, self.labelled, self.labelled, until_epoch=4, patience=4, device=device
        )
        return _change(weights_of(start.module({})), end.weights)

    def _network(self, network: Network, device: str) -> Floats:
        start = train_network(Training(network=network), self.strips, until_epoch=0)
        end = train_network(start, self.strips, until_epoch=self.n_epochs, device=device)
        return _change(start.network.weights, end.network.weights)

    def _trained(self, model: Surrogate) -> Trained:
        recipe = dipole_recipe("full") if isinstance(model, Dipole) else FAST
        recipe = self._brief(recipe, self.n_epochs**2, n_stages=1)
        start = start_training(self.data, model=model, seed=1, recipe=recipe)
        end = train_stage(start, self.data, recipe=recipe, stage=0)
        return learn_prior(end.latest, self.data, refinement_steps=recipe.refinement_steps)

    def _fits(self) -> dict[str, Callable[[str], Floats]]:
        """Fits are compared by their beats, which fix some parameters only loosely."""
        dipole, graph47, beats = self.trained[Dipole()], self.trained[Graph47()], self.test
        encoded = fit_shard(replace(dipole, refinement_steps=0), beats).parameters
        settings = FreeFitSettings(max_steps=25)

        def freely(device: str) -> Floats:
            free = fit_freely(
                graph47, beats, recipe=FAST, settings=settings, refit_field=True, device=device
            )
            return redraw_mv(free.trained, free.fit.parameters)

        def prior(device: str) -> Floats:
            learned = learn_prior(dipole, self.data, refinement_steps=5, device=device)
            return learned.prior.mean

        def sd(device: str) -> Floats:
            return np.log(parameter_sd(dipole, beats.beat_mv, encoded, device=device))

        def fitted_mv(fit: Callable[..., object], *more: object) -> Callable[[str], Floats]:
            return lambda device: redraw_mv(
                dipole, fit(dipole, beats, *more, device=device).parameters
            )

        return {
            "Fits": fitted_mv(fit_shard),
            "Fits to three leads": fitted_mv(fit_shard, THREE_SPANNING),
            "Fits without the encoder": fitted_mv(refit_shard),
            "Free fits": freely,
            "The learned prior": prior,
            "Posterior SDs": sd,
        }

    def _fisher(self, device: str) -> Floats:
        trained = self.trained[Dipole()]
        parameters = random_design(trained.model, 4 * self.n_searched).parameters
        observed = ObservedLeads.under(noise_models_of(trained)[-1], [THREE_SPANNING])
        with own_stream(device):
            batches = record_information(trained, parameters, device)
            return np.hstack([some.fisher(observed).numpy(force=True) for some in batches])

    def _search(self, model: Surrogate, device: str) -> Floats:
        trained, design = self.trained[model], random_design(model, self.n_searched)
        scores = score_single_records(
            trained, design, noise_models_of(trained), ridge=RIDGE, rows=(0, None), device=device
        )
        # As logarithms for each parameter, the three criteria count alike.
        others = np.log(scores[..., [TRACE_INVERSE, MIN_EIGENVALUE]])
        return np.append(scores[..., LOG_DET] / len(model.parameters), others)

    def _taught(self, network: Network) -> Network:
        return train_network(Training(network=network), self.strips, until_epoch=1).network

    def _complete(self, device: str) -> Floats:
        seen_mv = hide_other_leads(self.strips.signal_mv, THREE_SPANNING).signal_mv
        completion = self.completer.complete(seen_mv, THREE_SPANNING, device=device)
        return np.stack([completion.signal_mv, completion.spread_mv])

    def _sample(self, device: str) -> Floats:
        """A GPU draws its own noise, so only the size of each drawn lead can be compared."""
        observed = hide_other_leads(self.strips.signal_mv[:16], THREE_SPANNING)
        with own_stream(device):
            return np.std(list(self.diffusion.draws(observed, device)), axis=(0, 1, 3))


def _learned(state: TrainingState) -> Weights:
    return state.latest.encoder_weights | state.latest.field


def _change(before: Weights, after: Weights) -> Floats:
    """Return how far each weight moved. Batch normalisation's statistics would drown that."""
    names = [name for name in before if not re.search("running_|num_batches", name)]
    return np.concatenate([np.ravel(after[name] - before[name]) for name in names])
