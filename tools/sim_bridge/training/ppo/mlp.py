"""PPO's networks: quick on a CPU, and the same for a robot and for its mirror image."""

from collections.abc import Sequence

import numpy as np
import torch
from rsl_rl.modules import MLP

from gaitd.sim_bridge.tasks.layout import Mirror

# In a network's state, the tensors whose last axis is its input.
MEAN, SPREAD, VARIANCE, FIRST_LAYER = (*(f"obs_normalizer._{each}" for each in ("mean", "std", "var")), "mlp.0.weight")


def width_of(state: dict[str, torch.Tensor]) -> int:
    return state[FIRST_LAYER].shape[-1]


def widen(state: dict[str, torch.Tensor], at: int, spreads: torch.Tensor) -> None:
    """Insert inputs of these spreads about zero, which have no weight yet."""
    zeros = torch.zeros_like(spreads)
    for name, added in ((MEAN, zeros), (SPREAD, spreads), (VARIANCE, spreads**2), (FIRST_LAYER, zeros)):
        old = state[name]
        state[name] = torch.cat([old[..., :at], added.expand(*old.shape[:-1], -1), old[..., at:]], dim=-1)


class MixedMlp(MLP):  # type: ignore[misc]
    """While `rounds`, the hidden layers work in bfloat16, in half the time."""

    rounds = False

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        *hidden, last = self
        with torch.autocast("cpu", enabled=self.rounds):
            for layer in hidden:
                values = layer(values)
        output: torch.Tensor = last(values.float())
        return output


class Ties:
    """Hidden units come in pairs, which a mirror swaps. So each sample also teaches its mirror image, at no cost.

    With `handed`, the first layer's bias is left free. A robot that is pushed straight ahead must favour one foot.
    """

    def __init__(self, model: torch.nn.Module, inputs: Sequence[Mirror], output: Mirror, handed: bool = False) -> None:
        linear = [layer for layer in model.modules() if isinstance(layer, torch.nn.Linear)]
        starts = np.cumsum([0, *(len(order) for order, _ in inputs)])
        joined = np.concatenate([order + start for (order, _), start in zip(inputs, starts, strict=False)])
        hidden = [(np.arange(layer.out_features) ^ 1, np.ones(layer.out_features)) for layer in linear[:-1]]
        sides = [(joined, np.concatenate([signs for _, signs in inputs])), *hidden, output]
        self._images: dict[torch.Tensor, tuple[torch.Tensor, torch.Tensor]] = {}
        for layer, (columns, column_signs), (rows, row_signs) in zip(linear, sides, sides[1:], strict=False):
            self._tie(layer.weight, (np.add.outer(rows * len(columns), columns), np.outer(row_signs, column_signs)))
            if not (handed and layer is linear[0]):
                self._tie(layer.bias, (rows, row_signs))
        for name, tensor in model.state_dict(keep_vars=True).items():
            if name.endswith(("_mean", "_var", "_std", "log_std_param")):
                order, signs = output if name.endswith("param") else sides[0]
                self._tie(tensor, (order, signs if name.endswith("_mean") else np.abs(signs)))

    @torch.no_grad()
    def hold(self) -> bool:
        """False for a network that was trained without them."""
        return all(torch.allclose(tensor, self._image(tensor, tensor)) for tensor in self._images)

    @torch.no_grad()
    def apply(self, to_gradients: bool = False) -> None:
        for tensor in self._images:
            if (values := tensor.grad if to_gradients else tensor) is not None:
                values.add_(self._image(tensor, values)).mul_(0.5)

    def _tie(self, tensor: torch.Tensor, mirror: Mirror) -> None:
        order, signs = (torch.tensor(each, device=tensor.device).flatten() for each in mirror)
        self._images[tensor] = order, signs.float()

    def _image(self, tensor: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        order, signs = self._images[tensor]
        return (values.flatten().index_select(0, order) * signs).view_as(values)
