# What an IMU would read somewhere else on the robot. Points and axes are in the body's frame with all joints at zero.

from libc.math cimport cos, sin

from gaitd.kernels.control.rotation cimport matrix_of, turn_back
from gaitd.kernels.control.state cimport JointSample


cdef struct Hinge:
    Py_ssize_t joint
    double axis[3]
    double anchor_m[3]


cdef struct Motion:
    double gravity[3]
    double gyro[3]
    double velocity[3]
    double origin_m[3]  # where the body's origin lies


cdef inline void shift(Motion* motion, const double* by_m, double sign) noexcept nogil:
    """To another point of the same link."""
    cdef int i, j, k
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        motion.velocity[i] += sign * (motion.gyro[j] * by_m[k] - motion.gyro[k] * by_m[j])
        motion.origin_m[i] -= sign * by_m[i]


cdef inline void see_from(Motion* motion, const double* quat_wxyz) noexcept nogil:
    """In axes that are turned by this much."""
    cdef double matrix[9]
    cdef Motion before = motion[0]
    matrix_of(quat_wxyz, matrix)
    turn_back(matrix, before.gravity, motion.gravity)
    turn_back(matrix, before.gyro, motion.gyro)
    turn_back(matrix, before.velocity, motion.velocity)
    turn_back(matrix, before.origin_m, motion.origin_m)


cdef inline void cross_hinge(Motion* motion, const Hinge* hinge, const JointSample* joint) noexcept nogil:
    """From a link's origin and axes to those of the next link out."""
    cdef double quat_wxyz[4]
    cdef int i
    shift(motion, hinge.anchor_m, 1)
    quat_wxyz[0] = cos(joint.pos_rad / 2)
    for i in range(3):
        quat_wxyz[1 + i] = sin(joint.pos_rad / 2) * hinge.axis[i]
        motion.gyro[i] += joint.vel_rad_s * hinge.axis[i]
    see_from(motion, quat_wxyz)
    shift(motion, hinge.anchor_m, -1)


cdef inline void see_from_site(
    Motion* motion, Hinge[::1] hinges, double[::1] site_pose, const JointSample* joints
) noexcept nogil:
    """From the body to a site beyond these hinges. `site_pose` is its position, and then its quaternion."""
    cdef Py_ssize_t i
    for i in range(hinges.shape[0]):
        cross_hinge(motion, &hinges[i], &joints[hinges[i].joint])
    shift(motion, &site_pose[0], 1)
    see_from(motion, &site_pose[3])
