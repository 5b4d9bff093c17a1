"""Tell that something other than its feet is carrying the robot: a gantry, a rope or a pair of hands.

The load on the feet is compared with the weight that the accelerometer feels, so a jump, in which both are zero, is no
lift. With no accelerometer, nothing is. Both are means over a moment, since swinging legs make single samples wild.

A false alarm takes the policy from a robot that needs it, so any doubt counts against a lift. A straight leg is taken
to bear its share, and no joint of a leg may have much torque that is unexplained, as a jammed one does.
Friction that the chain lacks can hold up a nearly straight leg with no torque to show for it, so that is allowed for.
"""

from libc.math cimport fabs

from gaitd.kernels.control.state cimport clamp
from gaitd.kernels.estimation.estimate cimport BodyEstimate
from gaitd.kernels.estimation.estimator cimport Estimator
from gaitd.kernels.estimation.kinematics cimport Frame, Kinematics
from gaitd.kernels.estimation.loads cimport Leg, Loads, Mass
from gaitd.kernels.estimation.vectors cimport Vec, cross, dot, load, load_quat, norm, rotate, sub

import numpy as np

cdef double GRAVITY_M_S2 = 9.81
cdef double WINDOW_S = 0.3
cdef int CONFIRM_TICKS = 3  # a slow policy gives few samples, and in a stumble their mean can dip for a tick or two
cdef double SET_DOWN_RATIO = 2.4  # to the load that counts as none
cdef double FALLING = 0.5  # this and the next two are in the robot's weights
cdef double LEAST = -0.5  # so that no one sample decides, such as that of a blow from below
cdef double MOST = 3
cdef double STRAIGHT = 0.025  # of the leg's length: the longest lever that a push along it has at any joint
cdef double MAX_STRAIN = 0.045  # of the weight times the leg's length
cdef double MAX_FRICTION = 0.12  # of the legs between them, likewise. It is assumed until the rise shows less
cdef double FRICTION_MARGIN = 1.5
cdef double SLIP_RAD = 0.01  # of motion, over which friction builds up against it
cdef double STUCK_S = 0.3  # of rest, over which it may come to hold the other way
cdef double STRETCHING = 0.6  # of the window, for friction to be measured
cdef double AT_STOP_RAD = 0.02


cdef class Lift:
    """The robot is lifted once its feet bear less than `min_load` of it, and until they bear much more."""

    cdef readonly object memory
    cdef readonly double borne  # by the feet, of the weight that is felt: 1 while that is too little to tell
    cdef Estimator estimator
    cdef Kinematics kinematics
    cdef Loads loads
    # The last moment's samples, with the latest last.
    cdef double[::1] weights
    cdef double[:, ::1] foot_loads, strains
    cdef double[:, ::1] leverages  # the load on each foot that a unit of friction would hide
    cdef double[::1] lengths_m  # of each leg, a tick ago
    cdef double[::1] propped  # how far friction holds each leg up, from -1 to 1
    cdef double[::1] frictions  # that each leg may have, in the unit of strain
    cdef double[::1] unloaded_ticks  # running. It stays at CONFIRM_TICKS until the robot is set down
    cdef double min_load, unit_nm

    def __init__(self, Estimator estimator not None, double min_load):
        self.estimator, self.kinematics, self.loads = estimator, estimator.kinematics, estimator.loads
        self.min_load, self.unit_nm = min_load, self.loads.mass_kg * GRAVITY_M_S2 * self.kinematics.leg_m
        n_feet, ticks = self.kinematics.n_feet, max(round(WINDOW_S / estimator.period_s), 2)
        self.memory = np.zeros(1, [
            ("weights", float, (ticks,)),
            ("foot_loads", float, (n_feet, ticks)),
            ("leverages", float, (n_feet, ticks)),
            ("strains", float, (self.kinematics.n_links, ticks)),
            ("lengths_m", float, (n_feet,)),
            ("propped", float, (n_feet,)),
            ("frictions", float, (n_feet,)),
            ("unloaded_ticks", float, (1,)),
        ])
        (
            self.weights, self.foot_loads, self.leverages, self.strains, self.lengths_m, self.propped,
            self.frictions, self.unloaded_ticks,
        ) = [self.memory[name][0] for name in self.memory.dtype.names]

    def step(self, bint powered, bint policy_runs):
        """After the estimator's. Returns whether the robot is lifted, which limp legs cannot tell."""
        cdef BodyEstimate* found = self.estimator.estimate.body(0)
        cdef double felt = rotate(load_quat(found.quat_wxyz), load(found.accel_body_m_s2)).z / GRAVITY_M_S2
        cdef double weight = self.mean(&self.weights[0], clamp(felt, LEAST, MOST)), borne = 0, if_sticky = 0, strain = 0
        cdef double foot_load, leverage, lever
        cdef int foot, n_feet = self.kinematics.n_feet
        for foot in range(n_feet):
            lever = self.follow(foot)
            foot_load = self.estimator.estimate.feet(0)[foot].load if lever > STRAIGHT else felt / n_feet
            foot_load = self.mean(&self.foot_loads[foot, 0], clamp(foot_load, LEAST, MOST))
            leverage = self.mean(&self.leverages[foot, 0], self.propped[foot] / lever if lever > STRAIGHT else 0)
            if not powered:
                self.frictions[foot] = MAX_FRICTION / n_feet
            elif not policy_runs and self.propped[foot] == -1 and leverage * lever < -STRETCHING:
                # Friction adds to what a stretching leg seems to bear, so it is at most what would explain it all.
                self.frictions[foot] = clamp(FRICTION_MARGIN * foot_load / -leverage, 0, MAX_FRICTION / n_feet)
            # The ground cannot pull. A leg that seems to be pulled has less friction than its model, and is swinging.
            borne += max(foot_load, 0)
            if_sticky += max(foot_load + self.friction(foot) * max(leverage, 0), 0)
            strain = max(strain, self.strain(foot))
        self.borne = borne / min(weight, 1) if weight > FALLING else 1
        if not powered or borne > SET_DOWN_RATIO * self.min_load:
            self.unloaded_ticks[0] = 0
        elif self.unloaded_ticks[0] < CONFIRM_TICKS:
            # Under a held pose, a joint's torque falls only as it moves, which friction hinders and cannot fake.
            may_stand = policy_runs and if_sticky > SET_DOWN_RATIO * self.min_load * min(weight, 1)
            unloaded = self.borne < self.min_load and strain < MAX_STRAIN and not may_stand
            self.unloaded_ticks[0] = self.unloaded_ticks[0] + 1 if unloaded else 0
        return self.unloaded_ticks[0] == CONFIRM_TICKS

    cdef double follow(self, int foot) noexcept:
        """Note which way the leg moves. Returns the longest lever that a push along it has, in leg lengths."""
        cdef Leg* leg = &self.loads.legs[foot]
        cdef Frame* frames = &self.kinematics.frames[1]
        if not leg.n_links:
            return 0
        # A flat foot can be pressed anywhere, so its leg ends at the ankle.
        cdef Vec end_m = self.kinematics.soles[foot].position_m
        if self.kinematics.shapes[foot].n_points > 1:
            end_m = frames[leg.links[leg.n_links - 1]].position_m
        cdef Vec along_m = sub(end_m, frames[leg.links[0]].position_m), arm_m
        cdef double length_m = norm(along_m), lever_m = 0
        cdef int link
        for link in leg.links[:leg.n_links if length_m else 0]:
            arm_m = sub(end_m, frames[link].position_m)
            lever_m = max(lever_m, fabs(dot(frames[link].axis, cross(arm_m, along_m))) / length_m)
        cdef double stretch_rad = (length_m - self.lengths_m[foot]) / max(lever_m, STRAIGHT * self.kinematics.leg_m)
        cdef double change = self.estimator.period_s / STUCK_S - stretch_rad / SLIP_RAD
        self.lengths_m[foot], self.propped[foot] = length_m, clamp(self.propped[foot] + change, -1, 1)
        return lever_m / self.kinematics.leg_m

    cdef double friction(self, int foot) noexcept:
        """The chain's own counts too, since the loads leave it out of a joint that is stuck."""
        cdef double greatest = self.frictions[foot]
        cdef int link
        for link in self.loads.legs[foot].links[:self.loads.legs[foot].n_links]:
            greatest = max(greatest, FRICTION_MARGIN * self.loads.masses[link].friction_nm / self.unit_nm)
        return greatest

    cdef double strain(self, int foot) noexcept:
        """The greatest torque in the leg that neither its own weight and motion explain, nor a joint's stop."""
        cdef double angle_rad, now, greatest = 0
        cdef Mass* mass
        cdef int i, link
        for i in range(self.loads.legs[foot].n_links):
            link = self.loads.legs[foot].links[i]
            mass, now = &self.loads.masses[link], self.loads.from_ground_nm[link] / self.unit_nm
            angle_rad = self.estimator.state.joints(0)[self.kinematics.hinges[link].joint].pos_rad
            if not mass.low_rad + AT_STOP_RAD < angle_rad < mass.high_rad - AT_STOP_RAD:
                now = 0
            greatest = max(greatest, fabs(self.mean(&self.strains[link, 0], clamp(now, LEAST, MOST))))
        return greatest

    cdef double mean(self, double* values, double newest) noexcept:
        cdef Py_ssize_t n = self.weights.shape[0], i
        cdef double total = 0
        for i in range(n):
            values[i] = values[i + 1] if i + 1 < n else newest
            total += values[i]
        return total / n
