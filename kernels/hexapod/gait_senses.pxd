from gaitd.kernels.hexapod.cpg cimport Cpg
from gaitd.kernels.hexapod.leg_ik cimport N_LEGS
from gaitd.kernels.control.state cimport Rows
from gaitd.kernels.terrain.height_map cimport HeightMap


cdef struct Memory:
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


cdef class Senses(Rows):
    cdef Cpg cpg
    cdef HeightMap ground
    cdef bint paper, tracks, looks
    cdef double size, weight  # as shares of the shipped robot's
    cdef float[:, ::1] features

    cdef inline Memory* memory(self, Py_ssize_t row) noexcept nogil:
        return <Memory*>(self.start + row * self.row_bytes)

    cdef void begin(self, Py_ssize_t row) noexcept nogil
    cdef void take_in(self, Py_ssize_t row) noexcept nogil
    cdef void observe(self, Py_ssize_t row, double headroom_m) noexcept nogil
    cdef void track(self, Py_ssize_t row) noexcept nogil
    cdef void feel(self, Py_ssize_t row) noexcept nogil
    cdef void measure_leg(self, Py_ssize_t row, int leg, double* foot_m, double* force_n) noexcept nogil
    cdef void look(self, Py_ssize_t row, int leg, float* out) noexcept nogil
    cdef void describe(self, Py_ssize_t row, double roll_rad, double pitch_rad, double headroom_m) noexcept nogil
