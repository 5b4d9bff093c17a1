"""Score a network on kicks, by the truth. The controller has only the simulated camera and its own odometry."""

import cmath
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from gaitd.kernels.schema.football import SLOWING_M_S2
from gaitd.runtime.control.floor_geometry import wrapped
from gaitd.runtime.protocol.messages import Kick, Request
from gaitd.sim_bridge.evaluation.hard_trials import DELAY_S, NOISE
from gaitd.sim_bridge.evaluation.step_trials import true_pose
from gaitd.sim_bridge.evaluation.trials import Subject, failed, stood_up
from gaitd.sim_bridge.lockstep import Lockstep

TRIALS, HARDEST_TRIALS = 100, 10
DISTANCE_M, RANGE_M = (0.5, 3.0), (1.0, 10.0)
ROLLING_M_S = 0.3
FIRST_M, ON_TARGET_RAD, RANGE_SHARE = 1.0, math.radians(15), 0.25
STRUCK_M_S = 0.5  # a ball that is given less has been nudged
LOOK_S, AFTER_S = 0.6, 1.5
Kind = Literal["still", "rolling", "hardest"]


class Shot(NamedTuple):
    struck: bool
    on_target: bool
    in_range: bool
    fell: bool
    seconds: float  # from the request. It is infinite with no kick
    foot: int | None  # of the chain, whose leg struck the ball
    speed_m_s: float


def shoot(subject: Subject, kind: Kind, seed: int) -> Shot:
    sim, random = stood_up(subject, seed, NOISE, DELAY_S, ball_m=(100, 0)), np.random.default_rng([seed, 5])
    bearing_rad, direction_rad, roll_rad = random.uniform(-math.pi, math.pi, 3).tolist()
    low_m, high_m = sim.controller.plans.abilities.kicks[subject.setup.kicker()].range_m
    place_m = true_pose(sim).moved(cmath.rect(random.uniform(*DISTANCE_M), bearing_rad), 0).place_m
    range_m = high_m if kind == "hardest" else random.uniform(*RANGE_M)
    watch = Strike(sim, place_m, cmath.rect(ROLLING_M_S * (kind == "rolling"), roll_rad))
    sim.run(LOOK_S)
    start_s, aim_rad = sim.time_s, sim.world.heading_rad + direction_rad
    sim.step(Request("steps", steps=(Kick(direction_rad, min(max(range_m, low_m), high_m)),)))
    sim.keep_lease()
    sim.run_until(lambda status: status.mode != "Walking")
    sim.run(AFTER_S)
    if watch.struck_s == math.inf:
        return Shot(False, False, False, failed(sim), math.inf, None, 0.0)
    first_m, last_m = watch.flight()
    on_target = abs(wrapped(cmath.phase(first_m) - aim_rad)) <= ON_TARGET_RAD
    in_range = abs(abs(last_m) - range_m) <= RANGE_SHARE * range_m
    return Shot(True, on_target, in_range, failed(sim), watch.struck_s - start_s, watch.foot, watch.top_m_s)


class Strike:
    """Follows the ball from the first time that it is struck, wherever the robot meant that to be."""

    def __init__(self, sim: Lockstep, place_m: complex, rolling_m_s: complex) -> None:
        assert sim.world.ball
        self._ball, self._rolling_m_s, self._path_m = sim.world.ball, rolling_m_s, [place_m]
        self._ball.place((place_m.real, place_m.imag), (rolling_m_s.real, rolling_m_s.imag))
        self.struck_s, self.top_m_s, self.foot = math.inf, 0.0, 0
        chain, model = sim.controller.setup.robot.chain, sim.world.model
        assert chain
        self._feet = [model.jnt_bodyid[model.actuator(foot.link).trnid[0]] for foot in chain.feet]
        sim.after_step.append(self._note)

    def flight(self) -> tuple[complex, complex]:
        """Where its first metre ends, and where it stops. Clear of the robot, it just rolls straight on."""
        velocity_m_s, start_m = complex(*self._ball.velocity_m_s[:2]), self._path_m[0]
        rest_m = velocity_m_s * abs(velocity_m_s) / (2 * SLOWING_M_S2)
        path_m = np.append(self._path_m, self._path_m[-1] + np.linspace(0, 1, 500) * rest_m) - start_m
        beyond = np.flatnonzero(np.abs(path_m) >= FIRST_M)
        return complex(path_m[beyond[0] if len(beyond) else -1]), complex(path_m[-1])

    def _note(self, sim: Lockstep) -> None:
        ball = self._ball
        place_m, velocity_m_s = complex(*ball.position_m[:2]), complex(*ball.velocity_m_s[:2])
        self.top_m_s = max(self.top_m_s, math.hypot(*ball.velocity_m_s))
        if self.struck_s == math.inf and abs(velocity_m_s) > STRUCK_M_S:
            self.struck_s = sim.time_s
            self.foot = int(np.linalg.norm(sim.world.data.xpos[self._feet] - ball.position_m, axis=1).argmin())
        self._path_m = [*self._path_m, place_m] if self.struck_s < math.inf else [place_m]
        # Left to itself, so slow a ball would stop within a second. It is kept going until something touches it.
        if abs(velocity_m_s - self._rolling_m_s) > 0.1 * ROLLING_M_S:
            self._rolling_m_s = 0j
        if rolling_m_s := self._rolling_m_s:
            ball.place(ball.position_m[:2].copy(), (rolling_m_s.real, rolling_m_s.imag))


def figures(still: Sequence[Shot], rolling: Sequence[Shot], hardest: Sequence[Shot]) -> dict[str, float]:
    return {
        "trials": len(still),
        "on_target": sum(shot.on_target for shot in still),
        "in_range": sum(shot.in_range for shot in still),
        "falls": sum(shot.fell for shot in still),
        "median_s": float(np.median([shot.seconds for shot in still])),
        "left_foot": sum(shot.foot == 0 for shot in still),
        "right_foot": sum(shot.foot == 1 for shot in still),
        "rolling_hit": sum(shot.struck for shot in rolling),
        "rolling_on_target": sum(shot.on_target for shot in rolling),
        "rolling_falls": sum(shot.fell for shot in rolling),
        "hardest_m_s": max((shot.speed_m_s for shot in hardest if not shot.fell), default=0.0),
    }
