"""Unitree's bytes, what they mean, and who may send them. Nothing here uses DDS."""

import json
import math
import struct
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest

from gaitd.drivers.vendors import unitree_messages as messages
from gaitd.drivers.vendors.unitree_handover import CHECK, RELEASE, RELEASE_TIMEOUT_S, Handover
from gaitd.drivers.vendors.unitree_messages import Message
from gaitd.drivers.vendors.unitree_state import READERS, read_torso_imu
from gaitd.hil.driver_loop import driver_for
from gaitd.kernels.schema.body import ActuatorError
from gaitd.kernels.schema.errors import InputError
from tests.support.vendors import NotedBackend, shipped, small_robot


def fill(target, values):
    for name, value in values.items():
        if isinstance(value, dict):
            fill(target[name], value)
        elif isinstance(value, list) and isinstance(value[0], dict):
            for index, each in enumerate(value):
                fill(target[name][index, ...], each)
        else:
            target[name] = value


def test_the_six_vectors_of_fixed_size_are_written_and_read_byte_for_byte(reference):
    vectors = [
        each for each in json.loads((reference / "vectors/unitree.json").read_text())["vectors"] if "crc" in each
    ]
    assert len(vectors) == 6
    for vector in vectors:
        package, *_, name = vector["type"].split("::")
        layout = (messages.COMMANDS if name == "LowCmd_" else messages.STATES)[package]
        written, read = Message(layout), Message(layout)
        assert layout.names == tuple(vector["fields"])
        fill(written.fields, vector["fields"] | {"crc": 0})
        written.seal()
        assert written.encode().hex() == vector["cdr_hex"]
        assert read.decode(bytes.fromhex(vector["cdr_hex"]))
        assert (read.struct[:-4].tobytes().hex(), read.checksum()) == (vector["crc_input_hex"], vector["crc"])


def test_the_checksum_and_the_sizes_are_the_makers():
    word = Message(np.dtype([("word", "<u4"), ("crc", "<u4")]))
    word.fields["word"] = 0x12345678
    assert word.checksum() == 0xDF8A8A2B
    layouts = messages.GO_COMMAND, messages.GO_STATE, messages.HG_COMMAND, messages.HG_STATE
    sizes = [(layout.itemsize, len(Message(layout).encode()) - 4) for layout in layouts]
    assert sizes == [(812, 808), (1180, 1176), (1004, 1000), (2092, 2088)]


class Heard:
    """A state message to fill in, and what the driver makes of it."""

    def __init__(self, name):
        robot = shipped(f"{name}-unitree")
        self.backend = NotedBackend(robot.buses["robot"], robot.joints, False)
        self.readings, self.rows = self.backend.readings, [joint.id for joint in robot.joints.values()]
        self.reader = READERS["unitree_hg" if name == "g1" else "unitree_go"](self.backend, self.rows)
        self.message, self.time_s = Message(self.reader.layout), 0.0
        self.fields, self.motors = self.message.fields, self.message.fields["motor_state"]

    def ticks(self, count=1, commanded=True):
        for _ in range(count):
            self.message.seal()
            self.time_s += 0.02
            assert self.reader.read(self.message.encode(), self.time_s, commanded)
        return self.backend.errors

    def channel(self, name):
        *values, time_s = self.backend.channels[name].tolist()
        return values if time_s == self.time_s else None


@pytest.mark.parametrize("padding", [b"", b"\0\0"])
def test_a_g1s_torso_imu_gives_gravity_and_rates_in_its_own_frame(padding):
    g1, message = Heard("g1"), Message(messages.HG_IMU)
    read_torso_imu(g1.backend, message.encode(), 0.0)
    assert g1.channel("torso_gravity") is None  # all zeros
    mujoco.mju_euler2Quat(quat_wxyz := np.empty(4), [2.0, 0.3, -0.2], "zyx")  # turned, leaning forward and left
    message.fields["quaternion"], message.fields["gyroscope"] = quat_wxyz, (0.5, -1, 0.25)
    for bad in (message.encode()[:20], b"\0\0" + message.encode()[2:]):
        read_torso_imu(g1.backend, bad, 0.0)
    assert g1.channel("torso_gyro") is None
    read_torso_imu(g1.backend, message.encode() + padding, 0.0)
    down = math.sin(0.3), math.sin(0.2) * math.cos(0.3), -math.cos(0.2) * math.cos(0.3)
    assert g1.channel("torso_gravity") == pytest.approx(down, abs=1e-6)
    assert g1.channel("torso_gyro") == [0.5, -1, 0.25]


def test_a_damaged_short_or_big_endian_state_is_dropped():
    g1 = Heard("g1")
    g1.message.seal()
    good = g1.message.encode()
    for bad in (good[:100] + b"\x01" + good[101:], good[:-4], b"\0\0" + good[2:]):
        assert not g1.reader.read(bad, 1.0, True)
    assert g1.readings.imu_time_s == -math.inf


@pytest.mark.parametrize(
    ("bit", "error"),
    [(0, "OVERLOADED"), (3, "VOLTAGE"), (9, "OVERHEATED"), (11, "ENCODER"), (14, "ELECTRICAL"), (30, "TIMED_OUT")],
)
def test_an_error_bit_is_named_once_three_samples_have_it(bit, error):
    g1 = Heard("g1")
    g1.motors["motorstate"][3] = 1 << bit
    assert not g1.ticks(2).any()
    assert g1.ticks().tolist() == [ActuatorError[error] * (slot == 3) for slot in range(29)]
    assert g1.ticks(3, commanded=False).any() == (error != "TIMED_OUT")
    g1.motors["motorstate"] = 0
    assert not g1.ticks().any()


def test_one_limit_covers_the_casing_and_the_winding_and_a_cold_go2_is_not_hot():
    g1, go2 = Heard("g1"), Heard("go2")
    g1.motors["temperature"][:2] = (85, 90), (50, 120)
    go2.motors["temperature"][0] = 251
    g1.ticks(), go2.ticks()
    assert g1.readings.temperature_c[:2].tolist() == [85, 85] and go2.readings.temperature_c[0] == -5


def test_a_motor_that_loses_a_packet_now_and_then_is_heard_and_one_that_loses_all_is_not():
    h1 = Heard("h1")
    h1.ticks()
    for _ in range(10):
        h1.motors["lost"][[7, 3]] += np.array([1, 10], np.uint32)
        h1.ticks()
    assert h1.readings.time_s[:3] == pytest.approx([0.22, 0.02, 0.22])  # the file begins with slots 7, 3 and 4


def test_the_remotes_bytes_become_forward_left_and_turn_and_its_stop_outlasts_a_timeout():
    go2 = Heard("go2")
    go2.ticks()
    assert [go2.channel(name) for name in ("remote_buttons", "battery", "foot_force")] == [None] * 3

    def hold(keys, flags=0):
        go2.fields["bit_flag"] = flags
        go2.fields["wireless_remote"] = list(struct.pack("<2BH5f16x", 0x55, 0x51, keys, 0.25, -0.5, 0.9, 0, 1.01))
        go2.ticks()
        return go2.channel("remote_buttons")

    assert [hold(keys).index(1) for keys in (0x200, 0x100, 0x8, 0x4, 0x2)] == [0, 1, 2, 3, 4]
    assert go2.channel("remote_sticks") == [1, -0.25, 0.5]
    assert hold(0x2, flags=0x20) is None
    assert hold(0x220, flags=0x20)[0] == 1


def converse(handover, start_s, seconds, powered, name):
    """Returns the calls made, and whether power could be had throughout."""
    calls, fine = [], True
    for now_s in np.arange(start_s, start_s + seconds, 0.02):
        fine &= handover.update(powered, now_s)
        if call := handover.next_call(now_s):
            calls.append(call[1])
            handover.hear(call[0], 0, json.dumps({"name": name}))
    return calls, fine


def test_a_controller_that_never_lets_go_is_asked_only_for_power_and_only_for_a_time():
    handover = Handover()
    assert set(converse(handover, 0, 5, False, "ai")[0]) == {CHECK}
    calls, fine = converse(handover, 5, RELEASE_TIMEOUT_S - 0.1, True, "ai")
    assert (calls.count(RELEASE), fine, handover.engaged) == (5, True, False)
    assert not converse(handover, 15, 0.1, True, "ai")[1]


@pytest.mark.parametrize("data", ["", "[]", "{}", '{"name": null}', '{"name": 0}'])
def test_an_answer_that_is_unclear_failed_or_anothers_is_no_release(data):
    handover = Handover()
    handover.hear(handover.next_call(1.0)[0], 0, data)
    handover.hear(handover.next_call(2.0)[0], 7006, '{"name": ""}')
    handover.hear(12345, 0, '{"name": ""}')
    assert not handover.is_free(2.0)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("id = 2,", ""), r"RHipPitch\.id: give its index"),
        (("id = 2,", "id = 12,"), "give its index"),
        (("id = 2,", "id = 0,"), "RHipPitch also has id 0"),
        (("j7 =", "#"), "no joint has id 7, and those motors would be limp"),
        (('"impedance"', '"position"'), 'Set it to "impedance"'),
        (('"go2"', '"go1"'), "model"),
        (('"lo"', "'lo\"/>'"), "interface"),
    ],
)
def test_a_mistake_in_the_file_is_named(edit, message):
    with pytest.raises(InputError, match=message):
        driver_for(small_robot("unitree", edit))


@pytest.mark.parametrize(
    ("name", "model"), [("go2", "go2/urdf/go2.urdf"), ("h1", "h1/urdf/h1.urdf")], ids=["go2", "h1"]
)
def test_an_examples_ratings_are_those_of_the_makers_urdf(reference, name, model):
    urdf = ElementTree.parse(reference / "published/unitree_rl_gym/resources/robots" / model)
    for key, joint in shipped(f"{name}-unitree").joints.items():
        limit = urdf.find(f"joint[@name='{key}']/limit")
        rated = [float(limit.get(each)) for each in ("lower", "upper", "effort", "velocity")]
        assert [*joint.range_rad, joint.max_torque_nm, joint.max_speed_rad_s] == rated
