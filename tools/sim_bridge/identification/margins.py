"""How far a fit may be off: by chance, and by errors that no amount of data removes."""

import numpy as np

from gaitd.sim_bridge.identification import equations as eq
from gaitd.sim_bridge.identification.prior import Prior
from gaitd.sim_bridge.identification.rigid_body import TORSO
from gaitd.sim_bridge.identification.samples import Samples
from gaitd.sim_bridge.identification.values import Values
from gaitd.sim_bridge.world.readout import Floats

SIGMAS, REPEATED_SIGMAS = 3.0, 2.0
CLUSTER_S = 1.0  # errors that are further apart count as independent
# A robot that is twice as strong, as heavy and as sticky moves almost alike. Only its links' own weight and inertia
# tell them apart, and those show far better while it hangs than while it walks.
SCALE_ERRORS = (0.01, 0.12)
UNMODELLED = 1.0  # is added to those if the fit explains nothing. Play in a joint makes its link seem heavier
PLAY_RAD = 0.002  # that any joint may have, and no error show it
LINK_ERROR = 0.005  # of the inertia of what a joint turns
WEIGHT_ERROR = 0.01  # of the robot's, as from an accelerometer's bias
CENTRE_ERRORS = (0.002, 0.002, 0.01)  # of the whole robot's centre, in its heights. Only swaying shows how high it is
TIMING_ERROR_S = 0.001  # since a sample shows the ripple of a stepped target at one phase only
SKEW_S = 0.0002  # of one joint's timing against the rest


def margins(equations: eq.Equations, samples: Samples, prior: Prior, unknowns: Floats, found: Values) -> Values:
    """Either way from `found`, which the unknowns gave."""
    joints, n_joints = eq.split(unknowns)[0], len(found.strength)
    doubts = _doubts(equations, samples, prior, unknowns)
    doubts[:, 0] = doubts[:, :n_joints].mean(axis=1)
    mass, moment = doubts[:, -eq.N_BODY], doubts[:, 1 - eq.N_BODY :][:, :3]
    moment[:] = (moment - np.outer(mass, found.centre_m)) / found.torso_kg
    off, body_off = eq.split(np.linalg.norm(doubts, axis=0))
    links_kg_m2 = samples.mass.mean(axis=0).diagonal()[TORSO:]
    damping = joints[eq.DAMPING] + joints[eq.STRENGTH] * samples.kd.mean(axis=0)
    return Values(
        delay_s=float(off[eq.DELAY, 0] + TIMING_ERROR_S),
        armature=np.linalg.norm([off[eq.ARMATURE], LINK_ERROR * links_kg_m2, TIMING_ERROR_S * damping], axis=0),
        damping=np.hypot(off[eq.DAMPING], SKEW_S * samples.kp.mean(axis=0)),
        friction_loss=off[eq.FRICTION],
        strength=off[eq.STRENGTH],
        torso_kg=float(np.hypot(body_off[0], WEIGHT_ERROR * prior.robot_kg)),
        centre_m=np.hypot(body_off[1:4], np.multiply(CENTRE_ERRORS, prior.height_m * prior.robot_kg / found.torso_kg)),
    )


def _doubts(equations: eq.Equations, samples: Samples, prior: Prior, unknowns: Floats) -> Floats:
    """Each row is an independent way in which the unknowns may be off."""
    joints, jacobian = eq.split(unknowns)[0], np.empty((*samples.rigid.shape, len(unknowns)))
    equations.jacobian(unknowns, jacobian)
    parts = [jacobian[alike].reshape(-1, len(unknowns)) for alike in (samples.hanging, ~samples.hanging)]
    informations = [part.T @ part for part in parts]
    inverse = prior.covariance(informations[0] + informations[1])

    def shifts(residuals: Floats, starts: list[int]) -> Floats:
        moved: Floats = np.add.reduceat(np.einsum("sc,scu->su", residuals, jacobian), starts) @ inverse
        return moved

    # Chance shows in how the stretches of data disagree, since their errors are neither white nor known.
    clusters = np.flatnonzero(np.diff(samples.rows * samples.period_s // CLUSTER_S, prepend=-1)).tolist()
    rows = [SIGMAS * shifts(equations.residuals(unknowns), clusters), SIGMAS * prior.rows @ inverse]
    # What every stride repeats does not show there.
    rows.append(REPEATED_SIGMAS * parts[1] @ inverse)
    friction = np.pad(joints[eq.FRICTION] * (samples.creeping - samples.sliding), ((0, 0), (TORSO, 0)))
    rows.append(shifts(equations.weighed(friction), [0]))
    rows.append(shifts(equations.weighed(PLAY_RAD * samples.play), [0]))
    errors = np.add(SCALE_ERRORS, UNMODELLED * np.array(equations.unexplained))
    for information, error in zip(informations, errors, strict=True):
        alone, strength = prior.covariance(information), np.zeros_like(unknowns)
        eq.split(strength)[0][eq.STRENGTH] = eq.split(alone.diagonal())[0][eq.STRENGTH] ** -2  # of the best known
        larger = alone @ strength
        rows.append(error * (strength @ unknowns) / (strength @ larger) * larger @ information @ inverse)
    return np.vstack(rows)
