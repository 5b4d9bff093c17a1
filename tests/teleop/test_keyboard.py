import pytest

from gaitd.teleop.keyboard import Keyboard


@pytest.mark.parametrize(
    ("key", "direction"),
    [(b"w", (1, 0, 0)), (b"D", (0, -1, 0)), (b"\x1b[B", (-1, 0, 0)), (b"\x1bOD", (0, 0, 1)), (b"\x1b[1;2A", (1, 0, 0))],
)
def test_a_key_walks_only_while_it_repeats(key, direction):
    keys = Keyboard()
    assert keys.feed(key, 0) == [] and keys.direction(0) is None
    keys.feed(key, 0.5)
    keys.feed(key * 2, 0.53)
    assert keys.direction(0.7) == direction
    assert keys.direction(0.74) is None


def test_space_stops_everything_and_pasted_text_moves_nothing():
    keys = Keyboard()
    assert keys.feed(b"r1www", 0) == keys.feed(b"r1www", 0.01) == []
    assert keys.direction(0.01) is None
    keys.feed(b"w", 1)
    keys.feed(b"w", 1.03)
    assert keys.feed(b"w wr1", 1.06) == ["estop"]
    assert keys.direction(1.06) is None


def test_a_number_starts_its_skill_once_however_long_it_is_held():
    keys = Keyboard()
    assert [keys.feed(b"3", now_s) for now_s in (0, 0.5, 0.53, 0.56, 2)] == [[1], [], [], [], [1]]
