"""The `[hexapod]` table of a robot file."""

from gaitd.kernels.body import Section


class Hexapod(Section, frozen=True, kw_only=True):
    """Leg geometry, for inverse kinematics."""
