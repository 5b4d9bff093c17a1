"""Score walking networks: which trials each test runs, and the figures made from them."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from gaitd.runtime.control.controller import Controller
from gaitd.runtime.control.floor_geometry import Pose
from gaitd.runtime.protocol.messages import Vector
from gaitd.runtime.setup import Setup
from gaitd.sim_bridge.evaluation import hard_trials, kick_trials, step_trials, trials
from gaitd.sim_bridge.evaluation.trials import Subject

T = TypeVar("T")
Figures = dict[str, float]

# Commands are shares of the usual speeds. On the T1 those are 1 m/s, 0.5 m/s and 1 rad/s.
SINGLE = {"forward": (0, 0.5), "fast": (0, 1.0), "back": (0, -0.5), "left": (1, 0.6), "turn": (2, 1.0)}
MIXED_COMMANDS = 30
PUSHED_WHILE = 0.3
PUSH_SIZES = {"push": 0.8, "hard_push": 1.2}
STOPS = 100
OTHER_STOPS = ((-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (1, 1, -1))
REPEATS = 4
GOTO_M = 3.0
GOTO_POSES = ((0, 0), (0, 0), (0, 90), (30, -45), (-90, 0), (180, 180))  # bearing and final yaw, in degrees
STANDING_PUSHES_M_S = (0.8, 1.2)
SMALL_ROBOTS_PUSH = 1.5  # usual speeds, if that is less than the harder of those
SLOPE_DEG, SLOPE_HEADINGS = 10, 8
COURSES = {"low_stairs": ("stairs", 6), "high_stairs": ("stairs", 8), "debris": ("debris", 8)}  # at 1 m/s, in cm
CROSSINGS = 8
# By a rope or in a grip, the roll, and the delay. Whether a network kicks in the air turns on all three.
HOLDS = ((False, 0.0, 0.0), (False, 0.0, 0.014), (True, 0.0, 0.014), (False, 0.1, 0.014))
EXTREMES = {"forward": (0, 1), "back": (0, 0), "left": (1, 1), "right": (1, 0), "turn": (2, 1)}  # axis, and which end


def usual_speeds(subjects: Sequence[Subject]) -> Vector:
    """Commands that all of these networks take, in both directions. Beyond them, only `speeds` goes."""
    ranges = np.abs([Controller(subject.setup).policy.usual_ranges for subject in subjects])
    forward, left, yaw = ranges.min(axis=(0, 2)).tolist()
    return forward, min(left, forward / 2), min(yaw, 1.0)


def standing_pushes_m_s(top: Vector) -> list[float]:
    return [size * min(1.0, SMALL_ROBOTS_PUSH * top[0] / STANDING_PUSHES_M_S[-1]) for size in STANDING_PUSHES_M_S]


def terrains(top: Vector) -> dict[str, str]:
    return {name: f"{kind}:{max(0.5, size_cm * min(1.0, top[0])):.3g}" for name, (kind, size_cm) in COURSES.items()}


class Scorer:
    """Each test is the method of that name. A figure is NaN when the robot fell in a trial that it needed."""

    def __init__(self, subject: Subject, top: Vector, seed: int, executor: Executor) -> None:
        self._subject, self._top, self._seed, self._executor = subject, top, seed, executor

    def tracking(self) -> Figures:
        speeds, error, limited = self._walk_each_way()
        return {f"{name}_speed": speed for name, speed in speeds.items()} | {"mean_error": error, "limited": limited}

    def mixed(self) -> Figures:
        shares = np.random.default_rng(self._seed).uniform(-1, 1, (MIXED_COMMANDS, 3))
        commands = [self._command(share) for share in shares]
        walks = self._run(trials.walk, [(command,) for command in commands])
        error, falls = _error_and_falls([walk.velocity for walk in walks], commands)
        return {"mixed_error": error, "mixed_falls": falls}

    def pushes(self) -> Figures:
        top_m_s = self._top[0]
        return {
            f"{name}_survived": sum(
                self._run(
                    trials.survives_push, [(PUSHED_WHILE * top_m_s, size * top_m_s, n) for n in range(trials.PUSHES)]
                )
            )
            for name, size in PUSH_SIZES.items()
        }

    def delay(self) -> Figures:
        cases = [(seed, delay_s) for delay_s in (0, 0.014, 0.02) for seed in self._seeds(REPEATS)]
        speeds = np.reshape(self._run(trials.standing_joint_speed_rad_s, cases), (3, REPEATS))
        prompt, late, latest = np.sqrt((speeds**2).mean(axis=1)).tolist()
        return {
            "mean_error_20ms": self._walk_each_way(noise=1.0, delay_s=0.02)[1],
            "standing_rad_s": prompt,
            "standing_ratio_14ms": late / prompt,
            "standing_ratio_20ms": latest / prompt,
        }

    def stops(self) -> Figures:
        fast = self._command((1, 0, 0))
        stops = self._run(trials.stop, [(fast, seed) for seed in self._seeds(STOPS)])
        others = [(self._command(share), seed) for share in OTHER_STOPS for seed in self._seeds(REPEATS)]
        setup = self._subject.setup
        no_ramp = msgspec.structs.replace(setup.robot.motion, acceleration=(1e3, 1e3, 1e3))
        setup = msgspec.structs.replace(setup, robot=msgspec.structs.replace(setup.robot, motion=no_ramp))
        cases = [(fast, seed) for seed in self._seeds(2 * REPEATS)]
        sudden = self._run(trials.stop, cases, self._subject._replace(setup=setup))
        return {
            "stop_falls": sum(stop.fell for stop in stops),
            "other_stop_falls": sum(stop.fell for stop in self._run(trials.stop, others)),
            "sudden_stop_falls": sum(stop.fell for stop in sudden),
            "sudden_stop_m": float(np.mean([stop.overshoot_m for stop in sudden])),
        }

    def manners(self) -> Figures:
        cases = [(self._command((share, 0, 0)), self._seed) for share in (0, 0.5, 1)]
        means = np.mean(self._run(trials.manners, cases), axis=0).tolist()
        return dict(zip(trials.GaitQuality._fields, means, strict=True))

    def goto(self) -> Figures:
        goals = [
            Pose(GOTO_M * math.cos(bearing), GOTO_M * math.sin(bearing), yaw)
            for bearing, yaw in np.radians(GOTO_POSES).tolist()
        ]
        arrivals = np.array(self._run(trials.go_to, list(zip(goals, self._seeds(len(goals)), strict=True))))
        return {
            f"goto_{name}": worst
            for name, worst in zip(trials.Arrival._fields, arrivals.max(axis=0).tolist(), strict=True)
        }

    def speeds(self) -> Figures:
        ranges = np.array(Controller(self._subject.setup).policy.velocity_ranges)
        ends = [ranges[axis, end] * np.eye(3)[axis] for axis, end in EXTREMES.values()]
        mixed = np.random.default_rng(self._seed).uniform(ranges[:, 0], ranges[:, 1], (MIXED_COMMANDS, 3))
        real = hard_trials.NOISE, hard_trials.DELAY_S
        walks = self._run(trials.walk, [(tuple(each.tolist()), self._seed, *real) for each in (*ends, *mixed)])
        at_ends, in_mixed = np.split(np.array([walk.velocity for walk in walks]), [len(ends)])
        axes = [axis for axis, _ in EXTREMES.values()]
        speeds, asked = (np.choose(axes, np.transpose(each)) for each in (at_ends, ends))
        error, falls = _error_and_falls(in_mixed, mixed)
        return {
            "usual_error": self._walk_each_way(*real)[1],
            **{f"top_{name}_speed": float(speed) for name, speed in zip(EXTREMES, speeds, strict=True)},
            "top_error": float(np.abs(speeds - asked).mean()),
            "range_error": error,
            "range_falls": falls,
        }

    def standing(self) -> Figures:
        light_m_s, hard_m_s = standing_pushes_m_s(self._top)
        cases = {"alone": (light_m_s, True), "helped": (hard_m_s, False)}
        trial, indices = hard_trials.survives_standing_push, range(trials.PUSHES)
        return {
            f"standing_{name}_falls": self._run(trial, [(size, n, alone) for n in indices]).count(False)
            for name, (size, alone) in cases.items()
        }

    def slope(self) -> Figures:
        cases = [(math.radians(SLOPE_DEG), math.tau * n / SLOPE_HEADINGS, self._seed) for n in range(SLOPE_HEADINGS)]
        up, still = zip(*self._run(hard_trials.stands_on_slope, cases), strict=True)
        return {"slope_falls": up.count(False), "slope_still": still.count(True)}

    def air(self) -> Figures:
        swings_rad = self._run(hard_trials.swing_in_air_rad, [(self._seed, *hold) for hold in HOLDS])
        return {"air_swing_rad": float(np.max(swings_rad[:2])), "air_tilted_swing_rad": float(np.max(swings_rad[2:]))}

    def terrain(self) -> Figures:
        speed_m_s, seeds = min(1.0, self._top[0]) / 2, self._seeds(CROSSINGS)
        return {
            f"{name}_crossed": sum(self._run(hard_trials.crosses, [(terrain, speed_m_s, seed) for seed in seeds]))
            for name, terrain in terrains(self._top).items()
        }

    def limbs(self) -> Figures:
        speeds_m_s = PUSHED_WHILE * self._top[0], PUSH_SIZES["hard_push"] * self._top[0]
        cases = [(*speeds_m_s, index) for index in range(trials.PUSHES)]
        return {"limbs_touched": sum(self._run(hard_trials.limbs_touch, cases))}

    def steps(self) -> Figures:
        cases = [(index, self._top, self._seed) for index in range(step_trials.PLANS)]
        worst = np.max(self._run(step_trials.walk_plan, cases), axis=0).tolist()
        return {"plans": step_trials.PLANS, **dict(zip(step_trials.Planned._fields, worst, strict=True))}

    def kick(self, count: int = kick_trials.TRIALS) -> Figures:
        setup = self._subject.setup
        alone = self._subject._replace(setup=Setup(setup.robot, setup.bundles[setup.kicker()]))
        counts = {"still": count, "rolling": count, "hardest": min(count, kick_trials.HARDEST_TRIALS)}
        shots = (self._run(kick_trials.shoot, [(kind, seed) for seed in self._seeds(n)]) for kind, n in counts.items())
        walking = Scorer(alone, usual_speeds([alone]), self._seed, self._executor)
        return kick_trials.figures(*shots) | {"walk_error": walking.tracking()["mean_error"]}

    def _walk_each_way(self, noise: float = 0.0, delay_s: float = 0.0) -> tuple[Figures, float, float]:
        commands = [self._command(share * np.eye(3)[axis]) for axis, share in SINGLE.values()]
        walks = self._run(trials.walk, [(command, self._seed, noise, delay_s) for command in commands])
        speeds = {name: walk.velocity[axis] for (name, (axis, _)), walk in zip(SINGLE.items(), walks, strict=True)}
        errors = [abs(speeds[name] - share * self._top[axis]) for name, (axis, share) in SINGLE.items()]
        return speeds, float(np.mean(errors)), max(walk.limited_share for walk in walks)

    def _command(self, shares: Any) -> Vector:
        forward, left, yaw = np.multiply(shares, self._top).tolist()
        return forward, left, yaw

    def _seeds(self, count: int) -> Sequence[int]:
        return range(self._seed, self._seed + count)

    def _run(
        self, trial: Callable[..., T], cases: Sequence[tuple[Any, ...]], subject: Subject | None = None
    ) -> list[T]:
        futures = [self._executor.submit(trial, subject or self._subject, *case) for case in cases]
        return [future.result() for future in futures]


def _error_and_falls(velocities: ArrayLike, commands: ArrayLike) -> tuple[float, int]:
    errors = np.abs(np.subtract(velocities, commands)).mean(axis=1)
    upright = errors[np.isfinite(errors)]
    return float(upright.mean()) if len(upright) else math.nan, len(errors) - len(upright)
