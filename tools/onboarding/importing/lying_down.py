"""Find an imported biped a way to lie down, and try it through the real controller."""

import numpy as np
from msgspec.structs import replace

from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.policies.bundle import Bundle
from gaitd.policies.importers.job import Job
from gaitd.policies.manifest import KeyframesManifest
from gaitd.runtime.protocol.messages import LIE_DOWN
from gaitd.runtime.setup import Setup
from gaitd.sim_bridge.skills import lowering
from gaitd.sim_bridge.skills.search import QUICK_SLOPE_RAD, find_lie_down

FILE = "lie_down.toml"
TRIES = 40  # keyframes that fail one time in ten pass them all once in 70 imports
CAUSES: tuple[lowering.Cause, ...] = ("playdead", "playdead in a walk", "playdead in a walk")


def lie_down_for(job: Job, setup: Setup) -> KeyframesManifest | None:
    """None if the robot needs support. Either way, `job` is told why."""
    try:
        if job.value(LIE_DOWN, required=False) is False:
            raise RunError("no way to lie down was searched for.")
        manifest = find_lie_down(setup.robot, None, 0, 1.0, lambda _: None, quick=True).manifest
        head_m_s = _fastest_head_m_s(replace(setup, skills={LIE_DOWN: Bundle(LIE_DOWN, manifest)}))
    except (InputError, RunError) as error:
        cause = str(error).removeprefix(f"{setup.robot.model}: ")
        job.assume(f"the robot needs support, such as a gantry, when power goes: {cause}")
        return None
    job.assume(
        f"before power goes it lies down by {FILE}, so keep the floor clear. In simulation its head came down at "
        f"{head_m_s:.2f} m/s at most. It cannot get up again by itself"
    )
    return manifest


def _fastest_head_m_s(setup: Setup) -> float:
    """A try in which the gait falls first says nothing of the keyframes, but half must get as far as those."""
    heads_m_s = []
    for seed in range(TRIES):
        sim = lowering.simulation(setup, None, seed, seed % 2 * QUICK_SLOPE_RAD)
        if down := lowering.lie_down(sim, CAUSES[seed % len(CAUSES)], np.random.default_rng(seed)):
            if down.failure:
                raise RunError(f"the best way to lie down failed in try {seed + 1} of {TRIES}: {down.failure}.")
            heads_m_s.append(down.head_m_s)
    if 2 * len(heads_m_s) < TRIES:
        raise RunError(f"its gait fell before it could lie down, in {TRIES - len(heads_m_s)} of {TRIES} tries.")
    return max(heads_m_s)
