"""The recurrent Q-networks. Each maps (time, batch, features) and an LSTM state to action values."""

import copy

import torch
from torch import Tensor, nn

from gaitd.kernels.hexapod.gait_senses import FEATURES
from gaitd.kernels.schema.hexapod_body import Sensing
from gaitd.policies.hexapod.hexapod_policy import N_ACTIONS
from gaitd.sim_bridge.training.onnx_export import export_onnx

State = tuple[Tensor, Tensor]
N_HINTS = 8


def columns_of(sensing: str) -> list[int]:
    """Where its features lie among the inputs of the network that is trained for it."""
    return [FEATURES["paper" if sensing == "paper" else "all"].index(name) for name in FEATURES[sensing]]


class QNetwork(nn.Module):
    encoder: nn.Sequential
    lstm: nn.LSTM
    n_features: int

    def forward(self, observation: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        """Action values, guesses at the terrain (which only training looks at), and the next state."""
        raise NotImplementedError


class PaperNetwork(QNetwork):
    """5 -> 64 -> 128 -> LSTM 128 -> 9."""

    def __init__(self) -> None:
        super().__init__()
        self.n_features = len(FEATURES["paper"])
        self.encoder = nn.Sequential(nn.Linear(self.n_features, 64), nn.ReLU(), nn.Linear(64, 128), nn.ReLU())
        self.lstm = nn.LSTM(128, 128)
        self.head = nn.Linear(128, N_ACTIONS)

    def forward(self, observation: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        remembered, state = self.lstm(self.encoder(observation), state)
        return self.head(remembered), remembered[..., :0], state


class DuellingNetwork(QNetwork):
    """A value, plus advantages of the height increment, of the shift increment, and of each pair of them."""

    mixing: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.n_features = len(FEATURES["all"])
        self.encoder = nn.Sequential(nn.Linear(self.n_features, 128), nn.ReLU(), nn.Linear(128, 96), nn.ReLU())
        self.lstm = nn.LSTM(96, 64)
        with torch.no_grad():  # forget gates that start with memories of 2 to 40 decisions
            bias = self.lstm.get_parameter("bias_hh_l0")
            bias[64:128] = torch.linspace(1, 40, 64).log()
            bias[:64] = -bias[64:128]
        self.trunk = nn.Sequential(nn.Linear(96 + 64, 128), nn.ReLU())
        self.head = nn.Linear(128, 1 + 3 + 3 + N_ACTIONS)
        self.hints = nn.Linear(128, N_HINTS)
        three = torch.eye(3)
        advantages = torch.cat([three.repeat_interleave(3, 1), three.repeat(1, 3), torch.eye(N_ACTIONS) / 2])
        advantages = (advantages - advantages.mean(1, keepdim=True)) / 4
        self.register_buffer("mixing", torch.cat([torch.ones(1, N_ACTIONS), advantages]))

    def forward(self, observation: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        encoded = self.encoder(observation)
        remembered, state = self.lstm(encoded, state)
        hidden = self.trunk(torch.cat([encoded, remembered], -1))
        return self.head(hidden) @ self.mixing, self.hints(hidden), state


class OneTick(nn.Module):
    """What the daemon runs. Features that its sensing lacks were zero in training, so their weights are left out."""

    def __init__(self, network: QNetwork, sensing: Sensing) -> None:
        super().__init__()
        self.network = copy.deepcopy(network)
        first = self.network.encoder[0]
        first.weight = nn.Parameter(first.get_parameter("weight")[:, columns_of(sensing)])

    def forward(self, observation: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        values, _, (hidden, cell) = self.network(observation[None], (hidden, cell))
        return values.reshape(1, N_ACTIONS), hidden, cell


def export_network(network: QNetwork, sensing: Sensing) -> bytes:
    n_features, state_shape = len(FEATURES[sensing]), (1, 1, network.lstm.hidden_size)
    inputs = {"observation": (1, n_features), "h_in": state_shape, "c_in": state_shape}
    return export_onnx(OneTick(network, sensing), inputs, ["values", "h_out", "c_out"])
