"""A hexapod that gets nowhere stops, and one that climbs or curves does not."""

import pytest

from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep


def walked(policy, terrain, velocity, seconds):
    sim = Lockstep(load_setup("hexapod", policy), terrain=terrain, noise=1, delay_s=0.01)
    sim.rise()
    return sim, len(sim.walk(velocity, seconds)) * sim.period_s


@pytest.mark.parametrize(
    ("policy", "speed_m_s"),
    [("onboard", 0.06), ("onboard", 0.08), ("onboard", 0.16), ("static", 0.08), ("static", 0.14)],
)
def test_promise_11_a_hexapod_stops_pushing_at_a_plank_that_it_cannot_climb_and_can_back_away(policy, speed_m_s):
    sim, seconds = walked(policy, "planks:20", (speed_m_s, 0, 0), 60)
    assert "the way is blocked" in sim.status.fault
    assert seconds < 2.5 / min(speed_m_s, 0.08 if policy == "onboard" else 1)  # half a metre, then five stretches
    assert sim.stop() and sim.request("reset") is None
    assert sim.walk((-0.08, 0, 0), 5)[-100:, 0].mean() < -0.06


@pytest.mark.parametrize(
    ("terrain", "velocity"),
    [
        ("planks:11", (0.08, 0, 0)),
        ("planks:11", (0.16, 0, 0)),
        ("debris", (0.08, 0, 0)),
        ("flat", (0.16, 0.16, 0.45)),
        ("flat", (0.04, 0, -0.45)),
    ],
)
def test_promise_11_climbing_and_curving_are_not_taken_for_a_blocked_way(terrain, velocity):
    sim, seconds = walked("onboard", terrain, velocity, 55)
    assert (sim.status.fault, seconds) == (None, 55)
