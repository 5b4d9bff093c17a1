"""What the robots did in the last period, measured once for every reward and for the critic."""

import numpy as np

from gaitd.kernels.control.state import Gait
from gaitd.policies.policy import Ports
from gaitd.sim_bridge.batch.simulator import BatchSim, Flags, Rows
from gaitd.sim_bridge.batch.training_model import Body
from gaitd.sim_bridge.tasks import layout
from gaitd.sim_bridge.world.readout import Floats

MEAN_OVER_S = 0.5
CONTACT_LOAD = 0.02
TURN_UNIT_RAD_S = 1.5
HASTY_SIDESTEP = 0.6  # of the usual speed forwards
LOOK_AHEAD = 0.3  # leg lengths before each foot, where the critic is told the ground's height


class Measures:
    """Arrays have a row for each robot, and then a column for each foot or motor.

    Lengths with no unit are in leg lengths, speeds in usual speeds and loads in body weights, so that one table of
    weights serves every robot.
    """

    def __init__(self, body: Body, sim: BatchSim, ports: Ports) -> None:
        self.body, self.sim, self._ports = body, sim, ports
        size, feet = sim.size, len(body.legs)
        joints = [body.robot.joints[name] for name in body.motors]
        self.max_torque_nm = np.array([joint.max_torque_nm for joint in joints])
        self.max_speed_rad_s = np.array([joint.max_speed_rad_s for joint in joints])
        self.max_lead_rad = np.array([joint.implied_torque_limit_nm / joint.kp for joint in joints])
        self.max_overshoot_rad = np.array([joint.max_overshoot_rad for joint in joints])
        low_rad, high_rad = np.array([joint.range_rad for joint in joints]).T
        self.middle_rad, self.reach_rad = (low_rad + high_rad) / 2, (high_rad - low_rad) / 2
        self.offset_rad = body.motor_offset_rad
        bend_rad = dict(zip(body.joints, np.abs(body.offset_rad), strict=True))
        most_bent = [max(leg, key=bend_rad.__getitem__) for leg in body.legs]
        self.knees = [body.motors.index(name) for name in most_bent]
        self.weight_n = float(body.model.body_mass.sum()) * 9.81
        self.usual_m_s = float(layout.usual_speeds(body)[0])
        self._unit = np.array([self.usual_m_s, self.usual_m_s, TURN_UNIT_RAD_S])
        self._hasty = self._unit * (1, HASTY_SIDESTEP, 1)
        self._swing_height_m = layout.pace_of(body).swing_height * body.leg_length_m
        self._highest_at = layout.foot_phases(body)

        self.torso_axes: Floats = sim.batch.bind("xmat")[:, sim.readout.torso_id].reshape(size, 3, 3)
        self._site_axes: Floats = sim.batch.bind("site_xmat").reshape(size, -1, 3, 3)
        self._site_m: Floats = sim.batch.bind("site_xpos")
        self.mean_error = np.zeros((size, 3))
        self.outputs = np.zeros((3, size, len(body.joints) + 1))  # the newest first
        self.hanging = np.zeros(size, bool)
        self.hindered = np.zeros(size, bool)  # by a push, an obstacle or a ball
        self.joint_pos_rad = sim.joint_pos_rad
        self._ground_m = np.zeros((size, feet, 3))  # its height under each heel and toe, and ahead
        self.ground_normal = np.zeros((size, feet, 3))
        self.clearance_m = np.zeros((size, feet))

    def reset(self, ids: Rows) -> None:
        self.mean_error[ids] = self.outputs[:, ids] = 0
        self.sim.peaks[ids] = 0
        self.joint_pos_rad[ids] = self.sim.joint_pos_rad[ids]
        self.locate(ids)

    def locate(self, ids: Rows) -> None:
        """Find the ground, and the height of each sole's lowest corner over it."""
        body, sim = self.body, self.sim
        self._sole_world_m, self.sole_axes = self._site_m[:, body.soles], self._site_axes[:, body.soles]
        self._ground_m[ids], self.ground_normal[ids] = 0, (0, 0, 1)
        if len(rough := ids[~sim.ground.is_flat[ids]]):
            along_m = body.sole_half_size_m[0] * np.array([-1, 1, 1]) + (0, 0, LOOK_AHEAD * body.leg_length_m)
            points_m = self._sole_world_m[rough, :, None] + along_m[:, None] * self.torso_axes[rough, None, None, :, 0]
            points_m[..., 2] += body.leg_length_m
            heights_m, normals = sim.ground.below(points_m.reshape(len(rough), -1, 3), rough)
            self._ground_m[rough], self.ground_normal[rough] = heights_m.reshape(points_m.shape[:3]), normals[:, ::3]
        self.sole_slopes = np.einsum("rfi,rfij->rfj", self.ground_normal, self.sole_axes[..., :2])
        lowest_m = self._sole_world_m[..., 2] - np.abs(self.sole_slopes) @ body.sole_half_size_m - body.sole_radius_m
        heel_m, toe_m = self._ground_m[..., 0], self._ground_m[..., 1]
        ground_m = np.where(self.ground_normal[..., 2] < 0.9999, (heel_m + toe_m) / 2, np.maximum(heel_m, toe_m))
        self.clearance_m = lowest_m - ground_m
        self.height_m = np.where(self.hanging, body.torso_height_m, sim.torso_qpos[:, 2] - ground_m.mean(axis=1))
        self.velocity_m_s: Floats = np.einsum("ri,rij->rj", sim.torso_qvel[:, :3], self.torso_axes)
        self.feet_m = (self._sole_world_m - sim.torso_qpos[:, None, :3]) @ self.torso_axes
        self.load = sim.peaks[:, : len(body.legs)] / self.weight_n

    def update(self, output: Floats, phase: Floats, excused: Flags, hinted: Flags) -> None:
        """After a period in which the network gave `output`."""
        sim, intent, step_m = self.sim, self._ports.intent, self.sim.period_s * self.usual_m_s
        before_m, sole_before_m = self.clearance_m, self._sole_world_m
        self.locate(np.arange(sim.size))
        self.command = intent.velocity_body
        velocity = np.column_stack([self.velocity_m_s[:, :2], sim.torso_qvel[:, 5]])
        self.haste = np.maximum(np.abs(self.command / self._hasty).max(axis=1), 1)
        self.error = (velocity - self.command) / self._unit
        self.mean_error += (self.error - self.mean_error) * (sim.period_s / MEAN_OVER_S)

        standing = intent.gait == Gait.STAND
        self.excused, self.at_ease = excused, standing & ~excused
        self.in_step = ~(self.hanging | hinted | (standing & excused))  # the others may step as they like
        share = np.interp(self.command[:, :1] / self.usual_m_s, (1, 2), (layout.SWING_SHARE, layout.RUNNING_SHARE))
        self.wanted_height = layout.swing(phase, self._highest_at, share) * (self.in_step & ~standing)[:, None]
        self.foot_height = self.clearance_m / self._swing_height_m
        self.touching = self.load > CONTACT_LOAD
        self.sole_speed = (self._sole_world_m - sole_before_m) / step_m
        # Over a step's edge the clearance falls at once, though the foot does not.
        self.descent = np.minimum((before_m - self.clearance_m) / step_m, -self.sole_speed[..., 2]).clip(0)
        self.legs_touching = (sim.peaks[:, len(self.body.legs) :] > 0).any(axis=1)

        self.targets_rad = self._ports.command.pos_rad[:, sim.columns]
        self.lead_rad = self.targets_rad - self.joint_pos_rad
        self.joint_pos_rad, self.joint_vel_rad_s = sim.joint_pos_rad, sim.joint_vel_rad_s
        self.outputs[1:], self.outputs[0] = self.outputs[:2].copy(), output

    def truth(self, goal: Floats, recovering_s: Floats) -> Floats:
        """What the critic is told besides the network's input. New columns go last, so that old critics still load."""
        torso = (self.velocity_m_s, self.mean_error, goal - self._ports.intent.velocity_body, self.height_m)
        feet = (self.clearance_m.clip(max=0.2), np.minimum(self.load, 2), self.feet_m[..., 0], self.feet_m[..., 1])
        rise = 4 * (self._ground_m[..., 2] - self._ground_m[..., 0]) / self.body.leg_length_m
        slope = 5 * np.einsum("ri,rij->rj", self.ground_normal[:, 0] - (0, 0, 1), self.torso_axes[..., :2])
        return np.column_stack([*torso, *feet, self.sim.traits, rise, slope, self.hanging, recovering_s.clip(0)])


def truth_mirror(body: Body) -> layout.Mirror:
    """For the columns of `Measures.truth`."""
    feet = len(body.legs)
    torso, traits = (1, -1, 1, *(1, -1, -1) * 2, 1), (1, 1, 1, 1, -1, 1)
    signs = np.concatenate([torso, np.repeat((1, 1, 1, -1), feet), traits, np.ones(feet), (1, -1, 1, 1)])
    order = np.arange(len(signs))
    for first, count in ((len(torso), 4 * feet), (len(torso) + 4 * feet + len(traits), feet)):
        order[first : first + count] = first + (np.arange(count) ^ 1)
    return order, signs
