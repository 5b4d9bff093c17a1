"""Calm a biped that rocks from foot to foot. On stiff legs, it would go on for seconds."""

import numpy as np

from gaitd.kernels.control.state import JointCommand, RobotState
from gaitd.runtime.robot import Robot

KNEE_RAD_PER_M_S = 0.5
MOST_M_S = 0.4
SMOOTH_S = 0.05  # a time constant
FRESH_S = 0.05


class RockingDamper:
    """It straightens the leg that the body moves toward, and bends the other. It needs a chain with two feet."""

    def __init__(self, robot: Robot, period_s: float, state: RobotState) -> None:
        self._state, self._share, self.left_m_s = state, period_s / (period_s + SMOOTH_S), np.zeros(1)
        self._per_m_s, chain = np.zeros(len(robot.joints)), robot.chain
        for foot in chain.feet if chain and len(chain.feet) == 2 else ():
            assert chain
            links = [link for link in map(chain.links.__getitem__, chain.path_to(foot.link)) if abs(link.axis[1]) > 0.9]
            for link, bend in zip(links[-3:], (-0.5, 1, -0.5), strict=False) if len(links) >= 3 else ():
                toward = np.sign(link.anchor_m[1] * link.axis[1] * link.ratio)  # hip, knee and ankle
                self._per_m_s[list(robot.joints).index(link.joint)] = -KNEE_RAD_PER_M_S * bend * toward

    def correct(self, command: JointCommand) -> None:
        state = self._state
        left_m_s = state.velocity_body_m_s[1] if state.velocity_age_s <= FRESH_S else 0.0
        self.left_m_s += self._share * (np.clip(left_m_s, -MOST_M_S, MOST_M_S) - self.left_m_s)
        command.pos_rad += self._per_m_s * self.left_m_s
