"""Score a policy on courses, through the real controller: rise, then walk until finished or stuck."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.kernels.schema.range_sensor import SCAN
from gaitd.policies.hexapod.hexapod_policy import HexapodPolicy
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.setup import Setup, decode_setup, encode_setup
from gaitd.sim_bridge.drivers.geared import GearedDriver
from gaitd.sim_bridge.hexapod.routes import Course, Routes, start_of
from gaitd.sim_bridge.hexapod.rule import RuleSettings, StallRule
from gaitd.sim_bridge.hexapod.scoring import End, Floats, Score
from gaitd.sim_bridge.hexapod.sizing import size_of
from gaitd.sim_bridge.hexapod.strikes import Strikes, TouchedFaces
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.processes import processes

COVERED_M = 0.03  # what every beam reads through a lens cap
MAX_EPISODES = 10_000
EPISODES_PER_WORKER = 4  # fewer do not repay a process's start


class Result(NamedTuple):
    finish_rate: float
    paper_reward: float
    height_cost: float
    steps: float
    invalid_ik: float
    work_j: float
    tilt_rms_deg: float
    fault_rate: float
    strikes: float


def layouts(course: Course, episodes: int) -> list[Course]:
    """Drawn from the course's seed. They all lie below the seeds that training and tuning use."""
    seeds = np.random.default_rng(course.seed).integers(2**32, size=episodes)
    return [course._replace(seed=int(seed)) for seed in seeds]


def evaluate(
    setup: Setup,
    courses: Sequence[Course],
    model_path: Path | None = None,
    rule: RuleSettings | None = None,
    workers: int = 1,
) -> Result:
    """Means over all episodes, finished or not. `rule` steers a static policy's step height and shift."""
    job = partial(_run_episode, encode_setup(setup), model_path, rule)
    workers = min(workers, len(courses) // EPISODES_PER_WORKER)
    if workers <= 1:
        results = list(map(job, courses))
    else:
        with processes(workers) as pool:
            results = list(pool.map(job, courses))
    return Result(*np.mean(results, axis=0).tolist())


def _run_episode(setup_bytes: bytes, model_path: Path | None, settings: RuleSettings | None, course: Course) -> Result:
    setup = decode_setup(setup_bytes)
    sim = Lockstep(setup, model_path, course.terrain, course.seed, noise=course.noise)
    policy, world, state = sim.controller.policy, sim.world, sim.state
    if not isinstance(policy, HexapodPolicy):
        raise InputError(f"{setup.bundle.name} has no step height to score. Give a policy of kind `hexapod`.")
    if course.friction is not None:
        world.model.geom_friction[:, 0] = course.friction
    if course.servos:
        sim.driver = GearedDriver(sim.driver, course.seed // 2)
    if course.sensor != "working":
        if setup.robot.range is None:
            raise InputError(f"--sensor: {setup.bundle.name} has no range sensor. Give a policy or a robot with one.")
        failed = (COVERED_M, 0.0) if course.sensor == "blinded" else (0.0, math.inf)
        sim.before_step.append(lambda _: _fill(state.channels[SCAN], *failed))
    x_m, y_m, heading_rad, start_phase = start_of(course)
    world.reset(x_m, y_m, heading_rad)
    if not sim.rise():
        raise RunError(f"{setup.robot.name} did not rise: {sim.status.fault or sim.status.reason}")
    size = size_of(setup.robot)
    cpg, rule, score = policy.cpg, StallRule(1, 1, size), Score(size=size)
    cpg.start_phase = start_phase
    if settings:
        rule.settings[0] = settings
        cpg.height_m = settings.usual_height_cm / 100  # with the feet down, this moves nothing
    route, strikes, faces = Routes(1, size), Strikes(1), TouchedFaces(setup.robot, world.model, world.data)
    route.begin(0, course, world.position_m)
    score.reset(0, course.length_m, course.speed_m_s)
    rule.speed_m_s[0], work_j, tilt_rad2, step_m = course.speed_m_s, 0.0, 0.0, size / 1000
    while not score.end[0]:
        if settings:
            dh, dc = divmod(int(rule.choose(100 * cpg.height_m, 100 * cpg.shift_m, route.distance_m)[0]), 3)
            cpg.goal_height_m, cpg.goal_shift_m = cpg.height_m + (dh - 1) * step_m, cpg.shift_m + (dc - 1) * step_m
        refusal = sim.step(Request("walk", tuple(route.velocity[0].tolist())))
        if refusal and not sim.status.fault:
            raise InputError(refusal)
        route.advance(world.torso_qpos[None], np.array([world.heading_rad]))
        strikes.add(cpg, faces())
        score.add(route.distance_m, cpg.height_m, sim.status.fault is not None)
        work_j += float(np.abs(state.joint_torque_nm * state.joint_vel_rad_s).sum()) * sim.period_s
        tilt_rad2 += world.tilt_rad**2
    return Result(
        finish_rate=float(score.end[0] == End.FINISHED),
        paper_reward=score.paper_reward[0],
        height_cost=score.height_cost[0],
        steps=score.steps[0],
        invalid_ik=float(cpg.unreachable),
        work_j=work_j,
        tilt_rms_deg=math.degrees(math.sqrt(tilt_rad2 / score.steps[0])),
        fault_rate=float(sim.status.fault is not None),
        strikes=strikes.total[0],
    )


def _fill(channel: Floats, value: float, age_s: float) -> None:
    channel[:-1], channel[-1] = value, age_s
