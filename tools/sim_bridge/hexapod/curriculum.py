"""Which course a robot gets next. The top level advances by itself, and the levels below it stay in the mix."""

from collections.abc import Sequence

import numpy as np

from gaitd.sim_bridge.hexapod.routes import MAX_HEADING_RAD, Course

WINDOW = 30  # plain episodes on the top level
PASS_RATE = 0.7
FIRST_TRAINING_SEED = 2**33  # above any that `gaitd eval` can be given, so that its layouts are unseen
OTHER_TERRAIN_SHARE = 0.12
BOXES = 6  # of a course. Only debris has more, and it is cut short
DEBRIS_M = 2.0
BETWEEN_LEVELS_SHARE = 0.2
LEAD_SHARE, LEAD_M = 0.25, 1.2  # so that the time since the start does not tell where the first obstacle is
VARIED_SHARE = 0.55
SERVO_SHARE = 0.7  # of those
PLAIN_SHARE = 0.35  # of the courses with obstacles
SLOWEST_M_S, FASTEST_M_S = 0.04, 0.16
WEAVE_RAD_PER_M = (0.3, 1.5)
# A network steers no walk that is more sideways than forward. Flat ground is soon learned, so its walks are short.
FLAT_SHARE, FLAT_M, FLAT_TURN_RAD_S = 0.3, 1.0, 0.46


class Curriculum:
    def __init__(self, levels_cm: Sequence[float], level: int = 0, size: float = 1.0) -> None:
        self.levels_cm, self.level, self._size = [size * height_cm for height_cm in levels_cm], level, size
        self.recent: list[bool] = []
        self.level_steps = 0

    @property
    def top_cm(self) -> float:
        return self.levels_cm[self.level]

    def plain_course(self, random: np.random.Generator) -> Course:
        return Course(f"planks:{self.top_cm:g}", FIRST_TRAINING_SEED + int(random.integers(2**40)))

    def mixed_course(self, random: np.random.Generator) -> Course:
        weights = np.ones(self.level + 1)
        weights[0] = 0.6  # the first level is soon mastered
        weights[-1] = 1.3 if self.level == len(self.levels_cm) - 1 else self.level + 1
        size_cm = self.levels_cm[random.choice(len(weights), p=weights / weights.sum())]
        terrain, draw = f"planks:{size_cm:g}", random.random()
        if draw < OTHER_TERRAIN_SHARE:
            size = random.uniform(0.5, 1) * self.top_cm
            terrain = random.choice(
                [f"ramps:{1.8 * size / self._size:.1f}", f"stairs:{0.8 * size:.1f}", f"debris:{size:.1f}"]
            )
        elif draw < OTHER_TERRAIN_SHARE + BETWEEN_LEVELS_SHARE:
            terrain = f"planks:{size_cm - random.uniform(0, 2 * self._size):.1f}"
        course = self.plain_course(random)._replace(terrain=str(terrain))
        if terrain.startswith("debris"):
            course = course._replace(length_m=DEBRIS_M)
        if random.random() < LEAD_SHARE:
            course = course._replace(lead_m=random.uniform(0, LEAD_M))
        if random.random() < VARIED_SHARE:
            course = course._replace(varied=True, servos=random.random() < SERVO_SHARE)
        if random.random() < FLAT_SHARE:
            return _on_flat_ground(course, random)
        return course if random.random() < PLAIN_SHARE else _off_square(course, random)

    def record(self, course: Course, finished: bool) -> None:
        if course.terrain != f"planks:{self.top_cm:g}" or not course.is_plain:
            return
        self.recent = [*self.recent, finished][-WINDOW:]
        if len(self.recent) == WINDOW and np.mean(self.recent) >= PASS_RATE:
            self.advance()

    def advance(self) -> None:
        if self.level < len(self.levels_cm) - 1:
            self.level, self.recent, self.level_steps = self.level + 1, [], 0


def _on_flat_ground(course: Course, random: np.random.Generator) -> Course:
    speed_m_s = random.uniform(SLOWEST_M_S, FASTEST_M_S)
    left_m_s, turn_rad_s = random.uniform(-1, 1, 2) * (speed_m_s, FLAT_TURN_RAD_S) * (random.random(2) < 0.7)
    return course._replace(
        terrain="flat", speed_m_s=speed_m_s, left_m_s=left_m_s, turn_rad_s=turn_rad_s, length_m=FLAT_M
    )


def _off_square(course: Course, random: np.random.Generator) -> Course:
    """Both ends of each range are scored, so they are common."""
    fast, slanting = np.clip(random.uniform(-0.1, 1.1, 2), 0, 1) ** (0.8, 1)  # a slow walk takes more of the steps
    if random.random() < 0.7:
        course = course._replace(speed_m_s=SLOWEST_M_S + fast * (FASTEST_M_S - SLOWEST_M_S))
    if random.random() < 0.35:
        course = course._replace(turn_rad_s=course.speed_m_s * random.uniform(*WEAVE_RAD_PER_M))
    wide = not course.terrain.startswith("debris")
    return course._replace(approach_rad=slanting * MAX_HEADING_RAD * (wide and random.random() < 0.65))
