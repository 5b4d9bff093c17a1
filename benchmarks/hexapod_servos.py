"""Planks crossed through the real daemon, on emulated Dynamixel and Feetech servos with their gears' errors.

It runs in real time, at about a minute a layout: python -m benchmarks.hexapod_servos [POLICY [LAYOUTS [EXAMPLE...]]]
"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.emulated import example
from gaitd.kernels.schema.errors import RunError
from gaitd.runtime.client.launch import launch
from gaitd.sim_bridge.emulators.rig import Rig
from gaitd.sim_bridge.emulators.rig_folder import write_robot
from gaitd.sim_bridge.hexapod.scoring import SPEED_M_S, End, Score
from gaitd.sim_bridge.world.servo_errors import worst_servos
from gaitd.sim_bridge.world.simulated_sensors import WithSensors
from gaitd.sim_bridge.world.world import World

TERRAIN = "planks:7"
PERIOD_S = 0.02


class Geared(WithSensors):
    def __init__(self, world, seed):
        super().__init__(world)
        self._errors = worst_servos(world.robot, seed)

    def apply(self, command):
        super().apply(self._errors.slackened(command, self._world.joint_pos_rad))

    def sense(self, state):
        super().sense(state)
        self._errors.spoil(state)


def cross(robot, policy, seed):
    """How it ended, and after how much simulated time."""
    world, score = World(robot, terrain=TERRAIN, seed=seed, noise=1.0), Score()
    with (
        tempfile.TemporaryDirectory(prefix="gaitd-") as folder,
        Rig(robot, Geared(world, seed), Path(folder)).running() as rig,
        launch([str(write_robot(rig.robot, Path(folder))), "--policy", policy], Path(folder, "state")) as (_, client),
    ):
        try:
            client.stand()
            start_s = world.time_s
            while not score.end[0]:
                client.walk(SPEED_M_S, 0, 0)
                time.sleep(0.05)
                for _ in range(round((world.time_s - start_s) / PERIOD_S) - score.steps[0]):
                    score.add(world.position_m[0], 0.0)
        except RunError as error:
            return str(error), score.steps[0] * PERIOD_S
    return End(score.end[0]).name.lower(), score.steps[0] * PERIOD_S


def main(policy="onboard", layouts=10, *examples):
    for name in examples or ("hexapod-dynamixel", "hexapod-feetech"):
        finished = 0
        for seed in range(int(layouts)):
            end, seconds = cross(example(name), policy, seed)
            finished += end == "finished"
            print(f"{name}, layout {seed}, after {seconds:.0f} s: {end}", flush=True)
        print(f"{name}: {finished} of {layouts} finished")


if __name__ == "__main__":
    main(*sys.argv[1:])
