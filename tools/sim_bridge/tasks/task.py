"""What PPO needs of a task."""

from collections.abc import Mapping
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from gaitd.policies.manifest import NetworkManifest
from gaitd.sim_bridge.batch.simulator import BatchSim, Flags, Rows
from gaitd.sim_bridge.batch.training_model import Body
from gaitd.sim_bridge.tasks.layout import Mirror
from gaitd.sim_bridge.world.readout import Floats

Singles = NDArray[np.float32]


class Task(Protocol):
    """A batch of robots. One that falls, or whose episode ends, is replaced by a new one within the same step."""

    has_ball: ClassVar[bool]  # in its body's model, and among its network's inputs
    sim: BatchSim
    observation: Singles  # the network's input
    situation: Rows  # a small number for each robot. Rewards are about as noisy wherever it is the same
    settled: float  # from 0 to 1 over the end of a run. The trainer sets it
    truth: Floats  # what only the critic is told

    def __init__(self, body: Body, size: int, seed: int, levels: Mapping[str, float]) -> None: ...

    @property
    def levels(self) -> Mapping[str, float]:
        """How hard each challenge has become, from 0 to 1. Checkpoints keep them."""

    def step(self, output: Singles) -> tuple[Floats, Flags, Flags]:
        """Each robot's reward, whether it fell, and whether what comes next is not the network's doing."""

    def figures(self) -> dict[str, float]:
        """For the curves."""

    @staticmethod
    def manifest(body: Body, levels: Mapping[str, float]) -> NetworkManifest: ...

    @staticmethod
    def mastery(levels: Mapping[str, float]) -> float:
        """From 0 for a beginner to 1."""

    @staticmethod
    def mirrors(body: Body) -> dict[str, Mirror]:
        """Of the `observation`, the `truth` and the `output`."""

    @staticmethod
    def lesson(body: Body, count: int, random: np.random.Generator) -> tuple[Singles, Floats]:
        """Inputs and outputs for a new actor to imitate."""
