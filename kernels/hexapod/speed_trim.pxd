# Ball feet roll and loaded legs give, so strides alone walk up to a third too fast. The trim is what must be added to
# the velocity asked for. It learns once a gait cycle, over which the body's surging and swaying cancel.

from libc.math cimport fabs, hypot

from gaitd.kernels.control.state cimport clamp


cdef struct SpeedTrim:
    double trim_m_s[2]  # forward and left
    double asked[3]  # on the last tick
    double missed_m[2]  # in this cycle
    double cycle_s
    double cycles
    double unsteady  # the change of the request in this cycle, as a share of it. From 0.1, it teaches nothing


cdef inline void follow_request(SpeedTrim* trim, const double* velocity, double radius_m) noexcept nogil:
    """What was learned at one velocity says little about another, so it fades as the request changes."""
    cdef double change = hypot(velocity[0] - trim.asked[0], velocity[1] - trim.asked[1])
    cdef int k
    change += radius_m * fabs(velocity[2] - trim.asked[2])
    if change > 0:
        change /= max(hypot(velocity[0], velocity[1]) + radius_m * fabs(velocity[2]), change)
    trim.unsteady += change
    for k in range(3):
        trim.asked[k] = velocity[k]
    for k in range(2):
        trim.trim_m_s[k] *= 1 - change


cdef inline void learn_trim(SpeedTrim* trim, double gain, double top_m_s) noexcept nogil:
    """At the end of a cycle. Falling far short is an obstacle's doing, and teaches nothing either."""
    cdef double most_m_s = 0.2 * hypot(trim.asked[0], trim.asked[1]) + 0.06 * top_m_s
    cdef bint behind = trim.missed_m[0] * trim.asked[0] + trim.missed_m[1] * trim.asked[1] >= 0
    cdef bint held_back = behind and hypot(trim.missed_m[0], trim.missed_m[1]) > most_m_s * trim.cycle_s / 2
    cdef int k
    for k in range(2):
        if trim.unsteady < 0.1 and not held_back:
            trim.trim_m_s[k] = clamp(trim.trim_m_s[k] + gain * trim.missed_m[k] / trim.cycle_s, -most_m_s, most_m_s)
        trim.missed_m[k] = 0
    trim.cycle_s = trim.cycles = trim.unsteady = 0
