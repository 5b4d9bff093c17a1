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
SLOPES_RAD = (0.0, 0.0, *[QUICK_SLOPE_RAD] * 4)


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
    downs = [
        lowering.lie_down(lowering.simulation(setup, None, seed, slope_rad), "playdead", np.random.default_rng(seed))
        for seed, slope_rad in enumerate(SLOPES_RAD)
    ]
    begun = [down for down in downs if down is not None]
    if 2 * len(begun) < len(downs):
        raise RunError(f"its gait fell before it could lie down, in {len(downs) - len(begun)} of {len(downs)} tries.")
    if hard := sum(not down.is_gentle for down in begun):
        raise RunError(f"the best way to lie down failed in {hard} of {len(begun)} tries that began from its gait.")
    return max(down.head_m_s for down in begun)
