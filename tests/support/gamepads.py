"""An Xbox pad, as Linux's joystick interface presents it."""

import struct

AXES = [0x00, 0x01, 0x02, 0x03, 0x04, 0x05, 0x10, 0x11]
BUTTONS = [0x130, 0x131, 0x133, 0x134, 0x136, 0x137, 0x13A, 0x13B, 0x13C, 0x13D, 0x13E]


def axis(name, value):
    return struct.pack("=IhBB", 0, value, 2, {"left x": 0, "left y": 1, "right x": 3}[name])


def button(name, value, initial=False):
    return struct.pack("=IhBB", 0, value, 0x81 if initial else 1, {"A": 0, "B": 1, "LB": 4, "Start": 7}[name])
