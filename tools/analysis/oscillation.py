"""Find a joint that shakes, and tell whether the loop through its policy is late enough to be the cause."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gaitd.analysis.signals import Array, Signals
from gaitd.policies.manifest import NetworkManifest
from gaitd.runtime.protocol.messages import Status
from gaitd.runtime.recording.blocks import Block
from gaitd.runtime.setup import Setup

WINDOW_S = 1.28  # each overlaps the last by half
MIN_WINDOWS = 3  # in a row, which the ringing after a push or a stop does not last
STILL_ABOVE_HZ, STEPPING_ABOVE_HZ = 1.5, 6.5  # anything slower is a sway, or a stride and its harmonics
STILL_RAD_S, STEPPING_RAD_S = 0.25, 1.0  # the least that counts. Footfalls make a head or an arm ring a little
MIN_SHARE = 0.5  # of the joint's motion, at the one frequency
SAME_HZ = 1.0
DRIVEN = 0.3  # the least swing of a target that counts, to its joint's
LATE_DEG = 90  # from here on, a correction pushes with the motion that it was meant to stop


@dataclass
class _Spell:
    """Sums over the windows of one joint's shaking."""

    start_s: float
    windows: int = 0
    frequency_hz: float = 0.0
    swing_rad: float = 0.0
    target_over_joint: complex = 0j


class Oscillation(NamedTuple):
    joint: str
    frequency_hz: float
    amplitude_rad: float
    start_s: float
    seconds: float
    lag_deg: float | None  # of the joint behind its target, if that swings too
    delay_deg: float | None  # the part of it from before the motor answers, if the delay was measured
    explained: bool  # by delay and gains
    others: list[str]  # joints that shake too

    def describe(self) -> str:
        also = f", and so do {len(self.others)} more" * bool(self.others)
        what = (
            f"{self.joint} oscillates at {self.frequency_hz:.1f} Hz by {self.amplitude_rad:.3f} rad, "
            f"for {self.seconds:.0f} s from {self.start_s:.1f} s{also}."
        )
        if self.lag_deg is None:
            return (
                f"{what} Its target is steady, so neither the policy nor the delay to it explains that. "
                "Look for play in the joint, something that shakes it, or a kd that is too high for its motor."
            )
        if not self.explained:
            return (
                f"{what} It follows its target closely, {self.lag_deg:.0f} degrees late, so delay and gains do not "
                "explain that. The policy asks for it: check its inputs and their scales."
            )
        parts = ""
        if self.delay_deg is not None:
            rest_deg = self.lag_deg - self.delay_deg
            parts = f": about {self.delay_deg:.0f} from delay, and {rest_deg:.0f} from its gains and load"
        return (
            f"{what} Delay and gains explain that. It follows its target {self.lag_deg:.0f} degrees late{parts}, "
            "so the policy's corrections feed the swing. Cut the delay, or run `gaitd identify` and retrain."
        )


class OscillationFinder:
    def __init__(self, setup: Setup, period_s: float) -> None:
        self._joints, self._period_s = list(setup.robot.joints), period_s
        self._size = int(np.clip(2 * round(WINDOW_S / period_s / 2), 16, 2048))
        self._marching = {
            name
            for name, bundle in setup.bundles.items()
            if isinstance(manifest := bundle.manifest, NetworkManifest)
            and (manifest.clock is None or manifest.clock.standing == "run")
        }
        self._rows = np.empty((0, 2 + 2 * len(self._joints)))  # time, slowest frequency, positions and targets
        self._going: dict[int, _Spell] = {}
        self._worst: dict[int, _Spell] = {}

    def add(self, block: Block, signals: Signals) -> None:
        above_hz = [self._above_hz(tick.status) for tick in block.ticks]
        rows = np.column_stack([signals.time_s, above_hz, signals.pos_rad, signals.target_rad])
        if block.gap:
            self._rows, self._going = self._rows[:0], {}
        self._rows = np.vstack([self._rows, rows])
        while len(self._rows) > self._size:
            self._look_at(self._rows[: self._size + 1])
            self._rows = self._rows[self._size // 2 :]

    def result(self, torque_ticks: int | None) -> Oscillation | None:
        """The worst. `torque_ticks` is from the `DelayMeter`."""
        if not self._worst:
            return None
        (joint, spell), *rest = sorted(self._worst.items(), key=lambda item: -item[1].swing_rad)
        frequency_hz, ratio = spell.frequency_hz / spell.windows, spell.target_over_joint / spell.windows
        lag_deg = (math.degrees(np.angle(ratio)) + 30) % 360 - 30 if abs(ratio) > DRIVEN else None
        # The delay is half a tick less than `torque_ticks`, and holding each target for a tick adds that half.
        delay_deg = (
            min(360 * frequency_hz * torque_ticks * self._period_s, lag_deg) if torque_ticks and lag_deg else None
        )
        return Oscillation(
            self._joints[joint],
            round(frequency_hz, 1),
            round(spell.swing_rad / spell.windows, 4),
            round(spell.start_s, 2),
            round((spell.windows + 1) * self._size / 2 * self._period_s, 2),
            lag_deg and round(lag_deg),
            delay_deg and round(delay_deg),
            lag_deg is not None and lag_deg >= LATE_DEG,
            [self._joints[other] for other, _ in rest],
        )

    def _above_hz(self, status: Status) -> float:
        if status.mode == "PlayDead" or status.transition in ("rising", "lowering", "skill"):
            return math.inf
        is_held = status.airborne or status.transition == "frozen"
        steps = status.mode == "Walking" or (status.active in self._marching and not is_held)
        return STEPPING_ABOVE_HZ if steps else STILL_ABOVE_HZ

    def _look_at(self, rows: Array) -> None:
        speeds = np.diff(rows[:, 2:], axis=0) / self._period_s
        speeds, taper = speeds - speeds.mean(axis=0), np.hanning(self._size)[:, None]
        of_joints, of_targets = np.hsplit(np.fft.rfft(speeds * taper, 8 * self._size, axis=0) * 2 / taper.sum(), 2)
        peaks, joints = np.nan_to_num(np.abs(of_joints)).argmax(axis=0), np.arange(len(self._joints))
        frequencies_hz, speeds_rad_s = peaks / (8 * self._size * self._period_s), np.abs(of_joints[peaks, joints])
        squares = np.sum(speeds[:, joints] ** 2 * taper, axis=0) / taper.sum()
        above_hz = rows[:, 1].max()
        least_rad_s = STILL_RAD_S if above_hz == STILL_ABOVE_HZ else STEPPING_RAD_S
        shaking = (frequencies_hz > above_hz) & (speeds_rad_s > least_rad_s)
        shaking &= (speeds_rad_s**2 / 2 > MIN_SHARE * squares) & np.isfinite(of_targets[peaks, joints])
        going, self._going = self._going, {}
        for joint in np.flatnonzero(shaking).tolist():
            spell, frequency_hz = going.get(joint), float(frequencies_hz[joint])
            if spell is None or abs(spell.frequency_hz / spell.windows - frequency_hz) > SAME_HZ:
                spell = _Spell(float(rows[0, 0]))
            self._going[joint] = spell
            spell.windows += 1
            spell.frequency_hz += frequency_hz
            per_rad = 2 * math.sin(math.pi * frequency_hz * self._period_s) / self._period_s
            spell.swing_rad += float(speeds_rad_s[joint]) / per_rad
            spell.target_over_joint += complex(of_targets[peaks[joint], joint] / of_joints[peaks[joint], joint])
            if spell.windows >= MIN_WINDOWS and spell.swing_rad >= self._worst.get(joint, spell).swing_rad:
                self._worst[joint] = spell
