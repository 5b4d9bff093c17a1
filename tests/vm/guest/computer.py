"""The guest, as its users and its hardware act on it."""

import json
import shutil
import subprocess
from pathlib import Path

from tests.support.waiting import wait_until

PORTS = Path("/dev/virtio-ports")
FTDI = Path("/dev/serial/by-id/usb-QEMU_QEMU_USB_SERIAL_LEGS-if00-port0")
LATENCY = Path("/sys/bus/usb-serial/devices")


def shell(command, user="root", check=True):
    """In a new login, so with the groups that the user has now."""
    done = subprocess.run(["su", "-", user, "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert not (check and done.returncode), f"{command}\n{done.stdout}"
    return done


def install_as_printed(robot_file):
    """`robot_file` is in the owner's home."""
    printed = shell(f"gaitd service {robot_file}", "owner").stdout
    assert "cannot enter" not in printed
    for line in printed.splitlines()[1:]:
        shell(line, "owner")


def hand_to_host(recording, name):
    """It is replayed there as soon as it appears."""
    Path(shutil.copy(recording, "/mnt/partial")).rename(f"/mnt/guest-{name}.mcap")


class Adapter:
    """qemu's FTDI adapter, which is plugged in through qemu's monitor."""

    def __init__(self):
        self._monitor = (PORTS / "monitor").open("r+b", buffering=0)
        self._ask("qmp_capabilities")

    def _ask(self, command, **arguments):
        """False while the wire is in use: qemu frees it some time after an adapter has gone."""
        self._monitor.write(json.dumps({"execute": command, "arguments": arguments}).encode())
        while not {"return", "error"} & set(reply := json.loads(self._monitor.readline())):
            pass
        assert "return" in reply or "is in use" in reply["error"]["desc"], reply
        return "return" in reply

    def plug(self):
        wait_until(lambda: self._ask("device_add", driver="usb-serial", id="ftdi", chardev="qemu-wire", serial="LEGS"))
        wait_until(FTDI.exists)
        subprocess.run(["udevadm", "settle"], check=True)

    def unplug(self):
        self._ask("device_del", id="ftdi")
        wait_until(lambda: not FTDI.exists())

    @property
    def latency_ms(self):
        return int((LATENCY / FTDI.resolve().name / "latency_timer").read_text())
