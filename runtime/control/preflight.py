"""Refuse any policy of the set that does not fit the robot and its driver, before any motor is powered."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from gaitd.drivers.driver import Driver
from gaitd.kernels.control.state import Gait
from gaitd.kernels.schema.errors import InputError
from gaitd.policies.skills.skill import Skill
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.fitted_chain import has_own_imu
from gaitd.runtime.robot import Robot

TRIAL_STEPS = 25
_NAME_OF: dict[str, str] = {"position": "position", "velocity": "linear velocity (base_lin_vel)"}


def check_fit(controller: Controller, driver: Driver) -> None:
    _check_imu(controller.setup.robot)
    for name, policy in controller.policies.items():
        _check_sensors(controller.setup.robot, policy.needs_to_walk, driver.provides)
        _try_policy(controller, name)
        driver.check_gains(*_gains(controller, name))


def _gains(controller: Controller, name: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    gains = np.array([(joint.kp, joint.kd) for joint in controller.setup.robot.joints.values()]).T
    command, driven = controller.ports_of[name].command, list(controller.policies[name].joints)
    gains[:, driven] = command.kp[driven], command.kd[driven]
    return gains[0], gains[1]


def _check_imu(robot: Robot) -> None:
    if robot.chain is None and has_own_imu(robot) and any(bus.needs_chain for bus in robot.buses.values()):
        raise InputError(
            f"the IMU of robot {robot.name} turns with its waist, and taking that out needs a kinematic chain. "
            "On a computer with MuJoCo, run `gaitd chain` on the robot file with its model."
        )


def _check_sensors(robot: Robot, needs: frozenset[str], measured: Collection[str]) -> None:
    if missing := sorted(needs.intersection(_NAME_OF).difference(measured, robot.streamed, robot.estimated)):
        raise InputError(
            f"the policy needs the body's {' and '.join(_NAME_OF[need] for need in missing)}, which robot {robot.name} "
            f"cannot estimate, as it has no kinematic chain. On a computer with MuJoCo, run `gaitd chain` on the robot "
            f"file with its model. Or stream it from a client, and add `streamed = {missing}` to the file."
        )


def _try_policy(controller: Controller, name: str) -> None:
    """Step it on a robot standing upright. This also brings its code into memory before the first real step."""
    policy, ports, fresh = controller.policies[name], controller.ports_of[name], controller.snapshot()
    ports.state.joint_pos_rad = [joint.rise_rad for joint in controller.setup.robot.joints.values()]
    source = controller.setup.bundles[name].name
    steps = TRIAL_STEPS
    if isinstance(policy, Skill):  # its network comes after its keyframes
        first = min(policy.moves, key=lambda move: (not move.network_s, move.keyframes_s))
        steps = steps + round(first.keyframes_s / policy.period_s) if first.network_s else 1
        policy.reset(policy.moves.index(first))
    else:
        policy.reset()
    for step in range(steps):
        if step == 1:
            ports.intent.gait = Gait.WALK
            ports.intent.velocity_body[0] = policy.velocity_ranges[0][1] / 2
        policy.step()
        if not (np.isfinite(ports.command.data).all() and np.isfinite(policy.output).all()):
            raise InputError(
                f"{source}: the network gives NaN or infinity for a robot standing upright. "
                "Export it again, from a checkpoint saved before training diverged."
            )
    controller.restore(fresh)
