"""Turn footsteps into the velocities of a network that has a clock.

A mark moves along the steps, one for each half cycle of the clock, and waits for a robot that falls behind. The
command is the speed of the steps just ahead, plus whatever brings odometry back to the mark.
"""

import cmath
import itertools
import math

from gaitd.policies.manifest import Clock
from gaitd.policies.policy import Policy
from gaitd.runtime.control.floor_geometry import Pose, braking_speed, within
from gaitd.runtime.control.step_plan import CutShortError, StepPlan
from gaitd.runtime.control.walk_checks import IN_PLACE_SHARE
from gaitd.runtime.protocol.messages import NO_MOTION, Kick, Vector
from gaitd.runtime.robot import Motion

CORRECT_S = 0.7  # in which an offset from the mark would be closed
LAG_S = 0.35  # of a gait behind its command
BRAKING_STEPS = 12  # it looks no further ahead than this
WAITS_FROM = 0.6  # of a longest step behind the mark, which comes to a halt at twice that
CADENCE_S, SWAY_S = 0.5, 0.5  # over which each is averaged
STALL_S = 8.0  # for one step
TRIM_SHARE = 0.25  # of the offset, in each CORRECT_S. More would overshoot
NEAR_M, NEAR_RAD = 0.08, 0.15  # the rest of the way counts as walking in place
ON_SPOT_M, ON_SPOT_RAD = 0.01, math.radians(0.7)
ARRIVED_M, ARRIVED_RAD = 0.015, math.radians(1.5)  # by odometry, which has errors of its own
MAX_HOLD_S, SETTLE_S, MAX_STOPS = 6.0, 0.6, 3
AIM_OFF_SHARE = 0.7  # of the miss, some of which is chance


class Footsteps:
    def __init__(self, gait: Policy, clock: Clock, motion: Motion) -> None:
        self._gait, self._clock, self._motion = gait, clock, motion
        # The network may step at any rate that its clock allows, so a step must be possible at the fastest.
        self.fastest_hz = fastest_hz = 2 * (clock.frequency_hz + clock.max_frequency_offset_hz)
        self.reach = tuple((low / fastest_hz, high / fastest_hz) for low, high in gait.velocity_ranges)

    def refusal(self, step: Vector) -> str | None:
        names = (("forward", "m"), ("left", "m"), ("turn", "rad"))
        for (name, unit), value, (low, high) in zip(names, step, self.reach, strict=True):
            if not low - 1e-9 <= value <= high + 1e-9:
                return f"{name} {value:g} is beyond the policy's reach of {low:.3g} to {high:.3g} {unit} a step"
        return None

    def follow(self, plan: StepPlan, pose: Pose, elapsed_s: float) -> Vector:
        """While the first step is a footstep."""
        ahead = [
            (complex(*step[:2]), step[2])
            for step in itertools.takewhile(lambda step: not isinstance(step, Kick), plan.steps[:BRAKING_STEPS])
            if not isinstance(step, Kick)
        ]
        (step_m, step_rad), cadence_hz = ahead[0], self._cadence_hz(plan, elapsed_s)
        mark = plan.origin.moved(plan.progress * step_m, plan.progress * step_rad)
        off_m, off_rad = pose.way_to(mark)
        pace = self._pace(off_m * cmath.rect(1, -off_rad), off_rad, step_m, step_rad)

        window = 2 * LAG_S * cadence_hz  # steps, centred on where the robot will be when it responds
        mean_m, mean_rad, left_m, left_rad = 0j, 0.0, abs(off_m), abs(off_rad)
        for index, (each_m, each_rad) in enumerate(ahead):
            start, end = max(index - plan.progress, 0), index + 1 - plan.progress
            share = max(min(end, window) - start, 0) / window
            mean_m += share * each_m * cmath.rect(1, -each_rad / 2)  # the body turns as it goes
            mean_rad += share * each_rad
            left_m, left_rad = left_m + (end - start) * abs(each_m), left_rad + (end - start) * abs(each_rad)
        velocity_m_s = pace * cadence_hz * mean_m * cmath.rect(1, off_rad) + off_m / CORRECT_S
        yaw_rad_s = pace * cadence_hz * mean_rad + off_rad / CORRECT_S

        plan.progress += pace * cadence_hz * elapsed_s
        ends = len(ahead) == len(plan.steps)
        if plan.progress >= 1:
            plan.progress %= 1
            plan.next_step(plan.origin.moved(step_m, step_rad))
            plan.mean_off, plan.aim, plan.stops = (off_m.real, off_m.imag, off_rad), NO_MOTION, 0
        elif plan.elapsed_s > STALL_S:
            raise CutShortError(f"one step has taken {STALL_S:g} s, so something is in the way")
        return self._limited(velocity_m_s, yaw_rad_s, *((left_m, left_rad) if ends else (math.inf, math.inf)))

    def hold(self, plan: StepPlan, pose: Pose, elapsed_s: float) -> Vector | None:
        """After the last step: walk in place on the goal, as a stop must begin. None once it is time to stop."""
        off_m, off_rad = pose.way_to(plan.origin.moved(complex(*plan.aim[:2]), plan.aim[2]))
        plan.progress, offs = 0.0, (off_m.real, off_m.imag, off_rad)
        plan.mean_off = _sum(plan.mean_off, _sum(offs, plan.mean_off, -1), elapsed_s / SWAY_S)
        if _is_within(plan.mean_off, ON_SPOT_M, ON_SPOT_RAD) and plan.elapsed_s > self._motion.walk_in_place_s:
            return None
        if plan.elapsed_s > self._motion.walk_in_place_s + MAX_HOLD_S:
            return None
        near = _is_within(plan.mean_off, NEAR_M, NEAR_RAD)
        plan.trim = _sum(plan.trim, offs, near * TRIM_SHARE * elapsed_s / CORRECT_S**2)
        wanted = _sum(self._limited(off_m / CORRECT_S, off_rad / CORRECT_S, abs(off_m), abs(off_rad)), plan.trim)
        forward, left, yaw = (
            # The supervisor counts so slow a walk as walking in place. A gait that creeps faster must do without.
            _clipped(value, low, high, IN_PLACE_SHARE if near and low <= trim / IN_PLACE_SHARE <= high else 1)
            for value, trim, (low, high) in zip(wanted, plan.trim, self._gait.usual_ranges, strict=True)
        )
        return forward, left, yaw

    def has_arrived(self, plan: StepPlan, pose: Pose) -> bool:
        """Once it stands still. If not, it is to go again."""
        off_m, off_rad = pose.way_to(plan.origin)
        plan.mean_off, plan.stops = (off_m.real, off_m.imag, off_rad), plan.stops + 1
        if plan.stops < MAX_STOPS:
            plan.aim = _sum(plan.aim, plan.mean_off, AIM_OFF_SHARE)
            return _is_within(plan.mean_off, ARRIVED_M, ARRIVED_RAD)
        if _is_within(plan.mean_off, NEAR_M, NEAR_RAD):
            return True
        raise CutShortError(f"still {abs(off_m):.2f} m and {abs(off_rad):.2f} rad off after {MAX_STOPS} stops")

    def _cadence_hz(self, plan: StepPlan, elapsed_s: float) -> float:
        clock, most_hz = self._clock, self._clock.max_frequency_offset_hz
        now_hz = 2 * (clock.frequency_hz + _clipped(float(self._gait.output[-1]), -most_hz, most_hz))
        plan.cadence_hz = plan.cadence_hz or 2 * clock.frequency_hz
        plan.cadence_hz += (now_hz - plan.cadence_hz) * min(elapsed_s / CADENCE_S, 1)
        return plan.cadence_hz

    def _pace(self, off_m: complex, off_rad: float, step_m: complex, step_rad: float) -> float:
        """From 1 down to 0, as the robot falls behind. Waiting would not help one that is ahead, or to the side."""
        longest_m, longest_rad = (max(-low, high) for low, high in self.reach[::2])
        behind_m = step_m and (off_m * step_m.conjugate()).real / abs(step_m) / (longest_m or abs(step_m))
        behind_rad = step_rad and off_rad * math.copysign(1, step_rad) / (longest_rad or abs(step_rad))
        return _clipped(2 - max(behind_m.real, behind_rad) / WAITS_FROM, 0, 1)

    def _limited(self, velocity_m_s: complex, yaw_rad_s: float, left_m: float, left_rad: float) -> Vector:
        """To the policy's range, and to what it can brake from in what is left."""
        forward_m_s2, left_m_s2, yaw_rad_s2 = self._motion.acceleration
        most_m_s = braking_speed(left_m, min(forward_m_s2, left_m_s2), LAG_S)
        most_rad_s, ranges = braking_speed(left_rad, yaw_rad_s2, LAG_S), self._gait.velocity_ranges
        velocity_m_s = within(cmath.rect(min(abs(velocity_m_s), most_m_s), cmath.phase(velocity_m_s)), ranges)
        wanted = velocity_m_s.real, velocity_m_s.imag, _clipped(yaw_rad_s, -most_rad_s, most_rad_s)
        forward, left, yaw = (_clipped(value, *ends) for value, ends in zip(wanted, ranges, strict=True))
        return forward, left, yaw


def _clipped(value: float, low: float, high: float, share: float = 1.0) -> float:
    return min(max(value, share * low), share * high)


def _sum(first: Vector, second: Vector, times: float = 1.0) -> Vector:
    return first[0] + times * second[0], first[1] + times * second[1], first[2] + times * second[2]


def _is_within(off: Vector, most_m: float, most_rad: float) -> bool:
    return math.hypot(off[0], off[1]) <= most_m and abs(off[2]) <= most_rad
