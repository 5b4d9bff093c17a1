"""Cut a stream of ticks, live or recorded, into episodes."""

import math
from collections.abc import Callable

import msgspec
import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.state import state_dtype
from gaitd.kernels.estimation.estimate import estimate_dtype
from gaitd.kernels.hexapod.adaptation import PARAMETERS
from gaitd.kernels.schema.channels import POSITION
from gaitd.kernels.schema.errors import InputError
from gaitd.policies.hexapod.hexapod_manifest import HexapodManifest
from gaitd.runtime.protocol.messages import Tick
from gaitd.runtime.recording.blocks import pose_of
from gaitd.runtime.setup import Setup
from gaitd.sim_bridge.hexapod.episodes import Episode
from gaitd.sim_bridge.hexapod.scoring import End, Score
from gaitd.sim_bridge.hexapod.sizing import size_of

_decode_tick = msgspec.msgpack.Decoder(Tick).decode


class EpisodeSplitter:
    """An episode runs while the network steers. It also ends where the score does, and at any gap."""

    def __init__(self, setup: Setup, source: object, store: Callable[[Episode], object]) -> None:
        manifest = setup.bundle.manifest
        if not isinstance(manifest, HexapodManifest) or manifest.adaptation is None:
            raise InputError(
                f"{source}: policy {setup.bundle.name} takes no actions to learn from. "
                "Run a hexapod with an adapting policy, such as `--policy onboard`."
            )
        self._adaptation, self._store = manifest.adaptation, store
        self._upright = math.cos(setup.robot.safety.max_tilt_rad)
        self._score = Score(size=size_of(setup.robot))
        self._observations: list[NDArray[np.float32]] = []
        self._actions: list[int] = []
        self._totals: list[tuple[float, float, float]] = []  # as each decision was made
        self._state_dtype = state_dtype(len(setup.robot.joints))
        self._estimate_dtype = estimate_dtype(len(setup.robot.feet))
        self._estimates_position, self._streamed = "position" in setup.robot.estimated, False
        self._next_index, self._count, self._height_m, self._position_m = (
            -1,
            0.0,
            0.0,
            np.zeros(3),
        )  # from the last tick
        self._distance_m = 0.0
        self._after_gap = False
        self.untracked_ticks = 0  # of walking with no position, and so no reward

    def add_record(self, record: bytes) -> None:
        self.add(_decode_tick(record))

    def add(self, tick: Tick) -> None:
        if tick.status.skill:  # another gait of the set, whose actions are not this network's
            self.close(End.GAP)
            return
        named = dict(zip(PARAMETERS, np.frombuffer(tick.parameters, "<f8").tolist(), strict=True))
        sensed, observation = (
            np.frombuffer(tick.state, self._state_dtype)["body"],
            np.frombuffer(tick.observation, "<f4"),
        )
        estimated = np.frombuffer(tick.estimate, self._estimate_dtype)["body"] if tick.estimate else None
        pose, body = pose_of(sensed, estimated)[0], sensed[0]
        position_m, heading_rad, count = pose[:3], pose[3], named["decisions"]
        walking = tick.status.mode == "Walking" and count > 0
        streamed = bool(POSITION.is_fresh(body["position_age_s"]))
        by_odometry = self._estimates_position and estimated is not None and not estimated[0]["lost"]
        tracked = (streamed or by_odometry) and np.isfinite(pose).all()
        joined = tick.index == self._next_index and streamed == self._streamed  # the two have different frames
        self._streamed = streamed
        self.untracked_ticks += int(walking and not tracked)
        if not (joined and tracked):
            self.close(End.GAP)
            self._after_gap = walking
        elif self._actions:
            self._distance_m += (position_m - self._position_m) @ (math.cos(heading_rad), math.sin(heading_rad), 0)
            _, x, y, _ = body["quat_wxyz"]
            self._score.add(self._distance_m, self._height_m, 1 - 2 * (x * x + y * y) < self._upright)
        # The count stands still between decisions, so only a tick that follows another can be told to be one.
        decided = walking and joined and tracked and count != self._count
        decided = decided and np.isfinite([*observation, named["action"]]).all()
        end = End(self._score.end[0])
        if end and (decided or not walking):
            self._mark(observation)
            self.close(end)
        elif not walking or count < self._count:
            self.close()
        if decided:
            self._after_gap &= count > 1
            self._mark(observation)
            self._actions.append(int(named["action"]))
        self._next_index, self._count = tick.index + 1, count
        self._position_m, self._height_m = position_m, named["step_height_m"]

    def close(self, end: End = End.STOPPED) -> None:
        """Store what is complete. A decision whose outcome was never seen is dropped."""
        if (count := len(self._observations) - 1) > 0:
            reward, progress_m, height_cost = np.diff(self._totals, axis=0).T
            self._store(
                Episode(
                    self._adaptation.sensing,
                    self._adaptation.action_repeat,
                    self._after_gap,
                    np.array(self._observations),
                    np.array(self._actions[:count]),
                    reward,
                    progress_m,
                    height_cost,
                    np.array([End.NONE] * (count - 1) + [end], np.int64),
                )
            )
        if self._observations:
            self._score.reset(slice(None))
            self._observations, self._actions, self._totals = [], [], []
            self._distance_m, self._after_gap = 0.0, False

    def _mark(self, observation: NDArray[np.float32]) -> None:
        score = self._score
        self._observations.append(observation)
        self._totals.append((score.paper_reward[0], score.best_m[0], score.height_cost[0]))
