"""A rough stepping pattern for a new actor to imitate. From nothing, the first thing learned is to stand still."""

import mujoco
import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.state import Gait, roll_pitch_yaw
from gaitd.sim_bridge.batch.training_model import Body
from gaitd.sim_bridge.tasks import layout
from gaitd.sim_bridge.world.readout import Floats, Readout

LIFT = 0.9  # times the swing height
REACH = 0.18  # a foot lands this many cycles of travel ahead of its hip
LIFT_STEPS = 20
# Flat feet also balance a little. These were fitted on the T1 and the NAO. Pairs are forward and sideways.
STANCE = (0.05, 0.04)  # leg lengths ahead of the offsets, and outwards
SOLE_PER_LEAN = (0.65, 0.3)  # the sole tips into a lean, and presses the torso back
LEAN_AHEAD_S = (0.15, 0.1)


def lesson(
    body: Body, count: int, random: np.random.Generator, **channels: Floats
) -> tuple[NDArray[np.float32], Floats]:
    """Inputs with about the spread of a walk, and the outputs for them. A standing robot's phase is zero."""
    ports, pipeline = layout.bind(body, count)
    assert pipeline.clock
    state, joints = ports.state, len(body.robot.joints)
    walking = random.uniform(size=count) > 0.15
    ports.intent.gait = np.where(walking, Gait.WALK, Gait.STAND)
    ports.intent.velocity_body = random.uniform(-1, 1, (count, 3)) * layout.usual_speeds(body) * walking[:, None]
    pipeline.clock.phase[:] = random.uniform(size=count) * walking
    quat = random.normal((1, 0, 0, 0), 0.05, (count, 4))
    state.quat_wxyz = quat / np.linalg.norm(quat, axis=1, keepdims=True)
    state.gyro_body_rad_s = random.normal(0, 0.7, (count, 3))
    offsets_rad = dict(zip(body.joints, body.offset_rad, strict=True))
    state.joint_pos_rad = random.normal([offsets_rad.get(name, 0) for name in body.robot.joints], 0.2, (count, joints))
    state.joint_vel_rad_s = random.normal(0, 2, (count, joints))
    pipeline.output[:] = random.normal(0, 0.25, pipeline.output.shape)
    for name, values in channels.items():
        state.channels[name][:, :-1] = values
    pipeline.observe()
    lean_rad = roll_pitch_yaw(state.quat_wxyz)[:, 1::-1] + state.gyro_body_rad_s[:, 1::-1] * LEAN_AHEAD_S
    return pipeline.observation, stride(body, pipeline.clock.phase, ports.intent.velocity_body, lean_rad)


def stride(body: Body, phase: Floats, command: Floats, lean_rad: Floats) -> Floats:
    """The network's output for each phase, command, and pitch and roll of the torso."""
    highest_at, reach_s = layout.foot_phases(body), REACH / layout.pace_of(body).frequency_hz
    heights, legs = layout.swing(phase, highest_at), []
    planted = 1 - np.minimum(3 * heights, 1)
    # Point feet go with soft gains, under which a leg sags by as much as the other lifts.
    weights = planted / planted.sum(axis=1, keepdims=True) * (not body.is_flat_footed)
    for foot, (x_m, y_m, _) in enumerate(body.feet_m - body.feet_m.mean(axis=0)):
        per_unit_rad, lift_rad, bearing_rad = _response(body, foot)
        velocity = command + command[:, 2:] * (-y_m, x_m, 0)
        step = np.sin(2 * np.pi * (phase - highest_at[foot]))[:, None] * velocity * reach_s
        step[:, 1] += np.sign(y_m) * np.abs(velocity[:, 1]) * reach_s / 2  # or a sidestep would cross the feet
        step[:, :2] += body.is_flat_footed * body.leg_length_m * np.multiply(STANCE, (1, np.sign(y_m)))
        legs.append(np.hstack([step, lean_rad * SOLE_PER_LEAN]) @ per_unit_rad + heights[:, foot, None] * lift_rad)
        legs[-1] += weights[:, foot, None] * bearing_rad
    return np.hstack([*legs, np.zeros((len(phase), 1))])


def _response(body: Body, foot: int) -> tuple[Floats, Floats, Floats]:
    """Angles per unit of a sole's small move (x, y, and about z, y, x), to lift it, and to bear the whole weight."""
    model, data, readout = body.model, mujoco.MjData(body.model), Readout(body.model)
    data.qpos[readout.torso_qpos][3:], data.qpos[readout.qpos_index] = (1, 0, 0, 0), body.motor_offset_rad
    motors = [body.motors.index(name) for name in body.legs[foot]]
    places, dofs = readout.qpos_index[motors], readout.qvel_index[motors]

    def inverse_jacobian(*rows: int) -> Floats:
        mujoco.mj_forward(model, data)
        jacobian = np.zeros((6, model.nv))
        mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], body.soles[foot])
        jacobian[3:] *= body.is_flat_footed
        jacobian[np.setdiff1d(range(6), rows)] = 0
        inverse: Floats = np.linalg.pinv(jacobian[:, dofs], 1e-3).T
        return inverse

    # A flat sole stays level. A biped's height is left free, because a nearly straight knee can hardly change it.
    per_unit_rad = inverse_jacobian(0, 1, 3, 4, 5, *[2] * (len(body.legs) > 2))[[0, 1, 5, 4, 3]]
    rise_per_rad = np.linalg.pinv(inverse_jacobian(2))[:, 2]
    bearing_rad = -rise_per_rad * 9.81 * model.body_mass.sum() / model.actuator_gainprm[motors, 0]
    lift_m = LIFT * layout.pace_of(body).swing_height * body.leg_length_m
    for _ in range(LIFT_STEPS):
        data.qpos[places] += inverse_jacobian(*range(6))[2] * lift_m / LIFT_STEPS
    return per_unit_rad, data.qpos[places] - body.motor_offset_rad[motors], bearing_rad
