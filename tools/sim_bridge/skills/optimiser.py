"""Improve one move with CMA-ES, against bodies, floors and starts that are drawn afresh for each generation."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cmaes import CMA

from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.chains import with_chain
from gaitd.sim_bridge.skills import costs
from gaitd.sim_bridge.skills.limbs import Limbs
from gaitd.sim_bridge.skills.outlines import Outline
from gaitd.sim_bridge.skills.search_model import build_model
from gaitd.sim_bridge.skills.starts import Starts
from gaitd.sim_bridge.skills.tries import Trace, Tries
from gaitd.sim_bridge.world.falls import head_of
from gaitd.sim_bridge.world.readout import Floats
from gaitd.sim_bridge.world.scene import build_spec, model_file, solid_geoms
from gaitd.sim_bridge.world.world import World

SLOPE_RAD = math.radians(6)
POPULATION = 32
OUTSIDE = 0.03  # the cost of a square radian past a joint's range
GIVE_RAD = 0.15  # of each stop, in the search but not its tests. So the cost sees how hard a move leans on one
COSTS = {"power_off": costs.lying_down, "stand": costs.standing_up, "next_move": costs.rolling_over}
AFTER_S = {"power_off": 0.5, "stand": costs.HELD_S, "next_move": 0.0}


class Stage(NamedTuple):
    generations: int
    bodies: int  # for each guess
    half: bool = False


class Subject:
    """A robot and its model, with what every move's search needs of them."""

    def __init__(self, robot: Robot, model_path: Path | None, seed: int, slope_rad: float = SLOPE_RAD) -> None:
        robot = with_chain(robot, model_path)
        self.robot, self.model_path = robot, model_path
        model = build_spec(robot, model_path).compile()
        self.limbs = limbs = Limbs(robot, model, model_file(robot, model_path))
        _check_solid(robot, model_path)
        self.starts = Starts(robot, model_path, limbs, seed, slope_rad)
        floor_m, data = limbs.soles_m(limbs.rise_rad)[:, 2].min(), limbs.skeleton.data
        self.height_m = float(data.geom_xpos[head_of(model, data, limbs.skeleton.root), 2] - floor_m)  # of the head


def _check_solid(robot: Robot, model_path: Path | None) -> None:
    world = World(robot, model_path, "flat")
    head = head_of(world.model, world.data, world.torso_id)
    world.lay("face_down")
    world.advance(0.6)
    if world.data.geom_xpos[head, 2] < 0 or head not in solid_geoms(world.model):
        where = model_file(robot, model_path)
        raise InputError(f"{where}: the model's trunk falls through the floor. Give one whose whole body collides.")


class Optimiser:
    def __init__(self, subject: Subject, outline: Outline, seed: int, near: Floats | None = None) -> None:
        """`near` is a guess to start from, in place of the outline itself."""
        self._subject, self.outline, self._random = subject, outline, np.random.default_rng(seed)
        self.best = np.zeros(outline.size) if near is None else near
        self._cma = CMA(self.best.copy(), 1.0 if near is None else 0.4, seed=seed, population_size=POPULATION)

    def run(self, stage: Stage) -> None:
        tries, means = self._tries(stage, POPULATION), []
        tries.sim.set_coarse(True)
        tries.sim.batch.expand("jnt_range")[:] += (-GIVE_RAD, GIVE_RAD)
        for _ in range(stage.generations):
            guesses = [self._cma.ask() for _ in range(POPULATION)]
            each = self._play(tries, guesses, stage.half)[1].mean(axis=1)
            self._cma.tell(list(zip(guesses, each.tolist(), strict=True)))
            means.append(self._cma.mean.copy())
        # Each generation leans toward its own few bodies.
        self.best = np.mean(means[len(means) * 3 // 4 :], axis=0)

    def test(self, count: int, level: bool = False) -> tuple[Trace, Floats]:
        """The best guess on this many new bodies, whole and with the fine timestep, and what each try costs."""
        trace, each = self._play(self._tries(Stage(1, count), 1), [self.best], False, level)
        return trace, each[0]

    def _tries(self, stage: Stage, motions: int) -> Tries:
        subject = self._subject
        model = build_model(subject.robot, subject.model_path, subject.limbs, self.outline.moving, stage.half)
        return Tries(subject.robot, subject.limbs, model, motions, stage.bodies, int(self._random.integers(1 << 31)))

    def _play(self, tries: Tries, guesses: list[Floats], half: bool, level: bool = False) -> tuple[Trace, Floats]:
        outline, subject = self.outline, self._subject
        motions, outside = zip(*map(outline.keyframes, guesses), strict=True)
        starts = subject.starts.draw(outline.starts, tries.bodies, half, level)
        balance = np.array([outline.balance(guess) for guess in guesses])
        stands, fades = outline.starts == "standing", outline.then == "power_off" and not half
        trace = tries.play(motions, balance, starts, stands, AFTER_S[outline.then], fades)
        each = COSTS[outline.then](trace, subject.height_m) + costs.trips(trace)
        return trace, each.reshape(len(guesses), -1) + OUTSIDE * np.array(outside)[:, None]
