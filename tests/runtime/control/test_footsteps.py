"""Plans of footsteps: on the simulated K1 by the truth, and on a robot with no physics for the rules."""

import math

import msgspec
import pytest

from gaitd.runtime.control.controller import Controller
from gaitd.runtime.protocol.messages import Kick, Request
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.evaluation.step_trials import Touchdowns, true_pose
from gaitd.sim_bridge.lockstep import Lockstep
from tests.support.puppet import Puppet, brisk_setup

AHEAD, RENEW = (0.1, 0.0, 0.0), Request("steps", append=True)


def steps(*each, append=False):
    return Request("steps", steps=each, append=append)


def send(puppet, request):
    puppet.controller.rehearse(puppet.state, request)
    return puppet.send(request)


def test_a_planner_that_runs_once_a_step_ends_on_its_goal_and_the_run_replays():
    ticks = []
    sim = Lockstep(load_setup("k1"), noise=1.0, delay_s=0.01, record=ticks.append)
    sim.rise()
    sim.run(1.0)
    goal, watch = true_pose(sim), Touchdowns(sim)
    todo = [(0.15, 0.0, 0.15)] * 6 + [(0.0, -0.06, 0.0)] * 3 + [(0.12, 0.0, -0.1)] * 3
    for forward_m, left_m, turn_rad in todo:
        goal = goal.moved(complex(forward_m, left_m), turn_rad)
    # Only the first of these is kept, since it has begun when the rest are replaced.
    assert sim.step(steps(todo.pop(0), *[(-0.1, 0.0, 0.0)] * 5)) is None
    assert sim.step(steps(todo.pop(0), todo.pop(0))) is None
    assert sim.status.step.left == 3
    count = sim.status.step.count
    while todo:
        is_new, count = sim.status.step.count != count, sim.status.step.count
        assert sim.step(steps(todo.pop(0), append=True) if is_new else RENEW) is None
    assert sim.keep_lease()
    assert (sim.status.label, sim.status.reason) == ("Standing", "the steps are done")
    off_m, off_rad = true_pose(sim).way_to(goal)
    assert abs(off_m) < 0.05 and abs(off_rad) < math.radians(3)
    late_ticks, miscounted = watch.agreement()
    assert late_ticks <= 2 and miscounted <= 1 and 11 <= watch.in_plan <= 16

    # From a snapshot in the middle of the plan, with the rehearsals that a daemon makes.
    first = next(
        tick.index for tick in ticks if tick.snapshot and 0 < tick.status.step.left < 4 < tick.status.step.count
    )
    again = Controller(sim.controller.setup)
    again.restore(ticks[first].snapshot)
    state = again.new_state()
    for tick in ticks[first:]:
        request = msgspec.msgpack.decode(msgspec.msgpack.encode(tick.request), type=Request | None)
        again.rehearse(state, request)
        state.data.data.cast("B")[:] = tick.state
        assert (again.step(state, request).data.tobytes(), again.status) == (tick.command, tick.status)


@pytest.fixture
def puppet(monkeypatch):
    """Its odometry goes nowhere, and is taken to be sound."""
    monkeypatch.setattr("gaitd.runtime.control.plan_runs.WHY_LOST", {})
    return Puppet(brisk_setup()).stand()


def test_promise_5_a_plan_ends_with_its_lease_and_cannot_be_taken_up_by_an_append(puppet):
    assert send(puppet, steps(*[AHEAD] * 50)) is None
    for _ in range(3):
        assert puppet.labels(20) == [("Walking", 20)]
        assert send(puppet, RENEW) is None
    assert puppet.labels(30)[0] == ("Walking", 24)
    assert (puppet.status.step.plan, puppet.status.step.left) == ("cut short", 0)
    for late in (RENEW, steps(AHEAD, append=True)):
        assert "cut short: the walk's lease ended" in send(puppet, late)
    assert send(puppet, steps(AHEAD)) is None


@pytest.mark.parametrize("op", ["stop", "stand", "playdead", "penalize", "estop", "walk"])
def test_whatever_ends_a_walk_ends_a_plan(puppet, op):
    send(puppet, steps(*[AHEAD] * 50))
    puppet.run(10).step(op)
    assert puppet.status.step.plan == "cut short"
    assert "cut short" in send(puppet, RENEW)


@pytest.mark.parametrize(
    ("step", "why"),
    [
        ((0.334, 0, 0), "step 2: forward 0.334 is beyond the policy's reach of -0.333 to 0.333 m"),
        ((0, -0.17, 0), "left -0.17 is beyond the policy's reach of -0.167 to 0.167 m"),
        ((0, 0, 0.34), "turn 0.34 is beyond the policy's reach of -0.333 to 0.333 rad"),
        ((math.nan, 0, 0), "forward nan"),
        ((0, 0, math.inf), "turn inf"),
        (Kick(0, 3), "no policy can kick"),
    ],
)
def test_a_step_beyond_reach_is_refused_with_the_limit_and_changes_nothing(puppet, step, why):
    assert why in send(puppet, steps(AHEAD, step))
    assert (puppet.status.label, puppet.status.step.plan) == ("Standing", None)
    assert send(puppet, steps((1 / 3, -1 / 6, 1 / 3), AHEAD)) is None
    assert why in send(puppet, steps(AHEAD, step))
    assert (puppet.status.label, puppet.status.step.left) == ("Walking", 2)


def test_only_so_many_steps_may_wait(puppet):
    assert send(puppet, steps(*[AHEAD] * 100)) is None
    assert "101 steps would be waiting" in send(puppet, steps(AHEAD, append=True))


def test_a_robot_that_makes_no_headway_is_stopped(puppet):
    send(puppet, steps(*[(0.3, 0.0, 0.0)] * 50))
    assert any("something is in the way" in (send(puppet, RENEW) or "") for _ in range(600))
    assert puppet.status.fault is None


def test_lost_odometry_stops_a_plan(puppet, monkeypatch):
    send(puppet, steps(*[AHEAD] * 50))
    monkeypatch.setattr("gaitd.runtime.control.plan_runs.WHY_LOST", dict.fromkeys(range(4), "so"))
    assert "odometry is lost" in send(puppet, RENEW)
    assert "odometry is lost" in send(puppet, steps(AHEAD))


def test_steps_need_a_clock_and_a_robot_that_is_up():
    assert "no gait clock" in send(Puppet(brisk_setup("hexapod")).stand(), steps(AHEAD))
    puppet = Puppet()
    assert "Send stand first" in send(puppet, steps(AHEAD))
    puppet.step("stand")
    assert "still rising" in send(puppet, steps(AHEAD))
    assert puppet.status.step.plan is None
