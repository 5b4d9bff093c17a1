"""The shipped skills under the real daemon and driver, on an emulated robot with no harness. It exits 1 on a failure.

The robot is laid on its back, gets up, walks, lies down for `playdead`, gets up again, and lies down for SIGTERM.
An emulated Booster starts only in a network namespace: put `unshare --map-root-user --net` before the command.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.emulated import example
from gaitd.runtime.client.launch import launch
from gaitd.sim_bridge.emulators.rig import Rig
from gaitd.sim_bridge.emulators.rig_folder import write_robot
from gaitd.sim_bridge.skills.costs import MAX_HEAD_M_S
from gaitd.sim_bridge.world.world import World
from tests.support.walks import stand_once_fit, walk

SPEED_M_S = 0.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robot", choices=("nao-lola", "t1-booster", "k1-booster"))
    robot = example(parser.parse_args().robot)
    world = World(robot, terrain="flat", noise=1, harness=False)
    world.lay("face_up")
    with (
        tempfile.TemporaryDirectory() as folder,
        Rig(robot, world, Path(folder)).running() as rig,
        launch([write_robot(rig.robot, Path(folder))], Path(folder, "state")) as (process, client),
    ):

        def gets_up() -> bool:
            start_s = time.monotonic()
            stand_once_fit(client)
            took_s, speed_m_s = time.monotonic() - start_s, abs(walk(rig, client, SPEED_M_S, 2))
            print(f"got up in {took_s:.1f} s, and walked at {speed_m_s:.2f} m/s along x")
            return client.status().fault is None and not world.descent.is_low

        def lies_down(label: str, ask: Callable[[], object]) -> bool:
            world.descent.peak_m_s, start_s = 0.0, time.monotonic()
            status, took_s = ask(), time.monotonic() - start_s
            time.sleep(1)
            print(f"{label}: down in {took_s:.1f} s, with the head at {world.descent.peak_m_s:.2f} m/s at most")
            return not (status or world.powered) and world.descent.is_low and world.descent.peak_m_s <= MAX_HEAD_M_S

        passed = gets_up() and lies_down("playdead", client.playdead) and gets_up()
        passed = passed and lies_down("SIGTERM", lambda: process.terminate() or process.wait(30))
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
