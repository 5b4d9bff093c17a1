"""Compile a manifest, for one robot, into the plans that the observation and action kernels execute."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.action import SCATTER
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import match_name
from gaitd.policies.manifest import MAX_WIDTH, History, NetworkManifest, Site, Term
from gaitd.policies.network.site_plan import compile_site
from gaitd.policies.network.terms import UNBOUNDED, TermCompiler, each, ordered
from gaitd.policies.policy import Anatomy, Ports

Spans = dict[str | None, slice]  # of the observation, by a network's input. None is its only one
NO_HISTORY = History(layout="per_term", order="oldest_first", fill="first_frame")


@dataclass(frozen=True)
class Placed:
    """A term, and where its numbers lie in the observation."""

    name: str
    labels: Sequence[str]  # of its numbers: joint names, or places
    slots: NDArray[np.intp]  # by age, newest first, then by label


class Plan:
    """The observation is the network's inputs end to end, and then its encoder's."""

    def __init__(self, manifest: NetworkManifest, anatomy: Anatomy, ports: Ports, source: object) -> None:
        self.manifest, self.anatomy, self._source = manifest, anatomy, source
        self.history = manifest.history or NO_HISTORY
        self.terms: list[Placed] = []
        self.width = 0
        self._place_of = {name: place for place, name in enumerate(anatomy.joints)}
        where = f"{source}: joints (for the robot {anatomy.name})"
        self._names = [match_name(joint.name, anatomy.joints, "joint", where) for joint in manifest.joints]
        self._joints = dict(zip(self._names, manifest.joints, strict=True))
        self._check_repeats()
        self.scatter = self._compile_action()
        default_rad = {name: joint.default_rad for name, joint in self._joints.items()}
        compiler = TermCompiler(manifest, anatomy, ports, self._subset, default_rad)
        self.plugins, self.channels = compiler.plugins, compiler.channels
        self._parts: list[NDArray[np.void]] = []
        self.inputs = self._compile_inputs(compiler, manifest.observations, f"{source}: observations")
        encoded = manifest.encoder.observations if manifest.encoder else ()
        self.encoder_inputs = self._compile_inputs(compiler, encoded, f"{source}: encoder.observations")
        self.gather = np.concatenate(self._parts)
        self.contacts, self.progress, self.reference = compiler.contacts, compiler.progress, compiler.reference
        self.latent = self._find_latent()
        self.hinges, self.site_pose = compile_site(manifest.site or Site(), list(anatomy.joints), f"{source}: site")
        self.output_bounds = self.scatter[["output_low", "output_high"]][: len(manifest.action_joints)].tolist()
        self.output_bounds += [UNBOUNDED] * manifest.has_frequency_offset

    def widths(self, span: slice = slice(0, MAX_WIDTH)) -> str:
        """Each term's share of the input, for messages."""
        shapes = ((term.name, len(term.slots), len(term.labels)) for term in self._terms_in(span))
        return ", ".join(f"{name} {width}" + f" x {frames}" * (frames > 1) for name, frames, width in shapes)

    def newest_frame(self, span: slice) -> slice | None:
        """None unless that part of the observation is several whole frames."""
        terms = self._terms_in(span)
        lengths = {len(term.slots) for term in terms}
        if self.history.layout != "per_frame" or len(lengths) > 1 or lengths == {1}:
            return None
        return slice(terms[0].slots[0, 0], terms[-1].slots[0, -1] + 1)

    def _terms_in(self, span: slice) -> list[Placed]:
        return [term for term in self.terms if span.start <= term.slots[0, 0] < span.stop]

    def _check_repeats(self) -> None:
        """A motor that two legs share is listed twice. Otherwise a repeat is a slip that leaves a joint out."""
        biped = self.anatomy.biped
        shared = set(biped.left) & set(biped.right) if biped else set()
        action = self._subset(self.manifest.action.joints, f"{self._source}: action.joints")
        for key, names in (("joints", self._names), ("action.joints", action)):
            for name in names:
                if names.count(name) > 1 + (name in shared):
                    raise InputError(f"{self._source}: {key}: {name} is listed twice. List each joint once.")

    def _subset(self, names: Sequence[str] | None, where: str) -> list[str]:
        return [match_name(name, self._joints, "joint", where) for name in names] if names else self._names

    def _compile_action(self) -> NDArray[np.void]:
        action, where = self.manifest.action, f"{self._source}: action"
        driven = self._subset(action.joints, f"{where}.joints")
        names = driven + [name for name in self._joints if name not in driven]  # the rest hold their default
        plan = np.zeros(len(names), SCATTER)
        plan["joint"] = [self._place_of[name] for name in names]
        plan["share"] = [1 / names.count(name) for name in names]
        plan["offset_rad"] = [self._joints[name].default_rad for name in names]
        for gain in ("kp", "kd"):
            both = ((getattr(self._joints[name], gain), getattr(self.anatomy.joints[name], gain)) for name in names)
            plan[gain] = [robots if own is None else own for own, robots in both]
        plan["low_rad"], plan["high_rad"] = UNBOUNDED
        plan["output_low"], plan["output_high"] = ordered(action.clip, f"{where}.clip")
        plan["max_step_rad"] = math.inf
        moving = plan[: len(driven)]
        moving["output"] = range(len(driven))
        moving["scale"] = each(action.scale, len(driven), f"{where}.scale")
        moving["low_pass"] = action.low_pass
        moving["max_step_rad"] = each(action.max_rate_rad_s or math.inf, len(driven), f"{where}.max_rate_rad_s")
        moving["max_step_rad"] *= self.manifest.period_s
        if action.offset_rad is not None:
            moving["offset_rad"] = each(action.offset_rad, len(driven), f"{where}.offset_rad")
        for key, ends in (("clip_each", ["output_low", "output_high"]), ("target_clip_rad", ["low_rad", "high_rad"])):
            if (pairs := getattr(action, key)) is not None:
                if len(pairs) != len(driven):
                    raise InputError(f"{where}.{key}: {len(pairs)} pairs. Give {len(driven)}, one for each action.")
                moving[ends] = [ordered(pair, f"{where}.{key}") for pair in pairs]
        return plan

    def _compile_inputs(self, compiler: TermCompiler, terms: Sequence[Term], where: str) -> Spans:
        """Under per_frame, neighbours that have one length and one input share their frames."""
        spans: Spans = {}
        for tensor, own in groupby(enumerate(terms), lambda pair: pair[1].input):
            if tensor in spans or (spans and None in (tensor, *spans)):
                raise InputError(f"{where}: give every term its `input`, and keep each input's terms together.")
            start = self.width
            for frames, block in groupby(own, lambda pair: pair[1].frames or self.history.frames):
                if frames > 1 and self.manifest.history is None:
                    raise InputError(
                        f"{self._source}: a term has several frames. Add [history] with layout, order and fill."
                    )
                compiled = [(term, *compiler.compile(term, f"{where}[{place}]")) for place, term in block]
                for together in [compiled] if self.history.layout == "per_frame" else zip(compiled):
                    self._place(together, frames)
            spans[tensor] = slice(start, self.width)
        return spans

    def _place(self, together: Sequence[tuple[Term, str, Sequence[str], NDArray[np.void]]], frames: int) -> None:
        start, stride = self.width, sum(len(part) for *_, part in together)
        self.width += stride * frames
        if self.width > MAX_WIDTH:
            raise InputError(f"{self._source}: observations: more than the limit of {MAX_WIDTH} inputs. Use fewer.")
        way = -1 if self.history.order == "oldest_first" else 1
        for term, name, labels, part in together:
            slots = (start + stride * np.arange(frames)[:, None] + np.arange(len(part)))[::way]
            part["newest"], part["stride"], part["frames"] = slots[0], way * stride, frames
            part["fills"] = (term.fill or self.history.fill) == "first_frame"
            self.terms.append(Placed(name, labels, slots))
            self._parts.append(part)
            start += len(part)

    def _find_latent(self) -> slice | None:
        if self.manifest.encoder is None:
            return None
        found = [pair for pair in zip(self.manifest.all_terms, self.terms, strict=True) if pair[1].name == "latent"]
        for term, placed in found:
            is_bare = term == Term(term=term.term, input=term.input, frames=term.frames)
            if len(found) == len(placed.slots) == 1 and is_bare and term in self.manifest.observations:
                return slice(placed.slots[0, 0], placed.slots[0, -1] + 1)
        raise InputError(f"{self._source}: observations: list the term latent once, with one frame and no other keys.")
