"""Find a walk that gets nowhere. Against a wall a hexapod's feet slip, so that no joint shows a lasting strain."""

from libc.math cimport hypot
from libc.string cimport memset

from gaitd.kernels.control.state cimport Body, Gait, IntentRow

import numpy as np

from gaitd.kernels.schema.channels import VELOCITY

cdef double STRETCH_S = 2.5  # a stretch is the way that this long at top speed would cover
cdef double LEAST_SHARE = 0.4  # odometry gives 0.34 against a wall, and 0.5 or more over planks that are climbed
cdef double TOPPED_DOUBT = 0.4  # at the highest step it gives 0.5 against a wall, and a climb needs that only briefly
cdef double SLOWEST = 0.2  # of the top speed. Below that, the estimate's own errors would count

cdef HeadwayRow a_row
HEADWAY = np.asarray(<HeadwayRow[:1]>&a_row).dtype


cdef class Headway:
    def __init__(self, memory, double period_s):
        if memory.dtype != HEADWAY:
            raise ValueError("the memory is not a HEADWAY")
        self.memory, self.row = memory, <HeadwayRow*><size_t>memory.ctypes.data
        self.period_s, self.max_age_s = period_s, VELOCITY.max_age_s

    cdef bint is_blocked(self, const Body* body, const IntentRow* intent) noexcept:
        cdef HeadwayRow* row = self.row
        cdef double asked_m_s = hypot(intent.velocity_body[0], intent.velocity_body[1])
        cdef double stretch_m = STRETCH_S * self.top_m_s
        cdef int i, now = <long>row.stretches % STRETCHES
        if not self.top_m_s or intent.gait == <double>Gait.STAND or body.velocity_age_s > self.max_age_s:
            memset(row, 0, sizeof(HeadwayRow))
            return False
        if asked_m_s < SLOWEST * self.top_m_s:
            return False
        if row.asked_m == 0:
            row.made_m[now] = 0
        row.asked_m += asked_m_s * (1 - self.slowed[0]) * self.period_s
        cdef double believed_s = self.period_s * (1 - TOPPED_DOUBT * self.topped[0])
        for i in range(2):
            row.made_m[now] += body.velocity_body_m_s[i] * intent.velocity_body[i] / asked_m_s * believed_s
        if row.asked_m < stretch_m:
            return False
        row.asked_m, row.stretches, self.share = 0, row.stretches + 1, 0
        for i in range(STRETCHES):
            self.share += row.made_m[i] / (STRETCHES * stretch_m)
        return row.stretches >= STRETCHES and self.share < LEAST_SHARE
