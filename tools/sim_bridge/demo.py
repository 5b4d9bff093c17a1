"""The demo: the real daemon on the simulator, driven over ZeroMQ through all three modes."""

import contextlib
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from gaitd.kernels.hexapod.gait_senses import FEATURES, RISE_M
from gaitd.kernels.schema.channels import TRUE_BALL
from gaitd.kernels.schema.errors import RunError
from gaitd.kernels.schema.football import SLOWING_M_S2
from gaitd.runtime.client import RENEW_S, Client
from gaitd.runtime.client.launch import launch
from gaitd.runtime.protocol.messages import GET_UP, Kick, Mode
from gaitd.runtime.protocol.wire import State
from gaitd.runtime.robot import load_robot

MAX_TRANSITION_S = 30.0
PAST_A_PLANK_M = 1.45
SEEN_M = 0.04
SHOVE_AFTER_S = 10.0  # by when it has walked and turned
FALLING_S = 3.0
DEMO_KICK = Kick(-0.5, 3.0)  # across the way to the ball, so that it has to go round
MAX_KICK_S, ROLLING_S = 35.0, math.sqrt(2 * DEMO_KICK.range_m / SLOWING_M_S2)


class Demo:
    """Left to itself, a hexapod sees a plank and crosses it, and a robot that can get up is knocked over."""

    def __init__(
        self, robot: str, terrain: str | None = None, seconds: float | None = None, kicks: bool = False
    ) -> None:
        own, is_left_to_itself = load_robot(robot), not (seconds or terrain or kicks)
        crosses_a_plank = own.hexapod is not None and is_left_to_itself
        self._arguments = [robot, "--sim", "--terrain", terrain or ("planks:7" if crosses_a_plank else "flat")]
        self._policy = "ranging" if crosses_a_plank and own.policy == "onboard" else None
        self.falls = is_left_to_itself and GET_UP in own.skills and own.skills[GET_UP].enabled
        self._arguments += ["--no-harness", f"--shove={SHOVE_AFTER_S}"] * self.falls
        self.forward_s, self.forward_m = (40.0, PAST_A_PLANK_M) if crosses_a_plank else (seconds or 5.0, math.inf)

    @contextlib.contextmanager
    def daemon(
        self, policy: str | None, model_path: Path | None, state_dir: Path | None
    ) -> Iterator[tuple[Path, Client]]:
        """Yields its state folder, which is temporary unless given, and a client."""
        given = {"--policy": policy or self._policy, "--model": model_path}
        options = [f"{flag}={value}" for flag, value in given.items() if value]
        with tempfile.TemporaryDirectory(prefix="gaitd-demo-") as temporary:
            folder = state_dir or Path(temporary)
            with launch(self._arguments + options, folder) as (_, client):
                yield folder, client


class DemoWalk:
    """Rise, walk, turn and lie down. `show` receives each state, and a caption."""

    def __init__(self, client: Client, show: Callable[[State, str], None]) -> None:
        self._client, self._show = client, show
        self._states = client.states()
        self._state = self._first = self._before_kick = next(self._states)
        self.modes: list[Mode] = [self._state.mode]

    @property
    def distance_m(self) -> float:
        start, now = self._first.position_world_m, self._state.position_world_m
        return math.dist(start[:2], now[:2]) if start and now else 0.0

    @property
    def ball_m(self) -> complex:
        """How far it has moved, in x + y * 1j."""
        start, now = (state.channels.get(TRUE_BALL, (0, 0))[:2] for state in (self._before_kick, self._state))
        return complex(*now) - complex(*start)

    def run(self, forward_s: float, forward_m: float, falls: bool = False, kicks: bool = False) -> None:
        client = self._client
        try:
            self._wait("motors off", 0.6)
            client.stand(wait=False)
            self._wait("", MAX_TRANSITION_S, _stands)
            self._wait("", 0.5)
            if kicks:
                self._kick()
            else:
                self._walk(forward_s, forward_m)
            if falls:
                self._fall_and_get_up()
            client.playdead(wait=False)
            self._wait("", MAX_TRANSITION_S, lambda state: state.mode == "PlayDead")
            self._wait("motors off", 0.3)
        except RunError:
            if not client.status().fault:  # a fault is the summary's to report
                raise

    def _walk(self, forward_s: float, forward_m: float) -> None:
        client = self._client
        forward, _, turn = (high / 2 for _, high in client.status().usual_ranges)
        ahead, turning = partial(client.walk, forward, 0, 0), partial(client.walk, 0, 0, turn)
        caption, end_s = f"forward at {forward:.2f} m/s", time.monotonic() + forward_s
        self._wait(caption, forward_s, lambda state: self.distance_m >= forward_m or _sees_a_rise(state), ahead)
        caption += ", and lifting its feet for what its lidar saw" * _sees_a_rise(self._state)
        self._wait(caption, end_s - time.monotonic(), lambda _: self.distance_m >= forward_m, ahead)
        self._wait(f"turning at {turn:.2f} rad/s", min(forward_s, 3.0), renew=turning)

    def _kick(self) -> None:
        self._before_kick = self._state
        self._client.steps([DEMO_KICK], wait=False)
        renew = partial(self._client.steps, (), append=True, wait=False)
        self._wait("", MAX_TRANSITION_S, _has_plan, renew)
        self._wait("going to the ball", MAX_KICK_S, lambda state: not _has_plan(state), renew)
        if self._state.step and self._state.step.plan != "done":
            raise RunError(f"no kick: {self._client.status().reason}")
        self._wait("kicked", ROLLING_S)

    def _fall_and_get_up(self) -> None:
        self._wait("about to be pushed", MAX_TRANSITION_S, lambda state: state.fault is not None, expects_fault=True)
        self._wait("pushed over, so the motors went off", FALLING_S, expects_fault=True)
        self._client.reset()
        self._client.stand(wait=False)
        self._wait("reset", MAX_TRANSITION_S, lambda state: state.mode == "Standing", expects_fault=True)
        self._wait("getting up", MAX_TRANSITION_S, _stands)
        self._wait("", 1.0)

    def _wait(
        self,
        caption: str,
        seconds: float,
        done: Callable[[State], bool] | None = None,
        renew: Callable[[], None] | None = None,
        expects_fault: bool = False,
    ) -> None:
        end_s, renewed_s = time.monotonic() + seconds, 0.0
        while time.monotonic() < end_s and not (done and done(self._state)):
            if renew and time.monotonic() - renewed_s >= RENEW_S:
                renewed_s = time.monotonic()
                renew()
            self._state = state = next(self._states)
            if state.mode != self.modes[-1]:
                self.modes.append(state.mode)
            self._show(state, caption)
            if state.fault and not expects_fault:
                raise RunError(state.fault)


def _sees_a_rise(state: State) -> bool:
    seen = zip(FEATURES["ranging"], state.observation, strict=False)
    return state.policy == "ranging" and any(value * RISE_M > SEEN_M for name, value in seen if "rise" in name)


def _has_plan(state: State) -> bool:
    return state.step is not None and state.step.plan == "running"


def _stands(state: State) -> bool:
    return state.mode == "Standing" and not state.transition
