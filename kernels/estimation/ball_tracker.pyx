"""Where the ball is now, from sightings that are noisy, late and sometimes missing.

A Kalman filter holds the ball in the odometry frame, so the robot's own motion carries it between sightings.
"""

from libc.math cimport INFINITY, M_PI, ceil, cos, hypot, remainder, sin, sqrt
from libc.string cimport memmove

from gaitd.kernels.control.state cimport clamp
from gaitd.kernels.estimation.estimate cimport BodyEstimate, Estimate
from gaitd.kernels.estimation.vectors cimport square

import numpy as np

from gaitd.kernels.schema import football

LOST_AFTER_S = 1.0
cdef double SLOWING_M_S2 = football.SLOWING_M_S2
cdef double MAX_LATE_S = 0.5  # an older sighting is passed over
cdef double NOISE_SHARE = 0.03  # of the distance, on each axis
cdef double LEAST_NOISE_M = 0.012  # which odometry adds to any sighting
cdef double WANDER_M2_S3 = 0.01  # of the ball's acceleration, as white noise
cdef double SURPRISE = 4  # standard deviations. One such sighting is taken for a mistake, and two in a row for a kick
# How fast the ball may be: when it is first seen, after a surprise, and ever.
cdef double FIRST_M_S = 0.5
cdef double KICKED_M_S = 3
cdef double FASTEST_M_S = 10


cdef struct Belief:  # at the moment of a sighting. Both axes have the same variances
    double place_m[2]
    double velocity_m_s[2]
    double place_m2
    double cross_m2_s
    double velocity_m2_s2
    double age_s


cdef struct Memory:
    Belief belief
    Belief doubted  # the last sighting, if it did not fit
    double sighting[4]  # the channel, on the last tick


cdef struct Passed:
    double age_s
    double x_m
    double y_m
    double heading_rad


cdef Memory a_memory
cdef Passed a_passed


cdef void roll(Belief* ball, double seconds) noexcept:
    cdef double speed_m_s = hypot(ball.velocity_m_s[0], ball.velocity_m_s[1]), kept
    cdef int i
    seconds = min(seconds, speed_m_s / SLOWING_M_S2)
    kept = 1 - SLOWING_M_S2 * seconds / speed_m_s if speed_m_s else 0
    for i in range(2):
        ball.place_m[i] += ball.velocity_m_s[i] * (1 + kept) / 2 * seconds
        ball.velocity_m_s[i] *= kept


cdef double observe(Belief* ball, const Belief* seen) noexcept:
    """Bring it up to a later sighting. Returns by how many standard deviations that was off."""
    cdef double dt = ball.age_s - seen.age_s, wander = WANDER_M2_S3 * dt
    cdef double pp = ball.place_m2 + dt * (2 * ball.cross_m2_s + dt * (ball.velocity_m2_s2 + wander / 3))
    cdef double pv = ball.cross_m2_s + dt * (ball.velocity_m2_s2 + wander / 2)
    cdef double total = pp + seen.place_m2, off_m, off_m2 = 0
    cdef int i
    roll(ball, dt)
    for i in range(2):
        off_m = seen.place_m[i] - ball.place_m[i]
        ball.place_m[i] += pp / total * off_m
        ball.velocity_m_s[i] += pv / total * off_m
        off_m2 += square(off_m)
    ball.velocity_m2_s2 = max(ball.velocity_m2_s2 + wander - square(pv) / total, 0)
    ball.place_m2, ball.cross_m2_s, ball.age_s = pp * seen.place_m2 / total, pv * seen.place_m2 / total, seen.age_s
    return sqrt(off_m2 / total)


cdef class BallTracker:
    """`sighting` is the channel `ball_seen`, with its age."""

    cdef readonly dict memory
    cdef Estimate estimate
    cdef double[:] sighting
    cdef Memory* own
    cdef Passed* path  # where the robot has been, from now backwards
    cdef int n_passed

    def __init__(self, Estimate estimate not None, double[:] sighting not None, double period_s):
        if sighting.shape[0] != 4 or not period_s > 0:
            raise ValueError("a sighting is three values and an age")
        self.estimate, self.sighting, self.n_passed = estimate, sighting, <int>ceil(MAX_LATE_S / period_s) + 1
        own = np.zeros(1, np.asarray(<Memory[:1]>&a_memory).dtype)
        path = np.zeros(self.n_passed, np.asarray(<Passed[:1]>&a_passed).dtype)
        self.own, self.path = <Memory*><size_t>own.ctypes.data, <Passed*><size_t>path.ctypes.data
        self.own.belief.age_s = self.own.doubted.age_s = self.own.sighting[3] = INFINITY
        self.memory = {"estimator.ball": own, "estimator.ball.path": path}

    @property
    def is_lost(self):
        return self.own.belief.age_s > LOST_AFTER_S

    def ball(self):
        """Its place and its velocity over the ground, as forward + left * 1j, and the velocity's standard deviation."""
        cdef BodyEstimate* body = self.estimate.body(0)
        cdef Belief now = self.own.belief
        roll(&now, now.age_s)
        to_body = complex(cos(body.heading_rad), -sin(body.heading_rad))
        away_m = complex(now.place_m[0] - body.position_m[0], now.place_m[1] - body.position_m[1])
        return away_m * to_body, complex(now.velocity_m_s[0], now.velocity_m_s[1]) * to_body, sqrt(now.velocity_m2_s2)

    def step(self, double elapsed_s):
        """After the estimator's."""
        cdef BodyEstimate* body = self.estimate.body(0)
        cdef Memory* own = self.own
        cdef bint is_new = self.sighting[3] < own.sighting[3] + elapsed_s / 2
        cdef double age_s = self.sighting[3] + max(self.sighting[2], 0)
        cdef int i
        memmove(self.path + 1, self.path, (self.n_passed - 1) * sizeof(Passed))
        for i in range(1, self.n_passed):
            self.path[i].age_s += elapsed_s
        self.path[0] = Passed(0, body.position_m[0], body.position_m[1], body.heading_rad)
        own.belief.age_s += elapsed_s
        own.doubted.age_s += elapsed_s
        for i in range(4):
            is_new |= i < 3 and self.sighting[i] != own.sighting[i]
            own.sighting[i] = self.sighting[i]
        if is_new and age_s <= MAX_LATE_S and age_s < min(own.belief.age_s, own.doubted.age_s):
            self.take(self.placed(self.sighting[0], self.sighting[1], age_s))

    cdef Belief placed(self, double forward_m, double left_m, double age_s) noexcept:
        """From where the robot was that long ago."""
        cdef int i = 1
        while i < self.n_passed - 1 and self.path[i].age_s < age_s:
            i += 1
        cdef Passed late = self.path[i - 1], early = self.path[i]
        cdef double share = clamp((age_s - late.age_s) / max(early.age_s - late.age_s, 1e-9), 0, 1)
        cdef double yaw_rad = late.heading_rad + share * remainder(early.heading_rad - late.heading_rad, 2 * M_PI)
        cdef Belief seen
        seen.place_m[0] = late.x_m + share * (early.x_m - late.x_m) + cos(yaw_rad) * forward_m - sin(yaw_rad) * left_m
        seen.place_m[1] = late.y_m + share * (early.y_m - late.y_m) + sin(yaw_rad) * forward_m + cos(yaw_rad) * left_m
        seen.velocity_m_s[0] = seen.velocity_m_s[1] = seen.cross_m2_s = 0
        seen.place_m2 = square(NOISE_SHARE * hypot(forward_m, left_m)) + square(LEAST_NOISE_M)
        seen.velocity_m2_s2, seen.age_s = square(FIRST_M_S), age_s
        return seen

    cdef void take(self, Belief seen) except *:
        cdef Belief belief = self.own.belief, doubted = self.own.doubted
        cdef double apart_m = hypot(seen.place_m[0] - doubted.place_m[0], seen.place_m[1] - doubted.place_m[1])
        if self.is_lost:
            belief = seen
        elif observe(&belief, &seen) > SURPRISE:
            if not (doubted.age_s < MAX_LATE_S and apart_m < FASTEST_M_S * (doubted.age_s - seen.age_s)):
                self.own.doubted = seen
                return
            belief = doubted
            belief.velocity_m2_s2 = square(KICKED_M_S)
            observe(&belief, &seen)
        self.own.belief, self.own.doubted.age_s = belief, INFINITY
