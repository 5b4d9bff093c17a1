"""Small recordings with networks made here."""

import contextlib
import functools
import tempfile
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from gaitd.runtime.control.controller import Controller
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.recording.writer import Writer, preamble_of
from gaitd.runtime.robot import load_robot
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from tests.support import graphs

COMMITTED = Path(__file__).parents[1] / "released" / "0.1.0"
ROBOTS = ("hexapod", "t1")


def small_network(robot):
    if robot == "hexapod":
        rng = np.random.default_rng(0)
        return graphs.counter(5, rng.normal(0, 0.01, 9), weight=rng.normal(0, 1, (5, 9)))
    return graphs.mlp(47, 16, 12, gain=0.2)


@functools.cache
def small_setup(name):
    """The robot rises and lowers quickly, to keep recordings short."""
    robot = load_robot(name)
    robot = replace(robot, motion=replace(robot.motion, rise_s=1.0, settle_s=0.2, walk_in_place_s=0.2, lower_s=1.0))
    robot = replace(robot, skills={})
    if not robot.hexapod:  # its network is to run in the harness
        robot = replace(robot, safety=replace(robot.safety, min_foot_load=0.0))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("small.onnx").write_bytes(small_network(name))
        return load_setup(robot, "small.onnx")


def small_sim(setup, record, **options):
    """A humanoid stays in its harness, since these networks cannot balance. Sensors are as coarse as real ones."""
    sim = Lockstep(setup, record=record, **options)
    if sim.world.harness:
        sim.world.harness.release = lambda: None

    def coarsen(sim):
        sim.world.track(sim.state, ["position"])
        sim.state.joint_pos_rad = np.round(sim.state.joint_pos_rad * 4096) / 4096
        sim.state.joint_vel_rad_s = np.round(sim.state.joint_vel_rad_s * 64) / 64
        sim.state.joint_torque_nm = np.round(sim.state.joint_torque_nm * 16) / 16

    sim.before_step.append(coarsen)
    return sim


def tour(sim):
    """Every mode and transition, a refusal, then a fault while walking and its reset."""
    walk = Request("walk", (0.08, 0.0, 0.1))
    sim.step(walk)
    sim.rise()
    sim.run(1.5, walk)
    sim.request("penalize")
    sim.run_until(lambda status: status.transition == "frozen")
    sim.run(0.2)
    sim.request("unpenalize")
    sim.lower()
    sim.rise()
    sim.run(1.0, walk)
    sim.before_step.append(lambda sim: sim.state.joint_error.__setitem__(-1, 2))
    sim.run(0.4)
    sim.before_step.pop()
    sim.request("reset")
    sim.run(0.2)


@functools.cache
def toured(name):
    """The ticks of a tour, made on this machine. Copy one before changing it."""
    ticks = []
    tour(small_sim(small_setup(name), ticks.append))
    return tuple(ticks)


def write(path, setup, ticks, model=None, chunk_ticks=None):
    with Writer(path, preamble_of(Controller(setup), model)) as writer:
        for count, tick in enumerate(ticks, 1):
            writer.append(tick)
            if chunk_ticks and count % chunk_ticks == 0:
                writer.flush()
    return path


def write_tour(path, name="t1", **options):
    return write(path, small_setup(name), toured(name), **options)
