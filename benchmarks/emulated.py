"""Emulated devices in a process of their own, so that their work is not counted."""

import contextlib
import multiprocessing
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from gaitd.runtime.robot import SHIPPED, Robot, load_robot
from gaitd.sim_bridge.chains import with_chain
from gaitd.sim_bridge.emulators.emulator import Faults
from gaitd.sim_bridge.emulators.plant import Bench
from gaitd.sim_bridge.emulators.rig import Rig

EXAMPLES = {"t1": "t1-robstride", "hexapod": "hexapod-damiao"}


def example(name: str) -> Robot:
    return load_robot(SHIPPED / "hardware" / f"{name}.toml")


def wired(name):
    """Any robot but the examples gets the T1's motors and IMU, six joints or more to a bus."""
    if name in EXAMPLES:
        return example(EXAMPLES[name])
    robot, donor = with_chain(load_robot(name)), example("t1-robstride")
    each = max(6, -(-len(robot.joints) // len(donor.buses)))
    buses = list(donor.buses)[: -(-len(robot.joints) // each)]
    joints = {
        name: replace(joint, bus=buses[place // each], id=1 + place % each, motor="RS03")
        for place, (name, joint) in enumerate(robot.joints.items())
    }
    return replace(robot, joints=joints, buses={bus: donor.buses[bus] for bus in buses}, imu=donor.imu)


@contextlib.contextmanager
def emulated(robot: Robot, wire_time: bool, prepare: Callable[[Rig], None] | None = None) -> Iterator[Robot]:
    """Gives the robot at the emulated ports. It has no physics, and starts in its rest pose."""
    bench = Bench(len(robot.joints))
    bench.state.joint_pos_rad = [joint.lowered_rad for joint in robot.joints.values()]
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(robot, bench, Path(folder), Faults(wire_time=wire_time))
        if prepare:
            prepare(rig)
        process = multiprocessing.get_context("fork").Process(target=rig.run, args=(threading.Event(),), daemon=True)
        process.start()
        try:
            yield rig.robot
        finally:
            process.kill()
            process.join()
            rig.close()
