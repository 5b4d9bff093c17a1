"""The walk task: follow a velocity, stop and stand, under pushes, on slopes and steps, and keep still in the air."""

import dataclasses
import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from gaitd.kernels.control.state import Gait
from gaitd.policies.manifest import NetworkManifest
from gaitd.sim_bridge.batch.randomisation import Randomisation
from gaitd.sim_bridge.batch.simulator import BatchSim, Flags, Rows
from gaitd.sim_bridge.batch.training_model import Body
from gaitd.sim_bridge.tasks import layout, places, stride
from gaitd.sim_bridge.tasks import rewards as terms
from gaitd.sim_bridge.tasks.difficulty import Difficulty
from gaitd.sim_bridge.tasks.measures import Measures, truth_mirror
from gaitd.sim_bridge.tasks.places import Place
from gaitd.sim_bridge.tasks.pushes import Pushes
from gaitd.sim_bridge.tasks.recovery import Recovery
from gaitd.sim_bridge.tasks.task import Singles
from gaitd.sim_bridge.tasks.walk_recipe import WALK, Recipe
from gaitd.sim_bridge.tasks.walk_requests import OVERSPEED, WalkRequests
from gaitd.sim_bridge.world.harness import NAME as HARNESS
from gaitd.sim_bridge.world.readout import Floats

AXES = ("forward_range", "left_range", "turn_range")
LOWEST = {"push_strength": 0.2, "standing_push": 0.05, "slope": 0.0, "obstacles": 0.0} | dict.fromkeys(AXES, 0.0)
WALKS_AT = 0.6  # of push_strength. Until then, the floor is level and the speeds are the usual ones
POSE_SPREAD_RAD = 0.03
TILT_MARGIN = 0.8  # of the tilt at which the daemon cuts power
LOWEST_TORSO = 0.65  # of its standing height
STEADY_S = 1.5  # at the end of an order, when the robot has had time to reach its speed
COURSE_SPEED = (0.25, 0.8)  # of the usual one
COURSE_STRAY = (0, 0.15, 0.15)  # or a network would take every order to go straight ahead for a warning of stairs
DARING = 3.0  # for a challenge that is learned only by failing at it


class Walk:
    has_ball: ClassVar[bool] = False

    def __init__(self, body: Body, size: int, seed: int, levels: Mapping[str, float], recipe: Recipe = WALK) -> None:
        self._body, self._recipe, self._random = body, recipe, np.random.default_rng([seed, 1])
        self.ports, self._pipeline = layout.bind(body, size)
        assert self._pipeline.clock
        self.clock, period_s = self._pipeline.clock, self._pipeline.plan.manifest.period_s
        self.sim = sim = BatchSim(body.robot, body.model, self.ports, period_s, seed)
        shift_m = recipe.torso_shift * body.leg_length_m
        self._randomisation: Randomisation = dataclasses.replace(
            recipe.randomisation, torso_shift_m=shift_m, imu_lag_s=body.imu_lag_s
        )
        self._usual = layout.usual_speeds(body)
        self.levels = Difficulty(LOWEST, levels, period_s)
        self.requests = WalkRequests(self.ports.intent, body.robot.motion, self._usual, period_s, self._random)
        self.pushes = Pushes(sim.torso_qvel, self._usual[0], period_s, self._random)
        self.measures = Measures(body, sim, self.ports)
        self._terms: list[terms.Term] = list({**recipe.task, **recipe.polish, **recipe.finish})
        tables = recipe.task, recipe.polish, recipe.finish
        self._weights = np.array([[table.get(term, 0.0) for term in self._terms] for table in tables])
        self._values = np.zeros((len(self._terms), size))
        self._rise_rad = np.array([body.robot.joints[name].rise_rad for name in body.motors])
        self.place = np.zeros(size, np.intp)
        self._ends_in_s, self.settled = np.zeros(size), 0.0
        self.recovery = Recovery(self.requests, recipe, period_s, self._random)
        self._clock_slots = [term.slots[0, 0] for term in self._pipeline.plan.terms if term.name.startswith("clock")]
        self.observation = self._pipeline.observation
        self.reset(np.arange(size))
        self._observe()

    @staticmethod
    def manifest(body: Body, levels: Mapping[str, float]) -> NetworkManifest:
        """It takes the speeds that the run has reached, to a tenth of the usual ones."""
        reached = np.floor([10 * levels.get(axis, 0.0) + 0.5 for axis in AXES]) / 10
        return layout.manifest_for(body, (layout.usual_speeds(body) * (1 + reached * WALK.extra_speed)).round(2))

    @staticmethod
    def mastery(levels: Mapping[str, float]) -> float:
        return float(np.interp(levels["push_strength"], (0.4, 1), (0, 1)))

    @staticmethod
    def mirrors(body: Body) -> dict[str, layout.Mirror]:
        return layout.mirrors(body) | {"truth": truth_mirror(body)}

    @staticmethod
    def lesson(body: Body, count: int, random: np.random.Generator) -> tuple[Singles, Floats]:
        return stride.lesson(body, count, random)

    def step(self, output: Singles) -> tuple[Floats, Flags, Flags]:
        sim, now, reward = self.sim, self.measures, self._act(output, self.pushes.recovering_s > 0)
        upright = sim.uprightness > math.cos(TILT_MARGIN * self._body.robot.safety.max_tilt_rad)
        fell = ~(upright & (now.height_m > LOWEST_TORSO * self._body.torso_height_m))
        mishaps = self._recipe.fall * fell + self._recipe.limbs_touching * now.legs_touching
        reward -= self._recipe.task[terms.alive] * self.mastery(self.levels) * mishaps
        self._judge(fell)
        pushed = self._push()
        if len(due := self.requests.step(feet_down=self.clock.data[:, 1] != 0)):
            self._give_orders(due)
        self._ends_in_s -= sim.period_s
        ended = self._ends_in_s <= 0
        if len(ids := np.flatnonzero(fell | ended)):
            self.reset(ids)
        self._observe()
        return reward, fell, ended | pushed

    def figures(self) -> dict[str, float]:
        paid = (1, 1, min(1.0, 2 * self.settled)) @ self._weights * self._values.mean(axis=1)
        by_term = {f"terms/{term.__name__}": float(value) for term, value in zip(self._terms, paid, strict=True)}
        by_term["terms/limbs_touching"] = float(self.measures.legs_touching.mean())
        return {"tracking_error": float(np.abs(self.measures.mean_error).mean()), **self.levels, **by_term}

    def reset(self, ids: Rows) -> None:
        """From the rise pose, where the daemon hands over, to the offsets, where a frozen robot resumes."""
        random, sim, body, count = self._random, self.sim, self._body, len(ids)
        self.place[ids] = place = random.choice(len(Place), count, p=self._recipe.place_shares) * self._walks
        hardest = {Place.SLOPE: self.levels["slope"], Place.COURSE: self.levels["obstacles"]}
        torso = [
            places.lay_out(sim.ground, row, kind, hardest.get(kind, 0.0), body.leg_length_m, random)
            for row, kind in zip(ids.tolist(), map(Place, place), strict=True)
        ]
        bent = random.uniform(-0.5, 1.2, (count, 1)).clip(0)
        pose_rad = self._rise_rad + bent * (self.measures.offset_rad - self._rise_rad)
        pose_rad += bent * random.normal(0, POSE_SPREAD_RAD, pose_rad.shape)
        sim.reset(ids, self._randomisation, np.add(torso, 2 * body.torso_height_m * np.eye(7)[2]), pose_rad)
        self.measures.hanging[ids] = hanging = place == Place.AIR
        self.measures.locate(ids)
        sim.torso_qpos[ids, 2] -= self.measures.clearance_m[ids].min(axis=1) * ~hanging
        hook = sim.model.body(HARNESS).mocapid[0]
        sim.batch.mocap_pos[ids, hook], sim.batch.mocap_quat[ids, hook] = np.hsplit(sim.torso_qpos[ids], [3])
        sim.batch.eq_active[ids, sim.model.equality(HARNESS).id] = hanging
        # Half of them hang from a point above their weight, as on a rope.
        grip = np.tile(sim.model.equality(HARNESS).data, (count, 1))
        roped = random.uniform(size=count) < 0.5
        grip[roped, :3] = grip[roped, 3:6] = body.feet_m.mean(axis=0) * (1, 1, -places.ROPE_EYE)
        grip[roped, 10] = 0  # how firmly the weld resists a turn
        sim.batch.expand("eq_data")[ids, sim.model.equality(HARNESS).id] = grip
        sim.place(ids)
        for part in (self._pipeline, self.requests, self.pushes, self.recovery, self.measures):
            part.reset(ids)
        self._ends_in_s[ids] = random.uniform(*places.EPISODE_S[place].T)

    @property
    def _walks(self) -> bool:
        return self.levels["push_strength"] >= WALKS_AT

    @property
    def _top_speeds(self) -> Floats:
        top: Floats = self._usual * [1 + self.levels[axis] * self._recipe.extra_speed for axis in AXES]
        return top

    def _act(self, output: Singles, excused: Flags) -> Floats:
        """One period, and its reward. Less is asked of a robot that is `excused`, such as one that catches a push."""
        sim, now = self.sim, self.measures
        self._pipeline.output[:] = output
        self._pipeline.act()
        sim.step()
        now.update(output.astype(np.float64), self.clock.phase, excused, self.recovery.loudness < 1)
        now.hindered = excused | (self.place == Place.COURSE)
        for row, term in zip(self._values, self._terms, strict=True):
            row[:] = term(now)
        # Polish also counts little while the robots learn to walk, and at high speed.
        strictness = min(1.0, (self.levels["push_strength"] / WALKS_AT) ** 2) * np.where(excused, 0.25, 1.0)
        task, polish, finish = self._weights @ self._values
        polish += min(1.0, 2 * self.settled) * finish
        # Never below zero, or falling at once would pay better than a hard recovery.
        reward: Floats = np.maximum(task + polish * strictness / now.haste**3, 0) * sim.period_s
        return reward

    def _judge(self, fell: Flags) -> None:
        errors, flat = np.abs(self.measures.mean_error), self.place == Place.FLAT
        mean, standing, judge = errors.mean(axis=1), self.ports.intent.gait == Gait.STAND, self.levels.judge
        judge("push_strength", flat & ~standing & (self.measures.haste < 1.2), fell, mean)
        if self._walks:
            judge("standing_push", flat & standing, fell, mean / 2, DARING)
            judge("slope", self.place == Place.SLOPE, fell, mean)
            judge("obstacles", self.place == Place.COURSE, fell, errors[:, 0] / 1.5)
            command = self.measures.command
            at_top = (np.abs(np.abs(command) / self._top_speeds - 1) < 0.12) & ((command > 0) | (False, True, True))
            others_usual = (np.abs(command) > self._usual).sum(axis=1, keepdims=True) <= (np.abs(command) > self._usual)
            steady = flat & (self.pushes.recovering_s < -1) & (self.requests.next_in_s < STEADY_S)
            shortfalls = -np.sign(command) * self.measures.mean_error
            for axis, name in enumerate(AXES):
                self.levels.judge_speed(name, steady & (at_top & others_usual)[:, axis], fell, shortfalls[:, axis])

    def _push(self) -> Flags:
        recipe, standing = self._recipe, self.ports.intent.gait == Gait.STAND
        at_rest = np.where(self.recovery.steps, *recipe.standing_pushes) * self.levels["standing_push"]
        hardest = np.where(
            standing, at_rest, recipe.walking_push * self.levels["push_strength"] / self.measures.haste**2
        )
        hardest *= np.choose(self.place, places.PUSH_SHARES)
        pushed = self.pushes.step(hardest, self._heading_rad, standing)
        self.pushes.recovering_s[pushed & standing] *= 2  # with no clock, it takes a few steps to find its stance
        self.recovery.step(pushed & standing & (self.pushes.recovering_s > 0.3))
        return pushed

    @property
    def _heading_rad(self) -> Floats:
        return np.arctan2(self.measures.torso_axes[:, 1, 0], self.measures.torso_axes[:, 0, 0])

    def _give_orders(self, due: Rows) -> None:
        orders = self.requests
        flat, sloping, crossing, hanging, _ = (due[self.place[due] == place] for place in Place)
        orders.draw(flat, self._top_speeds)
        orders.draw(sloping, self._usual)
        orders.stop(np.concatenate([hanging, sloping[::3]]))
        # Along the course, whichever way the robot faces.
        heading_rad, shares = self._heading_rad[crossing], self._random.uniform(*COURSE_SPEED, (len(crossing), 1))
        along = np.column_stack([np.cos(heading_rad), -np.sin(heading_rad), np.zeros(len(crossing))])
        stray = self._random.normal(0, COURSE_STRAY, along.shape) * (self._random.uniform(size=shares.shape) < 0.6)
        orders.walk(crossing, (shares * along + stray) * self._usual)

    def _observe(self) -> None:
        self.sim.sense()
        self._pipeline.observe()
        self.observation[:, self._clock_slots] *= self.recovery.loudness[:, None]
        fast = np.any(np.abs(self.ports.intent.velocity_body) > OVERSPEED * self._usual, axis=1)
        doing = np.where(self.ports.intent.gait == Gait.STAND, 2, fast)
        self.situation = 6 * self.place + 2 * doing + (self.pushes.recovering_s > -0.3)
        self.truth = self.measures.truth(self.requests.goal, self.pushes.recovering_s)
