"""Pads made with uinput, so that the kernel's joystick driver numbers their controls and scales their axes."""

import contextlib
import fcntl
import struct
import subprocess
from pathlib import Path

import pytest

from gaitd.teleop.joystick import open_joystick, read_device
from tests.support.daemon import daemon, quick_hexapod
from tests.support.gamepads import KNOWN_PADS, UNKNOWN, XBOX, Pad
from tests.support.waiting import wait_until
from tests.teleop.test_gamepad import assert_works_as_the_manual_says
from tests.vm.guest.computer import shell

# From linux/uinput.h and linux/input.h.
CREATE, SET_EVBIT, SET_KEYBIT, SET_ABSBIT = 0x5501, 0x40045564, 0x40045565, 0x40045567
EV_KEY, EV_ABS, BUS_USB = 1, 3, 3
DEVICE, EVENT = struct.Struct("80s4HI64i64i512x"), struct.Struct("16xHHi")
JS0 = Path("/dev/input/js0")


@contextlib.contextmanager
def plugged_in(pad):
    """Yields the pad, with methods that move its real controls."""

    def send(kind, code, value):
        uinput.write(EVENT.pack(kind, code, value) + EVENT.pack(0, 0, 0))

    class Real(Pad):
        fd = None  # if set, each method returns what the kernel then reports there

        def axis(self, name, value):
            send(EV_ABS, joystick.axes[{"left x": 0, "left y": 1, "right x": self.right_x}[name]], value)
            return self.at_opening()

        def button(self, name, value):
            send(EV_KEY, joystick.buttons[self.numbers[name]], value)
            return self.at_opening()

        def at_opening(self):
            return read_device(self.fd) if self.fd else b""

    joystick = pad.joystick
    shell("modprobe -a uinput joydev")
    with Path("/dev/uinput").open("wb", buffering=0) as uinput:
        settings = {SET_EVBIT: (EV_KEY, EV_ABS), SET_KEYBIT: joystick.buttons, SET_ABSBIT: joystick.axes}
        for request, codes in settings.items():
            for code in codes:
                fcntl.ioctl(uinput, request, code)
        ids = int(joystick.vendor, 16), int(joystick.product, 16)
        uinput.write(DEVICE.pack(b"pad", BUS_USB, *ids, 1, 0, *[32767] * 64, *[-32767] * 64))
        fcntl.ioctl(uinput, CREATE)
        for number in pad.triggers:
            send(EV_ABS, joystick.axes[number], -32767)
        shell("udevadm settle")
        yield Real(*pad)


@pytest.mark.parametrize("known", KNOWN_PADS.values(), ids=KNOWN_PADS)
def test_each_layout_is_recognized_and_its_controls_are_where_the_manual_says(known):
    with plugged_in(known) as pad, open_joystick(JS0) as (pad.fd, joystick):
        assert joystick == known.joystick
        assert_works_as_the_manual_says(pad)


def test_teleop_refuses_an_unknown_pad():
    with plugged_in(UNKNOWN):
        refused = shell("gaitd teleop --gamepad", "stranger", check=False)
    assert refused.returncode == 2 and "layout is not known" in refused.stdout


def test_teleop_stands_and_walks_and_the_robot_stops_when_the_pad_is_pulled_out(tmp_path):
    with daemon(tmp_path, quick_hexapod(tmp_path), "--sim") as running:
        status = running.client.status
        with plugged_in(XBOX) as pad:
            command = ["/opt/gaitd/bin/gaitd", "teleop", "--gamepad", "--state-dir", running.state_dir]
            teleop = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
            assert teleop.stdout.readline() == "gamepad layout: Xbox\n"
            # The kernel keeps no presses for a program until it has first read the pad.
            wait_until(lambda: status().estop or pad.tap("B"), every_s=0.2)
            pad.tap("Start")
            wait_until(lambda: not status().estop)
            pad.tap("A")
            wait_until(lambda: (status().mode, status().transition) == ("Standing", None))
            pad.button("LB", 1)
            pad.axis("left y", -32767)
            wait_until(lambda: status().mode == "Walking")
        assert teleop.wait(10) == 1
        assert running.client.wait_for("Standing").fault is None
