"""The rough shape of each move, worked out from the limbs, and which of its numbers a search may change."""

from typing import Literal, NamedTuple

import numpy as np

from gaitd.policies.moves import Keyframe, Posture
from gaitd.sim_bridge.skills.limbs import Limbs
from gaitd.sim_bridge.world.readout import Floats

Ending = Literal["stand", "power_off", "next_move"]
SHORTEST_S = 0.25
TIME_SPREAD = 0.15  # of a keyframe's share of the move
SIDEWAYS = 0.4  # of a keyframe's spread, for the joints that leave the plane of a symmetric move
BALANCE, BALANCE_SPREAD = 0.7, 0.3
TOES_OUT_RAD = 0.5  # so that the knees pass beside the trunk
RISING_S = 2.0  # the last part of a get-up, on the soles
HANDS_DOWN_RAD = 0.8  # of pitch in a squat, from which hands reach the floor
FAR_RAD = 4.0  # as far as a joint goes
SAG_RAD = 0.12  # of a knee under the body's weight, which would otherwise fold it onto its stop


class Key(NamedTuple):
    seconds: float
    pose_rad: Floats
    spread_rad: float = 0.0  # of the first guesses around it
    on_soles: bool = False  # so the ankles keep the body's pitch
    timed: bool = True  # by the search


class Outline:
    """A guess is a vector of departures from `keys`, in units of their spreads. The move's length never changes."""

    def __init__(self, limbs: Limbs, starts: Posture, then: Ending, keys: list[Key]) -> None:
        self.starts: Posture = starts
        self.then: Ending = then
        self.symmetric = then != "next_move"
        self.seconds, self._limbs, self._keys = sum(key.seconds for key in keys), limbs, keys
        left = [*limbs.leg, *limbs.arm]
        nodding = [joint for joint in limbs.trunk if limbs.sign[joint] > 0]
        self.moving = sorted({*left, *limbs.twin[left], *(nodding if self.symmetric else limbs.trunk)})
        shares = np.zeros(len(limbs.names))
        shares[[*left, *nodding] if self.symmetric else self.moving] = SIDEWAYS
        for joints in ([limbs.hip, limbs.knee, limbs.ankle], limbs.arm):
            shares[joints], shares[limbs.twin[joints]] = 1, not self.symmetric
        self._spreads_rad = np.outer([key.spread_rad for key in keys], shares)
        self.size = np.count_nonzero(self._spreads_rad) + len(keys) + 1

    def balance(self, guess: Floats) -> float:
        """The ankles' answer to an error in pitch."""
        return round(float(np.clip(BALANCE + BALANCE_SPREAD * guess[-1], 0, 3)), 2)

    def keyframes(self, guess: Floats) -> tuple[list[Keyframe], float]:
        """Also how far the guess lies outside the joints' ranges, as a sum of squares."""
        limbs, keys = self._limbs, self._keys
        poses_rad = np.array([key.pose_rad for key in keys])
        poses_rad[self._spreads_rad > 0] += self._spreads_rad[self._spreads_rad > 0] * guess[len(keys) : -1]
        outside = float(np.square(poses_rad - limbs.within_range(poses_rad)).sum())
        poses_rad = limbs.within_range(limbs.symmetric(poses_rad) if self.symmetric else poses_rad).round(3) + 0.0
        timed, times_s = [key.timed for key in keys], np.array([key.seconds for key in keys])
        spare_s = times_s[timed] - SHORTEST_S
        shares = spare_s * np.exp(TIME_SPREAD * guess[: len(keys)][timed])
        times_s[timed] = SHORTEST_S + spare_s.sum() * shares / shares.sum()
        times_s = np.diff(times_s.cumsum().round(2), prepend=0).round(2)
        return [
            Keyframe(
                seconds=seconds,
                pose_rad=tuple(pose_rad.tolist()),
                pitch_rad=round(limbs.level_pitch_rad(pose_rad), 3) + 0.0 if key.on_soles else None,
            )
            for key, seconds, pose_rad in zip(keys, times_s.tolist(), poses_rad, strict=True)
        ], outside


def spread_out(limbs: Limbs) -> Floats:
    """Every move on the floor starts or ends so. It lies flat, and an arm can get there from anywhere."""
    return limbs.reaching(0, 1, 0)


def _bend_knees(limbs: Limbs) -> Key:
    """Slowly, so that the health monitor can still tell a push from the move's own sway."""
    return Key(0.8, limbs.squat(limbs.rise_rad, 0.45, 0.03), on_soles=True, timed=False)


def lie_forward(limbs: Limbs) -> Outline:
    """Squat, put the hands down, kneel, and stretch out."""
    ahead, overhead = limbs.reaching(1, 0.25, 0.3), limbs.reaching(1, 0.5, 1.5)
    knee_rad = abs(limbs.bent(ahead, 0, FAR_RAD, 0) - ahead)[limbs.knee] - SAG_RAD
    low = limbs.squat(ahead, knee_rad, 1.2, TOES_OUT_RAD)
    keys = [
        _bend_knees(limbs),
        Key(1.4, limbs.squat(limbs.reaching(1, 0.4, -0.5), knee_rad, 0.5, TOES_OUT_RAD / 2), 0.08, on_soles=True),
        Key(1.3, low, 0.12, on_soles=True),
        Key(1.1, limbs.bent(low, 2.4, knee_rad, FAR_RAD), 0.25),
        Key(1.3, limbs.bent(overhead, 1.6, 1.6, FAR_RAD), 0.4),
        Key(0.9, limbs.bent(overhead, 0.5, 0.5, 0), 0.4),
        Key(0.6, limbs.reaching(0, 1, 0, overhead), 0.15),
        Key(0.5, spread_out(limbs)),
    ]
    return Outline(limbs, "standing", "power_off", keys)


def lie_back(limbs: Limbs) -> Outline:
    """Squat, sit down, and lean back against the weight of the legs."""
    behind = limbs.reaching(-1, 0.3, -1)
    keys = [
        _bend_knees(limbs),
        Key(1.6, limbs.squat(behind, FAR_RAD, 0.6), 0.12, on_soles=True),
        Key(1.0, limbs.bent(behind, FAR_RAD, FAR_RAD, 0.4), 0.25),
        Key(1.0, limbs.bent(behind, 1.7, 0.3, 0), 0.3),
        Key(1.4, limbs.bent(behind, 0.6, 0, 0), 0.3),
        Key(1.0, spread_out(limbs)),
    ]
    return Outline(limbs, "standing", "power_off", keys)


def rise_from_front(limbs: Limbs) -> Outline:
    """Draw the knees up, push back onto the feet, and stand."""
    spread, low = spread_out(limbs), limbs.squat(limbs.reaching(1, 0.25, 0.3), FAR_RAD, 1.2, TOES_OUT_RAD)
    if limbs.level_pitch_rad(low) > HANDS_DOWN_RAD:
        to_feet = [
            Key(0.5, limbs.bent(limbs.reaching(0.3, 1, 0.5), 0.3, 0.5, FAR_RAD), 0.5),
            Key(0.7, limbs.bent(limbs.reaching(1, 0.5, 0.7), 1.6, FAR_RAD, FAR_RAD), 0.5),
            Key(0.6, limbs.bent(low, 2.6, FAR_RAD, FAR_RAD), 0.35),
            Key(0.6, low, 0.25),
            Key(0.5, low, 0.12, on_soles=True),
            Key(0.8, limbs.squat(limbs.reaching(1, 0.4, -1), 1.6, 0.5, TOES_OUT_RAD / 2), 0.08, on_soles=True),
        ]
    else:  # it arches to get its arms ahead, and needs its knees far apart to get its feet under it
        hanging, overhead = limbs.reaching(0, 0.3, -1), limbs.reaching(0.5, 0.3, 1.5)
        ahead, under = (limbs.squat(arms, FAR_RAD, 1.2, 3 * TOES_OUT_RAD) for arms in (overhead, hanging))
        to_feet = [
            Key(0.55, limbs.bent(limbs.reaching(0, 1, 0, overhead), -FAR_RAD, FAR_RAD, FAR_RAD), 0.2),
            Key(0.45, limbs.bent(overhead, -0.2, FAR_RAD, FAR_RAD), 0.3),
            Key(0.4, limbs.bent(ahead, FAR_RAD, 0.5, FAR_RAD), 0.3),
            Key(0.6, limbs.bent(ahead, FAR_RAD, FAR_RAD, FAR_RAD), 0.3),
            Key(1.1, limbs.bent(under, FAR_RAD, FAR_RAD, 0.2), 0.25),
            Key(0.6, limbs.squat(hanging, FAR_RAD, 0.4), 0.12, on_soles=True),
        ]
    upright = Key(1.2, limbs.squat(limbs.rise_rad, 0.3, 0), on_soles=True)
    return Outline(limbs, "face_down", "stand", [Key(0.5, spread), *to_feet, upright])


def roll_over(limbs: Limbs, starts: Posture) -> Outline:
    """Onto the front, from where `rise_from_front` goes on."""
    spread = spread_out(limbs)
    keys = [Key(0.55, limbs.rise_rad, 0.7), Key(0.6, limbs.rise_rad, 0.7), Key(0.55, limbs.rise_rad, 0.7)]
    return Outline(limbs, starts, "next_move", [Key(0.4, spread, 0.3), *keys, Key(0.4, spread)])
