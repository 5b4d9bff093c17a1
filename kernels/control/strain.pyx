"""Find a joint that does not follow its target: one that is jammed, slack or overloaded.

Distance from the target says little by itself, since networks get torque by aiming far away, and a leg that climbs an
obstacle is at its torque limit for most of a stride. So there are three narrower signs.
"""

from libc.math cimport copysign, fabs

from gaitd.kernels.control.state cimport JointSample, JointTarget, clamp

import numpy as np

cdef enum:
    LOW_RAD, HIGH_RAD, TORQUE_NM

# Strained: at its torque limit, or far off its target, and getting nowhere, nearly all the time.
cdef double SATURATED = 0.9  # of max_torque_nm
cdef double OFF_RAD = 0.1  # a servo's lag can be this, whatever torque its kp implies
cdef double FAR_OFF_RAD = 0.6
cdef double FOLLOWING_RAD_S = 1  # toward the target. Weak motors do this at full torque for most of a stride
cdef double STRAINED_S = 1.8  # the hexapod reaches 1.3 s on 11 cm planks
cdef double STILL_STRAINED_S = 5.0
cdef double RELIEF = 5  # seconds of strain forgiven for each one without
cdef double LONE_RELIEF = 0.2
cdef double SHARE_S = 1.5  # a time constant
cdef double LONE_SHARE = 0.2
cdef double LONE_RATIO = 3
# Stuck: motionless for SPANS spans of stepping, while its target swings.
cdef double SPAN_S = 0.6
cdef double STUCK_RATIO = 25  # of the target's swing to the joint's. Published networks reach 15
cdef double PLAY_RAD = 0.03  # the most that a jam allows. With both feet down, a sound hip can reach that ratio
# Limp: it reports next to none of the torque that is asked of it.
cdef double SOME_TORQUE = 0.05  # of max_torque_nm, like the next
cdef double ASKED_TORQUE = 0.2  # friction alone can hold a soft joint against less
cdef double SPEED_NOISE_RAD_S = 0.2  # which a large kd makes look like torque, at a weak joint
cdef double LIMP_S = 0.5

cdef StrainRow a_row
STRAIN = np.asarray(<StrainRow[:1]>&a_row).dtype


cdef inline void widen(double* bounds, double value, bint afresh) noexcept:
    bounds[0] = value if afresh else min(bounds[0], value)
    bounds[1] = value if afresh else max(bounds[1], value)


cdef double width(const double* bounds) noexcept:
    cdef double low = bounds[0], high = bounds[1]
    cdef int span
    for span in range(1, SPANS):
        low, high = min(low, bounds[2 * span]), max(high, bounds[2 * span + 1])
    return high - low


cdef class Strain:
    """`memory` has a STRAIN for each joint. A `travel_rad` beyond a joint's range excuses it from moving."""

    def __init__(self, memory, joints, double period_s, double travel_rad):
        self.limits = np.array([(*joint.range_rad, joint.max_torque_nm) for joint in joints])
        if memory.dtype != STRAIN or memory.shape != (len(self.limits),):
            raise ValueError("the memory is not a STRAIN for each joint")
        self.memory, self.rows = memory, <StrainRow*><size_t>memory.ctypes.data
        self.period_s, self.travel_rad = period_s, travel_rad
        self.span_ticks = round(SPAN_S / period_s)

    cdef void relax(self, Py_ssize_t j) noexcept:
        """In place of `check`, while the joint is unpowered."""
        cdef StrainRow* row = &self.rows[j]
        row.strained_s = row.strained_share = row.limp_s = row.stuck = row.stepped_ticks = 0

    cdef Finding check(self, Py_ssize_t j, JointSample* joint, JointTarget* sent, bint stepping) noexcept:
        cdef StrainRow* row = &self.rows[j]
        cdef double* limits = &self.limits[j, 0]
        if self.travel_rad >= limits[HIGH_RAD] - limits[LOW_RAD]:
            return FOLLOWS
        cdef double dt = self.period_s, target_rad = clamp(sent.pos_rad, limits[LOW_RAD], limits[HIGH_RAD])
        cdef double off_rad = fabs(target_rad - joint.pos_rad), most_nm = SATURATED * limits[TORQUE_NM]
        cdef bint saturated = fabs(joint.torque_nm) > most_nm or (off_rad > OFF_RAD and sent.kp * off_rad > most_nm)
        cdef bint parked = target_rad != sent.pos_rad and off_rad < OFF_RAD  # at the stop that it is aimed past
        cdef bint following = joint.vel_rad_s * copysign(1, sent.pos_rad - joint.pos_rad) > FOLLOWING_RAD_S
        cdef bint strained = (saturated or off_rad > FAR_OFF_RAD) and not parked
        row.strained_share += (strained - row.strained_share) * dt / (dt + SHARE_S)
        cdef bint alone = self.is_alone(j)
        if strained and (alone or not following):  # a slack joint swings toward its target by chance
            row.strained_s = min(row.strained_s + dt, STILL_STRAINED_S)
        else:
            row.strained_s = max(row.strained_s - dt * (LONE_RELIEF if alone else RELIEF), 0)
        if not stepping:  # the ground holds a standing leg still, whatever its targets do
            row.stuck = row.stepped_ticks = 0
        cdef bint stuck = stepping and self.is_stuck(j, joint.pos_rad, target_rad, sent.kp)
        if self.is_limp(j, joint, sent):
            return LIMP
        if row.strained_s >= STILL_STRAINED_S:
            return STILL_STRAINED
        return STUCK if stuck else STRAINED if row.strained_s >= STRAINED_S - 1e-9 else FOLLOWS

    cdef bint is_alone(self, Py_ssize_t j) noexcept:
        """An obstacle strains several joints. With no torque to go by, one strained alone is probably slack."""
        cdef Py_ssize_t other
        if self.rows[j].has_torque or self.rows[j].strained_share < LONE_SHARE:
            return False
        for other in range(self.limits.shape[0]):
            if other != j and LONE_RATIO * self.rows[other].strained_share > self.rows[j].strained_share:
                return False
        return True

    cdef bint is_stuck(self, Py_ssize_t j, double pos_rad, double target_rad, double kp) noexcept:
        cdef StrainRow* row = &self.rows[j]
        cdef long span = <long>row.stepped_ticks // self.span_ticks, tick = <long>row.stepped_ticks % self.span_ticks
        widen(&row.pos_rad[2 * (span % SPANS)], pos_rad, tick == 0)
        widen(&row.target_rad[2 * (span % SPANS)], target_rad, tick == 0)
        row.stepped_ticks += 1
        cdef double swing_rad
        if tick == self.span_ticks - 1 and span >= SPANS - 1:
            swing_rad = width(row.target_rad)
            row.stuck = (
                swing_rad > max(self.travel_rad / 2, STUCK_RATIO * width(row.pos_rad))
                and width(row.pos_rad) < PLAY_RAD
                and kp * swing_rad > ASKED_TORQUE * self.limits[j, <int>TORQUE_NM]
            )
        return row.stuck != 0

    cdef bint is_limp(self, Py_ssize_t j, JointSample* joint, JointTarget* sent) noexcept:
        cdef StrainRow* row = &self.rows[j]
        cdef double max_nm = self.limits[j, <int>TORQUE_NM], lead_rad = sent.pos_rad - joint.pos_rad
        cdef double asked_nm = sent.kp * lead_rad - sent.kd * joint.vel_rad_s
        if fabs(joint.torque_nm) > SOME_TORQUE * max_nm:
            row.has_torque, row.limp_s = 1, 0
        elif fabs(lead_rad) > OFF_RAD / 2 and fabs(asked_nm) > ASKED_TORQUE * max_nm + sent.kd * SPEED_NOISE_RAD_S:
            row.limp_s += row.has_torque * self.period_s
        else:
            row.limp_s = max(row.limp_s - self.period_s / RELIEF, 0)
        return row.limp_s >= LIMP_S - 1e-9
