import math

import pytest

from gaitd.runtime.protocol.messages import Ball, Kick, Request
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from tests.support.kicking import widened_walk

RENEW = Request("steps", append=True)


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    return load_setup("k1", skills={"Kick": widened_walk(tmp_path_factory.mktemp("kick"))})


def risen(setup, **options):
    sim = Lockstep(setup, **options)
    assert sim.rise()
    return sim


def test_what_a_kick_needs(setup):
    sim = risen(setup)

    def kick(direction_rad=0.0, range_m=3.0):
        return sim.step(Request("steps", steps=(Kick(direction_rad, range_m),)))

    assert "Write the channel ball_seen" in kick()
    sim.set("ball_seen", 2, 0, 0.05)
    assert "range 11 is outside the policy's kicks of 1 to 10 m" in kick(range_m=11)
    assert "Give radians" in kick(45) and "Give radians" in kick(math.nan) and "range nan" in kick(range_m=math.nan)
    sim.walk((0.1, 0, 0), 0.1)
    assert "changes only while it stands" in kick()
    assert sim.stop() and sim.do("kick") is None
    sim.walk((0.1, 0, 0), 0.1, Ball())
    sim.set("ball_seen", 2, 0, 0.05)
    assert kick() is None and sim.status.label == "Walking"
    assert sim.stop() and sim.status.skill == "kick"  # it was asked for, so it stays
