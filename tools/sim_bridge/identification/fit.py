"""Find the values that best explain the samples, by MuJoCo's bounded least squares."""

from typing import NamedTuple

import numpy as np
from mujoco import minimize

from gaitd.sim_bridge.identification import equations as eq
from gaitd.sim_bridge.identification.margins import margins
from gaitd.sim_bridge.identification.prior import Prior
from gaitd.sim_bridge.identification.samples import MAX_DELAY_S, Samples
from gaitd.sim_bridge.identification.trace import GRAVITY_M_S2
from gaitd.sim_bridge.identification.values import Values
from gaitd.sim_bridge.world.readout import Floats

ROUNDS, STEPS = 5, 2  # the weights depend on the values, so each round weighs the equations anew
FIRST_DELAYS_S = np.arange(0, MAX_DELAY_S, 0.01)


class Fit(NamedTuple):
    values: Values
    margins: Values


def fit(samples: Samples, prior: Prior, before: Values) -> Fit:
    def weighed(about: Floats) -> eq.Equations:
        return eq.Equations(samples, about, prior.max_torque_nm, prior.robot_kg * GRAVITY_M_S2)

    guesses = np.tile(prior.start, (len(FIRST_DELAYS_S), 1))
    guesses[:, : len(before.strength)] = FIRST_DELAYS_S[:, None]
    equations = weighed(guesses[len(guesses) // 4])
    unknowns = guesses[np.argmin([np.sum(equations.residuals(guess) ** 2) for guess in guesses])]
    for _ in range(ROUNDS):
        equations = weighed(unknowns)
        unknowns = _improved(unknowns, equations, samples, prior)
    joints, body = eq.split(unknowns)
    values = Values(
        delay_s=max(float(joints[eq.DELAY].mean()), 0.0),
        armature=joints[eq.ARMATURE],
        damping=joints[eq.DAMPING],
        friction_loss=joints[eq.FRICTION],
        strength=joints[eq.STRENGTH],
        torso_kg=float(before.torso_kg + body[0]),
        centre_m=(before.torso_kg * before.centre_m + body[1:4]) / (before.torso_kg + body[0]),
    )
    return Fit(values, margins(equations, samples, prior, unknowns, values))


def _improved(unknowns: Floats, equations: eq.Equations, samples: Samples, prior: Prior) -> Floats:
    jacobian = np.vstack([np.empty((samples.rigid.size, len(unknowns))), prior.rows])

    def residuals(column: Floats) -> Floats:
        guess = column[:, 0]
        return np.concatenate([equations.residuals(guess).ravel(), prior.rows @ (guess - prior.start)])[:, None]

    def derivatives(column: Floats, _: Floats) -> Floats:
        equations.jacobian(column[:, 0], jacobian[: samples.rigid.size].reshape(*samples.rigid.shape, -1))
        return jacobian

    bounds = prior.low, prior.high
    found, _ = minimize.least_squares(
        unknowns, residuals, bounds, derivatives, x_scale=prior.widths, max_iter=STEPS, verbose=0
    )
    return np.asarray(found, np.float64)
