"""How the body lies or stands, which decides where a skill may start and when a held pose may take over."""

import math

from gaitd.kernels.control.state import RobotState
from gaitd.kernels.estimation.estimate import Estimate
from gaitd.policies.moves import Posture
from gaitd.policies.skills.keyframes import attitude_rad

UPSIDE_DOWN_RAD = 2.4
AT_REST_RAD_S = 0.5
LEAST_SHARE = 0.3  # of the load, on each of two feet
PLANTED_M_S = 0.3
PLANTED_RAD_S = 1.0


class Body:
    def __init__(self, state: RobotState, estimate: Estimate | None, max_tilt_rad: float) -> None:
        self._state, self._estimate, self._max_tilt_rad = state, estimate, max_tilt_rad

    @property
    def posture(self) -> Posture | None:
        pitch_rad, roll_rad = map(float, attitude_rad(self._state.quat_wxyz))
        tilt_rad = math.acos(math.cos(pitch_rad) * math.cos(roll_rad))
        if tilt_rad <= self._max_tilt_rad:
            return "standing"
        if tilt_rad > UPSIDE_DOWN_RAD:
            return None
        if abs(math.tan(roll_rad)) > abs(math.sin(pitch_rad)):
            return "right_side" if roll_rad > 0 else "left_side"
        return "face_down" if pitch_rad > 0 else "face_up"

    @property
    def at_rest(self) -> bool:
        return math.hypot(*self._state.gyro_body_rad_s) < AT_REST_RAD_S

    @property
    def planted(self) -> bool:
        """Whether a biped is slow, and in double support. Any other robot can be taken over at any moment."""
        estimate = self._estimate
        if estimate is None or estimate.n_feet != 2:
            return True
        return bool(
            estimate.foot_load.min() > LEAST_SHARE * max(estimate.foot_load.sum(), 0.5)
            and math.hypot(*estimate.velocity_body_m_s[:2]) < PLANTED_M_S
            and math.hypot(*self._state.gyro_body_rad_s[:2]) < PLANTED_RAD_S
        )
