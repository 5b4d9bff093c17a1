"""Ways to pick a simulated robot up, and to set it down."""

import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks.planted import hidden_values, plant
from gaitd.cli.main import main
from gaitd.onboarding.lift_check import hold, land
from gaitd.runtime.protocol.messages import Request
from gaitd.sim_bridge.chains import chain_of_model, with_chain
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.world.mounted_imu import TYPICAL

LIFTS = ("before it stands", "standing", "frozen", "walking", "at top speed")
LANDINGS = ("gently", "tilted", "dropped", "toes first")
TILT_RAD = 0.07
DROP_M = 0.01
TOES = 0.02  # of its weight


def imported(name, reference, folder):
    """The robot file of Unitree's G1, imported now, or of Playground's Go1, as 0.1.0 imported it."""
    if name == "go1":
        return reference.parent / "released/0.1.0/go1/robot.toml"
    words = (reference / "foreign/unitree_g1", "--model", reference / "robots/unitree_g1.xml", "--out", folder / name)
    with contextlib.redirect_stdout(io.StringIO()):
        assert main(["import", *map(str, words), "--set", "lie_down=false"]) == 0
    return folder / name / "robot.toml"


def noisy(setup, seed=0, torque=1.0, terrain="flat", model=None, **options):
    """`torque` scales what the joints report of it."""
    sim = Lockstep(setup, model, terrain, seed, noise=1, delay_s=0.01, imu_errors=TYPICAL, **options)
    sim.before_step.append(lambda sim: np.multiply(sim.state.joint_torque_nm, torque, out=sim.state.joint_torque_nm))
    return sim


def sticky(setup, friction, seed=0, torque=1.0, terrain="flat", fitted=False, **options):
    """Its joints have about `friction` of their ratings, and other hidden values, which only a `fitted` chain has."""
    robot = with_chain(setup.robot)
    values = hidden_values(robot, seed, 0.0, friction=(0.8 * friction, 1.2 * friction))
    with tempfile.TemporaryDirectory() as folder:
        model = plant(robot, values, Path(folder) / "sticky.xml")
        # A chain that names no model is kept. Otherwise the simulator would derive one from its own.
        chain = replace(chain_of_model(robot, model) if fitted else robot.chain, model=None)
        return noisy(replace(setup, robot=replace(robot, chain=chain)), seed, torque, terrain, model, **options)


def top_speed(sim, random=None):
    """Forward, or at either end of a range drawn from `random`."""
    axis, end = (0, 1) if random is None else (random.integers(3), random.integers(2))
    return Request(
        "walk", tuple(sim.controller.policy.velocity_ranges[axis][end] * (at == axis) + 0.0 for at in range(3))
    )


def lifted_and_landed(sim, when, rope=False, landing="gently", seed=0):
    """A walk is renewed to the very end."""
    random, request = np.random.default_rng(seed), None
    if when == "before it stands":
        sim.hang(rope)
    assert sim.rise()
    if when == "frozen":
        sim.request("penalize")
        assert sim.run_until(lambda status: status.transition == "frozen")
    elif when == "walking":
        request = Request("walk", tuple(random.uniform(*ends) / 2 for ends in sim.controller.policy.velocity_ranges))
    elif when == "at top speed":
        request = top_speed(sim)
    if when != "before it stands":
        sim.run(random.uniform(1.2, 2.2), request)
        sim.hang(rope)
    result = hold(sim, request)
    if landing == "tilted":
        way_rad = random.uniform(0, 2 * np.pi)
        sim.hang(roll_rad=TILT_RAD * np.cos(way_rad), pitch_rad=TILT_RAD * np.sin(way_rad))
        sim.run(1, request)
    elif landing != "gently":
        sim.set_down(TOES)
        loads = []
        while len(loads) < sim.ticks_in(2) and sim.status.airborne:
            sim.step(request)
            loads.append(sim.world.hoist.ground_load)
        if not sim.status.airborne and sum(loads[-15:]) / 15 < 0.4:  # one that swings can come down on its soles
            result.failure = result.failure or "the policy ran while only the toes touched"
    if landing == "dropped":
        for _ in range(10):
            sim.world.hoist.position_m[2] += DROP_M / 10
            sim.step(request)
        sim.world.hoist.release()
    else:
        sim.set_down()
    return land(sim, result, request)
