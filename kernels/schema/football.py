"""The ball that a robot plays with, as the simulator makes it and as the controller expects it to roll."""

from typing import NamedTuple

from gaitd.kernels.schema.chain import Chain

SLOWING_M_S2 = 0.3  # as it rolls
FULL_SIZE_LEG_M = 0.57  # a T1's. A shorter leg gets a smaller ball


class Football(NamedTuple):
    radius_m: float
    mass_kg: float


FULL_SIZE = Football(0.11, 0.4)


def leg_length_m(chain: Chain) -> float:
    """From the highest joint that only the first leg has, down to its sole."""
    first, last = chain.feet[0], chain.feet[-1]
    leg = set(chain.path_to(first.link))
    hip_m = max(chain.links[index].anchor_m[2] for index in leg.difference(chain.path_to(last.link)) or leg)
    return hip_m - min(point[2] for point in first.points_m) + first.radius_m


def football_for(chain: Chain | None) -> Football:
    """To a whole centimetre, so that two models of one robot get the same ball."""
    if chain is None:
        return FULL_SIZE
    radius_m = max(round(FULL_SIZE.radius_m * min(leg_length_m(chain) / FULL_SIZE_LEG_M, 1), 2), 0.01)
    return Football(radius_m, FULL_SIZE.mass_kg * (radius_m / FULL_SIZE.radius_m) ** 3)
