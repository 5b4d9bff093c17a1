"""PPO from rsl-rl-lib, fed with whole rollouts that were collected while it was still learning from the last."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from pytorch_optimizer import SOAP
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

from gaitd.sim_bridge.tasks.layout import Mirror
from gaitd.sim_bridge.tasks.task import Singles
from gaitd.sim_bridge.training.ppo.mlp import MEAN, SPREAD, VARIANCE, MixedMlp, Ties, widen, width_of
from gaitd.sim_bridge.training.ppo.rollout import HORIZON, Network, Rollout
from gaitd.sim_bridge.world.readout import Floats

ACTOR_LAYERS = (256, 128, 96)
CRITIC_LAYERS = (256, 192, 128)
GROUPS = {"actor": ["observation"], "critic": ["observation", "truth"]}
FIRST_STD = 0.085
# Each goes from its first figure to its second as the robots master the task. Until then, a short horizon and bold
# steps teach several times faster: what follows a second later is mostly chance.
DISCOUNT = (0.97, 0.988)
TRACE = (0.7, 0.9)
CLIP = (0.3, 0.2)
STEP_KL = (0.08, 0.03)
# And each of these as a run settles.
ENTROPY_BONUS = (0.006, 0.0)
STD_FLOOR = (0.04, 0.02)  # the entropy floor: with less exploration, a run sticks at its first gait
STD_CEILING = (0.2, 0.03)  # a gait that was learned under much noise is off without it
STEP_SHARE = (1.0, 0.1)  # of STEP_KL and CRITIC_RATE
CRITIC_RATE = 1e-3
MAX_IMPORTANCE = 2.0
# An adopted actor comes with no critic, and waits for a new one to learn its worth.
ADOPTED_STD, ADOPTED_SAMPLES, CRITIC_UPDATES = 0.05, 10**8, 30
FIRST_RATE, RATES = 3e-4, (1e-6, 3e-3)
RARE = 50  # samples
KL_SAMPLE = 8  # one robot in this many shows how far an update went


class PpoLearner:
    def __init__(self, mirrors: Mapping[str, Mirror], robots: int, device: str) -> None:
        self._device, self._waiting_updates = device, 0
        self.inputs, truths, outputs = (len(mirrors[name][0]) for name in ("observation", "truth", "output"))
        blank = self._inputs(torch.zeros(robots, self.inputs), torch.zeros(robots, truths))
        gaussian = {"class_name": "GaussianDistribution", "init_std": FIRST_STD, "std_type": "log"}

        def model(name: str, width: int, layers: Sequence[int], **more: object) -> MLPModel:
            network = {"class_name": MixedMlp, "hidden_dims": layers}
            return MLPModel(blank, GROUPS, name, width, obs_normalization=True, network_cfg=network, **more)

        self._actor = model("actor", outputs, ACTOR_LAYERS, distribution_cfg=gaussian)
        self._critic = model("critic", 1, CRITIC_LAYERS)
        self._storage = RolloutStorage("rl", robots, HORIZON, blank, [outputs], device)
        self._ppo = PPO(
            self._actor,
            self._critic,
            self._storage,
            num_learning_epochs=2 if device == "cpu" else 5,  # on a CPU, an epoch costs a third of a rollout
            num_mini_batches=8,
            schedule="fixed",  # its own swings the rate fiftyfold within an update
            use_clipped_value_loss=False,
            device=device,
        )
        self._rate = FIRST_RATE
        self._ties = [
            Ties(self._actor, [mirrors["observation"]], mirrors["output"], handed=True),
            Ties(self._critic, [mirrors[name] for name in GROUPS["critic"]], (np.zeros(1, np.intp), np.ones(1))),
        ]
        self._tie()
        # SOAP allows for how alike the inputs are, and learns far more from a sample than Adam.
        # It remembers only a few updates, so checkpoints leave it out.
        groups = [{"params": list(part.parameters())} for part in (self._actor, self._critic)]
        self._ppo.optimizer = SOAP(groups, betas=(0.9, 0.99), weight_decay=0.0, precondition_frequency=48)
        self._ppo.optimizer.register_step_pre_hook(lambda *_: self._tie(gradients=True))
        self._rounds = device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    def state(self) -> dict[str, Any]:
        networks = {"actor_state_dict": self._actor.state_dict(), "critic_state_dict": self._critic.state_dict()}
        return networks | {"rate": self._rate, "waiting_updates": self._waiting_updates}

    def load(self, state: dict[str, Any], inputs: Singles) -> None:
        """The networks may have been told less. `inputs` is a sample of what the actor is told now."""
        actor, critic = state["actor_state_dict"], state["critic_state_dict"]
        known = width_of(actor)
        for network in (actor, critic):
            widen(network, known, _spreads(inputs[:, known:]))
        widen(critic, width_of(critic), torch.ones(self._critic.obs_dim - width_of(critic)))
        self._actor.load_state_dict(actor)
        self._critic.load_state_dict(critic)
        self._rate, self._waiting_updates = state.get("rate", FIRST_RATE), state.get("waiting_updates", 0)
        self._ties = [ties for ties in self._ties if ties.hold()]

    @torch.no_grad()
    def adopt(self, network: bytes, inputs: Singles) -> bool:
        """Take the actor from an ONNX export of `network()`, as `load` would. False if it is another graph."""
        graph = onnx.load_from_string(network).graph
        tensors = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in graph.initializer}
        found = [tensors[name] for node in graph.node for name in node.input if name in tensors]
        normalizer, own = self._actor.obs_normalizer, self._actor.state_dict()
        names = [MEAN, SPREAD, *(name for name in own if name.startswith("mlp."))]
        if [each.dim() for each in found] != [own[name].dim() for name in names]:
            return False
        actor = dict(zip(names, found, strict=True))
        actor[SPREAD] -= normalizer.eps
        actor[VARIANCE] = actor[SPREAD] ** 2
        widen(actor, width_of(actor), _spreads(inputs[:, width_of(actor) :]))
        if any(tensor.shape != own[name].shape for name, tensor in actor.items()):
            return False
        self._actor.load_state_dict(own | actor)
        normalizer.count.fill_(ADOPTED_SAMPLES)
        self._actor.distribution.log_std_param.fill_(math.log(ADOPTED_STD))
        self._waiting_updates, self._ties = CRITIC_UPDATES, [ties for ties in self._ties if ties.hold()]
        return True

    def network(self) -> torch.nn.Module:
        """The actor without its noise."""
        return torch.nn.Sequential(self._actor.obs_normalizer, self._actor.mlp)

    @torch.no_grad()
    def actor(self) -> Network:
        linear = [layer for layer in self._actor.mlp if isinstance(layer, torch.nn.Linear)]
        layers = [(layer.weight.T, layer.bias) for layer in linear]
        normalizer = self._actor.obs_normalizer
        first = layers[0][0] / (normalizer.std + normalizer.eps)[:, None]
        layers[0] = first, layers[0][1] - normalizer.mean @ first
        arrays = [(weight.numpy(force=True).copy(), bias.numpy(force=True).copy()) for weight, bias in layers]
        return Network(arrays, self._actor.distribution.log_std_param.exp().numpy(force=True))

    def imitate(self, observation: Singles, output: Floats) -> None:
        wanted = torch.tensor(output, dtype=torch.float32, device=self._device)
        inputs = self._inputs(torch.from_numpy(observation), torch.zeros(len(output), 0))
        self._actor.update_normalization(inputs)
        self._tie()
        optimizer = torch.optim.Adam(self._actor.mlp.parameters(), 2e-3)
        for rows in torch.randint(len(output), (500, 256)):
            optimizer.zero_grad()
            (self._actor(inputs[rows]) - wanted[rows]).square().mean().backward()
            self._tie(gradients=True)
            optimizer.step()

    def learn(self, rollouts: Sequence[Rollout], mastery: float, settled: float) -> dict[str, float]:
        """One update. `mastery` goes from 0 to 1 as the task is learned, and `settled` over the end of a run."""
        ppo = self._ppo
        ppo.gamma, ppo.lam, ppo.clip_param, kl = (a + (b - a) * mastery for a, b in (DISCOUNT, TRACE, CLIP, STEP_KL))
        ppo.entropy_coef, std_floor, share = (a + (b - a) * settled for a, b in (ENTROPY_BONUS, STD_FLOOR, STEP_SHARE))
        log_ceiling = float(np.interp((1 - settled) ** 2, (0, 1), np.log(STD_CEILING[::-1])))
        self._fill_storage(rollouts)
        storage, (actor_group, critic_group) = self._storage, ppo.optimizer.param_groups
        actor_group["lr"], critic_group["lr"] = self._rate, share * CRITIC_RATE
        before = [each[:, ::KL_SAMPLE] for each in storage.distribution_params]
        self._actor.requires_grad_(not self._waiting_updates)
        # A settling run's small updates would be lost in the rounding.
        self._actor.mlp.rounds = self._critic.mlp.rounds = self._rounds and not settled
        losses, statistics = ppo.update()
        self._actor.mlp.rounds = self._critic.mlp.rounds = False
        self._tie()
        with torch.no_grad():
            self._actor(storage.observations[:, ::KL_SAMPLE], stochastic_output=True)
            moved = float(self._actor.get_kl_divergence(before, self._actor.output_distribution_params).mean())
            self._actor.distribution.log_std_param.clamp_(math.log(std_floor), log_ceiling)
        if self._waiting_updates:
            self._waiting_updates -= 1
        else:
            self._rate = float(np.clip(self._rate * np.clip(share * kl / (moved + 1e-9), 0.2, 2) ** 0.25, *RATES))
        return {"std": statistics["Model/mean_policy_std"], "value_loss": losses["value"], "learning_rate": self._rate}

    def _tie(self, gradients: bool = False) -> None:
        for ties in self._ties:
            ties.apply(gradients)

    @torch.no_grad()
    def _fill_storage(self, rollouts: Sequence[Rollout]) -> None:
        def joined(name: str) -> torch.Tensor:
            return torch.cat([torch.tensor(getattr(part, name), device=self._device) for part in rollouts], dim=1)

        storage, actor = self._storage, self._actor
        inputs = self._inputs(joined("observation"), joined("truth"))
        storage.observations.copy_(inputs[:-1])
        storage.actions.copy_(joined("action"))
        storage.values.copy_(self._critic(inputs[:-1]))
        fell, cut = joined("fell")[..., None], joined("cut")[..., None]
        storage.rewards.copy_(joined("reward")[..., None] + self._ppo.gamma * storage.values * (cut & ~fell))
        storage.dones.copy_(fell | cut)
        self._ppo.compute_returns(inputs[-1])
        # Falls would drown what a calm walk has to teach. Each situation counts alike, and a rare one as the rest do.
        situation = joined("situation")
        squares = torch.bincount(situation.flatten(), storage.advantages.flatten() ** 2) + RARE
        storage.advantages /= (squares / (torch.bincount(situation.flatten()) + RARE)).sqrt()[situation, None]

        # The workers acted one update ago. Clip around today's actor, and weigh each sample for the difference.
        actor(inputs[:-1], stochastic_output=True)
        storage.distribution_params = tuple(actor.output_distribution_params)
        log_probability = actor.get_output_log_prob(storage.actions)
        storage.actions_log_prob.copy_(log_probability[..., None])
        log_ratio = log_probability + storage.actions.shape[-1] * math.log(2 * math.pi) / 2 - joined("log_probability")
        storage.advantages *= log_ratio.exp().clamp(max=MAX_IMPORTANCE)[..., None]

    def _inputs(self, observation: torch.Tensor, truth: torch.Tensor) -> TensorDict:
        return TensorDict({"observation": observation, "truth": truth}, observation.shape[:-1], device=self._device)


def _spreads(inputs: Singles) -> torch.Tensor:
    return torch.tensor(inputs).square().mean(dim=0).sqrt()
