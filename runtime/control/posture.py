"""How the body lies or stands, which decides where a skill may start and when a held pose may take over."""

import math

from gaitd.kernels.control.state import RobotState
from gaitd.kernels.estimation.estimate import Estimate
from gaitd.policies.moves import Posture
from gaitd.policies.skills.keyframes import Floats, attitude_rad
from gaitd.policies.skills.pitching import Pitching
from gaitd.runtime.robot import Robot

SITTING_RAD = 0.9  # of both shins, from hanging down toward pointing ahead
UPSIDE_DOWN_RAD = 2.4
AT_REST_RAD_S = 0.5
LEAST_SHARE = 0.2  # of the load, on each of two feet
PLANTED_M_S = 0.3
TOPPLING_RAD, TOPPLING_M_S = 0.18, 0.45


def posture_of(quat_wxyz: Floats, max_tilt_rad: float) -> Posture | None:
    pitch_rad, roll_rad = map(float, attitude_rad(quat_wxyz))
    if _tilt_rad(quat_wxyz) <= max_tilt_rad:
        return "standing"
    if _tilt_rad(quat_wxyz) > UPSIDE_DOWN_RAD:
        return None
    if abs(math.tan(roll_rad)) > abs(math.sin(pitch_rad)):
        return "right_side" if roll_rad > 0 else "left_side"
    return "face_down" if pitch_rad > 0 else "face_up"


def _tilt_rad(quat_wxyz: Floats) -> float:
    return 2 * math.asin(min(math.hypot(*quat_wxyz[1:3]), 1))


class Body:
    def __init__(self, state: RobotState, estimate: Estimate | None, robot: Robot, gets_up: bool) -> None:
        """Only a robot that `gets_up` is ever taken to sit. Another may well be started from a chair."""
        self._state, self._estimate, self._max_tilt_rad = state, estimate, robot.safety.max_tilt_rad
        legs = Pitching(robot.chain if gets_up else None, robot.joints)
        self._shins = legs.soles - legs.ankles

    @property
    def posture(self) -> Posture | None:
        """None if it is upside down, or sits with its legs out. Stretching them would throw it onto its back."""
        posture = posture_of(self._state.quat_wxyz, self._max_tilt_rad)
        shins_rad = attitude_rad(self._state.quat_wxyz)[0] + self._shins @ self._state.joint_pos_rad
        sits = posture in ("standing", "face_down") and len(shins_rad) and shins_rad.max() < -SITTING_RAD
        return None if sits else posture

    @property
    def at_rest(self) -> bool:
        return math.hypot(*self._state.gyro_body_rad_s) < AT_REST_RAD_S

    def planted(self, most_m_s: float = PLANTED_M_S) -> bool:
        """Whether a biped is slow, and in double support. Any other robot can be taken over at any moment."""
        estimate = self._estimate
        if estimate is None or estimate.n_feet != 2:
            return True
        shared = estimate.foot_load.min() > LEAST_SHARE * max(estimate.foot_load.sum(), 0.5)
        return bool(shared and self._speed_m_s < most_m_s)

    @property
    def topples(self) -> bool:
        """From a held pose: it leans or moves too much to rock back onto both feet."""
        return _tilt_rad(self._state.quat_wxyz) > TOPPLING_RAD or self._speed_m_s > TOPPLING_M_S

    @property
    def _speed_m_s(self) -> float:
        return 0.0 if self._estimate is None else math.hypot(*self._estimate.velocity_body_m_s[:2])
