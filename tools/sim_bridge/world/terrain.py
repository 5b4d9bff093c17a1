"""Obstacle courses along +x, made of boxes and drawn from a seed."""

import math
from collections.abc import Callable
from typing import NamedTuple

import mujoco
import numpy as np

from gaitd.kernels.bus.wiring import quat_from_rpy
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import match_name

MAX_BOXES = 16
TERRAIN_BIT = 1 << 30  # of MuJoCo's contact masks
PLANK_FACES_M = (0.75, 1.75, 2.75)
PLANK_DEPTH_M = 0.15
JITTER_M = 0.15  # either way, of every obstacle's place
HALF_WIDTH_M = 2.0
LEDGE_RAD, LEDGE_TOP_M = math.radians(10), 1.2
WOOD = (0.76, 0.58, 0.36, 1.0)
STONE = (0.55, 0.56, 0.58, 1.0)


class Box(NamedTuple):
    centre_m: tuple[float, float, float]
    half_size_m: tuple[float, float, float]
    yaw_rad: float = 0.0
    pitch_rad: float = 0.0  # positive lowers the far end

    @property
    def quat_wxyz(self) -> tuple[float, float, float, float]:
        return quat_from_rpy(0.0, self.pitch_rad, self.yaw_rad)


def _slab(face_m: float, depth_m: float, height_m: float) -> Box:
    return Box((face_m + depth_m / 2, 0.0, height_m / 2), (depth_m / 2, HALF_WIDTH_M, height_m / 2))


def _planks(height_cm: float, random: np.random.Generator) -> list[Box]:
    faces_m = [face_m + random.uniform(-JITTER_M, JITTER_M) for face_m in PLANK_FACES_M]
    return [_slab(face_m, PLANK_DEPTH_M, height_cm / 100) for face_m in faces_m]


def _ramps(slope_deg: float, random: np.random.Generator) -> list[Box]:
    """Up, along a level top, and down."""
    foot_m, run_m, top_m, half_m = 0.75 + random.uniform(-JITTER_M, JITTER_M), 0.8, 0.5, 0.05
    slope_rad = math.radians(slope_deg)
    rise_m = run_m * math.tan(slope_rad)
    half_size_m = (run_m / math.cos(slope_rad) / 2, HALF_WIDTH_M, half_m)
    middle_m, z_m = foot_m + run_m + top_m / 2, rise_m / 2 - half_m * math.cos(slope_rad)
    apart_m = (top_m + run_m) / 2 - half_m * math.sin(slope_rad)
    slopes = [Box((middle_m + way * apart_m, 0.0, z_m), half_size_m, pitch_rad=way * slope_rad) for way in (-1, 1)]
    return [_slab(foot_m + run_m, top_m, rise_m), *slopes]


def _ledge(height_cm: float, random: np.random.Generator) -> list[Box]:
    """Up a ramp, along a level top, and sheer down."""
    foot_m, rise_m, half_m = 0.75 + random.uniform(-JITTER_M, JITTER_M), height_cm / 100, 0.05
    run_m, (sine, cosine) = rise_m / math.tan(LEDGE_RAD), (math.sin(LEDGE_RAD), math.cos(LEDGE_RAD))
    centre_m = (foot_m + run_m / 2 + half_m * sine, 0.0, rise_m / 2 - half_m * cosine)
    ramp = Box(centre_m, (run_m / cosine / 2, HALF_WIDTH_M, half_m), pitch_rad=-LEDGE_RAD)
    return [_slab(foot_m + run_m, LEDGE_TOP_M, rise_m), ramp]


def _stairs(riser_cm: float, random: np.random.Generator) -> list[Box]:
    """Three steps up, a landing, and three down."""
    face_m, tread_m, length_m = 0.75 + random.uniform(-JITTER_M, JITTER_M), 0.35, 2.1
    return [_slab(face_m + k * tread_m, length_m - 2 * k * tread_m, (k + 1) * riser_cm / 100) for k in range(3)]


def _debris(highest_cm: float, random: np.random.Generator) -> list[Box]:
    boxes = []
    for x_m in np.linspace(0.75, 2.9, MAX_BOXES):
        height_m = random.uniform(0.4, 1) * highest_cm / 100
        centre_m = (x_m + random.uniform(-0.05, 0.05), random.uniform(-0.45, 0.45), height_m / 2)
        half_size_m = (random.uniform(0.04, 0.1), random.uniform(0.06, 0.16), height_m / 2)
        boxes.append(Box(centre_m, half_size_m, yaw_rad=random.uniform(-math.pi, math.pi)))
    return boxes


class Kind(NamedTuple):
    build: Callable[[float, np.random.Generator], list[Box]]
    usual: float
    largest: float
    unit: str


KINDS = {
    "flat": Kind(lambda size, random: [], 0, 0, ""),
    "scene": Kind(lambda size, random: [], 0, 0, ""),  # the model's own ground and obstacles
    "planks": Kind(_planks, 5, 30, "centimetres"),
    "ramps": Kind(_ramps, 10, 45, "degrees"),
    "stairs": Kind(_stairs, 5, 30, "centimetres"),
    "debris": Kind(_debris, 6, 30, "centimetres"),
    "ledge": Kind(_ledge, 25, 100, "centimetres"),
}


def parse_terrain(terrain: str) -> tuple[str, float]:
    """`planks:7` is ("planks", 7.0). A bare kind has its usual size."""
    typed, colon, size_text = terrain.partition(":")
    name = match_name(typed, KINDS, "terrain", "--terrain")
    kind = KINDS[name]
    if not colon:
        return name, kind.usual
    if not kind.largest:
        raise InputError(f"terrain {terrain[:100]!r}: {name} ground has no size. Write `{name}`.")
    try:
        size = float(size_text)
    except ValueError:
        size = math.nan
    if not 0.5 <= size <= kind.largest:
        raise InputError(
            f"terrain {terrain[:100]!r}: the size must be 0.5 to {kind.largest} {kind.unit}, as in {name}:{kind.usual}."
        )
    return name, size


def draw_boxes(terrain: str, seed: int) -> list[Box]:
    name, size = parse_terrain(terrain)
    return KINDS[name].build(size, np.random.default_rng([seed, 1]))


def draw_start(seed: int) -> tuple[float, float, float]:
    """The start that goes with a layout: x in metres, heading in radians, and the gait's phase."""
    random = np.random.default_rng([seed, 2])
    return random.uniform(-0.08, 0.08), math.radians(random.uniform(-3, 3)), int(random.integers(2)) / 2


def add_terrain(spec: mujoco.MjSpec, terrain: str, seed: int) -> None:
    rgba = WOOD if parse_terrain(terrain)[0] == "planks" else STONE
    boxes, ground = draw_boxes(terrain, seed), {geom.name for geom in spec.worldbody.geoms}
    for pair in spec.pairs if boxes else ():  # feet that meet the floor only by name would pass through the boxes
        if len(feet := {pair.geomname1, pair.geomname2} - ground) == 1:
            spec.geom(feet.pop()).conaffinity |= TERRAIN_BIT
    for index, box in enumerate(boxes):
        spec.worldbody.add_geom(
            name=f"terrain_{index}",
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=box.centre_m,
            size=box.half_size_m,
            quat=box.quat_wxyz,
            rgba=rgba,
            # Set here because a model's own defaults may turn contacts off.
            contype=1 | TERRAIN_BIT,
            conaffinity=1,
        )
