"""Compile a frame on one of the robot's links, for the kernels that follow the hinges out to it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.observation import HINGE
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import match_name
from gaitd.policies.manifest import Site


def compile_site(site: Site, joints: Sequence[str], where: str) -> tuple[NDArray[np.void], tuple[float, ...]]:
    """Its hinges, and its position followed by its quaternion."""
    if any(abs(math.hypot(*unit) - 1) > 0.001 for unit in (site.quat_wxyz, *(h.axis for h in site.hinges))):
        raise InputError(f"{where}: quat_wxyz and each axis must have a length of 1. Correct them.")
    hinges = [(joints.index(match_name(h.joint, joints, "joint", where)), h.axis, h.anchor_m) for h in site.hinges]
    return np.array(hinges, HINGE), site.position_m + site.quat_wxyz
