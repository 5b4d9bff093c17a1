"""Calm a biped that rocks from foot to foot. On stiff legs, it would go on for seconds."""

import numpy as np

from gaitd.kernels.control.state import JointCommand, RobotState
from gaitd.policies.skills.pitching import Pitching
from gaitd.runtime.robot import Robot

KNEE_RAD_PER_M_S = 0.5
MOST_M_S = 0.4
SMOOTH_S = 0.05  # a time constant
FRESH_S = 0.05


class RockingDamper:
    """It straightens the leg that the body moves toward, and bends the other. It needs a chain with two feet."""

    def __init__(self, robot: Robot, period_s: float, state: RobotState) -> None:
        self._state, self._share, self.left_m_s = state, period_s / (period_s + SMOOTH_S), np.zeros(1)
        legs = Pitching(robot.chain, robot.joints)
        bends = np.sign(legs.knees) - np.sign(legs.hips + legs.ankles) / 2
        self._per_m_s = -KNEE_RAD_PER_M_S * legs.sides @ bends

    def correct(self, command: JointCommand) -> None:
        state = self._state
        left_m_s = state.velocity_body_m_s[1] if state.velocity_age_s <= FRESH_S else 0.0
        self.left_m_s += self._share * (np.clip(left_m_s, -MOST_M_S, MOST_M_S) - self.left_m_s)
        command.pos_rad += self._per_m_s * self.left_m_s
