"""What is left of the samples' equations for a guess at the unknowns, weighed by how much each can be trusted.

The forces of the floor and of the gantry are not known. They count as very large noise, along the directions in which
they can act, so that only the rest of each equation is used.
"""

import numpy as np

from gaitd.sim_bridge.identification.rigid_body import TORSO
from gaitd.sim_bridge.identification.samples import SLIDING_RAD_S, Samples
from gaitd.sim_bridge.world.readout import Floats

# The unknowns are a row for each of these, with a column for each joint, and then the body's.
DELAY, STRENGTH, ARMATURE, DAMPING, FRICTION, OFFSET = range(N_KINDS := 6)
N_PAYLOAD, N_BODY = 7, 11  # mass, moment and inertia, and then the IMU's filters
SUPPORT = 10.0  # in the robot's weights
TORQUE_ERROR, LOAD_ERROR = 0.001, 0.02  # of a motor's rating, and of its torque
SATURATED = 0.7  # of its rating, as a mean over a window
MOSTLY_STUCK = 0.6  # of a window
JITTER_S = 0.001  # of the delay, from tick to tick
# Every stride repeats the last one's errors, so any length of walking counts as no more than this many samples.
WALKS_WORTH = 100
OUTLIER = 3.0  # a sample whose squared error is this many times the usual counts half


def split(unknowns: Floats) -> tuple[Floats, Floats]:
    return unknowns[:-N_BODY].reshape(N_KINDS, -1), unknowns[-N_BODY:]


class Equations:
    """Weighed for the guess `about`.

    Noise in a measured motion would bias whatever multiplies it. So the unknowns act on the likeliest true motion,
    given that guess, as in the Gauss-Helmert model.
    """

    def __init__(self, samples: Samples, about: Floats, max_torque_nm: Floats, weight_n: float) -> None:
        self._samples, self._joints, self._off_nm = samples, samples.joints, np.zeros_like(samples.kp)
        self._sliding = samples.sliding
        self._rest, self._payload = samples.rigid, samples.payload()
        own, (count, size) = split(about)[0], samples.rigid.shape
        errors, (asked_nm, rate_nm_s), joints = self._errors(about), self._asked_nm(own), np.arange(TORSO, size)

        unknown = samples.spoilt | (samples.stuck > MOSTLY_STUCK) | (np.abs(asked_nm) > SATURATED * max_torque_nm)
        torque_variance = (TORQUE_ERROR * max_torque_nm) ** 2 + (LOAD_ERROR * own[STRENGTH] * asked_nm) ** 2
        torque_variance += (own[FRICTION] * samples.stuck) ** 2
        torque_variance += (JITTER_S * own[STRENGTH] * rate_nm_s) ** 2
        torque_variance += unknown * (SUPPORT * max_torque_nm) ** 2
        # How the noise in position, speed and acceleration enters each equation.
        entries = np.zeros((count, size, 3, size - TORSO))
        entries[:, :, 2] = samples.mass[..., TORSO:]
        flipping = samples.stuck / SLIDING_RAD_S  # how `sliding` changes with the speed
        damping = own[STRENGTH] * samples.kd + own[DAMPING] + own[FRICTION] * flipping
        gains = own[STRENGTH] * samples.kp, damping, own[ARMATURE]
        for kind, gain in enumerate(gains):
            entries[:, joints, kind, joints - TORSO] += gain
        shared = (samples.noise_rad**2 * samples.noise_share @ entries).reshape(count, size, -1)
        of_imu = samples.mass[..., :TORSO] * samples.imu_noise[:, None]
        covariance = shared @ entries.reshape(count, size, -1).swapaxes(1, 2) + of_imu @ of_imu.swapaxes(1, 2)
        covariance += (SUPPORT * weight_n) ** 2 * samples.support
        covariance[:, joints, joints] += torque_variance
        self._whitening = np.linalg.inv(np.linalg.cholesky(covariance))

        # Share each error out among its likely causes, and take those out of the measurements.
        whitened = self._whitening @ errors[..., None]
        blame = whitened.swapaxes(1, 2) @ self._whitening
        self._joints = samples.joints - (blame @ shared).reshape(count, 3, -1).swapaxes(0, 1)
        self._sliding = samples.sliding + flipping * (self._joints[1] - samples.joints[1])
        self._off_nm = torque_variance * blame[:, 0, TORSO:] / own[STRENGTH]
        imu_off = samples.imu_noise * (blame @ of_imu)[:, 0]
        self._payload = samples.payload(imu_off)
        self._rest = self._rest + errors - self._errors(about)

        squares = np.sum(whitened[..., 0] ** 2, axis=1) / np.maximum(np.sum(~unknown, axis=1), 1)
        self.unexplained = []  # the share of the errors that is more than expected: hanging, and walking
        for alike, worth in ((samples.hanging, np.inf), (~samples.hanging, WALKS_WORTH)):
            usual = max(float(np.median(squares[alike])), 0.1) if alike.any() else 1.0
            self.unexplained.append(max(1 - 1 / usual, 0))
            variance = (usual + squares[alike] / OUTLIER) * (1 + alike.sum() / worth)
            self._whitening[alike] /= np.sqrt(variance)[:, None, None]

    def residuals(self, unknowns: Floats) -> Floats:
        """By sample and coordinate."""
        return self.weighed(self._errors(unknowns))

    def weighed(self, errors: Floats) -> Floats:
        weighed: Floats = (self._whitening @ errors[..., None])[..., 0]
        return weighed

    def jacobian(self, unknowns: Floats, out: Floats) -> None:
        """By sample, coordinate and unknown."""
        samples, own, whitening = self._samples, split(unknowns)[0], self._whitening
        asked_nm, rate_nm_s = self._asked_nm(own)
        columns = -own[STRENGTH] * rate_nm_s, -asked_nm, self._joints[2], self._joints[1], self._sliding
        for kind, column in enumerate((*columns, np.ones_like(asked_nm))):
            np.multiply(whitening[..., TORSO:], column[:, None], out[..., kind * own.shape[1] :][..., : own.shape[1]])
        out[..., -N_BODY:] = np.concatenate([whitening[..., :TORSO] @ self._payload, whitening @ samples.imu_lag], 2)

    def _asked_nm(self, own: Floats) -> tuple[Floats, Floats]:
        """What the motors were asked for, and how it changes with their delay."""
        samples, (pos_rad, vel_rad_s, _) = self._samples, self._joints
        target_rad, rate_rad_s = samples.target_rad(own[DELAY])
        return samples.kp * (target_rad - pos_rad) - samples.kd * vel_rad_s + self._off_nm, samples.kp * rate_rad_s

    def _errors(self, unknowns: Floats) -> Floats:
        samples, (own, body), (_, vel_rad_s, acc_rad_s2) = self._samples, split(unknowns), self._joints
        errors: Floats = self._rest + samples.imu_lag @ body[N_PAYLOAD:]
        errors[:, :TORSO] += self._payload @ body[:N_PAYLOAD]
        errors[:, TORSO:] += own[ARMATURE] * acc_rad_s2 + own[DAMPING] * vel_rad_s + own[FRICTION] * self._sliding
        errors[:, TORSO:] += own[OFFSET] - own[STRENGTH] * self._asked_nm(own)[0]
        return errors
