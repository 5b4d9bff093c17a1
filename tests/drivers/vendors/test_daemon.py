"""The real daemon on each whole-robot driver, with a MuJoCo robot behind the emulator."""

import signal
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.support.vendors import FAMILY, shipped
from tests.support.waiting import wait_until
from tests.support.walks import running, stand_once_fit, walk

# The robot file, the network, the speed asked for, and the speed that it reaches without a driver.
WALKS = {
    "booster": [("t1-booster", "bhuman_t1", 0.5, 0.43), ("k1-booster", "bhuman_k1", 0.5, 0.5)],
    "lola": [("nao-lola", "bhuman_nao", 0.2, 0.2)],
    "hebi": [("hexapod-hebi", None, 0.05, 0.05)],
}[FAMILY]


def each(walks):
    return pytest.mark.parametrize(("name", "network", "asked_m_s", "reached_m_s"), walks, ids=[w[0] for w in walks])


def policy(request, network):
    return request.getfixturevalue("reference") / "nets" / f"{network}.onnx" if network else "static"


def powered(rig):
    return any(shaft.powered for shaft in rig.body.shafts.values())


def seconds_to_safe_state(rig, process, signal_number):
    assert powered(rig)
    sent_s = time.monotonic()
    process.send_signal(signal_number)
    wait_until(lambda: not powered(rig))
    return time.monotonic() - sent_s


@each(WALKS)
def test_it_walks_with_1_percent_of_replies_corrupted_and_sigterm_lowers_it(
    request, tmp_path, name, network, asked_m_s, reached_m_s
):
    with running(shipped(name), tmp_path, "--policy", policy(request, network)) as (rig, gaitd):
        rig.faults.corrupt = 0.01
        stand_once_fit(gaitd.client)
        walk(rig, gaitd.client, asked_m_s, 1.5)
        assert walk(rig, gaitd.client, asked_m_s, 3) == pytest.approx(reached_m_s, rel=0.3)
        assert gaitd.client.status().fault is None
        assert not rig.body.plant.harnessed
        mapped = Path(f"/proc/{gaitd.process.pid}/maps").read_text()
        assert "booster_robotics" not in mapped and "libhebi" not in mapped  # nor, then, their threads
        gaitd.process.terminate()
        assert gaitd.process.wait(30) == 0
        assert not powered(rig)
        assert not rig.body.plant.fell


@each(WALKS[:1])
def test_promise_7_it_is_safe_within_200_ms_of_sigstop_and_of_sigkill_and_recovers_from_unplugging(
    request, tmp_path, name, network, asked_m_s, reached_m_s
):
    robot = shipped(name)
    robot = replace(robot, motion=replace(robot.motion, rise_s=5))  # a humanoid stays in its harness throughout

    def rise():
        stand_once_fit(gaitd.client, wait=False)
        wait_until(lambda: powered(rig))

    with running(robot, tmp_path, "--policy", policy(request, network)) as (rig, gaitd):
        rise()
        assert seconds_to_safe_state(rig, gaitd.process, signal.SIGSTOP) < 0.2
        gaitd.process.send_signal(signal.SIGCONT)
        assert wait_until(lambda: gaitd.client.status().fault)
        assert not powered(rig)
        gaitd.client.reset()
        rise()

        rig.set_plugged(False)
        assert "no sample" in wait_until(lambda: gaitd.client.status().fault)
        rig.set_plugged(True)
        wait_until(lambda: not powered(rig))
        gaitd.client.reset()
        rise()
        assert seconds_to_safe_state(rig, gaitd.process, signal.SIGKILL) < 0.2
