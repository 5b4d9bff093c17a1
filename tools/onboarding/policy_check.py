"""Try a policy on its robot in simulation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gaitd.drivers.device import Finding
from gaitd.kernels.schema.channels import OF_BODY
from gaitd.kernels.schema.errors import RunError
from gaitd.onboarding.input_check import Skipped, check_walked_inputs
from gaitd.policies.network_policy import NetworkPolicy
from gaitd.runtime.protocol.messages import Vector
from gaitd.runtime.setup import Setup
from gaitd.sim_bridge.drivers.simulated import simulated_channels
from gaitd.sim_bridge.lockstep import Lockstep

LEG_S = 2.0
FROZEN_S = 5.0
TAKE_OVER_S = 20.0
UPRIGHT_RAD = 0.3  # inputs from a falling robot are all off, whichever one was at fault
TOPPLING_RAD = 0.2  # of a robot that should stand still in its rise pose
LEAST_SPEED_SHARE = 0.3
VELOCITY = "{:g} m/s forward, {:g} m/s left and {:g} rad/s"
LIFTED = "the robot was taken to be lifted"
NOT_RUN = (
    "The network is not at fault, since it has not run. Check rise_rad, hold_kp, max_torque_nm and the model's feet."
)
HOLD_FIXES = {
    "frozen": "Correct hold_kp and hold_kd, or max_torque_nm if the motors are too weak to hold it.",
    "resuming": "The policy cannot take over from the frozen pose. Check hold_kp, which lets that pose sag.",
    "lowering": "Correct rest_rad, hold_kp and hold_kd.",
}
PUSH_TURN_RAD = 2.4  # from one push to the next, so that they never repeat a direction


@dataclass
class WalkResult:
    failure: str | None = None
    policy_started: bool = False  # on a robot that was still upright
    walked: list[tuple[Vector, Vector]] = field(default_factory=list)  # asked for, and reached


def walk_each_way(sim: Lockstep, share: float, push_m_s: float = 0.0) -> WalkResult:
    """Rise, walk each way at this share of the policy's range, and stop."""
    result = WalkResult()
    forward, left, yaw = ([share * end for end in ends[::-1] if end] for ends in sim.controller.policy.usual_ranges)
    legs = [(vx, 0.0, 0.0) for vx in forward] + [(0.0, vy, 0.0) for vy in left] + [(0.0, 0.0, rate) for rate in yaw]
    doing = "rising"
    if sim.rise() and not sim.world.fell and sim.world.tilt_rad < TOPPLING_RAD:
        result.policy_started = True
        doing = "standing"
        sim.run(1.0)
        for place, velocity in enumerate(legs):
            if failure(sim, doing):
                break
            doing = f"walking at {VELOCITY.format(*velocity)}"
            try_walk(sim, velocity, LEG_S / 2)
            angle_rad = place * PUSH_TURN_RAD
            sim.world.push((push_m_s * math.cos(angle_rad), push_m_s * math.sin(angle_rad), 0))
            if len(reached := try_walk(sim, velocity, LEG_S / 2)):
                result.walked.append((velocity, tuple(reached.mean(axis=0).tolist())))
        if not failure(sim, doing):
            doing = "stopping"
            sim.stop()
    result.failure = failure(sim, doing)
    if not result.policy_started and sim.modes != ["PlayDead"] and (sim.world.fell or not result.failure):
        result.failure = "the robot toppled from its rise pose, before the policy had started"
    return result


def try_walk(sim: Lockstep, velocity: Vector, seconds: float) -> NDArray[np.float64]:
    """No velocities if the robot is taken to be lifted, which `failure` then says."""
    try:
        return np.empty((0, 3)) if sim.status.airborne else sim.walk(velocity, seconds)
    except RunError:
        if not sim.status.airborne:
            raise
        return np.empty((0, 3))


def failure(sim: Lockstep, doing: str) -> str | None:
    if sim.world.fell:
        return f"the robot fell while {doing}"
    if sim.status.fault:
        return f"a fault came while {doing}: {sim.status.fault}"
    if sim.status.airborne:
        return f"{LIFTED} while {doing}"
    return f"the robot would not stand: {sim.controller.refusal}" if sim.modes == ["PlayDead"] else None


def check_in_simulation(setup: Setup, model_path: Path | None = None) -> Iterator[Finding]:
    """Walk each way, freeze, resume and lower, and compare the network's inputs on the way with training."""
    sim = Lockstep(setup, model_path, "flat")
    policy = sim.controller.policy
    if unknown := sorted(policy.needs_to_walk.difference(OF_BODY, simulated_channels(setup.robot))):
        yield Skipped("walk", "policy", f"not tried in simulation: the channel {unknown[0]} has no default")
        return
    seen: list[NDArray[np.float32]] = []
    tilted = False

    def watch(sim: Lockstep) -> None:
        nonlocal tilted
        tilted |= sim.world.tilt_rad > UPRIGHT_RAD
        if not tilted and sim.status.mode != "PlayDead" and sim.status.transition in (None, "walking in place"):
            seen.append(policy.observation.copy())

    sim.after_step.append(watch)
    result = walk_each_way(sim, 0.5)
    sim.after_step.clear()
    yield _walk_finding(result)
    if isinstance(policy, NetworkPolicy) and seen:
        yield check_walked_inputs(setup, policy, np.array(seen))
    if result.failure is None:
        yield _hold_finding(sim)


def _walk_finding(result: WalkResult) -> Finding:
    fix = "Check the order of the joints, the terms and their history, and the scales and gains, against training."
    if result.failure:
        if result.failure.startswith(LIFTED):
            fix = "Its feet's load is judged from its legs' torques. Check the model, or lower safety.min_foot_load."
        return Finding("walk", "policy", f"in simulation, {result.failure}", fix if result.policy_started else NOT_RUN)
    if not result.walked:
        return Finding("walk", "policy", "in simulation it stands, and it has no range of speeds to walk at")
    asked, reached = np.array(result.walked).transpose(1, 0, 2)
    axis = int(np.abs(asked[0]).argmax())
    unit = "rad/s" if axis == 2 else "m/s"
    detail = f"in simulation, asked for {asked[0, axis]:.2f} {unit}, it reached {reached[0, axis]:.2f}"
    shares = (asked * reached).sum(axis=1) / (asked * asked).sum(axis=1)
    if shares[0] < LEAST_SPEED_SHARE:
        return Finding("walk", "policy", detail, f"Check the command's place and scale. {fix}")
    if shares.min() < -LEAST_SPEED_SHARE:
        wrong = VELOCITY.format(*asked[shares.argmin()])
        return Finding("walk", "policy", f"in simulation, asked for {wrong}, it went the other way", fix)
    return Finding("walk", "policy", f"{detail}, and stayed up while walking each way and stopping")


def _hold_finding(sim: Lockstep) -> Finding:
    doing = "frozen"
    sim.request("penalize")
    sim.run_until(lambda status: status.transition == "frozen" or status.mode == "PlayDead", TAKE_OVER_S)
    held = "stood frozen" if sim.status.transition == "frozen" else "balanced while penalized"
    sim.run(FROZEN_S)
    if not failure(sim, doing):
        doing = "resuming"
        sim.request("unpenalize")
        sim.run(1.0)
    if not failure(sim, doing):
        doing = "lowering"
        sim.lower()
        sim.run(0.1)
    problem = failure(sim, doing)
    if problem:
        return Finding("hold", "policy", f"in simulation, {problem}", HOLD_FIXES[doing])
    return Finding("hold", "policy", f"in simulation it {held} for {FROZEN_S:g} s, resumed and lowered itself")
