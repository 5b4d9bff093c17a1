from gaitd.kernels.hexapod.leg_ik cimport N_LEGS, Legs
from gaitd.kernels.hexapod.speed_trim cimport SpeedTrim
from gaitd.kernels.control.state cimport Intent, JointCommand, RobotState, Rows


cdef struct Rhythm:
    # These three come first, since they are published as one array.
    double height_m
    double shift_m
    double unreachable  # foot targets so far, counted before clamping
    # Goals, which a caller may change at any time. The gait follows them smoothly.
    double goal_height_m
    double goal_shift_m
    double goal_length_m
    double goal_swing_s
    double goal_pattern  # index into PATTERNS
    double start_phase  # 0.5 leads with the other tripod
    # The rest of the gait as it is.
    double swing_s
    double slowed  # the share of the speed asked for that is given up, to step high
    double topped  # 1 while the body is raised for about the highest step that a network may take
    double duty  # share of a cycle on the ground
    double phase[N_LEGS]  # in cycles from lift-off
    double lift[N_LEGS]  # 0 once the leg has finished its last step
    double reach_x_m[N_LEGS]  # half a stride
    double reach_y_m[N_LEGS]
    double stepping
    double heading_rad  # the one to hold
    double level_roll_rad
    double level_pitch_rad
    SpeedTrim speed


cdef class Cpg(Rows):
    cdef Legs legs
    cdef RobotState state
    cdef Intent intent
    cdef JointCommand command
    cdef object settings
    cdef double period_s, heading_gain, levelling_gain, speed_gain, top_m_s, radius_m, max_age_s
    cdef double usual_height_m, rise_share, lift_m_s
    cdef double kp[N_LEGS][3]
    cdef double kd[N_LEGS][3]

    cdef inline Rhythm* rhythm(self, Py_ssize_t row) noexcept nogil:
        return <Rhythm*>(self.start + row * self.row_bytes)

    cdef inline double rise_m(self, double height_m) noexcept nogil:
        """Of the body. It clears the belly, and leaves the legs room to go higher."""
        return self.rise_share * max(height_m - self.usual_height_m, 0)

    cdef void step_row(self, Py_ssize_t row) noexcept nogil
    cdef void trim_speed(self, Py_ssize_t row, double shifted_m, double* velocity) noexcept nogil
    cdef void steer(self, Rhythm* rhythm, const double* velocity, double yaw_rad) noexcept nogil
    cdef void oscillate(self, Rhythm* rhythm) noexcept nogil
    cdef void place_feet(self, Py_ssize_t row) noexcept nogil
    cdef double highest(self, double below_m, double shift_m, double x_m, double y_m) noexcept nogil
    cdef bint clears(self, double height_m, double shift_m, double x_m, double y_m) noexcept nogil


cdef inline double approach(double value, double goal, double most) noexcept nogil:
    """Lands on the goal exactly, and passes a NaN on."""
    return value + most if goal > value + most else value - most if goal < value - most else goal
