"""The policy that plays a skill's moves: keyframes, a network that follows its progress, or one after the other."""

import math

import numpy as np

from gaitd.kernels.control.state import JointCommand
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import match_name
from gaitd.policies.manifest import KeyframesManifest, NetworkManifest
from gaitd.policies.moves import check_moves
from gaitd.policies.network.reference import SETTLE_S
from gaitd.policies.network_policy import NetworkPolicy
from gaitd.policies.policy import Anatomy, Policy, Ports
from gaitd.policies.skills.keyframes import Floor, Keyframes, attitude_rad
from gaitd.policies.steady_targets import steady_targets_rad


class Skill(Policy):
    """It writes every joint. Those that its manifest leaves out are held where they were."""

    hangs = False  # whether it runs only while the robot is airborne

    def __init__(
        self,
        manifest: KeyframesManifest | NetworkManifest,
        network: NetworkPolicy | None,
        anatomy: Anatomy,
        ports: Ports,
        period_s: float,
        source: str,
    ) -> None:
        check_moves(
            manifest.moves,
            len(manifest.joints),
            network is not None,
            source,
            bool(network and network.pipeline.reference),
        )
        self.moves, self.period_s, self._network, self._ports = manifest.moves, period_s, network, ports
        self.joints, self.velocity_ranges = tuple(range(len(anatomy.joints))), ((0.0, 0.0),) * 3
        where = f"{source}: joints (for the robot {anatomy.name})"
        names = [match_name(joint.name, anatomy.joints, "joint", where) for joint in manifest.joints]
        if network is None and len(set(names)) < len(names):
            raise InputError(f"{source}: joints: one is listed twice. List each joint once.")
        self._driven = [list(anatomy.joints).index(name) for name in names]
        self._gains = np.array([joint.hold_gains for joint in anatomy.joints.values()])
        for place, joint in zip(self._driven, manifest.joints, strict=True):
            kp, kd = self._gains[place]
            self._gains[place] = joint.kp or kp, kd if joint.kd is None else joint.kd
        balance = np.zeros(len(names))
        for name, gain in manifest.balance.items():
            balance[names.index(match_name(name, names, "joint", f"{source}: balance"))] = gain
        self._keyframes = [Keyframes([move.keyframes], balance) if move.keyframes else None for move in self.moves]
        self._corridors = [
            np.transpose([(gate.at_s, *gate.pitch_rad, *gate.roll_rad) for gate in move.corridor])
            for move in self.moves
        ]
        self._floor = Floor(anatomy)
        self._is_servo = np.array([joint.control == "position" for joint in anatomy.joints.values()])
        self._held_rad = np.zeros(len(anatomy.joints))
        self._playing = np.zeros(2, np.int64)  # the move, and the ticks that it has run
        self.parameters, self.parameter_names = np.zeros(1), ("progress",)
        self.memory = {"held_rad": self._held_rad, "playing": self._playing}
        for place, each in enumerate(self._keyframes):
            self.memory |= {f"start{place}": each.table[:, 0], f"offsets{place}": each.offsets_rad} if each else {}
        self.observation = self.output = np.zeros(0, np.float32)
        self._reference = network.pipeline.reference if network else None
        tracked = manifest.reference if isinstance(manifest, NetworkManifest) else None
        self._max_tilt_error_rad = tracked.max_tilt_error_rad if tracked else math.inf
        if network is not None:
            self.period_s, self.observation, self.output = network.period_s, network.observation, network.output
            self.channels, self.contacts = network.channels, network.contacts
            self.needs_to_stand = self.needs_to_walk = network.needs_to_stand
            self.memory |= network.memory
        self.reset()

    def reset(self, move: int = 0) -> None:
        state, command = self._ports.state, self._ports.command
        self._playing[:], self.parameters[0] = (move, 0), 0
        self._held_rad[:] = command.pos_rad = state.joint_pos_rad
        command.kp, command.kd = self._gains.T
        if keyframes := self._keyframes[move]:
            keyframes.start_from(state.joint_pos_rad[self._driven], state.quat_wxyz)
        if self._network is not None:
            self._network.reset()

    def take_over(self, move: int, sent: JointCommand) -> None:
        """Keyframes start from targets that keep each joint's torque. From the measured pose, the robot would sag."""
        self.reset(move)
        if keyframes := self._keyframes[move]:
            state, stands = self._ports.state, self.moves[move].starts == "standing"
            targets_rad = steady_targets_rad(sent, state.joint_pos_rad, self._gains[:, 0], self._is_servo)
            offsets_rad = stands * self._floor.offsets_rad(state.joint_pos_rad, state.quat_wxyz)
            keyframes.start_from(targets_rad[self._driven], state.quat_wxyz, offsets_rad[self._driven])

    def step(self) -> None:
        state, command, (place, ticks) = self._ports.state, self._ports.command, self._playing.tolist()
        move, time_s, keyframes = self.moves[place], ticks * self.period_s, self._keyframes[place]
        self._playing[1], self.parameters[0] = ticks + 1, min(time_s / move.seconds, 1)
        command.pos_rad = self._held_rad
        command.kp, command.kd = self._gains.T
        if self._network is not None and move.network_s and time_s > move.keyframes_s - 1e-9:
            self._network.progress[:] = min((time_s - move.keyframes_s) / move.network_s, 1), time_s - move.keyframes_s
            self._network.step()
        elif keyframes:
            command.pos_rad[self._driven] = keyframes.targets_rad(time_s, state.quat_wxyz, state.gyro_body_rad_s)[0]

    def finished(self) -> bool:
        place, ticks = self._playing.tolist()
        return bool(ticks * self.period_s > self.moves[place].seconds - 1e-9)

    def leave(self) -> bool:
        """Asked on each tick once the skill is to end early. Returns whether a gait may take over from its pose."""
        return self._reference is None or self._reference.leave() * self.period_s >= SETTLE_S

    def has_corridor(self, move: int) -> bool:
        return bool(self.moves[move].corridor or self._reference)

    def strays(self) -> str | None:
        """How the body's attitude is outside the move's corridor, if it is."""
        place, ticks = self._playing.tolist()
        if self._reference and (error_rad := self._reference.tilt_error_rad) > self._max_tilt_error_rad:
            return f"a tilt {math.degrees(error_rad):.0f} degrees from its clip's"
        if not self.moves[place].corridor:
            return None
        times_s, *ends = self._corridors[place]
        limits = np.reshape([np.interp(ticks * self.period_s, times_s, each) for each in ends], (2, 2))
        for name, angle, (low, high) in zip(
            ("pitch", "roll"), np.degrees(attitude_rad(self._ports.state.quat_wxyz)), np.degrees(limits), strict=True
        ):
            if not low <= angle <= high:
                return f"a {name} of {angle:.0f} degrees, outside its corridor of {low:.0f} to {high:.0f}"
        return None
