"""From a trace to a fitted model, and how well that predicts the part of the trace that it never saw."""

import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.identification.fit import fit
from gaitd.sim_bridge.identification.prediction import Predictor
from gaitd.sim_bridge.identification.prior import Prior
from gaitd.sim_bridge.identification.result import Check, Identified
from gaitd.sim_bridge.identification.rigid_body import RigidBody
from gaitd.sim_bridge.identification.samples import Samples, reach
from gaitd.sim_bridge.identification.trace import Trace
from gaitd.sim_bridge.identification.values import model_text, values_of, with_values
from gaitd.sim_bridge.world.scene import build_spec

MAX_JOINTS = 48
MIN_S = 10.0
BLOCK_S, HELD_OUT_EVERY = 1.8, 5
MAX_CHECKS = 24  # blocks
SAMPLE_EVERY_S, MAX_SAMPLES = 0.06, 4000
MODEL = "fitted.xml"


def identify(robot: Robot, model_path: Path, trace: Trace) -> Identified:
    if len(robot.joints) > MAX_JOINTS:
        raise InputError(f"{robot.name} has {len(robot.joints)} joints, and identify takes {MAX_JOINTS}.")
    model = build_spec(robot, model_path).compile()
    rows, held_out = _divide(trace)
    body = RigidBody(robot, model, model_path)
    motion = body.motion(trace)
    samples = Samples(trace, body, motion, model, rows)
    before = values_of(model)
    found = fit(samples, Prior(robot, model, float(-np.median(motion.height_m))), before)
    spec = with_values(robot, model_path, found.values)
    files = {name: bytes(content) for name, content in spec.assets.items()}
    files[MODEL] = model_text(spec, model_path).encode()
    with tempfile.TemporaryDirectory() as folder:  # what is checked is the file itself
        for name, content in files.items():
            (Path(folder) / name).parent.mkdir(parents=True, exist_ok=True)
            (Path(folder) / name).write_bytes(content)
        predictors = [Predictor(robot, path, trace, body, motion) for path in (model_path, Path(folder) / MODEL)]
    checks = [
        Check(
            bool(trace.hanging[block[0]]),
            trace.pos_rad[block],
            *(predictor.positions_rad(block, reach(trace.period_s)[0] - 3) for predictor in predictors),
        )
        for block in held_out
    ]
    sweep_s, walk_s = (float(np.sum(trace.hanging == kind)) * trace.period_s for kind in (True, False))
    return Identified(robot, trace.period_s, sweep_s, walk_s, before, *found, checks, files)


def _divide(trace: Trace) -> tuple[NDArray[np.intp], list[NDArray[np.intp]]]:
    """The rows to fit, and stretches that none of their windows reaches into."""
    period_s, (before, after) = trace.period_s, reach(trace.period_s)
    usable = trace.unbroken(np.arange(len(trace)), before, after)
    blocks = np.arange(len(usable)) * period_s // BLOCK_S
    held = usable[blocks % HELD_OUT_EVERY == HELD_OUT_EVERY // 2]
    if len(usable) * period_s < MIN_S:
        raise InputError(
            f"found {len(usable) * period_s:.1f} s of walking or sweeping with no gap, and identify needs {MIN_S:g}. "
            "Record a sweep of the hanging robot, a walk, or both."
        )
    apart = usable[~np.isin(usable, held[:, None] + np.arange(-after, after + 1))]
    stretches = np.split(held, np.flatnonzero(np.diff(held) > 1) + 1)
    every = max(round(SAMPLE_EVERY_S / period_s), -(-len(apart) // MAX_SAMPLES))
    return apart[::every], stretches[:: -(-len(stretches) // MAX_CHECKS)]
