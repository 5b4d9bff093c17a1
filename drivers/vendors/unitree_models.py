"""What differs between Unitree's robots. A slot is a motor's index in the messages' arrays."""

from collections.abc import Container
from typing import Literal, NamedTuple

from gaitd.kernels.schema.chain import Point

ModelName = Literal["go2", "b2", "h1", "h1-2", "g1"]
Package = Literal["unitree_go", "unitree_hg"]


class Model(NamedTuple):
    package: Package  # of its messages
    builds: tuple[frozenset[int], ...]  # the slots of each version that is made
    imu_m: Point  # from the body's origin, with every joint at zero
    large_slots: Container[int] = ()  # whose motors are enabled by another `mode` than the rest
    imu_slot: int | None = None  # of a joint between the body and the IMU, which turns about z at the body's origin
    has_foot_force: bool = False
    has_second_imu: bool = False  # in the torso
    cells: int = 0  # of its battery, in series, where that is known

    def mode(self, slot: int) -> int:
        return 0x0A if slot in self.large_slots else 1


QUADRUPED = frozenset(range(12))
CALF_SLOTS = (2, 5, 8, 11)  # in the order of the foot forces: FR, FL, RR, RL
IN_TORSO_M = (-0.04452, -0.01891, 0.27756)
G1_WAIST_SLOTS = (12, 13, 14)  # from the pelvis up
G1_29 = frozenset(range(29))
G1_LOCKED_WAIST = G1_29 - {13, 14}
G1_23 = G1_LOCKED_WAIST - {20, 21, 27, 28}
# By the `mode_machine` in its state. A simulator sends 0, and newer versions may send other numbers.
G1_BUILDS = {
    **dict.fromkeys((1, 4, 10), G1_23),
    **dict.fromkeys((2, 5, 11, 13, 15), G1_29),
    **dict.fromkeys((3, 6, 12, 14, 16), G1_LOCKED_WAIST),
}

MODELS: dict[ModelName, Model] = {
    "go2": Model("unitree_go", (QUADRUPED,), (-0.02557, 0, 0.04232), has_foot_force=True, cells=8),
    "b2": Model("unitree_go", (QUADRUPED,), (0, -0.02341, 0.04927), QUADRUPED, has_foot_force=True),
    "h1": Model("unitree_go", (frozenset(range(20)) - {9},), IN_TORSO_M, range(9), imu_slot=6),
    "h1-2": Model("unitree_hg", (frozenset(range(27)),), IN_TORSO_M, imu_slot=12),
    "g1": Model("unitree_hg", (G1_29, G1_LOCKED_WAIST, G1_23), (0.04525, 0, -0.08339), has_second_imu=True, cells=13),
}
