"""Deep recurrent Q-learning on sequences from the replay."""

import copy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from gaitd.sim_bridge.training.q_learning.networks import DuellingNetwork, PaperNetwork, QNetwork
from gaitd.sim_bridge.training.q_learning.presets import PAPER, Preset
from gaitd.sim_bridge.training.q_learning.replay_buffer import Rows

MAX_GRADIENT = 1.0
AVERAGE_RATE = 0.002
FIRST_WEIGHTS = "encoder.0.weight"
Singles = NDArray[np.float32]


def blended_returns(rows: Rows, next_values: Singles, discount: float, trace: float) -> Singles:
    """The lambda-weighted mean of all n-step returns, for all rows but the last. A random action cuts it short."""
    onward = trace * ~(rows["explored"][1:] | rows["last"][1:])
    onward[-1] = 0
    alive = discount * ~rows["terminal"][:-1]
    returns: Singles = (rows["reward"][:-1] + alive * (1 - onward) * next_values).astype(np.float32)
    carried = alive * onward
    for time in reversed(range(len(returns) - 1)):
        returns[time] += carried[time] * returns[time + 1]
    return returns


class QLearner:
    def __init__(self, preset: Preset, device: str = "cpu") -> None:
        self._preset, self._device = preset, device
        self._plain = preset.name == PAPER.name
        self.network: QNetwork = (PaperNetwork() if self._plain else DuellingNetwork()).to(device)
        self._target = copy.deepcopy(self.network).requires_grad_(False)
        # A slow average of the weights chooses more steadily than any one set of them, so it is what gets exported.
        self.average = copy.deepcopy(self._target)
        for part in (self._target, self.average):
            part.lstm.flatten_parameters()  # copying scatters them, and cuDNN wants one block
        self._optimiser = torch.optim.Adam(self.network.parameters(), preset.learning_rate, fused=True)
        # Listed once, since walking a module's tree is a tenth of an update.
        self._weights: dict[QNetwork, list[torch.Tensor]] = {
            part: list(part.parameters()) for part in (self.network, self._target, self.average)
        }
        self.updates = 0

    def set_learning_rate(self, rate: float) -> None:
        self._optimiser.param_groups[0]["lr"] = rate

    @torch.no_grad()
    def values(self, observation: Singles, state: Singles) -> Singles:
        """For one decision of each robot. `state`, shaped (robots, 2, hidden), is advanced in place."""
        hidden, cell = self._tensor(state.swapaxes(0, 1))[:, None]
        values, _, after = self.network(self._tensor(observation)[None], (hidden, cell))
        state[:] = torch.cat(after).numpy(force=True).swapaxes(0, 1)
        result: Singles = values[0].numpy(force=True)
        return result

    def update(self, rows: Rows) -> float:
        """One gradient step on sequences shaped (burn-in + sequence + 1, batch). Returns the Q loss."""
        preset = self._preset
        observation, actions = self._tensor(rows["observation"]), self._tensor(rows["action"][:-1]).long()[..., None]
        hidden, cell = self._tensor(rows["state"][0].swapaxes(0, 1))[:, None]
        values, hints, _ = self.network(observation, (hidden, cell))
        with torch.no_grad():
            judged = self._target(observation, (hidden, cell))[0]
            # Double Q: the learning network picks the action, and the target network prices it.
            best = judged.gather(2, values.argmax(2, keepdim=True))[..., 0]
            goal = self._tensor(blended_returns(rows, best[1:].numpy(force=True), preset.discount, preset.trace))
            goal -= preset.gap * (judged[:-1].amax(2) - judged[:-1].gather(2, actions)[..., 0])
        counted = np.cumsum(rows["last"][:-1], axis=0) == 0
        counted[: preset.burn_in] &= ~rows["state"][0].any(axis=(1, 2))  # an empty memory cannot be stale
        weight = self._tensor(counted / max(counted.sum(), 1))
        errors = functional.mse_loss if self._plain else functional.huber_loss
        loss = total = (weight * errors(values[:-1].gather(2, actions)[..., 0], goal, reduction="none")).sum()
        if preset.hint_weight:
            truth = self._tensor(rows["hints"][:-1])
            misses = (hints[:-1] - truth.nan_to_num()) * truth.isfinite()
            total = loss + preset.hint_weight * (weight * misses.square().mean(2)).sum()
        self._optimiser.zero_grad()
        total.backward()  # type: ignore[no-untyped-call]
        if not self._plain:
            torch.nn.utils.clip_grad_norm_(self._weights[self.network], MAX_GRADIENT, foreach=True)
        self._optimiser.step()
        self.updates += 1
        self._follow(self._target, preset.target_rate)
        self._follow(self.average, 1.0 if self._plain else max(AVERAGE_RATE, min(1.0, 10 / self.updates)))
        return loss.item()

    def state_dict(self) -> dict[str, Any]:
        parts = {"network": self.network, "target": self._target, "average": self.average}
        state = {name: dict(part.state_dict()) for name, part in parts.items()}
        return state | {"optimiser": self._optimiser.state_dict(), "updates": self.updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in {"network": self.network, "target": self._target, "average": self.average}.items():
            part.load_state_dict(self._widened(state[name]))
        self._optimiser.load_state_dict(state["optimiser"])
        moments = self._optimiser.state[self.network.get_parameter(FIRST_WEIGHTS)]
        moments |= self._widened(moments, "exp_avg", "exp_avg_sq")
        self.updates = state["updates"]

    def load_weights(self, weights: dict[str, torch.Tensor]) -> None:
        for part in (self.network, self._target, self.average):
            part.load_state_dict(self._widened(weights))

    def _widened(self, tensors: dict[str, torch.Tensor], *names: str) -> dict[str, torch.Tensor]:
        """A run from before the range sensor has fewer inputs. The new ones start with no effect."""
        narrow = {name: tensors[name] for name in names or [FIRST_WEIGHTS] if name in tensors}
        width = self.network.n_features
        return tensors | {name: functional.pad(old, (0, max(width - old.shape[1], 0))) for name, old in narrow.items()}

    @torch.no_grad()
    def _follow(self, follower: QNetwork, rate: float) -> None:
        torch._foreach_lerp_(self._weights[follower], self._weights[self.network], rate)

    def _tensor(self, array: NDArray[Any]) -> torch.Tensor:
        return torch.from_numpy(np.array(array, np.float32, order="C")).to(self._device)
