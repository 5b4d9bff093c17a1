import math
import shutil

import numpy as np
import pytest

from gaitd.analysis.signals import signals_of
from gaitd.kernels.schema.errors import InputError
from gaitd.policies.bundle import SHIPPED
from gaitd.runtime.protocol.messages import Ball, Kick, Request
from gaitd.runtime.recording.blocks import Block
from gaitd.runtime.recording.format import make_header
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.evaluation.step_trials import true_pose
from gaitd.sim_bridge.lockstep import Lockstep

RENEW = Request("steps", append=True)


@pytest.fixture(scope="module")
def setup():
    return load_setup("k1")


def risen(setup, **options):
    sim = Lockstep(setup, **options)
    assert sim.rise()
    return sim


def test_a_step_that_is_a_kick_goes_round_the_ball_and_the_plan_goes_on(setup):
    ticks = []
    sim = risen(setup, noise=1.0, delay_s=0.01, ball_m=(1.0, 0.3), record=ticks.append)
    assert sim.steps([(0.05, 0.0, 0.1)] * 2 + [Kick(1.3, 2.0)] + [(0.0, 0.0, -0.1)] * 2)
    assert (sim.status.label, sim.status.skill, sim.world.fell) == ("Standing", None, False)
    moved_m = complex(*sim.world.ball.position_m[:2]) - complex(1.0, 0.3)
    assert abs(moved_m) > 1 and np.angle(moved_m) == pytest.approx(1.5, abs=0.3)

    block = Block(make_header(sim.controller.setup, sim.controller.describe()), ticks, None, np.arange(len(ticks)))
    under_kick = np.array([tick.status.skill == "kick" for tick in block.ticks])
    inputs, signals = block.array("observation")[under_kick, 48:], signals_of(block)
    playing = inputs[:, 9] == 1
    assert 20 < playing.sum() < len(playing) / 2
    assert np.all(inputs[~playing] == (0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 1))
    assert inputs[playing][:, 8:] == pytest.approx(np.tile((0.2, 1, 0), (playing.sum(), 1)))
    true_m = signals.ball_m[under_kick][playing]
    assert np.median(np.linalg.norm(10 * inputs[playing, :2] - true_m[:, :2], axis=1)) < 0.06
    assert np.nanmedian(np.linalg.norm(signals.ball_seen_m - signals.ball_m[:, :2], axis=1)) < 0.1


def test_a_lost_ball_gives_a_controlled_stop(setup):
    sim = risen(setup, ball_m=(3.0, 0.0))
    assert sim.step(Request("steps", steps=(Kick(0, 3),))) is None
    sim.run(0.8, RENEW)
    sim.driver.camera.blind_until_s, blind_s = math.inf, sim.time_s
    assert not sim.keep_lease()
    assert 0.4 < sim.time_s - blind_s < 1.1
    assert sim.status.reason == "the ball has not been seen for 1 s"
    assert sim.run_until(lambda status: status.mode == "Standing", 5)
    assert (sim.status.fault, sim.status.skill, sim.world.fell) == (None, None, False)
    assert 0.5 < true_pose(sim).x_m < 2


def test_the_shipped_kick_gives_way_to_a_gait_of_another_period(tmp_path):
    shutil.copy(SHIPPED / "k1.onnx", tmp_path)
    (quick := tmp_path / "quick.toml").write_text((SHIPPED / "k1.toml").read_text().replace("_s = 0.02", "_s = 0.01"))
    assert list(Lockstep(load_setup("k1", quick)).controller.policies) == ["default", "lie_down", "get_up"]
    with pytest.raises(InputError, match="one period"):
        Lockstep(load_setup("k1", quick, {"kick": SHIPPED / "k1-kick.toml"}))


def test_what_a_kick_needs(setup):
    sim = risen(setup)

    def kick(direction_rad=0.0, range_m=3.0):
        return sim.step(Request("steps", steps=(Kick(direction_rad, range_m),)))

    assert "Write the channel ball_seen" in kick()
    sim.set("ball_seen", 2, 0, 0.05)
    assert "range 13 is outside the policy's kicks of 1 to 12 m" in kick(range_m=13)
    assert "Give radians" in kick(45) and "Give radians" in kick(math.nan) and "range nan" in kick(range_m=math.nan)
    sim.walk((0.1, 0, 0), 0.1)
    assert "changes only while it stands" in kick()
    assert sim.stop() and sim.do("kick") is None
    sim.walk((0.1, 0, 0), 0.1, Ball())
    sim.set("ball_seen", 2, 0, 0.05)
    assert kick() is None and sim.status.label == "Walking"
    assert sim.stop() and sim.status.skill == "kick"  # it was asked for, so it stays
