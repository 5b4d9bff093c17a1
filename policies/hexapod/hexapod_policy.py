"""The hexapod's policy: a pattern generator, whose step height and body shift a recurrent Q-network may adapt."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from gaitd.kernels.hexapod.adaptation import PARAMETERS, Adapter
from gaitd.kernels.hexapod.cpg import Cpg
from gaitd.kernels.hexapod.leg_ik import Legs
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import match_name
from gaitd.kernels.schema.hexapod_body import AdaptationSettings, GaitSettings
from gaitd.policies.policy import Anatomy, Policy, Ports, Vector

PERIOD_S = 0.02
N_ACTIONS = 9


class Chooser(NamedTuple):
    """Whatever scores the nine actions: `run` fills `values` from `observation`. A zero `memory` is a fresh start."""

    observation: NDArray[np.float32]
    values: NDArray[np.float32]
    memory: NDArray[np.float32]
    run: Callable[[], object]


def build_legs(anatomy: Anatomy) -> Legs:
    if anatomy.hexapod is None:
        raise InputError(f"this policy walks hexapods, and {anatomy.name} has no [hexapod] table. Use another policy.")
    where = f"{anatomy.name}: hexapod.legs"
    spelt = [
        structs.replace(leg, joints=tuple(match_name(name, anatomy.joints, "joint", where) for name in leg.joints))
        for leg in anatomy.hexapod.legs
    ]
    legs = Legs(structs.replace(anatomy.hexapod, legs=tuple(spelt)), anatomy.joints)
    if len(set(legs.joints)) < len(legs.joints):
        raise InputError(f"{where}: a joint is named twice. Give each leg its own three.")
    rise_rad = np.array([joint.rise_rad for joint in anatomy.joints.values()])[list(legs.joints)]
    if not np.allclose(legs.inverse(legs.neutral_m)[0].ravel(), rise_rad, atol=1e-6) or legs.neutral_m[:, 2].max() >= 0:
        raise InputError(f"{where}: rise_rad is not a stance. Put the feet below the hips, with the knees bent down.")
    return legs


def build_cpg(anatomy: Anatomy, gait: GaitSettings, ports: Ports) -> tuple[Legs, Cpg]:
    legs = build_legs(anatomy)
    return legs, Cpg(legs, anatomy.joints, gait, PERIOD_S, ports.state, ports.intent, ports.command)


class Reach:
    """Speeds that are each within range may, together, ask a foot to go faster than it can."""

    def __init__(self, legs: Legs, cpg: Cpg) -> None:
        self._feet_m, self._top_m_s = legs.neutral_m[:, :2].tolist(), cpg.top_speeds[0]

    def share(self, forward_m_s: float, left_m_s: float, yaw_rad_s: float) -> float:
        """Of all three, that can be walked."""
        fastest_m_s = max(math.hypot(forward_m_s - yaw_rad_s * y, left_m_s + yaw_rad_s * x) for x, y in self._feet_m)
        return self._top_m_s / fastest_m_s if fastest_m_s > 1.01 * self._top_m_s else 1.0  # the ranges are rounded


def check_gait(cpg: Cpg, gait: GaitSettings, adaptation: AdaptationSettings | None, source: str) -> None:
    highest_m = cpg.highest_steps_m(gait.shift_m)[0]
    if gait.step_height_m > highest_m:
        fix = f"Lower step_height_m to {highest_m - 5e-4:.3f}" if highest_m > 0 else "Shorten step_length_m or shift_m"
        raise InputError(f"{source}: gait: the feet cannot reach all of this step. {fix}.")
    for key in ("step_height", "shift") if adaptation else ():
        low_m, high_m = getattr(adaptation, f"{key}_range_m")
        if not low_m <= getattr(gait, f"{key}_m") <= high_m:
            raise InputError(f"{source}: gait.{key}_m is outside adaptation.{key}_range_m. Use {low_m} to {high_m}.")


class HexapodPolicy(Policy):
    """Holds the gait's settings. `AdaptingPolicy` moves them."""

    period_s = PERIOD_S
    keeps_pace = True
    parameter_names = PARAMETERS[:3]

    def __init__(self, anatomy: Anatomy, ports: Ports, gait: GaitSettings, source: str = "policy") -> None:
        legs, self.cpg = build_cpg(anatomy, gait, ports)
        check_gait(self.cpg, gait, None, source)
        self.joints = legs.joints
        speed_m_s, turn_rad_s = (round(top, 3) for top in self.cpg.top_speeds)
        self.velocity_ranges = ((-speed_m_s, speed_m_s), (-speed_m_s, speed_m_s), (-turn_rad_s, turn_rad_s))
        self.highest_step_m = gait.step_height_m
        self._reach, self._holds_speed = Reach(legs, self.cpg), gait.speed_gain > 0
        self.observation = np.zeros(0, np.float32)
        self.output = np.zeros(0, np.float32)
        self.parameters = self.cpg.parameters[0]
        self.slowed, self.topped = self.cpg.slowed.reshape(1).data, self.cpg.topped.reshape(1).data
        self.memory = {"cpg": self.cpg.records}

    def within_reach(self, velocity: Vector) -> tuple[Vector, float]:
        """A gait that does not hold its speed is given the whole request, and its strides come to the same share."""
        share = self._reach.share(*velocity)
        forward_m_s, left_m_s, yaw_rad_s = (part * share if self._holds_speed else part for part in velocity)
        return (forward_m_s, left_m_s, yaw_rad_s), share

    def reset(self) -> None:
        self.cpg.reset()

    def step(self) -> None:
        self.cpg.step()

    def finished(self) -> bool:
        return not self.cpg.stepping


class AdaptingPolicy(HexapodPolicy):
    parameter_names = PARAMETERS

    def __init__(
        self,
        anatomy: Anatomy,
        ports: Ports,
        gait: GaitSettings,
        adaptation: AdaptationSettings,
        chooser: Chooser,
        source: str = "policy",
    ) -> None:
        super().__init__(anatomy, ports, gait, source)
        check_gait(self.cpg, gait, adaptation, source)
        self.adapter = Adapter(self.cpg, adaptation, chooser.observation, chooser.values, ports.ground)
        self.highest_step_m = min(adaptation.step_height_range_m[1], self.cpg.highest_steps_m(0.0)[0])
        self._chooser = chooser
        if adaptation.sensing not in ("onboard", "ranging"):
            self.needs_to_walk = frozenset({"position"})
        self.observation, self.output = self.adapter.observation[0], self.adapter.values[0]
        self.parameters = self.adapter.parameters[0]
        self.memory = {
            "cpg": self.cpg.records,
            "adapter": self.adapter.records,
            "senses": self.adapter.senses.records,
            "observation": self.observation,
            "output": self.output,
            "parameters": self.parameters,
            "recurrent": chooser.memory,
        }

    def reset(self) -> None:
        self.cpg.reset()
        self.adapter.reset()
        self._chooser.memory.fill(0)

    def step(self) -> None:
        adapter = self.adapter
        if adapter.sense():
            if adapter.starting:
                self._chooser.memory.fill(0)
            self._chooser.run()
        adapter.act()
