"""Control steps per CPU-second of the hexapod's environments, beside MuJoCo alone on the same world."""

import time

import gymnasium
import mujoco
import numpy as np

from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep

NAME = "gaitd.sim_bridge.hexapod.environments:gaitd/Hexapod-v0"
SECONDS = 4.0
CASES = [
    (1, {}),
    (1, {"sensing": "tracked", "action_repeat": 10}),
    (16, {}),
    (64, {"sensing": "tracked", "action_repeat": 10, "noise": 1}),
    (64, {"sensing": "tracked", "action_repeat": 10, "noise": 1, "terrain": "debris"}),
]


def physics_alone() -> float:
    sim = Lockstep(load_setup("hexapod", "static"), terrain="planks:5")
    sim.rise()
    model, data, targets = sim.world.model, sim.world.data, []
    start = data.qpos.copy()
    sim.after_step.append(lambda sim: targets.append(sim.controller.command.pos_rad.copy()))
    sim.walk((0.08, 0, 0), 40)
    data.qpos[:] = start
    began_s = time.process_time()
    for data.ctrl[:] in targets:
        mujoco.mj_step(model, data, 4)
    return len(targets) / (time.process_time() - began_s)


def environment(count: int, options: dict[str, object]) -> float:
    envs = gymnasium.make_vec(NAME, count, **options)
    envs.reset(seed=0)
    random, steps, began_s = np.random.default_rng(0), 0, time.process_time()
    while (spent_s := time.process_time() - began_s) < SECONDS:
        envs.step(random.integers(9, size=count))
        steps += count * envs.adaptation.action_repeat
    return steps / spent_s


def main() -> None:
    baseline = physics_alone()
    print(f"{'MuJoCo alone, replaying a walk':<96} {baseline:8,.0f} steps/s")
    for count, options in CASES:
        rate = environment(count, options)
        print(f"{f'{count} robot(s) {options}':<96} {rate:8,.0f} steps/s  {rate / baseline:.2f}x")


if __name__ == "__main__":
    main()
