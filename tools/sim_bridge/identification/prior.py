"""What is believed before any data: loosely, that the model is right, and that the joints are like each other."""

import mujoco
import numpy as np

from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.identification import equations as eq
from gaitd.sim_bridge.identification.samples import MAX_DELAY_S
from gaitd.sim_bridge.identification.values import values_of
from gaitd.sim_bridge.world.readout import Floats, Readout

STRENGTHS = (0.1, 10.0)
DELAY_SPREAD_S, STRENGTH_SPREAD = 0.0005, 0.1  # among the joints. One that the data says little of follows the rest
EARLIEST_S = -0.002  # so that a robot with no delay is not on the bound
LIGHTEST = 0.2  # of the torso's mass in the model


class Prior:
    """`rows` times the unknowns' distance from `start` are residuals. `widths` are standard deviations."""

    def __init__(self, robot: Robot, model: mujoco.MjModel, height_m: float) -> None:
        own, ones = values_of(model), np.ones(len(robot.joints))
        kp, kd, self.max_torque_nm = np.transpose([(j.kp, j.kd, j.max_torque_nm) for j in robot.joints.values()])
        self.robot_kg, self.height_m = float(model.body_subtreemass[Readout(model).torso_id]), height_m
        starts_and_widths = {
            eq.DELAY: (own.delay_s * ones, MAX_DELAY_S * ones),
            eq.STRENGTH: (own.strength, 2 * ones),
            eq.ARMATURE: (own.armature, own.armature + 1e-3 * kp),
            eq.DAMPING: (own.damping, own.damping + kd + 0.02 * kp),
            eq.FRICTION: (own.friction_loss, own.friction_loss + 0.05 * self.max_torque_nm),
            eq.OFFSET: (0 * ones, 0.005 * self.max_torque_nm),
        }
        starts, widths = np.hstack([starts_and_widths[kind] for kind in range(eq.N_KINDS)])
        payload = 0.3 * self.robot_kg * np.repeat([1, height_m / 4, (height_m / 4) ** 2], [1, 3, 3])
        self.start = np.pad(starts, (0, eq.N_BODY))
        self.widths = np.concatenate([widths, payload, np.ones(eq.N_BODY - eq.N_PAYLOAD)])
        apart, kinds = np.eye(len(ones)) - 1 / len(ones), np.eye(eq.N_KINDS)
        ties = [np.kron(kinds[eq.DELAY], apart) / DELAY_SPREAD_S, np.kron(kinds[eq.STRENGTH], apart) / STRENGTH_SPREAD]
        self.rows = np.vstack([np.diag(1 / self.widths), np.pad(np.vstack(ties), ((0, 0), (0, eq.N_BODY)))])
        self.low, self.high = self.start - 10 * self.widths, self.start + 10 * self.widths
        (low, body_low), high = eq.split(self.low), eq.split(self.high)[0]
        low[eq.DELAY], high[eq.DELAY] = EARLIEST_S, MAX_DELAY_S
        low[eq.STRENGTH], high[eq.STRENGTH] = STRENGTHS
        low[eq.ARMATURE : eq.OFFSET], body_low[0] = 0, (LIGHTEST - 1) * own.torso_kg

    def covariance(self, information: Floats) -> Floats:
        """Of the unknowns, given data that holds this much."""
        scales = np.outer(self.widths, self.widths)
        covariance: Floats = np.linalg.inv((information + self.rows.T @ self.rows) * scales) * scales
        return covariance
