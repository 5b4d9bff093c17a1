import math
from types import SimpleNamespace

import pytest

from gaitd.teleop.commander import Commander

FAST, SLOW = [(-1, 2), (-1, 1), (-2, 2)], [(-0.16, 0.16), (-0.16, 0.16), (-0.4, 0.4)]


def asked(ranges, direction, *actions):
    status = SimpleNamespace(velocity_ranges=ranges, policies={}, transition=None)
    commander = Commander(SimpleNamespace(status=lambda: status, walk=lambda *_: None))
    for action in actions:
        commander.act(action)
    commander.steer(direction, 0)
    return commander.velocity


@pytest.mark.parametrize("direction", [(1, 0, 0), (-1, 0, 1), (0, -1, 0), (1, 1, -1)])
def test_teleop_starts_at_no_more_than_0_3_m_s_whatever_the_range(direction):
    assert math.hypot(*asked(FAST, direction)[:2]) == pytest.approx(0.3)
    assert math.hypot(*asked(SLOW, direction)[:2]) == pytest.approx(0.08)


def test_speed_rises_to_exactly_the_end_of_the_range_and_falls_to_a_crawl():
    assert asked(FAST, (1, 0, -1), *["faster"] * 9) == (2, 0, -2)
    assert asked(FAST, (-1, 0, 0), *["slower"] * 9) == pytest.approx((-0.06, 0, 0))
