"""The policy that runs any network with a manifest."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from gaitd.kernels.schema.errors import InputError
from gaitd.policies.manifest import NO_COMMANDS, Clock, Commands, Example, NetworkManifest, Range
from gaitd.policies.network.plan import Spans
from gaitd.policies.network.session import Feed, Floats, Session
from gaitd.policies.pipeline import Pipeline, in_turn
from gaitd.policies.policy import Anatomy, Policy, Ports

EXAMPLE_TOLERANCE = 1e-5


class NetworkPolicy(Policy):
    balances = True

    def __init__(
        self,
        manifest: NetworkManifest,
        network: bytes,
        anatomy: Anatomy,
        ports: Ports,
        source: str,
        encoder: bytes | None = None,
        clip: bytes | None = None,
    ) -> None:
        self.pipeline = pipeline = Pipeline(manifest, anatomy, ports, source, clip)
        self.observation, self.output = pipeline.observation[0], pipeline.output[0]
        self._sessions = sessions = _open_sessions(pipeline, network, encoder, source)
        self.session = sessions["state"]
        self._run = in_turn([session.run for session in sessions.values()])
        _check_examples(manifest.examples, self.observation, self._run, self.output, source)
        plan, clock = pipeline.plan, pipeline.clock
        terms = {term.name for term in plan.terms}
        self.channels, self.contacts, self.progress = plan.channels, plan.contacts, plan.progress
        needs = {name for name, channel in plan.channels.items() if channel.default is None}
        needs |= {"velocity"} if terms & {"linear_velocity", "site_velocity"} else set()
        needs |= {"position"} if "reference_position" in terms else set()
        self.needs_to_stand = self.needs_to_walk = frozenset(needs.union(*(plugin.needs for plugin in plan.plugins)))
        self.period_s = manifest.period_s
        self.joints = tuple(dict.fromkeys(plan.scatter["joint"].tolist()))
        commands = manifest.commands or NO_COMMANDS
        self.velocity_ranges, self.usual_speeds = _ranges(commands, source), commands.usual or self.usual_speeds
        if manifest.clock is not None:
            self.steps_while_standing = manifest.clock.standing == "run"
            self.in_place_velocity = _slowest_stepping(manifest.clock, self.velocity_ranges)
        self.parameters = clock.data[0, :1] if clock else np.zeros(0)
        self.parameter_names = ("phase",) if clock else ()
        self.memory = pipeline.memory | {name: own.state for name, own in sessions.items() if own.state.size}
        self._observe, self._act, self._clock = pipeline.observe, pipeline.actor.act, clock
        self.reset()

    def reset(self) -> None:
        for session in self._sessions.values():
            session.reset()
        self.pipeline.reset()

    def step(self) -> None:
        self._observe()
        self._run()
        self._act()
        if self._clock is not None:
            self._clock.advance()

    def finished(self) -> bool:
        return self._clock is None or self._clock.feet_down()


def _open_sessions(pipeline: Pipeline, network: bytes, encoder: bytes | None, source: str) -> dict[str, Session]:
    """In the order in which they run, by the name of their state."""
    plan, manifest, observation = pipeline.plan, pipeline.plan.manifest, pipeline.observation[0]

    def newest(span: slice) -> Floats | None:
        frame = plan.newest_frame(span)
        return None if frame is None else observation[frame]

    def feeds(spans: Spans) -> dict[str | None, Feed]:
        return {name: Feed(observation[span], plan.widths(span), newest(span)) for name, span in spans.items()}

    sessions = {}
    if manifest.encoder is not None:
        latent, where = observation[plan.latent], f"{source}: encoder"
        sessions["encoder_state"] = session = Session(
            encoder or b"", where, output=manifest.encoder.output, feeds=feeds(plan.encoder_inputs), into=latent
        )
        if session.output.size != latent.size:
            raise InputError(f"{where}: it gives {session.output.size} outputs. Set encoder.width to that.")
    sessions["state"] = session = Session(
        network,
        source,
        manifest.state,
        manifest.action.output,
        feeds=feeds(plan.inputs),
        into=pipeline.output[0],
        initial_state=manifest.initial_state,
    )
    if session.output.size != manifest.output_width:
        raise InputError(
            f"{source}: the network gives {session.output.size} outputs, but the manifest uses "
            f"{manifest.output_width}. List the joints that it drives in action.joints."
        )
    return sessions


def _ranges(commands: Commands, source: str) -> tuple[Range, Range, Range]:
    for key in Commands.__struct_fields__[:3]:
        low, high = getattr(commands, key)
        if not low <= 0 <= high:
            raise InputError(
                f"{source}: commands.{key}: the robot must be able to stop. Write [lowest, highest] around 0."
            )
    return commands.forward_m_s, commands.left_m_s, commands.yaw_rad_s


def _slowest_stepping(clock: Clock, ranges: tuple[Range, Range, Range]) -> tuple[float, float, float]:
    """Just over `min_command`: a turn if the ranges allow one, since that keeps the robot on its spot."""
    needed = 0.0 if clock.standing == "run" else 1.01 * clock.min_command
    velocity = [0.0, 0.0, 0.0]
    for axis in (2, 0, 1):
        velocity[axis] = max(min(needed, ranges[axis][1]), max(-needed, ranges[axis][0]), key=abs)
        needed = math.sqrt(needed**2 - velocity[axis] ** 2)
    return velocity[0], velocity[1], velocity[2]


def _check_examples(
    examples: Sequence[Example], observation: Floats, run: Callable[[], object], output: Floats, source: str
) -> None:
    for place, example in enumerate(examples):
        where = f"{source}: examples[{place}]"
        if (len(example.input), len(example.output)) != (observation.size, output.size):
            raise InputError(f"{where}: give {observation.size} inputs and {output.size} outputs.")
        observation[:] = example.input
        run()
        # Relative above 1, where float32 itself is coarser.
        error = np.max(np.abs(output - example.output) / np.maximum(np.abs(example.output), 1))
        if not error <= EXAMPLE_TOLERANCE:
            raise InputError(
                f"{where}: the network's output is {error:.2g} off the trainer's. "
                "Export it again, from the same checkpoint and with its observation normaliser."
            )
