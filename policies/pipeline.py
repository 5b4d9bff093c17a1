"""Everything around a network: the kernels of one manifest, bound to one robot or to a trainer's batch."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.action import Actor
from gaitd.kernels.control.clock import Clock
from gaitd.kernels.control.observation import Observer
from gaitd.policies.manifest import NetworkManifest
from gaitd.policies.network.plan import Plan
from gaitd.policies.network.reference import build_reference
from gaitd.policies.policy import Anatomy, Ports

ALL = slice(None)


class Pipeline:
    """On each tick: `observe()`, fill `output` from `observation`, then `act()`. Both have a row for each robot."""

    def __init__(
        self,
        manifest: NetworkManifest,
        anatomy: Anatomy,
        ports: Ports,
        source: object = "manifest",
        clip: bytes | None = None,
    ) -> None:
        self.plan = plan = Plan(manifest, anatomy, ports, source)
        self.contacts, batch = plan.contacts, ports.state.batch
        self.observation = np.zeros((batch, plan.width), np.float32)
        self.output = np.zeros((batch, manifest.output_width), np.float32)
        self.actor = Actor(ports.command, plan.scatter, self.output)
        self.clock = _clock(manifest, ports, self.output)
        widths = [plugin.width for plugin in plan.plugins]
        external = np.zeros((batch, sum(widths)))
        blocks = np.split(external if ports.state.records.ndim else external[0], np.cumsum(widths, dtype=int), axis=-1)
        steps: list[Callable[[], object]] = [
            partial(plugin.fill, block) for plugin, block in zip(plan.plugins, blocks[:-1], strict=True)
        ]
        self.reference = None
        if manifest.reference is not None:
            names = [term.name for term in plan.terms]
            self.reference = build_reference(manifest, clip, anatomy, ports.state, names, plan.reference, source)
            steps.insert(0, self.reference.step)
        self.observer = Observer(
            ports.state,
            ports.intent,
            plan.gather,
            self.observation,
            self.output,
            plan.output_bounds,
            external,
            self.clock,
            self.actor.targets_rad,
            plan.hinges,
            plan.site_pose,
        )
        self.observe = in_turn([*steps, self.observer.observe])
        self.memory: dict[str, NDArray[Any]] = {
            f"term{place}.{name}": array
            for place, plugin in enumerate(plan.plugins)
            for name, array in plugin.memory.items()
        }
        self._plugin_starts = [(array, array.copy()) for array in self.memory.values()]
        self.memory |= self.observer.memory | {"output": self.output}
        action = manifest.action
        if action.low_pass or action.max_rate_rad_s or any(term.name.startswith("last_target") for term in plan.terms):
            self.memory["targets_rad"] = self.actor.targets_rad
        if self.clock:
            self.memory["clock"] = self.clock.records
        if self.reference:
            self.memory["reference"] = self.reference.records

    def act(self) -> None:
        self.actor.act()
        if self.clock is not None:
            self.clock.advance()

    def reset(self, rows: NDArray[np.intp] | NDArray[np.bool_] | slice = ALL) -> None:
        self.observer.reset(rows)
        self.actor.reset(rows)
        self.output[rows] = 0
        if self.clock:
            self.clock.reset(rows)
        if self.reference:
            self.reference.reset(rows)
        for array, start in self._plugin_starts:
            index = ... if rows is ALL else rows
            array[index] = start[index]


def in_turn(steps: Sequence[Callable[[], object]]) -> Callable[[], object]:
    return partial(_run_all, steps) if len(steps) > 1 else steps[0]


def _run_all(steps: Sequence[Callable[[], object]]) -> None:
    for step in steps:
        step()


def _clock(manifest: NetworkManifest, ports: Ports, output: NDArray[np.float32]) -> Clock | None:
    if (clock := manifest.clock) is None:
        return None
    return Clock(
        ports.intent,
        output,
        period_s=manifest.period_s,
        frequency_hz=clock.frequency_hz,
        max_offset_hz=clock.max_frequency_offset_hz,
        offsets=clock.offsets,
        start=clock.start,
        double_support=clock.double_support,
        min_command=clock.min_command,
        runs_standing=clock.standing == "run",
        standing_phase=clock.standing_phase if clock.standing == "hold" else None,
    )
