from gaitd.kernels.control.state cimport Body, IntentRow

cdef enum:
    STRETCHES = 4


cdef struct HeadwayRow:
    double asked_m  # in the stretch under way
    double stretches  # completed in this walk
    double made_m[STRETCHES]


cdef class Headway:
    cdef object memory
    cdef HeadwayRow* row
    cdef double period_s, max_age_s
    cdef double top_m_s  # of the active policy, or 0 to judge nothing
    cdef const double[:] slowed, topped  # the policy's own
    cdef double share  # of the way asked for that was made, when last judged

    cdef bint is_blocked(self, const Body* body, const IntentRow* intent) noexcept
