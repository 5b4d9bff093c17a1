"""B-Human's walk and kick of 2026. They keep the walking family's joints, offsets and clock, and change its inputs."""

import math
from dataclasses import dataclass

from msgspec.structs import replace

from gaitd.kernels.schema.channels import Channel
from gaitd.policies.manifest import NO_COMMANDS, Action, Commands, History, NetworkManifest, Term
from gaitd.policies.network.walking import COMMANDS, Layout, joint_order, walking_manifest
from gaitd.policies.policy import Anatomy

FRAMES = 10
T1_COMMANDS = Commands(forward_m_s=(-1.0, 2.0), left_m_s=(-1.0, 1.0), yaw_rad_s=(-2.1, 2.1))
# The ball's x and y from midway between the soles, and its velocity; the kick's direction and speed; `strong`, `rough`.
KICK = Channel(width=8, range=(-100, 100), max_age_s=1.0)
MAX_BALL = 2.0  # in m, and in m/s


@dataclass(frozen=True)
class Layout2026:
    waist: bool
    kick: bool

    @property
    def widths(self) -> tuple[int, int]:
        n_joints = 12 + self.waist
        return 23 + 3 * n_joints if self.kick else FRAMES * (8 + 2 * n_joints) + 12 + n_joints, n_joints + 1

    @property
    def name(self) -> str:
        return "kick_2026" if self.kick else "walk_2026"

    def manifest(self, anatomy: Anatomy, network: str | None = None) -> NetworkManifest:
        family = walking_manifest(anatomy, Layout(self.waist, frequency_offset=True), network)
        positions = Term(term="joint_pos_rel", in_range=True)
        velocities, offset = Term(term="joint_vel", scale=0.1), Term(term="frequency_offset", clip=(-0.5, 0.5))
        gravity, gyro, targets, command, *clock = (
            Term(term=name) for name in ("gravity", "gyro", "last_action", "command", "clock_cos", "clock_sin")
        )
        family = replace(family, action=Action(scale=1.0, clip=(-2.0, 2.0)))
        if not self.kick:
            frame = (gravity, replace(gyro, fill="zeros"), positions, targets, _zeros(2))
            return replace(
                family,
                commands=T1_COMMANDS if self.waist else COMMANDS,
                history=History(layout="per_frame", order="oldest_first", fill="first_frame"),
                observations=(
                    *(replace(term, frames=FRAMES) for term in frame),
                    *(command, *clock, velocities, offset, _zeros(6)),
                ),
            )
        ball, rolling = (Term(term="kick", places=pair, max_norm=MAX_BALL, scale=0.1) for pair in ((0, 1), (2, 3)))
        direction, speed, strong, rough = (Term(term="kick", places=(place,)) for place in range(4, 8))
        return replace(
            family,
            commands=NO_COMMANDS,
            channels={"kick": KICK},
            observations=(
                *(gravity, gyro, ball, replace(direction, scale=1 / math.pi), *clock),
                *(positions, velocities, targets, offset, strong, _zeros(1), rough, rolling, _zeros(1)),
                *(replace(direction, wave="sin"), replace(direction, wave="cos"), replace(speed, scale=0.1)),
                replace(ball, delayed=True),
            ),
        )

    def assumptions(self, anatomy: Anatomy) -> tuple[str, ...]:
        manifest = self.manifest(anatomy)
        told = (
            "it takes no speeds, but the channel `kick`, with the ball measured from midway between the soles"
            if self.kick
            else f"commands up to {(manifest.commands or NO_COMMANDS).forward_m_s[1]:g} m/s forward"
        )
        return (
            "{} inputs and {} outputs: B-Human's layout {}".format(*self.widths, self.name),
            "20 ms period; 1.5 Hz gait clock; actions clipped to +-2 rad, added to the robot file's biped.offset_rad",
            f"{told}; gains and joint ranges from the robot file",
            *joint_order(manifest),
        )


def _zeros(count: int) -> Term:
    return Term(term="constant", value=(0.0,) * count)
