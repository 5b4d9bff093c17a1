"""Pick a simulated robot up and set it down, and see that it does what docs/safety.md promises."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gaitd.drivers.device import Finding
from gaitd.onboarding.input_check import Skipped
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.setup import Setup
from gaitd.sim_bridge.lockstep import Lockstep

WITHIN_S = 1.0
STILL_RAD_S = 1.0
WALK_S = 2.0
HELD_S = 2.5
AFTER_S = 3.5  # from the start of the lowering


@dataclass
class LiftResult:
    noticed_s: float = np.inf  # these two count from the start of the lift
    still_s: float = 0.0
    fastest_rad_s: float = 0.0  # of any joint, from WITHIN_S on
    resumed_s: float = np.inf  # from when it is let go
    failure: str | None = None


def hold(sim: Lockstep, request: Request | None = None) -> LiftResult:
    """Watch a robot that `sim.hang` has just taken. `request` is repeated throughout."""
    result, world = LiftResult(), sim.world
    for tick in range(1, sim.ticks_in(HELD_S) + 1):
        sim.step(request)
        time_s, speed_rad_s = tick * sim.period_s, float(np.abs(world.data.qvel[world.qvel_index]).max())
        result.noticed_s = min(result.noticed_s, time_s) if sim.status.airborne else np.inf
        if speed_rad_s >= STILL_RAD_S:
            result.still_s = time_s + sim.period_s
        if tick >= sim.ticks_in(WITHIN_S):
            result.fastest_rad_s = max(result.fastest_rad_s, speed_rad_s)
    if sim.status.fault:
        result.failure = f"a fault came while the robot hung: {sim.status.fault}"
    elif result.noticed_s > WITHIN_S:
        result.failure = "the robot did not notice that it hung"
    elif result.fastest_rad_s >= STILL_RAD_S:
        result.failure = f"a joint still moved at {result.fastest_rad_s:.1f} rad/s after the robot had hung for 1 s"
    return result


def land(sim: Lockstep, result: LiftResult, request: Request | None = None) -> LiftResult:
    """Watch a robot that is being set down, and add to what `hold` found."""
    free_s, walked = 0.0, False
    for _ in range(sim.ticks_in(AFTER_S)):
        sim.step(request)
        free_s += sim.period_s * (not sim.world.hoist.holding)
        result.resumed_s = np.inf if sim.status.airborne else min(result.resumed_s, free_s)
        walked |= sim.status.mode == "Walking" and not sim.status.recovering
    problems = {
        "the robot fell when it was set down": sim.world.fell,
        f"a fault came when the robot was set down: {sim.status.fault}": sim.status.fault,
        "the robot did not notice that it was set down": sim.status.airborne,
        "the robot walked on unasked when it was set down": walked,
    }
    result.failure = result.failure or next((text for text, found in problems.items() if found), None)
    return result


def lift_and_set_down(sim: Lockstep, request: Request | None = None) -> LiftResult:
    sim.hang()
    result = hold(sim, request)
    sim.set_down()
    return land(sim, result, request)


def check_lift(setup: Setup, model_path: Path | None = None) -> Finding:
    """Tell the robot to stand while it hangs, and set it down. Then do the same in the middle of a walk."""
    robot = setup.robot
    if not robot.safety.min_foot_load:
        return Skipped("airborne", "safety", "not tried: safety.min_foot_load is 0, so the policy runs on in the air")
    if not robot.chain:
        fix = "Run `gaitd chain` on the robot file, with its model. Until then, stand it only on the ground."
        return Finding("airborne", "safety", "the robot has no kinematic chain, so it cannot tell that it hangs", fix)
    sim = Lockstep(setup, model_path)
    sim.hang()
    sim.rise()
    result = lift_and_set_down(sim)
    if not result.failure:
        walk = Request("walk", (sim.controller.policy.usual_ranges[0][1] / 2, 0.0, 0.0))
        sim.run(WALK_S, walk)
        result = lift_and_set_down(sim, walk)
    if result.failure:
        fix = "Check that rest_rad bends the knees, that hold_kd damps the legs, and the masses in the model."
        return Finding("airborne", "safety", f"in simulation, {result.failure}", fix)
    still = f"it held still {max(result.still_s, result.noticed_s):.1f} s after it was picked up from a walk"
    return Finding("airborne", "safety", f"in simulation it stood up hanging, {still}, and balanced when set down")
