from types import SimpleNamespace

import numpy as np
import pytest

from gaitd.sim_bridge.skills import costs


def trace(strained=(), margin_rad=1.0):
    """Of one try with one motor, for 4 s."""
    flags = np.zeros((200, 1, 1), bool)
    for ticks in strained:
        flags[ticks] = True
    return SimpleNamespace(strained=flags, margin_rad=np.full((200, 1, 1), margin_rad))


@pytest.mark.parametrize(("pause", "longest_s"), [(0, 2.0), (2, 1.8), (20, 1.0)])
def test_a_pause_forgives_five_times_its_length_of_strain(pause, longest_s):
    assert costs.longest_strain_s(trace([slice(10, 60), slice(60 + pause, 110 + pause)])) == pytest.approx([longest_s])


def test_a_move_costs_more_the_nearer_it_comes_to_a_stop_and_past_it():
    clear, *nearer = (costs.trips(trace(margin_rad=each))[0] for each in (0.07, 0.03, 0.0, -0.05))
    assert 0 == clear < nearer[0] < nearer[1] < nearer[2]
