"""Change a joint's gains without changing its torque."""

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.state import JointCommand

Floats = NDArray[np.float64]


def steady_targets_rad(
    sent: JointCommand, measured_rad: Floats, kp: Floats, is_servo: NDArray[np.bool_], bearing: bool = True
) -> Floats:
    """The targets that keep each torque under `kp`, if the joints are `bearing` a load. A servo keeps its target.

    With power off, the gains sent were zero, so this is the measured pose.
    """
    kept = np.where(is_servo, sent.powered, bearing * sent.kp / kp)
    targets_rad: Floats = measured_rad + kept * (sent.pos_rad - measured_rad)
    return targets_rad
