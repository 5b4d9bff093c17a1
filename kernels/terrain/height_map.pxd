from gaitd.kernels.control.state cimport RobotState, Rows
from gaitd.kernels.estimation.estimate cimport BodyEstimate
from gaitd.kernels.estimation.vectors cimport Quat, Vec

cdef enum:
    CELLS = 64  # along each side; a power of two, since indices wrap round
    REACH_CELLS = 30  # from the body to the furthest cell that is used


cdef struct Place:
    double position_m[3]  # of the body, in the odometry frame
    double quat_wxyz[4]
    double middle[2]  # the cell that the map is centred on
    double scan_age_s  # on the last tick
    double aged_at[3]  # x, y and heading, when the cells last grew older


cdef class HeightMap(Rows):
    cdef RobotState state
    cdef Py_ssize_t scan_at
    cdef Vec sensor_m
    cdef double[:, ::1] beams
    cdef readonly double cell_m, stand_m, own_radius_m
    cdef readonly object heights_m, hits, ages
    cdef float* height_cells
    cdef unsigned char* hit_cells
    cdef unsigned char* age_cells

    cdef inline Place* place(self, Py_ssize_t row) noexcept nogil:
        return <Place*>(self.start + row * self.row_bytes)

    cdef inline Py_ssize_t cell(self, Py_ssize_t row, long i, long j) noexcept nogil:
        return (row * CELLS + (i & (CELLS - 1))) * CELLS + (j & (CELLS - 1))

    cdef void follow(self, Py_ssize_t row, const BodyEstimate* found) noexcept nogil
    cdef void grow_older(self, Py_ssize_t row, const BodyEstimate* found) noexcept nogil
    cdef void add_scan(self, Py_ssize_t row, const double* ranges_m) noexcept nogil
    cdef void add_point(self, Py_ssize_t row, Vec point_m) noexcept nogil
    cdef Vec underfoot(self, Py_ssize_t row, double forward_m, double left_m) noexcept nogil
    cdef double height_at(self, Py_ssize_t row, Vec point_m, double least_hits) noexcept nogil
