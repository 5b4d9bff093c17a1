"""Score a network on footsteps, by the truth. The controller has only its own odometry, from noisy sensors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gaitd.kernels.estimation.footfalls import MIN_LIFT
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.football import leg_length_m
from gaitd.policies.manifest import Range
from gaitd.runtime.control.floor_geometry import Pose
from gaitd.runtime.protocol.messages import DEFAULT, NO_MOTION, Request, Vector
from gaitd.sim_bridge.evaluation.hard_trials import DELAY_S, NOISE
from gaitd.sim_bridge.evaluation.trials import AIRBORNE_S, Subject, failed, stood_up
from gaitd.sim_bridge.lockstep import Lockstep

PLANS, STEPS = 10, 20
REST_S = 1.0  # after the plan has ended, before the robot is measured
REACH_SHARE = 0.8
# Forward, left and turn, as shares of the longest step: ahead, back, aside, on the spot, and a curve.
PLAIN_PLANS = ((1, 0, 0), (-0.6, 0, 0), (0, 1, 0), (0, 0, -1), (0.8, 0, 0.6))
RUN = (2, 6)  # in the other plans, the fewest and the most steps that are alike


class Planned(NamedTuple):
    """NaN if the robot fell, or the plan was cut short."""

    error_m: float
    error_rad: float
    seconds: float
    footfalls: float  # until the last step of the plan had been taken
    event_ticks: float  # the furthest that a step event was from its foot's touchdown
    miscounted: float  # events that had no touchdown, and touchdowns that had no event


def plan_of(index: int, reach: Sequence[Range], seed: int) -> list[Vector]:
    random = np.random.default_rng([seed, index])
    mixed = np.repeat(random.uniform((-0.5, -1, -1), 1, (STEPS, 3)), random.integers(*RUN, STEPS, endpoint=True), 0)
    shares = np.tile(PLAIN_PLANS[index], (STEPS, 1)) if index < len(PLAIN_PLANS) else mixed[:STEPS]
    low, high = np.transpose(reach)
    return list(map(tuple, (REACH_SHARE * np.where(shares < 0, -shares * low, shares * high)).tolist()))


def true_pose(sim: Lockstep) -> Pose:
    x_m, y_m, _ = sim.world.position_m.tolist()
    return Pose(x_m, y_m, sim.world.heading_rad)


def walk_plan(subject: Subject, index: int, top: Vector, seed: int) -> Planned:
    """Steps are sized for the speeds `top`, so that networks that are compared walk the same plans."""
    sim = stood_up(subject, seed + index, NOISE, DELAY_S)
    if refusal := sim.controller.plans.abilities.refusal([NO_MOTION], DEFAULT, 1):
        raise InputError(f"{subject.setup.bundle.name}: {refusal}.")
    footsteps = sim.controller.plans.abilities.footsteps[DEFAULT]
    reach = [(-most / footsteps.fastest_hz, most / footsteps.fastest_hz) for most in top]
    steps, goal, start_s, watch = plan_of(index, reach, seed), true_pose(sim), sim.time_s, Touchdowns(sim)
    for forward_m, left_m, turn_rad in steps:
        goal = goal.moved(complex(forward_m, left_m), turn_rad)
    done = sim.step(Request("steps", steps=tuple(steps))) is None and sim.keep_lease()
    seconds = sim.time_s - start_s
    sim.run(REST_S)
    if failed(sim) or not done:
        return Planned(*[math.nan] * len(Planned._fields))
    off_m, off_rad = true_pose(sim).way_to(goal)
    return Planned(abs(off_m), abs(off_rad), seconds, watch.in_plan, *watch.agreement())


class Touchdowns:
    """Notes the ticks on which each foot truly came down, and those on which the controller said so."""

    MATCH_TICKS = 6

    def __init__(self, sim: Lockstep) -> None:
        chain = sim.controller.setup.robot.chain
        assert chain
        assert sim.status.step
        self._links, self._names = [foot.link for foot in chain.feet], [foot.name for foot in chain.feet]
        self.true: list[tuple[int, int]] = []
        self.said: list[tuple[int, int]] = []
        self.in_plan, self._count, self._up_s = 0, sim.status.step.count, np.zeros(len(chain.feet))
        model = sim.world.model
        self._bodies = [model.jnt_bodyid[model.actuator(link).trnid[0]] for link in self._links]
        self._least_m = sim.world.data.xpos[self._bodies, 2] + MIN_LIFT * leg_length_m(chain)
        self._lifted = np.zeros(len(chain.feet), bool)
        sim.after_step.append(self._note)

    def agreement(self) -> tuple[int, int]:
        def gaps(ones: list[tuple[int, int]], others: list[tuple[int, int]]) -> list[int]:
            return [min((abs(at - tick) for at, its in others if its == foot), default=999) for tick, foot in ones]

        both = gaps(self.said, self.true) + gaps(self.true, self.said)
        matched = [gap for gap in both if gap <= self.MATCH_TICKS]
        return max(matched, default=0), len(both) - len(matched)

    def _note(self, sim: Lockstep) -> None:
        step, down = sim.status.step, sim.world.foot_forces_n(self._links) > 0
        assert step
        landed = np.flatnonzero(down & self._lifted & (self._up_s > AIRBORNE_S + 1e-6)).tolist()
        self._up_s = (self._up_s + sim.period_s) * ~down
        self._lifted = ~down & (self._lifted | (sim.world.data.xpos[self._bodies, 2] > self._least_m))
        self.true += [(sim.ticks, foot) for foot in landed]
        self.in_plan += len(landed) * (step.left > 0)
        if step.count != self._count:
            self._count = step.count
            self.said.append((sim.ticks, self._names.index(str(step.support))))
