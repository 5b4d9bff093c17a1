"""Play a recorded motion to a network that tracks it, for one robot or a batch.

The reference is a mix of the clip and of standing where the robot is. The clip's share rises from 0 to 1 before its
first frame moves on, and falls again once the clip has ended or is left.
"""

from libc.math cimport acos, atan2, cos, sin, sqrt
from libc.string cimport memcpy, memset

from gaitd.kernels.control.rotation cimport matrix_of, turn, yaw_of
from gaitd.kernels.control.site cimport Hinge, Motion, see_from_site
from gaitd.kernels.control.state cimport Body, JointSample, RobotState, clamp

import numpy as np


cdef struct Playing:
    double ticks
    double left_at  # the tick at which the clip's share starts to fall
    double turn_rad  # these two take the clip's world to the robot's
    double shift_m[3]
    double tilt_error_rad


cdef struct Pose:
    double axes[3][3]  # its x, y and z, in the world
    double position_m[3]


cdef Playing a_playing
cdef double HEIGHT_S = 2  # the time constant with which an error in height is put down to the estimate's drift
cdef double[4] LEVEL = [1, 0, 0, 0]


cdef class Reference:
    """A row of `clip` is each joint's position, each one's velocity, and the anchor's position and quaternion.

    A row of `shown` is the joints likewise, and then the reference's anchor as the robot's anchor sees it: its
    position, and the first two columns of its rotation, row by row. `exits` has, for each frame, the one at which to
    leave if asked then. `standing` is a state with the joints that the robot stands in.
    """

    cdef readonly object records
    cdef Playing* rows
    cdef RobotState state
    cdef const float[:, ::1] clip
    cdef Py_ssize_t[::1] exits
    cdef double[:, ::1] out
    cdef double[::1] standing_rad, anchor_pose
    cdef Hinge[::1] hinges
    cdef Pose standing
    cdef double period_s, ease_ticks
    cdef bint uses_position

    def __init__(
        self, RobotState state not None, clip, exits, RobotState standing not None, joints, hinges, anchor_pose, shown,
        *, period_s, ease_ticks, uses_position
    ):
        if not (
            len(clip) == len(exits) > 0
            and clip.shape[1] == 2 * len(joints) + 7
            and standing.n_joints == state.n_joints
            and all(0 <= joint < state.n_joints for joint in hinges["joint"])
            and len(anchor_pose) == 7
            and shown.shape == (state.batch, 2 * len(joints) + 9)
            and ease_ticks > 0
        ):
            raise ValueError("the clip does not fit its buffers")
        self.state, self.clip, self.out, self.exits = state, clip, shown, np.array(exits, np.intp)
        self.hinges, self.anchor_pose = hinges.copy(), np.array(anchor_pose, np.float64)
        self.period_s, self.ease_ticks, self.uses_position = period_s, ease_ticks, uses_position
        self.standing_rad = standing.joint_pos_rad[joints]
        locate(self.hinges, self.anchor_pose, LEVEL, standing.joints(0), &self.standing)
        self.records = np.zeros(state.batch, np.asarray(<Playing[:1]>&a_playing).dtype)
        self.rows = <Playing*><size_t>self.records.ctypes.data
        self.reset()

    def reset(self, rows=slice(None)):
        self.records[rows] = 0
        self.records["left_at"][rows] = self.ease_ticks + self.clip.shape[0]

    def leave(self):
        """Ease the first robot back to standing, from the next exit. Returns the ticks that it has stood since."""
        cdef Playing* own = self.rows
        cdef Py_ssize_t frame = self.frame(own)
        own.left_at = min(own.left_at, own.ticks + self.exits[frame] - frame)
        return own.ticks - own.left_at - self.ease_ticks

    @property
    def tilt_error_rad(self):
        """Of the first robot: the angle between the ways that its anchor and the reference's see gravity."""
        return self.rows.tilt_error_rad

    def step(self):
        cdef Py_ssize_t row
        for row in range(self.state.batch):
            self.show(row)
            self.rows[row].ticks += 1

    cdef Py_ssize_t frame(self, Playing* own) noexcept:
        return <Py_ssize_t>clamp(own.ticks - self.ease_ticks, 0, self.clip.shape[0] - 1) if own.ticks > 0 else 0

    cdef void show(self, Py_ssize_t row) noexcept:
        cdef Playing* own = &self.rows[row]
        cdef Py_ssize_t n = self.standing_rad.shape[0], j
        cdef const float* frame = &self.clip[self.frame(own), 0]
        cdef double* out = &self.out[row, 0]
        cdef double rise = clamp(own.ticks / self.ease_ticks, 0, 1)
        cdef double fall = clamp(1 - (own.ticks - own.left_at) / self.ease_ticks, 0, 1)
        cdef double share = eased(rise) * eased(fall), away_rad
        cdef double share_per_s = (slope(rise) * eased(fall) - eased(rise) * slope(fall)) / self.ease_ticks
        share_per_s /= self.period_s
        for j in range(n):
            away_rad = frame[j] - self.standing_rad[j]
            out[j] = self.standing_rad[j] + share * away_rad
            out[n + j] = share * frame[n + j] + share_per_s * away_rad
        self.show_anchor(row, frame + 2 * n, share, out + 2 * n)

    cdef void show_anchor(self, Py_ssize_t row, const float* frame, double share, double* out) noexcept:
        cdef Playing* own = &self.rows[row]
        cdef Body* body = self.state.body(row)
        cdef Pose robot, wanted, standing = self.standing
        cdef double[3] seen
        cdef double imu_yaw_rad = yaw_of(body.quat_wxyz), cosine = 0
        cdef int i, axis
        locate(self.hinges, self.anchor_pose, body.quat_wxyz, self.state.joints(row), &robot)
        turn_pose(&standing, imu_yaw_rad)
        if self.uses_position:  # whose frame is not the IMU's
            turn_pose(&robot, body.heading_world_rad - imu_yaw_rad)
            turn_pose(&standing, body.heading_world_rad - imu_yaw_rad)
            for i in range(3):
                robot.position_m[i] += body.position_world_m[i]
        read_pose(frame, &wanted)
        if own.ticks == 0:
            own.turn_rad = heading_of(&robot) - heading_of(&wanted)
        turn_pose(&wanted, own.turn_rad)
        for i in range(3):
            if own.ticks == 0:
                own.shift_m[i] = robot.position_m[i] - wanted.position_m[i]
            seen[i] = share * (wanted.position_m[i] + own.shift_m[i] - robot.position_m[i])
        own.shift_m[2] -= seen[2] * self.period_s / HEIGHT_S
        turn(robot.axes[0], seen, out)
        mix_axes(&wanted, &standing, share)
        for axis in range(2):
            turn(robot.axes[0], wanted.axes[axis], seen)
            for i in range(3):
                out[3 + 2 * i + axis] = seen[i]
        for axis in range(3):
            cosine += robot.axes[axis][2] * wanted.axes[axis][2]
        own.tilt_error_rad = acos(clamp(cosine, -1, 1))


def anchor_rotations(RobotState state not None, hinges, anchor_pose):
    """For each robot, the matrix that turns the anchor's axes into the world's."""
    if len(anchor_pose) != 7 or not all(0 <= joint < state.n_joints for joint in hinges["joint"]):
        raise ValueError("the anchor does not fit the state")
    cdef Hinge[::1] path = hinges.copy()
    cdef double[::1] pose = np.array(anchor_pose, np.float64)
    cdef double[:, :, ::1] axes = np.empty((state.batch, 3, 3))
    cdef Pose found
    cdef Py_ssize_t row
    for row in range(state.batch):
        locate(path, pose, state.body(row).quat_wxyz, state.joints(row), &found)
        memcpy(&axes[row, 0, 0], found.axes, sizeof(found.axes))
    return np.swapaxes(axes, 1, 2)


cdef void locate(
    Hinge[::1] hinges, double[::1] site_pose, const double* quat_wxyz, const JointSample* joints, Pose* out
) noexcept:
    """The site's pose, from the way that it sees the world's axes and the body's origin."""
    cdef double[9] body
    cdef Motion motion
    cdef int i, axis
    matrix_of(quat_wxyz, body)
    for i in range(3):
        memset(&motion, 0, sizeof(motion))
        memcpy(motion.gravity, body + 3 * i, sizeof(motion.gravity))
        see_from_site(&motion, hinges, site_pose, joints)
        out.position_m[i] = 0
        for axis in range(3):
            out.axes[axis][i] = motion.gravity[axis]
            out.position_m[i] -= motion.gravity[axis] * motion.origin_m[axis]


cdef void read_pose(const float* frame, Pose* out) noexcept:
    cdef double[4] quat_wxyz = [frame[3], frame[4], frame[5], frame[6]]
    cdef double[9] matrix
    cdef int i, axis
    matrix_of(quat_wxyz, matrix)
    for i in range(3):
        out.position_m[i] = frame[i]
        for axis in range(3):
            out.axes[axis][i] = matrix[3 * i + axis]


cdef void turn_pose(Pose* pose, double yaw_rad) noexcept:
    cdef double c = cos(yaw_rad), s = sin(yaw_rad)
    cdef double* v
    cdef int i
    for i in range(4):
        v = &pose.axes[i][0] if i < 3 else &pose.position_m[0]
        v[0], v[1] = c * v[0] - s * v[1], s * v[0] + c * v[1]


cdef void mix_axes(Pose* pose, const Pose* other, double share) noexcept:
    """Keep `share` of `pose`, and make the axes square and of unit length again."""
    cdef double[3] along
    cdef double length
    cdef double* v
    cdef int i, axis, done
    for axis in range(3):
        v = pose.axes[axis]
        for i in range(3):
            v[i] += (1 - share) * (other.axes[axis][i] - v[i])
        turn(pose.axes[0], v, along)
        for done in range(axis):
            for i in range(3):
                v[i] -= along[done] * pose.axes[done][i]
        length = sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2])
        for i in range(3):
            v[i] /= max(length, 1e-9)


cdef inline double heading_of(const Pose* pose) noexcept:
    return atan2(pose.axes[0][1], pose.axes[0][0])


cdef inline double eased(double progress) noexcept:
    return progress * progress * (3 - 2 * progress)


cdef inline double slope(double progress) noexcept:
    return 6 * progress * (1 - progress)
