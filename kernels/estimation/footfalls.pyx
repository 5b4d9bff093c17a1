"""Notice each step that a robot takes, and keep its pose on the floor for a plan of steps to go by."""

from libc.math cimport M_PI, remainder

from gaitd.kernels.estimation.estimate cimport BodyEstimate, Estimate, FootEstimate

import numpy as np

MIN_LIFT = 0.01  # in leg lengths. With less, or with less time in the air, a foot has only shuffled or bounced
cdef double MIN_SWING_S = 0.07
cdef double LANDED_SHARE = 0.25  # of a foot's load when half of them bear the robot. Contacts come up to 3 ticks early
cdef double RESTING_S = 0.2  # over which a standing pose is averaged: one sample's noise would turn a whole plan


cdef class Footfalls:
    cdef readonly object memory, pose
    cdef readonly int last  # the foot that came down, if the last step says that one did
    cdef Estimate estimate
    cdef double[::1] up_s, lift_m, mean
    cdef double landed_load, min_lift_m

    def __init__(self, Estimate estimate not None, double leg_m):
        self.estimate, shape = estimate, (estimate.n_feet,)
        self.landed_load, self.min_lift_m = LANDED_SHARE / max(estimate.n_feet / 2.0, 1), MIN_LIFT * leg_m
        self.memory = np.zeros(1, [("up_s", float, shape), ("lift_m", float, shape), ("pose", float, 3)])
        self.up_s, self.lift_m = self.memory["up_s"][0], self.memory["lift_m"][0]
        self.mean = self.pose = self.memory["pose"][0]

    def step(self, double elapsed_s, bint has_gait, bint stands):
        """After the estimator's. Returns how many feet have come down. Only a gait takes steps."""
        cdef BodyEstimate* body = self.estimate.body(0)
        cdef FootEstimate* feet = self.estimate.feet(0)
        cdef double kept = stands * max(1 - elapsed_s / RESTING_S, 0)
        cdef int i, landed = 0
        for i in range(2):
            self.mean[i] = body.position_m[i] + kept * (self.mean[i] - body.position_m[i])
        self.mean[2] = body.heading_rad + kept * remainder(self.mean[2] - body.heading_rad, 2 * M_PI)
        for i in range(self.estimate.n_feet):
            if has_gait and not feet[i].contact:
                self.up_s[i] += elapsed_s
                self.lift_m[i] = max(self.lift_m[i], feet[i].height_m)
            elif feet[i].load > self.landed_load or not has_gait:
                if has_gait and self.up_s[i] >= MIN_SWING_S and self.lift_m[i] >= self.min_lift_m:
                    landed, self.last = landed + 1, i
                self.up_s[i] = self.lift_m[i] = 0
        return landed
