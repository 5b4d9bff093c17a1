"""Take a robot to a pose on the floor, braking ahead of it. This runs in the client, on streamed poses or odometry."""

import cmath
import math
from collections.abc import Sequence

from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.policies.manifest import Range
from gaitd.runtime.control.floor_geometry import Pose, braking_speed, within, wrapped
from gaitd.runtime.control.walk_checks import IN_PLACE_SHARE
from gaitd.runtime.protocol.messages import Request, Status
from gaitd.runtime.robot import Motion

MAX_DISTANCE_M = 100.0
ARRIVED_M, ARRIVED_RAD = 0.04, math.radians(4)
ON_SPOT_M, ON_SPOT_RAD = 0.01, math.radians(1.5)  # while still stepping, with the sway averaged out
SWAY_S = 0.5
# A gait changes speed over a stride or so, whatever it is told, and slow gaits have slow strides.
STRIDE_M, RESPONSE_S = 0.25, (0.9, 1.8)
FACE_GOAL_S = 1.5  # further than this much walking from the goal, the robot faces where it is going
TRIM_WITHIN_M, TRIM_WITHIN_RAD = 0.12, 0.2
TRIM_SHARE = 0.2  # of the offset, in each response time. More would overshoot.
STILL_M, STILL_S, MAX_SETTLE_S = 0.008, 1.0, 5.0  # a body may still be shifting back over its feet once it stands
MAX_STOPS = 5
AIM_OFF_SHARE = 0.5  # of the miss. All of it would step too far past the goal.
STALL_S = 20.0
PROGRESS_M, PROGRESS_RAD = 0.02, 0.05
MAX_LOST_M = 1.0  # beyond the nearest so far: the streamed heading is wrong, or the robot was carried off


class Approach:
    """Call `steer` with each new position and send what it returns, until `arrived`. It has no clock and no I/O.

    The robot does its walking in place on the spot, under this control, so that the stop itself is short. If the
    stop still leaves it off the goal, it goes again, aiming off against that drift.
    """

    def __init__(self, goal: Pose, velocity_ranges: Sequence[Range], motion: Motion) -> None:
        if not all(map(math.isfinite, goal)) or abs(goal.yaw_rad) > math.tau + 0.01:
            raise InputError(f"cannot go to {tuple(goal)}. Give x and y in metres, and yaw in radians up to 2 pi.")
        self.goal = goal
        self.arrived = False
        self.stops = self._recoveries = 0
        self._ranges, self._motion = velocity_ranges, motion
        top_m_s = velocity_ranges[0][1]
        self._response_s = min(max(STRIDE_M / top_m_s if top_m_s else 0, RESPONSE_S[0]), RESPONSE_S[1])
        self._aim_m, self._aim_rad = goal.place_m, goal.yaw_rad
        self._last_s: float | None = None
        self._resting_m = goal.place_m
        self._stalled_s = self._still_s = self._standing_s = 0.0
        self._begin_walk()

    def steer(self, time_s: float, pose: Pose, status: Status) -> Request | None:
        """A RunError says why the goal cannot be reached. The caller then stops the robot."""
        if status.fault:
            raise RunError(f"stopped short of the goal by a fault: {status.fault}")
        if status.mode == "PlayDead":
            raise RunError("the robot is in PlayDead. Send stand first")
        if not (distance_m := abs(self.goal.place_m - pose.place_m)) <= MAX_DISTANCE_M:
            raise RunError(f"the goal is {distance_m:.0f} m away, and the limit is {MAX_DISTANCE_M:.0f}. Use metres")
        elapsed_s = 0.0 if self._last_s is None else min(time_s - self._last_s, SWAY_S)
        standing = status.mode == "Standing" and status.transition in (None, "frozen")
        self.arrived = self._last_s is None and standing and self._is_at_goal(pose)
        self._last_s = time_s
        self._stalled_s += elapsed_s
        if self._stalled_s > STALL_S:
            raise RunError(f"no closer to the goal for {STALL_S:.0f} s. Check the robot's way and any streamed pose")
        if status.recovering and not self._walking and self._recoveries < MAX_STOPS:
            # It steps by itself to get steady, and would wander. That is no drift of the stop's, to aim off against.
            self._recoveries, self.stops = self._recoveries + 1, self.stops - 1
            self._begin_walk()
        if self._walking and not self.arrived:
            return self._walk(pose, elapsed_s)
        if not standing or abs(pose.place_m - self._resting_m) > STILL_M:
            self._resting_m, self._still_s = pose.place_m, 0.0
        self._still_s += elapsed_s
        self._standing_s = self._standing_s + elapsed_s if standing else 0.0
        if standing and (self._still_s >= STILL_S or self._standing_s >= MAX_SETTLE_S):
            self._judge(pose)
        return None

    def _begin_walk(self) -> None:
        self._walking = True
        self._mean_off_m, self._mean_off_rad = complex(TRIM_WITHIN_M), TRIM_WITHIN_RAD
        self._trim_m_s, self._trim_rad_s = 0j, 0.0
        self._nearest_m = self._nearest_rad = math.inf
        self._stalled_s = self._holding_s = self._still_s = self._standing_s = 0.0

    def _walk(self, pose: Pose, elapsed_s: float) -> Request:
        off_m = (self._aim_m - pose.place_m) * cmath.rect(1, -pose.yaw_rad)  # forward + left * 1j
        off_rad = wrapped(self._aim_rad - pose.yaw_rad)
        self._note_progress(abs(off_m), abs(off_rad))
        self._mean_off_m += (off_m - self._mean_off_m) * elapsed_s / SWAY_S
        self._mean_off_rad += (off_rad - self._mean_off_rad) * elapsed_s / SWAY_S
        holding = abs(self._mean_off_m) < 2 * ARRIVED_M and abs(self._mean_off_rad) < 2 * ARRIVED_RAD
        self._holding_s = self._holding_s + elapsed_s if holding else 0.0
        on_spot = abs(self._mean_off_m) < ON_SPOT_M and abs(self._mean_off_rad) < ON_SPOT_RAD
        if on_spot and self._holding_s > self._motion.walk_in_place_s:
            self._walking, self._stalled_s = False, 0.0
            self.stops += 1
            return Request("stop")

        # Networks creep, or ignore small commands. The trim grows until that no longer keeps the robot off the spot.
        growth = TRIM_SHARE * elapsed_s / self._response_s**2
        if abs(self._mean_off_m) < TRIM_WITHIN_M:
            self._trim_m_s += growth * off_m
        if abs(self._mean_off_rad) < TRIM_WITHIN_RAD:
            self._trim_rad_s += growth * off_rad
        trims = (self._trim_m_s.real, self._trim_m_s.imag, self._trim_rad_s)
        command = []
        for wanted, trim, (low, high) in zip(self._pursue(off_m, off_rad), trims, self._ranges, strict=True):
            # The daemon counts so slow a walk as walking in place. A gait that creeps faster must do without.
            crawls = holding and self._motion.walk_in_place_s and IN_PLACE_SHARE * low <= trim <= IN_PLACE_SHARE * high
            share = IN_PLACE_SHARE if crawls else 1.0
            command.append(min(max(wanted + trim, share * low), share * high))
        return Request("walk", (command[0], command[1], command[2]))

    def _pursue(self, off_m: complex, off_rad: float) -> tuple[float, float, float]:
        """Straight at the goal, as fast as the robot can still brake from."""
        forward_m_s2, left_m_s2, yaw_rad_s2 = self._motion.acceleration
        speed_m_s = braking_speed(abs(off_m), min(forward_m_s2, left_m_s2), self._response_s)
        velocity = within(cmath.rect(speed_m_s, cmath.phase(off_m)), self._ranges)
        top_m_s = self._ranges[0][1]
        facing = min(max(2 * abs(off_m) / (FACE_GOAL_S * top_m_s) - 1, 0), 1) if top_m_s else 0
        turn_rad = off_rad + facing * (cmath.phase(off_m) - off_rad)
        return velocity.real, velocity.imag, braking_speed(turn_rad, yaw_rad_s2, self._response_s)

    def _note_progress(self, off_m: float, off_rad: float) -> None:
        if off_m > self._nearest_m + MAX_LOST_M:
            raise RunError("the robot is moving away from the goal. Check any streamed heading's zero and sign")
        if off_m < self._nearest_m - PROGRESS_M:
            self._nearest_m, self._stalled_s = off_m, 0.0
        if off_rad < self._nearest_rad - PROGRESS_RAD:
            self._nearest_rad, self._stalled_s = off_rad, 0.0

    def _is_at_goal(self, pose: Pose) -> bool:
        off_m, off_rad = self.goal.place_m - pose.place_m, wrapped(self.goal.yaw_rad - pose.yaw_rad)
        return abs(off_m) <= ARRIVED_M and abs(off_rad) <= ARRIVED_RAD

    def _judge(self, pose: Pose) -> None:
        self.arrived = self._is_at_goal(pose)
        if self.arrived:
            return
        if self.stops >= MAX_STOPS:
            off_m = abs(self.goal.place_m - pose.place_m)
            raise RunError(f"still {off_m:.2f} m off the goal after {MAX_STOPS} stops: the gait drifts as it stops")
        self._aim_m += AIM_OFF_SHARE * (self.goal.place_m - pose.place_m)
        self._aim_rad += AIM_OFF_SHARE * wrapped(self.goal.yaw_rad - pose.yaw_rad)
        self._begin_walk()
