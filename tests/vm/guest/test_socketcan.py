"""The kernel's CAN interfaces: slcand's in front of emulated motors, and qemu's Kvaser card, which has a bitrate."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from gaitd.drivers.transport.can_link import SocketCanLink
from gaitd.runtime.client import Client
from tests.support.service import quick
from tests.support.waiting import wait_until
from tests.support.walks import walk
from tests.vm.guest.computer import hand_to_host, install_as_printed, shell


class Interface:
    """It vanishes when unplugged, as a USB adapter's does."""

    def __init__(self, name, bus):
        self._name = name
        self._command = ["slcand", "-F", "-o", "-s8", "-S", str(bus.baud), Path(bus.port).readlink(), name]

    def plug(self):
        self._slcand = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_until(Path("/sys/class/net", self._name).exists)
        shell(f"ip link set {self._name} up txqueuelen 256")

    def unplug(self):
        self._slcand.terminate()
        self._slcand.wait()


@pytest.fixture
def robot(wired):
    changes = {bus: {"adapter": "socketcan", "port": bus} for bus in ("left", "right")}
    service = wired("can", quick("hexapod-damiao"), **changes)
    shell("modprobe slcan")
    interfaces = [Interface(name, bus) for name, bus in service.rig.robot.buses.items()]
    for interface in interfaces:
        interface.plug()
    yield service, interfaces[0]
    service.systemctl("stop")
    for interface in interfaces:
        interface.unplug()


def test_the_service_walks_survives_replugging_and_is_safe_when_killed(robot):
    service, interface = robot
    install_as_printed("can.toml")
    service.stand()
    with Client(service.state_dir) as client:
        client.wait_for("Standing")
        print(f"walked at {(speed_m_s := walk(service.rig, client, 0.05, 4)):.3f} m/s")
        assert speed_m_s > 0.025 and client.status().fault is None
        interface.unplug()
        print(wait_until(lambda: client.status().fault))
        wait_until(lambda: not service.stiff())
    interface.plug()
    service.reset_and_stand()
    assert service.show("NRestarts") == "0"
    recording = service.recording().path
    os.kill(int(service.show("MainPID")), signal.SIGKILL)
    assert service.seconds_to_limp() < 0.3
    service.wait_for("NRestarts", "1")
    hand_to_host(recording, "hexapod")


@pytest.mark.parametrize(
    ("setting", "problem"),
    [
        ("down", "can0 is down"),
        ("up type can bitrate 500000", "can0 runs at 500000 bit/s"),
        ("up txqueuelen 10 type can bitrate 1000000", "can0 queues 10 frames"),
    ],
)
def test_a_wrong_setting_of_a_controller_is_named_and_the_printed_fix_mends_it(setting, problem):
    def failures():
        link = SocketCanLink("legs", "can0", 18)
        try:
            return [finding for finding in link.try_open() if not finding.ok]
        finally:
            link.close()

    shell(f"ip link set can0 down && ip link set can0 {setting}")
    first = failures()[0]
    assert problem in first.detail
    shell(re.search("`(.*)`", first.fix)[1], "owner")
    assert failures() == []
