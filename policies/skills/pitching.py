"""Which joints pitch a biped's legs, and by how much."""

from collections.abc import Iterable

import numpy as np

from gaitd.kernels.schema.chain import Chain

ALIGNED = 0.9  # the cosine between a joint's axis and the body's y


class Pitching:
    """Each array is by leg and joint, in radians of pitch, toes down, for each radian of the joint.

    They have no rows unless the chain has two legs that each pitch at a hip, a knee and an ankle.
    """

    def __init__(self, chain: Chain | None, joints: Iterable[str]) -> None:
        names = list(joints)
        paths = [[chain.links[index] for index in chain.path_to(foot.link)] for foot in chain.feet] if chain else []
        legs = [[link for link in path if abs(link.axis[1]) > ALIGNED][-3:] for path in paths]
        legs = legs if [len(leg) for leg in legs] == [3, 3] else []
        self.sides = np.sign([leg[1].anchor_m[1] for leg in legs])  # 1 for the left
        self.hips, self.knees, self.ankles, self.soles = np.zeros((4, len(legs), len(names)))
        for row, leg in enumerate(legs):
            for pitches, link in zip((self.hips, self.knees, self.ankles), leg, strict=True):
                pitches[row, names.index(link.joint)] = link.ratio * link.axis[1]
            for link in paths[row]:  # with any slanted joint, such as a NAO's hip yaw
                self.soles[row, names.index(link.joint)] += link.ratio * link.axis[1]
