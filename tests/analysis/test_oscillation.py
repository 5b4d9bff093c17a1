import json
import math

import pytest

from gaitd.cli.main import main
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from tests.support.recordings import write

JOINT = 2  # the right front knee


def reported(folder, capsys, shake, walks=False, delay_s=0.0):
    """`shake` runs on each tick of a hexapod, just before its command is sent."""
    ticks = []
    sim = Lockstep(load_setup("hexapod", "static"), noise=1, delay_s=delay_s)
    if not walks:
        sim.hang()
    sim.rise()
    sim.run(1)
    sim.after_step += [shake, lambda sim: ticks.append(sim.controller.tick(sim.ticks, sim.state, None))]
    sim.walk((0.08, 0, 0), 4) if walks else sim.run(4)
    log = write(folder / "a.mcap", sim.controller.setup, ticks)
    assert main(["report", str(log), "--out", str(folder / "a.html"), "--json"]) == 0
    return json.loads(capsys.readouterr().out)["oscillation"], (folder / "a.html").read_text()


def test_a_late_correction_is_named_as_the_cause(tmp_path, capsys):
    def push_back(sim):
        off_rad = sim.state.joint_pos_rad[JOINT] - sim.controller.ports.state.joint_pos_rad[JOINT + 3]
        sim.controller.command.pos_rad[JOINT] = sim.state.joint_pos_rad[JOINT + 3] - 0.05 * math.tanh(80 * off_rad)

    found, page = reported(tmp_path, capsys, push_back, delay_s=0.05)
    assert (found["joint"], found["explained"]) == ("right_front_knee", True)
    # Pushing against the position, it swings where the joint is half a cycle behind its target.
    assert found["lag_deg"] == pytest.approx(180, abs=10) and 90 < found["delay_deg"] < 170
    assert "Delay and gains explain that" in page


def test_a_policy_that_asks_for_it_is_not_excused(tmp_path, capsys):
    def wave(sim):
        sim.controller.command.pos_rad[JOINT] = -0.7 + 0.05 * math.sin(math.tau * 3 * sim.time_s)

    found, page = reported(tmp_path, capsys, wave)
    assert found["frequency_hz"] == pytest.approx(3, abs=0.1) and 0.03 < found["amplitude_rad"] < 0.05
    assert not found["explained"] and "The policy asks for it" in page


def test_shaking_from_outside_is_not_blamed_on_delay(tmp_path, capsys):
    def rattle(sim):
        sim.world.data.qfrc_applied[sim.world.qvel_index[JOINT]] = 2 * math.sin(math.tau * 9 * sim.time_s)

    found, page = reported(tmp_path, capsys, rattle, delay_s=0.05)
    assert (found["frequency_hz"], found["lag_deg"], found["explained"]) == (pytest.approx(9, abs=0.1), None, False)
    assert "Its target is steady" in page


def test_a_walk_is_no_oscillation(tmp_path, capsys):
    found, page = reported(tmp_path, capsys, lambda sim: None, walks=True)
    assert found is None and "Oscillation" not in page
