"""The controller and a simulated robot, stepped together in simulated time."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gaitd.kernels.schema.errors import RunError
from gaitd.kernels.schema.files import is_path
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.control.streams import Writes, checked, fill_channels
from gaitd.runtime.protocol.messages import Ball, Mode, Op, Request, Status, Step, Tick, Vector
from gaitd.runtime.setup import Setup
from gaitd.sim_bridge.chains import with_chain
from gaitd.sim_bridge.drivers.in_process import SimDriver
from gaitd.sim_bridge.floor_skills import LEFT_OUT, beyond_the_model
from gaitd.sim_bridge.world.mounted_imu import PERFECT, ImuErrors
from gaitd.sim_bridge.world.world import World

HANG_S = 0.5  # unpowered, before the first rise: long enough for the limbs to stop swinging
MAX_TRANSITION_S = 60.0
SET_DOWN_S = 1.0  # after a rise with little `settle_s`, for the harness to let go and the feet to feel it
Hook = Callable[["Lockstep"], object]


class Lockstep:
    """Each tick reads `state`, runs the `before_step` hooks, steps the controller, runs `after_step` and moves on.

    Hooks inject faults by changing `state` or `world`. `record` receives every tick as the daemon would record it.
    The simulator also plays the client that streams what the robot file lists as `streamed`. Otherwise the policy has
    only the estimate of its position and velocity, unless `truth` is set or the robot has no chain.
    `ball_m` puts a ball on the floor there, which a simulated camera watches.
    """

    def __init__(
        self,
        setup: Setup,
        model_path: Path | None = None,
        terrain: str = "scene",
        seed: int = 0,
        *,
        noise: float = 0.0,
        delay_s: float = 0.0,
        imu_errors: ImuErrors = PERFECT,
        truth: bool = False,
        record: Callable[[Tick], object] | None = None,
        harness: bool = True,
        ball_m: tuple[float, float] | None = None,
    ) -> None:
        setup = replace(setup, robot=with_chain(setup.robot, model_path), simulated=True, harness=harness)
        unfit = [name for name in beyond_the_model(setup.robot, model_path) if name in setup.skills]
        unfit = [name for name in unfit if not is_path(setup.skills[name].name)]  # or it was given in its place
        setup = replace(setup, skills={name: bundle for name, bundle in setup.skills.items() if name not in unfit})
        self.controller = Controller(setup)
        self.period_s = self.controller.policy.period_s
        self.world = World(
            setup.robot,
            model_path,
            terrain,
            seed,
            noise=noise,
            delay_s=delay_s,
            harness=harness,
            imu_errors=imu_errors,
            ball_m=ball_m,
        )
        self.world.notes += [LEFT_OUT.format(" and ".join(unfit))] * bool(unfit)
        self.driver = SimDriver(self.world, self.period_s, truth=truth or not setup.robot.chain, seed=seed)
        self.state = self.controller.new_state()
        self.before_step: list[Hook] = []
        self.after_step: list[Hook] = []
        self.record = record
        self.ticks = 0
        self._writes: Writes = {}
        self.modes: list[Mode] = [self.status.mode]  # in the order entered
        self._ticks_per_snapshot = max(1, self.ticks_in(1.0))

    @property
    def status(self) -> Status:
        return self.controller.status

    @property
    def time_s(self) -> float:
        return self.ticks * self.period_s

    def ticks_in(self, seconds: float) -> int:
        return round(seconds / self.period_s)

    def step(self, request: Request | None = None) -> str | None:
        """One tick. Returns why the request was refused, if it was."""
        state, controller = self.state, self.controller
        state.time_s = self.time_s
        fill_channels(state, self._writes, self.time_s)
        self.driver.read(state)
        if streamed := controller.setup.robot.streamed:
            self.world.track(state, streamed)
        for hook in self.before_step:
            hook(self)
        due = self.record and self.ticks % self._ticks_per_snapshot == 0
        snapshot = controller.snapshot() if due else None
        command = controller.step(state, request)
        if self.record:
            self.record(controller.tick(self.ticks, state, request, snapshot))
        for hook in self.after_step:
            hook(self)
        self.driver.write(command)
        self.ticks += 1
        if (mode := self.status.mode) != self.modes[-1]:
            self.modes.append(mode)
        return controller.refusal

    def request(self, op: Op, velocity: Vector = (0.0, 0.0, 0.0)) -> str | None:
        return self.step(Request(op, velocity))

    def do(self, name: str) -> str | None:
        """Start a skill, or change to another gait. Returns why that was refused, if it was."""
        return self.step(Request("do", name=self.controller.setup.member(name)))

    def set(self, channel: str, *values: float) -> None:
        """Write a channel for the ticks that follow, until its maximum age. A refusal is an InputError."""
        controller = self.controller
        driven = controller.describe()[self.status.gait].joints
        for name, numbers in checked({channel: values}, controller.channels, self.driver.provides, driven).items():
            self._writes[name] = numbers, self.time_s

    def run(self, seconds: float, request: Request | None = None) -> None:
        """Step for this long, repeating `request` on every tick."""
        for _ in range(self.ticks_in(seconds)):
            self.step(request)

    def run_until(self, done: Callable[[Status], bool], timeout_s: float = MAX_TRANSITION_S) -> bool:
        for _ in range(self.ticks_in(timeout_s)):
            if done(self.status):
                break
            self.step()
        return done(self.status)

    def rise(self) -> bool:
        """From PlayDead until the policy has taken over. False if the robot did not get there."""
        self.run(HANG_S - self.time_s)
        return self.request("stand") is None and self._until_standing()

    def walk(self, velocity: Vector, seconds: float, ball: Ball | None = None) -> NDArray[np.float64]:
        """Returns the true velocity after each tick, and ends early on a fault. Any other refusal is a RunError."""
        request = Request("walk", velocity, ball)
        velocities = np.empty((self.ticks_in(seconds), 3))
        for tick in range(len(velocities)):
            refusal = self.step(request)
            if self.status.fault:
                return velocities[:tick]
            if refusal:
                raise RunError(refusal)
            velocities[tick] = self.world.velocity
        return velocities

    def steps(self, steps: Sequence[Step]) -> bool:
        """Returns once the plan has ended, with whether it was done. A refusal is a RunError."""
        if refusal := self.step(Request("steps", steps=tuple(steps))):
            raise RunError(refusal)
        return self.keep_lease()

    def keep_lease(self) -> bool:
        """Of the plan that is running, likewise."""
        while (status := self.status).has_plan:
            self.step(Request("steps", append=True))
        return status.step is not None and status.step.plan == "done"

    def hang(self, rope: bool = False, roll_rad: float = 0.0, pitch_rad: float = 0.0) -> None:
        """In the ticks that follow, lift the robot clear of the ground: in a rigid grip, at this tilt, or on a rope."""
        self.world.hang(rope, roll_rad, pitch_rad)

    def set_down(self, load: float | None = None) -> None:
        """In the ticks that follow, lower it and let go. Or hold on, where the ground bears `load` of its weight."""
        self.world.hoist.set_down(load)

    def stop(self) -> bool:
        self.request("stop")
        return self._until_standing()

    def lower(self) -> bool:
        self.request("playdead")
        return self.run_until(lambda status: status.mode == "PlayDead")

    def _until_standing(self) -> bool:
        self.run_until(lambda status: status.mode != "Walking" and status.transition in (None, "frozen"))
        self.run_until(lambda status: not status.airborne or self.world.hoist.holding, SET_DOWN_S)
        return self.status.mode == "Standing"
