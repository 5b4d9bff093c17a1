from array import array

import pytest

from gaitd.cli.main import main
from gaitd.kernels.schema.errors import InputError
from gaitd.teleop import joystick
from gaitd.teleop.gamepad import MAX_SILENCE_S, Gamepad
from gaitd.teleop.layouts import STANDARD, find_layout, layout_path, save_layout
from tests.support.gamepads import KNOWN_PADS, UNKNOWN, XBOX, event

each_known_pad = pytest.mark.parametrize("pad", KNOWN_PADS.values(), ids=KNOWN_PADS)


def opened(pad):
    gamepad = Gamepad(pad.joystick, find_layout(pad.joystick)[1])
    assert gamepad.feed(pad.at_opening(), 0) == []
    return gamepad


def unlocked(pad):
    gamepad = opened(pad)
    assert gamepad.feed(pad.tap("B"), 0) == ["estop"] and not gamepad.locked
    return gamepad


def assert_works_as_the_manual_says(pad):
    gamepad = unlocked(pad)
    for name, action in {"Start": "reset", "A": "stand", "Select": "playdead", "B": "estop"}.items():
        assert gamepad.feed(pad.tap(name), 0) == [action]
    others = set(range(len(pad.joystick.buttons))) - set(pad.numbers.values())
    pulled = [event(1, number, 1) for number in others] + [event(2, number, 32767) for number in pad.triggers]
    assert gamepad.feed(b"".join(pulled), 0) == [] and gamepad.direction(0) is None
    gamepad.feed(pad.button("LB", 1) + pad.axis("left x", 3000), 0)
    assert gamepad.direction(0) == (0, 0, 0)
    for name, direction in {"left y": (1, 0, 0), "left x": (1, 1, 0), "right x": (1, 1, 1)}.items():
        gamepad.feed(pad.axis(name, -32767), 0)
        assert gamepad.direction(0) == direction
    gamepad.feed(pad.button("LB", 0), 0)
    assert gamepad.direction(0) is None


@each_known_pad
def test_each_control_is_where_the_manual_says(pad):
    assert_works_as_the_manual_says(pad)


@each_known_pad
def test_nothing_moves_until_the_stop_has_been_pressed(pad):
    gamepad = opened(pad)
    buttons = [event(1, number, 1) for number in range(len(pad.joystick.buttons)) if number != pad.numbers["B"]]
    assert gamepad.feed(b"".join(buttons) + pad.axis("left y", -32767), 0) == []
    assert gamepad.direction(0) is None and "not its stop" in gamepad.locked
    assert gamepad.feed(pad.axis("left y", 0) + pad.tap("B") + pad.axis("left y", -32767), 0) == ["estop"]
    assert not gamepad.locked and gamepad.direction(0) is None  # the bumper, held all along, needs a fresh press


def test_a_layout_that_takes_a_trigger_for_a_stick_stays_locked_and_still_stops():
    pad = KNOWN_PADS["PS4, hid-generic"]
    gamepad = Gamepad(pad.joystick, STANDARD)
    assert gamepad.feed(pad.at_opening() + pad.tap("A"), 0) == ["estop"]
    assert "off centre" in gamepad.locked
    gamepad.feed(event(1, 6, 1) + event(2, 3, 32767), 0)
    assert gamepad.direction(0) is None


def test_a_pad_that_falls_silent_does_not_drive_on():
    gamepad = unlocked(XBOX)
    gamepad.feed(XBOX.axis("left y", -32767) + XBOX.button("LB", 1), 0)
    assert gamepad.direction(MAX_SILENCE_S) and gamepad.direction(MAX_SILENCE_S + 0.01) is None


def test_buttons_already_down_can_only_stop_and_do_not_unlock():
    gamepad = opened(XBOX)
    assert gamepad.feed(XBOX.button("B", 1, initial=True), 0) == ["estop"] and gamepad.locked
    gamepad = unlocked(XBOX)
    assert gamepad.feed(b"".join(XBOX.button(name, 1, initial=True) for name in ("LB", "A", "Start")), 0) == []
    assert gamepad.direction(0) is None
    assert gamepad.feed(XBOX.button("B", 1) + XBOX.button("LB", 1) + XBOX.button("Start", 1), 0) == ["estop"]
    assert gamepad.direction(0) is None


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    """A file of events stands for the device, with its two ioctls and its folder in /sys."""

    def plug(pad, events=b""):
        def ioctl(fd, request, table):
            codes = {0x80406A32: pad.joystick.axes, 0x84006A34: pad.joystick.buttons}[request]
            table[: len(codes)] = array(table.typecode, codes)

        (ids := tmp_path / "0:0/device/id").mkdir(parents=True, exist_ok=True)
        (ids / "vendor").write_text(f"{pad.joystick.vendor}\n")
        (ids / "product").write_text(f"{pad.joystick.product}\n")
        monkeypatch.setattr(joystick, "SYSFS_DEVICES", tmp_path)
        monkeypatch.setattr(joystick.fcntl, "ioctl", ioctl)
        (tmp_path / "js0").write_bytes(pad.at_opening() + events)
        return str(tmp_path / "js0")

    return plug


def lesson(pad):
    """With slips: a button twice, a trigger and the d-pad for a stick, and a stick that springs past its centre."""
    presses = b"".join(map(pad.tap, ("B", "B", "A", "Select", "Start", "LB")))
    slips = b"".join(event(2, number, 32767) for number in (*pad.triggers, len(pad.joystick.axes) - 1))
    pushes = [pad.axis(name, value) for name in ("left y", "left x", "right x") for value in (-9000, -32767, 30000, 0)]
    return presses + slips + pad.axis("left x", -20000) + b"".join(pushes)


def test_an_unknown_pad_is_refused_until_it_is_taught(plug_in, capsys):
    assert main(["teleop", "--gamepad", plug_in(UNKNOWN)]) == 2
    assert "--learn-gamepad" in capsys.readouterr().err
    assert main(["teleop", "--learn-gamepad", plug_in(UNKNOWN, lesson(UNKNOWN))]) == 0
    assert capsys.readouterr().out.count("That one is taken") == 1
    assert_works_as_the_manual_says(UNKNOWN)
    for other in ({"product": "5679"}, {"buttons": UNKNOWN.joystick.buttons[:-1]}):
        with pytest.raises(InputError, match="not known"):
            find_layout(UNKNOWN.joystick._replace(**other))


def test_a_lesson_outranks_the_table(plug_in):
    labelled_like_a_switch = XBOX._replace(numbers=XBOX.numbers | {"A": 1, "B": 0})
    assert main(["teleop", "--learn-gamepad", plug_in(XBOX, lesson(labelled_like_a_switch))]) == 0
    assert_works_as_the_manual_says(labelled_like_a_switch)


def test_half_a_lesson_saves_nothing(plug_in, capsys):
    assert main(["teleop", "--learn-gamepad", plug_in(UNKNOWN, UNKNOWN.tap("B"))]) == 1
    assert "nothing was saved" in capsys.readouterr().err
    assert not layout_path(UNKNOWN.joystick).exists()


@pytest.mark.parametrize(
    ("old", "new"), [("stand = 304", "stand = 305"), ("estop = 305", "estop = 306"), ("axis = 3", "axis = 0")]
)
def test_a_saved_layout_that_was_edited_wrongly_is_refused(old, new):
    path = save_layout(XBOX.joystick, STANDARD)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match="a control twice, or one that the pad lacks"):
        find_layout(XBOX.joystick)


def test_a_missing_or_wrong_device_is_named(tmp_path, capsys):
    for cause in ("Connect the pad", "not a joystick"):
        assert main(["teleop", "--gamepad", str(tmp_path / "js0")]) == 2
        assert cause in capsys.readouterr().err
        (tmp_path / "js0").touch()


@each_known_pad
def test_the_d_pad_starts_skills_once_the_pad_is_unlocked(pad):
    x, y = map(pad.joystick.axes.index, (0x10, 0x11))
    ways = ((y, -32767), (x, 32767), (y, 32767), (x, -32767))
    presses = b"".join(event(2, number, value) + event(2, number, 0) for number, value in ways)
    assert (opened(pad).feed(presses, 0), unlocked(pad).feed(presses, 0)) == ([], [0, 1, 2, 3])
