"""A central pattern generator for six legs: coupled phase oscillators, each carrying a foot around a superellipse.

The cycle is u^4 + v^4 = 1, run at the pace of its Hamiltonian flow. A foot goes forward with u and up with v, and
the lower half is flattened into stance. Only the phases are dynamic, so coupling cannot swell the cycle, and step
height, length and speed stay independent.
"""

from libc.math cimport M_PI, floor, remainder, sqrt

from gaitd.kernels.control.rotation cimport pitch_of, roll_of, yaw_of
from gaitd.kernels.control.state cimport Body, Gait, JointTarget, IntentRow, clamp
from gaitd.kernels.hexapod.speed_trim cimport follow_request, learn_trim

import numpy as np

from gaitd.kernels.schema.channels import VELOCITY

PATTERNS = ("tripod", "ripple", "wave")
cdef double[3] DUTY = [1 / 2.0, 2 / 3.0, 5 / 6.0]
cdef double[3][N_LEGS] LIFT_OFF_SIXTHS = [[0, 3, 3, 0, 0, 3], [4, 1, 2, 5, 0, 3], [2, 5, 1, 4, 0, 3]]

cdef double COUPLING_PER_CYCLE = 2.0
cdef double HURRY = 2.0  # how much faster than its setting a leg may swing
cdef double PARAMETER_M_S = 0.0501  # just above an adaptation step of 1 mm a tick
cdef double REACH_M_S = 0.08
cdef double SWING_S_PER_S = 0.5
cdef double DUTY_PER_S = 0.1
cdef double LIFT_PER_S = 4.0
cdef double MAX_HEADING_ERROR_RAD = 0.3  # beyond it the held heading is dragged along, so that nothing winds up
cdef double MAX_STEERING = 0.4
cdef double LEVEL_LEAK_PER_S = 0.1
cdef double MAX_LEVEL_RAD = 0.15

cdef enum:
    SAMPLES = 512

cdef double[SAMPLES + 2] SWING_U
cdef double[SAMPLES + 2] SWING_V


cdef void trace_swing() noexcept:
    """Integrate u' = v^3, v' = -u^3 over the upper half of the cycle, by the midpoint rule."""
    cdef double u = -1, v = 0, mid_u, mid_v
    cdef double dt = 2 * 1.8540746773013719 / (SAMPLES * 16)  # a quarter turn takes K(1 / sqrt 2)
    cdef int sample, _
    for sample in range(SAMPLES):
        SWING_U[sample], SWING_V[sample] = clamp(u, -1, 1), clamp(v, 0, 1)
        for _ in range(16):
            mid_u, mid_v = u + dt / 2 * v * v * v, v - dt / 2 * u * u * u
            u, v = u + dt * mid_v * mid_v * mid_v, v - dt * mid_u * mid_u * mid_u
    for sample in range(SAMPLES, SAMPLES + 2):
        SWING_U[sample], SWING_V[sample] = 1, 0


trace_swing()


cdef inline double look_up(const double* table, double fraction) noexcept nogil:
    if not 0 <= fraction <= 1:
        return fraction  # NaN
    cdef int sample = <int>(fraction * SAMPLES)
    return table[sample] + (table[sample + 1] - table[sample]) * (fraction * SAMPLES - sample)


cdef inline double wrap_cycles(double cycles) noexcept nogil:
    return cycles - floor(cycles + 0.5)


cdef inline int pattern_of(Rhythm* rhythm) noexcept nogil:
    return 2 if rhythm.goal_pattern >= 2 else 1 if rhythm.goal_pattern >= 1 else 0


cdef Rhythm a_rhythm
RHYTHM = np.asarray(<Rhythm[:1]>&a_rhythm).dtype


cdef class Cpg(Rows):
    def __init__(
        self, Legs legs, joints, settings, double period_s, RobotState state, Intent intent, JointCommand command
    ):
        if not state.batch == intent.batch == command.batch or not state.n_joints == command.n_joints == len(joints):
            raise ValueError("state, intent and command must describe the same robots")
        self.legs, self.state, self.intent, self.command = legs, state, intent, command
        self.settings, self.period_s = settings, period_s
        self.heading_gain, self.levelling_gain = settings.heading_gain, settings.levelling_gain
        self.speed_gain, self.max_age_s = settings.speed_gain, VELOCITY.max_age_s
        self.usual_height_m = settings.step_height_m
        self.rise_share, self.lift_m_s = settings.rise_share, settings.lift_m_s
        self.top_m_s, self.radius_m = self.top_speeds[0], self.top_speeds[0] / self.top_speeds[1]
        motors = list(joints.values())
        for slot, joint in enumerate(legs.joints):
            self.kp[slot // 3][slot % 3], self.kd[slot // 3][slot % 3] = motors[joint].kp, motors[joint].kd
        self.allocate(RHYTHM, state.batch if state.batched else None)
        self.expose(self.records, "")
        self.reset()

    def reset(self, rows=None):
        """Stand in the rise pose, with the goals of the settings."""
        cdef Rhythm* rhythm
        for row in range(self.batch) if rows is None else np.arange(self.batch)[rows]:
            self.data[row] = 0
            rhythm = self.rhythm(row)
            rhythm.goal_height_m = rhythm.height_m = self.settings.step_height_m
            rhythm.goal_swing_s = rhythm.swing_s = self.settings.swing_s
            rhythm.goal_shift_m = self.settings.shift_m
            rhythm.goal_length_m = self.settings.step_length_m
            rhythm.goal_pattern = PATTERNS.index(self.settings.pattern)
            rhythm.duty = DUTY[pattern_of(rhythm)]

    @property
    def parameters(self):
        """A view of each robot's step height, shift and count of unreachable targets."""
        return self.data[:, :3]

    @property
    def top_speeds(self):
        """Along the ground in m/s, and turning on the spot in rad/s."""
        duty = DUTY[PATTERNS.index(self.settings.pattern)]
        speed_m_s = HURRY * self.settings.step_length_m * (1 - duty) / (duty * self.settings.swing_s)
        return speed_m_s, speed_m_s / float(np.linalg.norm(self.legs.neutral_m[:, :2], axis=1).max())

    def step(self):
        cdef Py_ssize_t row
        for row in range(self.batch):
            self.step_row(row)

    cdef void step_row(self, Py_ssize_t row) noexcept nogil:
        cdef Rhythm* rhythm = self.rhythm(row)
        cdef IntentRow* intent = self.intent.at(row)
        cdef double* quat = self.state.body(row).quat_wxyz
        cdef double yaw_rad = yaw_of(quat), dt = self.period_s, shift_m = rhythm.shift_m
        cdef bint walking = intent.gait == <int>Gait.WALK
        cdef double[3] velocity = [0, 0, 0]
        cdef int i, pattern = pattern_of(rhythm)
        if walking and not rhythm.stepping:
            rhythm.stepping, rhythm.heading_rad, rhythm.duty = 1, yaw_rad, DUTY[pattern]
            for i in range(N_LEGS):
                rhythm.phase[i] = rhythm.start_phase - LIFT_OFF_SIXTHS[pattern][i] / 6
                rhythm.phase[i] -= floor(rhythm.phase[i])
        rhythm.height_m = approach(rhythm.height_m, rhythm.goal_height_m, PARAMETER_M_S * dt)
        rhythm.shift_m = approach(rhythm.shift_m, rhythm.goal_shift_m if walking else 0, PARAMETER_M_S * dt)
        if walking:
            velocity[:] = intent.velocity_body
        if self.speed_gain > 0:
            self.trim_speed(row, rhythm.shift_m - shift_m, velocity)
        if rhythm.stepping:
            self.steer(rhythm, velocity, yaw_rad)
            self.oscillate(rhythm)
            lift_legs(rhythm, walking, dt)
        if self.levelling_gain > 0:
            level(&rhythm.level_roll_rad, roll_of(quat), self.levelling_gain, dt)
            level(&rhythm.level_pitch_rad, pitch_of(quat), self.levelling_gain, dt)
        self.place_feet(row)

    cdef void trim_speed(self, Py_ssize_t row, double shifted_m, double* velocity) noexcept nogil:
        """Turn the body's `velocity` into what the strides must be set for."""
        cdef Rhythm* rhythm = self.rhythm(row)
        cdef SpeedTrim* speed = &rhythm.speed
        cdef Body* body = self.state.body(row)
        cdef double dt = self.period_s
        follow_request(speed, velocity, self.radius_m)
        if not (body.velocity_age_s <= self.max_age_s and (velocity[0] or velocity[1] or velocity[2])):
            speed.unsteady = 1
        speed.missed_m[0] += (velocity[0] - body.velocity_body_m_s[0]) * dt + shifted_m
        speed.missed_m[1] += (velocity[1] - body.velocity_body_m_s[1]) * dt
        speed.cycle_s += dt
        speed.cycles += dt * (1 - rhythm.duty) / rhythm.swing_s
        if speed.cycles > 1 - 1e-6:
            learn_trim(speed, self.speed_gain, self.top_m_s)
        velocity[0] += speed.trim_m_s[0]
        velocity[1] += speed.trim_m_s[1] - velocity[2] * rhythm.shift_m  # the feet's centre lies behind the body's

    cdef void steer(self, Rhythm* rhythm, const double* velocity, double yaw_rad) noexcept nogil:
        """Set each leg's stride, and the pace, for a body velocity."""
        cdef double dt = self.period_s, limit_m = rhythm.goal_length_m / 2
        cdef double stance_per_swing = rhythm.duty / (1 - rhythm.duty)
        cdef double[N_LEGS] x_m, y_m
        cdef double* foot_m
        cdef int i
        for i in range(N_LEGS):
            foot_m = self.legs.leg[i].neutral_m
            x_m[i] = (velocity[0] - velocity[2] * foot_m[1]) * rhythm.goal_swing_s * stance_per_swing / 2
            y_m[i] = (velocity[1] + velocity[2] * foot_m[0]) * rhythm.goal_swing_s * stance_per_swing / 2
        cdef double longest_m = longest(x_m, y_m)
        cdef double excess = max(longest_m / limit_m, 1.0), hurry = HURRY
        if self.lift_m_s > 0 and rhythm.height_m > self.usual_height_m:  # a motor would fall short of the top
            hurry = clamp(self.lift_m_s * rhythm.goal_swing_s / rhythm.height_m, 1, HURRY)
        rhythm.slowed = 1 - min(excess, hurry) / min(excess, HURRY)
        rhythm.swing_s = approach(rhythm.swing_s, rhythm.goal_swing_s / min(excess, hurry), SWING_S_PER_S * dt)

        cdef double error_rad = remainder(rhythm.heading_rad - yaw_rad, 2 * M_PI)
        error_rad += velocity[2] * min(hurry / excess, 1.0) * dt
        error_rad = clamp(error_rad, -MAX_HEADING_ERROR_RAD, MAX_HEADING_ERROR_RAD)
        rhythm.heading_rad = yaw_rad + error_rad
        cdef double difference_m = longest_m * clamp(self.heading_gain * error_rad, -MAX_STEERING, MAX_STEERING)
        for i in range(N_LEGS):
            x_m[i] -= self.legs.leg[i].side * difference_m
        excess = max(longest(x_m, y_m) / limit_m, excess)
        for i in range(N_LEGS):
            rhythm.reach_x_m[i] = approach(rhythm.reach_x_m[i], x_m[i] / excess, REACH_M_S * dt)
            rhythm.reach_y_m[i] = approach(rhythm.reach_y_m[i], y_m[i] / excess, REACH_M_S * dt)

    cdef void oscillate(self, Rhythm* rhythm) noexcept nogil:
        """Advance the phases. Each is pulled towards its place in the pattern by all the others."""
        cdef int i, j, pattern = pattern_of(rhythm)
        rhythm.duty = approach(rhythm.duty, DUTY[pattern], DUTY_PER_S * self.period_s)
        cdef double cycles = self.period_s * (1 - rhythm.duty) / rhythm.swing_s, lag
        cdef double[N_LEGS] aligned
        for i in range(N_LEGS):
            aligned[i] = rhythm.phase[i] + LIFT_OFF_SIXTHS[pattern][i] / 6
        for i in range(N_LEGS):
            lag = wrap_cycles(aligned[0] - aligned[i])
            for j in range(1, N_LEGS):
                # Measured through leg 0, since plain pairwise coupling can settle with the legs evenly spread.
                lag += wrap_cycles(aligned[j] - aligned[0]) / N_LEGS
            rhythm.phase[i] += cycles * (1 + clamp(COUPLING_PER_CYCLE * lag, -0.5, 0.5))
            rhythm.phase[i] -= floor(rhythm.phase[i])

    cdef void place_feet(self, Py_ssize_t row) noexcept nogil:
        cdef Rhythm* rhythm = self.rhythm(row)
        cdef JointTarget* targets = self.command.joints(row)
        cdef double[3] foot_m, angles_rad
        cdef double* neutral_m
        cdef double u, v, through, swing = 1 - rhythm.duty
        # Feet that land at different times must push at one speed, or they fight each other.
        cdef double evenness = clamp(6 * rhythm.duty - 3, 0, 1)
        cdef int i, k
        for i in range(N_LEGS):
            if rhythm.phase[i] < swing:
                through = rhythm.phase[i] / swing
                u, v = look_up(SWING_U, through), look_up(SWING_V, through)
            else:
                through = clamp((rhythm.phase[i] - swing) / rhythm.duty, 0, 1)
                u, v = evenness * (1 - 2 * through) - (1 - evenness) * look_up(SWING_U, through), 0
            neutral_m = self.legs.leg[i].neutral_m
            foot_m[0] = neutral_m[0] + rhythm.reach_x_m[i] * u - rhythm.shift_m
            foot_m[1] = neutral_m[1] + rhythm.reach_y_m[i] * u
            foot_m[2] = neutral_m[2] + rhythm.height_m * rhythm.lift[i] * v - self.rise_m(rhythm.height_m)
            foot_m[2] += rhythm.level_roll_rad * foot_m[1] - rhythm.level_pitch_rad * foot_m[0]
            rhythm.unreachable += not self.legs.solve(i, foot_m, angles_rad)
            for k in range(3):
                targets[self.legs.leg[i].joint[k]] = JointTarget(angles_rad[k], self.kp[i][k], self.kd[i][k])

    cdef bint clears(self, double height_m, double shift_m, double x_m, double y_m) noexcept nogil:
        """Whether every foot is reachable all through a step of half-stride (x, y), taken either way."""
        cdef double[3] foot_m, angles_rad
        cdef double* neutral_m
        cdef int i, part, sample, parts = 64 if y_m == 0 else 16  # straight ahead is where the limit gets used
        for i in range(N_LEGS):
            neutral_m = self.legs.leg[i].neutral_m
            for part in range(parts + 1):
                sample = part * SAMPLES // parts
                foot_m[0] = neutral_m[0] + x_m * SWING_U[sample] - shift_m
                foot_m[1] = neutral_m[1] + y_m * SWING_U[sample]
                foot_m[2] = neutral_m[2] + height_m * SWING_V[sample] - self.rise_m(height_m)
                if not self.legs.solve(i, foot_m, angles_rad):
                    return False
        return True

    cdef double highest(self, double below_m, double shift_m, double x_m, double y_m) noexcept nogil:
        cdef double low_m = 0, high_m = -self.legs.leg[0].neutral_m[2]
        if below_m < 0 or not self.clears(0, shift_m, x_m, y_m):
            return -1
        if below_m < high_m and self.clears(below_m, shift_m, x_m, y_m):
            return below_m
        while high_m - low_m > 1e-4:
            if self.clears((low_m + high_m) / 2, shift_m, x_m, y_m):
                low_m = (low_m + high_m) / 2
            else:
                high_m = (low_m + high_m) / 2
        return min(low_m, below_m)

    def highest_steps_m(self, double shift_m):
        """The most that the feet can be lifted at a shift, walking straight and in any direction.

        Each is -1 where even a flat stride is out of reach.
        """
        cdef double reach_m = self.settings.step_length_m / 2, slant_m = sqrt(0.5) * reach_m, straight_m, any_m
        with nogil:  # a policy that is swapped in is built beside the running loop
            straight_m = self.highest(1, shift_m, reach_m, 0)
            any_m = self.highest(straight_m, shift_m, slant_m, slant_m)
            any_m = self.highest(any_m, shift_m, slant_m, -slant_m)
            any_m = self.highest(any_m, shift_m, 0, reach_m)
        # The margin is for what lies between the samples.
        return max(straight_m - 2e-4, -1), max(any_m - 2e-4, -1)


cdef inline double longest(const double* x_m, const double* y_m) noexcept nogil:
    cdef double most = 0
    cdef int i
    for i in range(N_LEGS):
        most = max(most, x_m[i] * x_m[i] + y_m[i] * y_m[i])
    return sqrt(most)


cdef inline void lift_legs(Rhythm* rhythm, bint walking, double dt) noexcept nogil:
    """After a walk, keep stepping until the strides have closed. Then each foot that lands stays down."""
    cdef bint go_on = walking or longest(rhythm.reach_x_m, rhythm.reach_y_m) > 0
    cdef int i
    rhythm.stepping = go_on
    for i in range(N_LEGS):
        if go_on:
            rhythm.lift[i] = approach(rhythm.lift[i], 1, LIFT_PER_S * dt)
        elif rhythm.phase[i] >= 1 - rhythm.duty:
            rhythm.lift[i] = 0
        if rhythm.lift[i] > 0:
            rhythm.stepping = 1


cdef inline void level(double* offset_rad, double tilt_rad, double gain, double dt) noexcept nogil:
    offset_rad[0] += (gain * tilt_rad - LEVEL_LEAK_PER_S * offset_rad[0]) * dt
    offset_rad[0] = clamp(offset_rad[0], -MAX_LEVEL_RAD, MAX_LEVEL_RAD)
