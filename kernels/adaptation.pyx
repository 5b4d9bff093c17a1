"""What an adapting network sees of a hexapod, and what its nine actions do to the gait.

Action 3 * (dh + 1) + (dc + 1) moves step height by dh and the body's shift by dc millimetres on each tick it is held.
"""

from libc.math cimport M_PI, NAN, asin, atan2, cos, fabs, floor, isfinite, sin

from gaitd.kernels.cpg cimport Cpg, Rhythm, approach
from gaitd.kernels.leg_ik cimport N_LEGS
from gaitd.kernels.state cimport Body, Gait, JointSample, Rows, Wish, clamp, gravity_in_body

import numpy as np

cdef enum:
    PAPER = 0
    ONBOARD = 1
    TRACKED = 2
    ACTIONS = 9
    HOLD = 4

_PER_LEG = [
    f"{pair}_{role}_{what}"
    for pair in ("front", "middle", "rear")
    for role in ("swing", "stance")
    for what in ("force_x", "force_z", "height")
]
_ONBOARD = ("step_height", "shift", "headroom", "phase_sin", "phase_cos", "speed", "roll", "pitch")
_ONBOARD += ("roll_rate", "pitch_rate", "yaw_rate", *_PER_LEG)
FEATURES = {
    "paper": ("step_height_cm", "shift_cm", "roll_rad", "pitch_rad", "distance_m"),
    "onboard": _ONBOARD,
    "tracked": (*_ONBOARD, "tracked", "progress_now", "progress_step", "progress_cycle", "behind_best", "stalled"),
}

# While the network is not steering, the count of its decisions is 0.
PARAMETERS = ("step_height_m", "shift_m", "unreachable_targets", "action", "decisions")

cdef double STEP_M = 0.001
cdef double[3] PROGRESS_WINDOW_S = [0.15, 0.7, 2.0]
cdef double STALL_M = 0.03
cdef double MAX_FEATURE = 5


cdef struct Memory:
    double active
    double countdown  # ticks until the next decision
    double action
    double decisions  # in this walk
    double samples  # in the sums, since the last decision
    double gyro_sum[3]
    double force_x_sum[N_LEGS]
    double force_z_sum[N_LEGS]
    double origin_m[2]
    double course[2]  # unit vector of the heading at the start
    double position_m[2]
    double shift_m  # on the last tick
    double distance_m  # along the course
    double travel_m  # along the heading of the moment
    double best_m
    double milestone_m
    double stalled_s
    double progress[3]  # of the feet over the ground, as a share of the speed asked for


cdef Memory a_memory
MEMORY = np.asarray(<Memory[:1]>&a_memory).dtype


cdef class Adapter(Rows):
    """On each tick: `sense()`; if it returns True, fill `values` from `observation`; then `act()`."""

    cdef Cpg cpg
    cdef int sensing, repeat
    cdef bint masked
    cdef double base_height_m, base_shift_m, low_height_m, high_height_m, low_shift_m, high_shift_m
    cdef double[:, ::1] ceilings_m  # for each millimetre of shift: walking straight, and in any direction
    cdef float[:, ::1] features, scores
    cdef double[:, ::1] report
    cdef readonly object observation, values, parameters
    cdef readonly bint starting  # whether a walk began in the last `sense`, so that a network must forget

    def __init__(self, Cpg cpg, settings, observation=None, values=None):
        """`observation` and `values` may be a network's own float32 buffers."""
        self.cpg = cpg
        self.sensing = list(FEATURES).index(settings.sensing)
        self.repeat, self.masked = settings.action_repeat, settings.mask_unreachable
        self.base_height_m, self.base_shift_m = cpg.settings.step_height_m, cpg.settings.shift_m
        self.low_height_m, self.high_height_m = settings.step_height_range_m
        self.low_shift_m, self.high_shift_m = settings.shift_range_m
        self.ceilings_m = np.array([
            [cpg.highest_step_m(self.low_shift_m + STEP_M * k, any_direction) for any_direction in (False, True)]
            for k in range(round((self.high_shift_m - self.low_shift_m) / STEP_M) + 1)
        ])
        self.allocate(MEMORY, cpg.batch if cpg.batched else None)
        self.expose(self.records, "")
        shape = (self.batch, len(FEATURES[settings.sensing]))
        self.observation = np.zeros(shape, np.float32) if observation is None else observation.reshape(shape)
        self.values = np.zeros((self.batch, ACTIONS), np.float32) if values is None else values.reshape(self.batch, 9)
        self.parameters = np.zeros((self.batch, len(PARAMETERS)))
        self.features, self.scores, self.report = self.observation, self.values, self.parameters

    cdef inline Memory* memory(self, Py_ssize_t row) noexcept nogil:
        return <Memory*>(self.start + row * self.row_bytes)

    def reset(self, rows=None):
        for array in (self.data, self.observation, self.values, self.parameters):
            array[slice(None) if rows is None else rows] = 0

    def sense(self, Py_ssize_t only=-1):
        """Take in this tick's readings, for every row or only one. True when a decision is due."""
        cdef bint due = False
        cdef Py_ssize_t row
        self.starting = False
        for row in range(self.batch):
            if only < 0 or row == only:
                due |= self.sense_row(row)
        return due

    def act(self):
        """Move the gait's parameters, and step it."""
        cdef Py_ssize_t row
        cdef Rhythm* rhythm
        for row in range(self.batch):
            self.act_row(row)
            self.cpg.step_row(row)
            rhythm = self.cpg.rhythm(row)
            self.report[row, 0], self.report[row, 1] = rhythm.height_m, rhythm.shift_m
            self.report[row, 2] = rhythm.unreachable
            self.report[row, 3], self.report[row, 4] = self.memory(row).action, self.memory(row).decisions

    cdef bint sense_row(self, Py_ssize_t row) noexcept:
        cdef Memory* memory = self.memory(row)
        cdef Wish* wish = self.cpg.intent.wish(row)
        cdef Body* body = self.cpg.state.body(row)
        # Networks learn to walk forward. In any other motion the parameters go back to their settings.
        if wish.gait != <int>Gait.WALK or not wish.velocity_body[0] > fabs(wish.velocity_body[1]):
            memory.active, memory.action, memory.decisions = 0, HOLD, 0
            return False
        if not memory.active:
            self.begin(row)
        if self.sensing != ONBOARD:
            self.track(row)
        if self.sensing != PAPER:
            self.feel(row)
        if memory.countdown > 0:
            return False
        cdef double w = body.quat_wxyz[0], x = body.quat_wxyz[1], y = body.quat_wxyz[2], z = body.quat_wxyz[3]
        cdef double roll_rad = atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
        cdef double pitch_rad = asin(clamp(2 * (w * y - x * z), -1, 1))
        cdef float* out = &self.features[row, 0]
        if self.sensing == PAPER:
            out[0], out[1] = 100 * self.cpg.rhythm(row).height_m, 100 * self.cpg.rhythm(row).shift_m
            out[2], out[3], out[4] = roll_rad, pitch_rad, memory.distance_m
        else:
            self.describe(row, roll_rad, pitch_rad)
        return True

    cdef void begin(self, Py_ssize_t row) noexcept:
        cdef Memory* memory = self.memory(row)
        cdef Body* body = self.cpg.state.body(row)
        cdef Py_ssize_t k
        for k in range(self.row_bytes // sizeof(double)):
            (<double*>memory)[k] = 0
        memory.active, memory.shift_m = 1, self.cpg.rhythm(row).shift_m
        memory.course[0], memory.course[1] = cos(body.heading_world_rad), sin(body.heading_world_rad)
        memory.progress[0] = memory.progress[1] = memory.progress[2] = 1
        for k in range(2):
            memory.origin_m[k] = memory.position_m[k] = body.position_world_m[k]
        self.starting = True

    cdef void track(self, Py_ssize_t row) noexcept nogil:
        cdef Memory* memory = self.memory(row)
        cdef Body* body = self.cpg.state.body(row)
        cdef double x_m = body.position_world_m[0], y_m = body.position_world_m[1], dt = self.cpg.period_s
        cdef double shift_m = self.cpg.rhythm(row).shift_m
        cdef double moved_m = (x_m - memory.position_m[0]) * cos(body.heading_world_rad)
        moved_m += (y_m - memory.position_m[1]) * sin(body.heading_world_rad)
        # Shifting the body is not progress.
        cdef double share = (moved_m - (shift_m - memory.shift_m)) / dt
        share /= max(self.cpg.intent.wish(row).velocity_body[0], 0.02)
        cdef int k
        for k in range(3):
            memory.progress[k] += (share - memory.progress[k]) * dt / PROGRESS_WINDOW_S[k]
        memory.position_m[0], memory.position_m[1], memory.shift_m = x_m, y_m, shift_m
        memory.distance_m = (x_m - memory.origin_m[0]) * memory.course[0]
        memory.distance_m += (y_m - memory.origin_m[1]) * memory.course[1]
        memory.travel_m += moved_m
        memory.best_m = max(memory.best_m, memory.travel_m)
        memory.stalled_s += dt
        if memory.best_m >= memory.milestone_m + STALL_M:
            memory.milestone_m, memory.stalled_s = memory.best_m, 0

    cdef void feel(self, Py_ssize_t row) noexcept nogil:
        cdef Memory* memory = self.memory(row)
        cdef double[3] foot_m, force_n
        cdef int i
        for i in range(N_LEGS):
            self.measure_leg(row, i, foot_m, force_n)
            memory.force_x_sum[i] += force_n[0]
            memory.force_z_sum[i] += force_n[2]
        for i in range(3):
            memory.gyro_sum[i] += self.cpg.state.body(row).gyro_body_rad_s[i]
        memory.samples += 1

    cdef void measure_leg(self, Py_ssize_t row, int leg, double* foot_m, double* force_n) noexcept nogil:
        cdef double[3] angles_rad, load_nm
        cdef JointSample* joint
        cdef int k
        for k in range(3):
            joint = &self.cpg.state.joints(row)[self.cpg.legs.leg[leg].joint[k]]
            angles_rad[k] = joint.pos_rad
            load_nm[k] = joint.torque_nm - self.cpg.legs.damping_nm_s_rad * joint.vel_rad_s
        self.cpg.legs.locate(leg, angles_rad, load_nm, foot_m, force_n)

    cdef void describe(self, Py_ssize_t row, double roll_rad, double pitch_rad) noexcept nogil:
        """Features near unit size. Every second step is mirrored, so that one lesson serves both tripods."""
        cdef Memory* memory = self.memory(row)
        cdef Rhythm* rhythm = self.cpg.rhythm(row)
        cdef float* out = &self.features[row, 0]
        cdef double phase = rhythm.phase[0] if rhythm.stepping else rhythm.start_phase
        # The nudge puts a decision that falls on a change of tripod on the same side whatever the rounding.
        cdef int mirrored = 0.5 <= phase + 1e-6 < 1
        cdef double flip = 1 - 2 * mirrored, mean = 1 / memory.samples
        out[0], out[1] = (rhythm.height_m - 0.05) / 0.03, rhythm.shift_m / 0.05
        out[2] = min(self.ceiling_m(rhythm, rhythm.shift_m) - rhythm.height_m, 0.04) / 0.02 - 1
        out[3], out[4] = sin(4 * M_PI * phase), cos(4 * M_PI * phase)
        out[5] = self.cpg.intent.wish(row).velocity_body[0] / 0.08 - 1
        out[6], out[7] = flip * roll_rad / 0.08, pitch_rad / 0.1
        out[8], out[9] = flip * memory.gyro_sum[0] * mean / 0.2, memory.gyro_sum[1] * mean / 0.15
        out[10] = flip * memory.gyro_sum[2] * mean / 0.1
        cdef double[N_LEGS] depth_m
        cdef double[3] foot_m, force_n, down
        cdef double deepest_m = -1
        cdef int i, leg
        gravity_in_body(self.cpg.state.body(row).quat_wxyz, down)
        for i in range(N_LEGS):
            self.measure_leg(row, i, foot_m, force_n)
            depth_m[i] = foot_m[0] * down[0] + foot_m[1] * down[1] + foot_m[2] * down[2]
            deepest_m = max(deepest_m, depth_m[i])
        for i in range(N_LEGS):
            leg = i ^ mirrored ^ (i // 2 == 1)  # the right front swings with the left middle
            out[11 + 3 * i] = memory.force_x_sum[leg] * mean / 10
            out[12 + 3 * i] = memory.force_z_sum[leg] * mean / 15
            out[13 + 3 * i] = (deepest_m - depth_m[leg]) / 0.04
            memory.force_x_sum[leg] = memory.force_z_sum[leg] = 0
        memory.samples = memory.gyro_sum[0] = memory.gyro_sum[1] = memory.gyro_sum[2] = 0
        if self.sensing == TRACKED:
            out[29] = 1
            for i in range(3):
                out[30 + i] = memory.progress[i] - 1
            out[33], out[34] = (memory.best_m - memory.travel_m) / 0.08, memory.stalled_s / 4
        for i in range(self.features.shape[1]):
            out[i] = clamp(out[i], -MAX_FEATURE, MAX_FEATURE)

    cdef double ceiling_m(self, Rhythm* rhythm, double shift_m) noexcept nogil:
        cdef double place = floor((shift_m - self.low_shift_m) / STEP_M + 0.5), sideways_m = 0
        cdef Py_ssize_t i, k = <Py_ssize_t>min(place, self.ceilings_m.shape[0] - 1) if place > 0 else 0
        for i in range(N_LEGS):
            sideways_m = max(sideways_m, fabs(rhythm.reach_y_m[i]))
        cdef double turned = min(3 * sideways_m / rhythm.goal_length_m, 1.0)
        return self.ceilings_m[k, 0] + turned * (self.ceilings_m[k, 1] - self.ceilings_m[k, 0])

    cdef void act_row(self, Py_ssize_t row) noexcept nogil:
        cdef Memory* memory = self.memory(row)
        cdef Rhythm* rhythm = self.cpg.rhythm(row)
        if not memory.active:
            rhythm.goal_height_m, rhythm.goal_shift_m = self.base_height_m, self.base_shift_m
            return
        if memory.countdown <= 0:
            memory.action, memory.countdown = best_action(&self.scores[row, 0]), self.repeat
            memory.decisions += 1
        memory.countdown -= 1
        if not isfinite(memory.action):
            rhythm.goal_height_m = rhythm.goal_shift_m = NAN
            return
        cdef int dh = <int>memory.action // 3 - 1, dc = <int>memory.action % 3 - 1
        cdef double height_m = nudge(rhythm.height_m, dh, self.low_height_m, self.high_height_m)
        cdef double shift_m = nudge(rhythm.shift_m, dc, self.low_shift_m, self.high_shift_m)
        if self.masked:
            if min(height_m, rhythm.height_m) > self.ceiling_m(rhythm, shift_m):
                shift_m = approach(rhythm.shift_m, shift_m, 0 if fabs(shift_m) > fabs(rhythm.shift_m) else 1)
            if height_m > self.ceiling_m(rhythm, shift_m):
                dh = -1 if rhythm.height_m > self.ceiling_m(rhythm, shift_m) else 0
                height_m = nudge(rhythm.height_m, dh, 0, self.high_height_m)
        rhythm.goal_height_m, rhythm.goal_shift_m = height_m, shift_m


cdef inline double nudge(double value_m, int direction, double low_m, double high_m) noexcept nogil:
    """One increment, rounded to the micrometre so that going up and back down ends where it began."""
    return clamp(floor((value_m + direction * STEP_M) * 1e6 + 0.5) / 1e6, low_m, high_m)


cdef inline double best_action(const float* values) noexcept nogil:
    cdef int action, best = HOLD
    for action in range(ACTIONS):
        if not isfinite(values[action]):
            return NAN
        if values[action] > values[best]:
            best = action
    return best
