"""One whole search: from a robot and its model to the manifest of a `lie_down` or a `get_up`."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gaitd.kernels.schema.errors import RunError
from gaitd.policies.manifest import FORMAT_VERSION, KeyframesManifest, PolicyJoint
from gaitd.policies.moves import Move, Posture
from gaitd.policies.skills.keyframes import attitude_rad
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.skills import costs, outlines
from gaitd.sim_bridge.skills.corridors import measured_move, on_other_side
from gaitd.sim_bridge.skills.optimiser import SLOPE_RAD, Optimiser, Stage, Subject
from gaitd.sim_bridge.skills.search_model import with_skill_gains
from gaitd.sim_bridge.skills.starts import SIDES

TESTS = 64
LEAST_GOOD = 0.75  # of the tests, whose bodies and floors are harder than real ones
RACE = Stage(8, 1, half=True)
LIE_DOWN = (Stage(60, 2, half=True), Stage(40, 3))
QUICK_LIE_DOWN = (Stage(60, 1, half=True), Stage(30, 2, half=True), Stage(10, 2))  # about a minute
QUICK_SLOPE_RAD = math.radians(3)
RISE = (Stage(100, 1, half=True), Stage(40, 3, half=True), Stage(70, 3))
ROLL = (Stage(60, 1), Stage(80, 4))
ROLL_FROM_SIDE = (Stage(60, 4),)

Report = Callable[[str], object]


class Found(NamedTuple):
    manifest: KeyframesManifest
    good: dict[str, float]  # the share of tests that each move passed, by the posture that it starts from


def find_lie_down(
    robot: Robot, model_path: Path | None, seed: int, effort: float, report: Report, quick: bool = False
) -> Found:
    """`effort` multiplies the generations. Raises RunError if what it finds is not good enough."""
    subject = Subject(robot, model_path, seed, QUICK_SLOPE_RAD if quick else SLOPE_RAD)
    rivals = [Optimiser(subject, way(subject.limbs), seed) for way in (outlines.lie_forward, outlines.lie_back)]
    for rival in rivals:
        _improve(rival, [RACE], 1, report)
    optimiser = min(rivals, key=lambda rival: float(np.median(rival.test(7)[1])))
    _improve(optimiser, QUICK_LIE_DOWN if quick else LIE_DOWN, effort, report)
    move, good = _tested(subject, optimiser, report)
    return Found(_manifest(subject, optimiser, [move]), {move.starts: good})


def find_get_up(robot: Robot, model_path: Path | None, seed: int, effort: float, report: Report) -> Found:
    """Likewise. From its back or a side the robot rolls onto its front, and it rises from there."""
    subject = Subject(robot, model_path, seed)
    limbs = subject.limbs

    def found(optimiser: Optimiser, stages: Sequence[Stage]) -> tuple[Move, float]:
        _improve(optimiser, stages, effort, report)
        return _tested(subject, optimiser, report)

    def rolled(optimiser: Optimiser) -> Posture:
        """The side that it rolls over. Where it ends is where the rise must start."""
        trace = optimiser.test(TESTS // 4, level=True)[0]
        for end in trace.ends:
            subject.starts.add(end.torso_qpos, end.pose_rad)
        roll_rad = attitude_rad(trace.quat_wxyz)[1]
        return SIDES[int(roll_rad.max(axis=1).mean() > -roll_rad.min(axis=1).mean())]

    back = Optimiser(subject, outlines.roll_over(limbs, "face_up"), seed)
    from_back = found(back, ROLL)
    side = Optimiser(subject, outlines.roll_over(limbs, rolled(back)), seed, near=back.best)
    from_side = found(side, ROLL_FROM_SIDE)
    rolled(side)
    front = Optimiser(subject, outlines.rise_from_front(limbs), seed)
    tested = found(front, RISE), from_back, from_side
    moves = [*(move for move, _ in tested), on_other_side(from_side[0], limbs)]
    return Found(_manifest(subject, front, moves), {move.starts: good for move, good in tested})


def _improve(optimiser: Optimiser, stages: Sequence[Stage], effort: float, report: Report) -> None:
    for stage in stages:
        stage = stage._replace(generations=max(round(effort * stage.generations), 1))
        model = "half" if stage.half else "whole"
        report(f"from {optimiser.outline.starts}: {stage.generations} generations on the {model} model")
        optimiser.run(stage)


def _tested(subject: Subject, optimiser: Optimiser, report: Report) -> tuple[Move, float]:
    outline, trace = optimiser.outline, optimiser.test(TESTS)[0]
    good = costs.succeeded(outline.then, trace, subject.height_m)
    if good.mean() < LEAST_GOOD:
        raise RunError(
            f"the best move from {outline.starts} passed only {good.sum()} of {TESTS} tests. "
            "`gaitd search` may do better with a larger --effort or another --seed."
        )
    clear = (costs.least_margin_rad(trace).min(axis=1) > 0).sum()
    report(f"from {outline.starts}: {good.sum()} of {TESTS} tests passed, and in {clear} no joint reached a stop")
    move = measured_move(outline, outline.keyframes(optimiser.best)[0], trace, good, subject.height_m)
    return move, float(good.mean())


def _manifest(subject: Subject, optimiser: Optimiser, moves: Sequence[Move]) -> KeyframesManifest:
    """`optimiser` is that of the move that balances."""
    robot, gain, joints = subject.robot, optimiser.outline.balance(optimiser.best), []
    for name, joint in with_skill_gains(robot, subject.limbs).joints.items():
        own = (joint.kp, joint.kd) != robot.joints[name].hold_gains
        joints.append(PolicyJoint(name=name, kp=joint.kp, kd=joint.kd) if own else PolicyJoint(name=name))
    balance = {name: float(gain * pitches) for name, pitches in subject.limbs.ankles.items() if gain}
    return KeyframesManifest(version=FORMAT_VERSION, joints=tuple(joints), moves=tuple(moves), balance=balance)
