"""The built-in terms, and which of the observation kernel's signals each one reads."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.observation import GATHER, JOINT_SIGNALS, SIGNALS, Wave, signal_starts
from gaitd.kernels.schema.channels import Channel
from gaitd.kernels.schema.errors import InputError
from gaitd.policies.manifest import NetworkManifest, Numbers, Range, Term
from gaitd.policies.network.contacts import Contacts
from gaitd.policies.network.progress import PROGRESS_TERMS, Shown
from gaitd.policies.network.reference import REFERENCE_TERMS, reference_spans
from gaitd.policies.plugins import PluginTerm, load_plugin
from gaitd.policies.policy import Anatomy, Ports

SITE_TERMS = ("site_gravity", "site_gyro", "site_velocity")
BODY_TERMS = ("gravity", "gyro", "accelerometer", "linear_velocity", "roll_pitch", "yaw", "quaternion", "command")
JOINT_TERMS = ("joint_pos_rel", "last_target_rel", *JOINT_SIGNALS)
CLOCK_TERMS = ("clock_cos", "clock_sin", "clock_sin_cos", "frequency_offset")
OTHER_TERMS = ("command_xy", "command_yaw", "last_action", "constant", "ball", "latent", "contacts")
TERMS = (*BODY_TERMS, *SITE_TERMS, *JOINT_TERMS, *CLOCK_TERMS, *PROGRESS_TERMS, *REFERENCE_TERMS, *OTHER_TERMS)
# The term `ball` is its channel, with the kick's direction as a sine and a cosine.
BALL_PLACES = (0, 1, 2, 3, 4, 5, 6, 6, 7, 8, 9)
BALL_WAVES = (*[Wave.PLAIN] * 6, Wave.SINE, Wave.COSINE, *[Wave.PLAIN] * 3)
WAVES = {"sin": Wave.SINE, "cos": Wave.COSINE}
UNBOUNDED = (-math.inf, math.inf)
Subset = Callable[[Sequence[str] | None, str], list[str]]


class TermCompiler:
    """`subset` spells the names of some of the manifest's joints as the robot does, and `default_rad` is by those."""

    def __init__(
        self,
        manifest: NetworkManifest,
        anatomy: Anatomy,
        ports: Ports,
        subset: Subset,
        default_rad: Mapping[str, float],
    ) -> None:
        self.manifest, self.anatomy, self._ports = manifest, anatomy, ports
        self._subset, self._default_rad = subset, default_rad
        self.plugins: list[PluginTerm] = []
        self.channels: dict[str, Channel] = {}  # those that it observes
        self.contacts: NDArray[np.float64] | None = None
        self.progress = np.zeros(len(PROGRESS_TERMS))
        self.reference = np.zeros((*ports.state.records.shape, 2 * len(manifest.joints) + 9))
        self._declared = {**anatomy.channels, **manifest.all_channels}
        self._starts = signal_starts(ports.state, manifest.output_width)

    def compile(self, term: Term, where: str) -> tuple[str, Sequence[str], NDArray[np.void]]:
        """Its name, a label for each of its numbers, and their steps, which have no place in the input yet."""
        spelling = {known.casefold(): known for known in (*self._declared, *TERMS)}
        name = spelling.get(term.term.strip().casefold(), term.term)
        if name in TERMS and name.casefold() in map(str.casefold, self._declared.keys() - {"ball"}):
            raise InputError(f"{where}: {name} is both a term and a channel. Rename the channel.")
        is_plugin = name not in spelling.values()
        fitting = {"joints": name in JOINT_TERMS, "value": name == "constant", "params": is_plugin}
        fitting |= {"in_range": name.startswith("joint_pos"), "feet": name == "contacts"}
        for key, fits in fitting.items():
            if getattr(term, key) and not fits and not is_plugin:
                raise InputError(f"{where}: the term {name} takes no `{key}`. Remove it.")
        joints = self._subset(term.joints, f"{where}.joints") if name in JOINT_TERMS else None
        constant: Numbers
        if name in self._declared:
            sources, constant = self._channel_sources(name, where)
        else:
            sources = self._joint_sources(name, joints) if joints else self._sources(name, term, where)
            constant = term.value if term.value and name == "constant" else 0.0
        part = np.zeros(len(sources), GATHER)
        part["source"] = sources
        part["offset"] -= constant
        if name.endswith("_rel") and joints:
            part["offset"] += [self._default_rad[joint] for joint in joints]
        part["wave"] = WAVES[term.wave] if term.wave else BALL_WAVES if name == "ball" else Wave.PLAIN
        if (term.wave or term.max_norm) and (part["offset"].any() or name == "ball"):
            raise InputError(f"{where}: `wave` and `max_norm` need a plain signal, which {name} is not. Remove them.")
        labels = joints or [str(place) for place in range(len(part))]
        if term.places:
            if max(term.places) >= len(part):
                raise InputError(f"{where}.places: {name} has no place {max(term.places)}. Use 0 to {len(part) - 1}.")
            part, labels = part[list(term.places)], [labels[place] for place in term.places]
        part["place"], part["width"] = range(len(part)), len(part)
        part["max_norm"], part["delayed"] = term.max_norm or 0, term.delayed
        part["scale"] = each(term.scale, len(part), f"{where}.scale")
        part["offset"] += each(term.offset or 0.0, len(part), f"{where}.offset")
        bounds = np.tile(ordered(term.clip, f"{where}.clip"), (len(part), 1))
        if term.scale_first:  # the kernel clips first, so the bounds move to before the scale
            bounds = np.sort(bounds / np.where(part["scale"] == 0, 1, part["scale"])[:, None])
        if term.in_range and joints:
            ends = np.array([self.anatomy.joints[joint].range_rad for joint in labels]) - part["offset"][:, None]
            bounds = ends.clip(bounds[:, :1], bounds[:, 1:])
        part["low"], part["high"] = bounds.T
        return name, labels, part

    def _joint_sources(self, name: str, joints: Sequence[str]) -> list[int]:
        start = self._starts[name.removesuffix("_rel")]
        return [start + len(JOINT_SIGNALS) * list(self.anatomy.joints).index(joint) for joint in joints]

    def _sources(self, name: str, term: Term, where: str) -> Sequence[int]:
        manifest, n_actions = self.manifest, len(self.manifest.action_joints)
        if name in SITE_TERMS and manifest.site is None:
            raise InputError(f"{where}: the term {name} needs a site. Add [site].")
        if name == "latent":  # its places are kept, for the encoder to write
            if manifest.encoder is None:
                raise InputError(f"{where}: the term latent needs an encoder. Add [encoder].")
            return [self._starts["zero"]] * manifest.encoder.width
        if name in BODY_TERMS + SITE_TERMS:
            signal, first, width = name, 0, SIGNALS[name].shape[0]
        elif name in ("command_xy", "command_yaw"):
            signal, first, width = ("command", 0, 2) if name == "command_xy" else ("command", 2, 1)
        elif name == "last_action":
            signal, first, width = "output", 0, n_actions
        elif name == "frequency_offset":
            if not manifest.has_frequency_offset:
                raise InputError(f"{where}: the network gives no frequency offset. Set clock.max_frequency_offset_hz.")
            signal, first, width = "output", n_actions, 1
        elif name in CLOCK_TERMS:
            if manifest.clock is None:
                raise InputError(f"{where}: the term {name} needs a clock. Add [clock].")
            phases = range(len(manifest.clock.offsets))
            return [self._starts[f"clock_{wave}"] + phase for wave in name.split("_")[1:] for phase in phases]
        elif name == "constant":
            if not term.value:
                raise InputError(f"{where}: a constant needs its numbers. Add `value = [...]`.")
            return [self._starts["zero"]] * len(term.value)
        else:
            first = sum(plugin.width for plugin in self.plugins)
            if name == "contacts":
                if self.contacts is None:
                    self.contacts = np.zeros((*self._ports.state.records.shape, len(self.anatomy.feet)))
                self.plugins.append(Contacts(self.anatomy, self._ports, term.feet, self.contacts, where))
            elif name in PROGRESS_TERMS:
                if not manifest.moves:
                    raise InputError(f"{where}: the term {name} is for a skill. Add [[moves]].")
                self.plugins.append(Shown(self.anatomy, self._ports, self.progress[PROGRESS_TERMS.index(name), None]))
            elif name in REFERENCE_TERMS:
                if manifest.reference is None:
                    raise InputError(f"{where}: the term {name} needs a clip. Add [reference].")
                span = reference_spans(len(manifest.joints))[name]
                self.plugins.append(Shown(self.anatomy, self._ports, self.reference[..., span]))
            else:
                self.plugins.append(load_plugin(term, (*TERMS, *self._declared), self.anatomy, self._ports, where))
            signal, width = "external", self.plugins[-1].width
        return range(self._starts[signal] + first, self._starts[signal] + first + width)

    def _channel_sources(self, name: str, where: str) -> tuple[Sequence[int], Numbers]:
        """A trainer's batch may do without a channel that has a default, which then stands for it."""
        state, channel = self._ports.state, self._declared[name]
        self.channels[name] = channel
        places = BALL_PLACES if name == "ball" else range(channel.width)
        if state.channel_specs.get(name) == channel:
            return [self._starts["channels"] + state.channel_starts[name] + place for place in places], 0.0
        if channel.defaults is None:
            raise InputError(f"{where}: the state lacks {name}. Make it with `channels=manifest.all_channels`.")
        return [self._starts["zero"]] * len(places), tuple(channel.defaults[place] for place in places)


def ordered(bounds: Range | None, where: str) -> Range:
    if bounds is not None and bounds[0] > bounds[1]:
        raise InputError(f"{where}: {bounds[0]} is above {bounds[1]}. Write [lowest, highest].")
    return bounds or UNBOUNDED


def each(numbers: Numbers, count: int, where: str) -> Numbers:
    if isinstance(numbers, tuple) and len(numbers) != count:
        raise InputError(f"{where}: {len(numbers)} numbers. Give {count}, or a single number for all.")
    return numbers
