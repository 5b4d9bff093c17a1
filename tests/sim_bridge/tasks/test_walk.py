import dataclasses
import functools

import numpy as np
import pytest

from gaitd.kernels.control.state import Gait
from gaitd.onboarding.importing.bare_model import write_robot
from gaitd.policies.network.session import Session
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.robot import load_robot
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.batch.randomisation import Randomisation
from gaitd.sim_bridge.batch.training_model import build_body
from gaitd.sim_bridge.evaluation import trials
from gaitd.sim_bridge.tasks import rewards, walk_requests
from gaitd.sim_bridge.tasks.difficulty import Difficulty
from gaitd.sim_bridge.tasks.places import Place
from gaitd.sim_bridge.tasks.stride import stride
from gaitd.sim_bridge.tasks.walk import LOWEST, Walk
from gaitd.sim_bridge.tasks.walk_recipe import WALK
from tests.support.quadruped import write_quadruped

IDEAL = dataclasses.replace(WALK, randomisation=Randomisation(), torso_shift=0)
HARDEST = dict.fromkeys(LOWEST, 1.0)


@pytest.fixture(scope="module")
def body_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dog")
    files = {"dog": lambda: write_robot(write_quadruped(folder), folder)}
    return functools.cache(lambda name: build_body(load_robot(files[name]() if name in files else name)))


def stand(task):
    """Every robot at its offsets, with no order to come."""
    sim, ids, body = task.sim, np.arange(task.sim.size), task.measures.body
    sim.reset(ids, Randomisation(), np.array([0, 0, body.torso_height_m + 0.005, 1, 0, 0, 0]), body.motor_offset_rad)
    task.measures.reset(ids)
    task.requests.next_in_s[:] = np.inf
    sim.sense()
    return ids


def only(place, recipe):
    return dataclasses.replace(recipe, place_shares=np.eye(len(Place))[place])


def still(task):
    return np.zeros((task.sim.size, 13), np.float32)


# The NAO's shared hip motor sits on the left, and turns the right hip through a soft constraint.
@pytest.mark.parametrize(("name", "tolerance"), [("t1", 0.01), ("nao", 0.12), ("dog", 0.01)])
def test_mirrored_actions_give_mirrored_inputs_and_the_same_reward(body_of, name, tolerance):
    """The physics is the judge of every sign and swap that the networks' ties rely on."""
    random, task, mirrors = np.random.default_rng(0), Walk(body_of(name), 2, 0, {}, IDEAL), Walk.mirrors(body_of(name))
    task.requests.walk(stand(task), 0.0)
    task.ports.intent.velocity_body = task.requests.goal[:] = [(0.2, 0.1, 0.5), (0.2, -0.1, -0.5)]
    task.sim.traits[1] = task.sim.traits[0] * (1, 1, 1, 1, -1, 1)
    task.clock.phase[:] = (0.1, 0.6)
    (order, signs), reward = mirrors["output"], np.zeros(2)
    for _ in range(8):
        action = random.normal(0, 0.1, 13)
        reward += task.step(np.array([action, action[order] * signs], np.float32))[0] / 8
    for part in ("observation", "truth"):
        values, (order, signs) = getattr(task, part), mirrors[part]
        assert values[1] == pytest.approx(values[0, order] * signs, abs=2 * tolerance), part
    assert reward[0] > 0 and reward[1] == pytest.approx(reward[0], abs=tolerance / 20)


def test_a_robot_that_falls_is_reported_and_stood_up_again(body_of):
    task = Walk(body_of("t1"), 4, 0, {})
    lean = np.tile(np.array([0, 0, 0, 0, -0.5, 0] * 2 + [0], np.float32), (4, 1))
    fell = next(fell for _, fell, _ in (task.step(lean) for _ in range(100)) if fell.any())
    assert (task.sim.qpos[fell, 2] > 0.65).all() and (task.ports.intent.gait[fell] == Gait.STAND).all()
    assert not task.observation[fell, -13:].any()


@pytest.mark.parametrize("name", ["t1", "dog"])
def test_the_scripted_stride_earns_more_for_its_feet_than_standing_still(body_of, name):
    def earned(moving):
        task, total = Walk(body_of(name), 8, 0, {}), 0
        task.requests.walk(stand(task), 0.0)
        for _ in range(25):
            output = stride(body_of(name), task.clock.phase, task.ports.intent.velocity_body, np.zeros((8, 2)))
            task.step((moving * output).astype(np.float32))
            total += sum(task.figures()[f"terms/{term}"] for term in ("rhythm", "swing_load", "foot_height")) / 25
        return total

    assert earned(True) > earned(False) + 0.5


def test_a_stop_takes_the_ticks_that_it_takes_in_the_controller(body_of, monkeypatch):
    setup = load_setup("t1")
    monkeypatch.setattr(walk_requests, "ACCELERATION", (1, 1))
    sim, task = trials.stood_up(trials.Subject(setup, None)), Walk(body_of("t1"), 1, 0, {})
    intent, ids, gaits = sim.controller.ports.intent, np.arange(1), []
    task.requests.walk(ids, np.array([0.4, 0, 0]))
    for tick in range(200):
        if tick == 30:
            task.requests.stop(ids, setup.robot.motion.walk_in_place_s)
        task.requests.step(np.array([sim.controller.policy.finished()]))
        sim.step(Request("walk", (0.4, 0, 0)) if tick < 30 else Request("stop") if tick == 30 else None)
        assert task.ports.intent.gait[0] == intent.gait, tick
        assert task.ports.intent.velocity_body[0] == pytest.approx(intent.velocity_body)
        gaits.append(int(intent.gait))
    assert list(dict.fromkeys(gaits)) == [Gait.WALK, Gait.FINISH, Gait.STAND]


def test_a_level_grows_while_the_robots_cope_holds_while_they_lag_and_shrinks_while_they_fall():
    levels, everyone, one = Difficulty({"a": 0.2}, {"a": 0.5}, 1.0), np.ones(4, bool), np.arange(4) == 0
    seen = []
    for fell, error in [(~everyone, 0.0), (~everyone, 1.0), (one, 0.0)]:
        levels.judge("a", everyone, fell, np.full(4, error))
        seen.append(levels["a"])
    assert seen == pytest.approx([0.52, 0.52, 0.44])


def test_a_beginner_has_a_level_floor_and_a_master_has_every_place_and_twice_the_speed(body_of):
    beginner, master = (Walk(body_of("t1"), 384, 0, levels) for levels in ({}, HARDEST))
    for task in (beginner, master):
        task.requests.next_in_s[:] = 0
        task.step(still(task))
    assert set(beginner.place) == {Place.FLAT} and set(master.place) == set(Place) - {Place.PITCH}
    assert (np.abs(beginner.requests.goal) <= (1.15, 0.575, 1.15)).all()
    assert (master.requests.goal.max(axis=0) > (1.2, 0.6, 1.2)).all() and master.requests.goal[:, 0].min() >= -1.15
    first, last = (Walk.manifest(body_of("t1"), levels).commands for levels in ({}, HARDEST))
    assert (first.forward_m_s, first.left_m_s, first.yaw_rad_s) == ((-1, 1), (-0.5, 0.5), (-1, 1))
    assert (last.forward_m_s, last.left_m_s, last.yaw_rad_s) == ((-1, 2), (-1, 1), (-2, 2))
    assert last.usual == (1, 0.5, 1)


@pytest.mark.parametrize("place", [Place.SLOPE, Place.COURSE, Place.AIR])
def test_a_walking_network_meets_each_place(body_of, place):
    task, session = (
        Walk(body_of("t1"), 8, 0, HARDEST, only(place, WALK)),
        Session(load_setup("t1").bundle.network, "t1"),
    )
    output, loads, heights_m, gaps_m = still(task), [], [], []
    for _ in range(150):
        for row, session.input[:] in enumerate(task.observation):
            session.run()
            output[row] = session.output
        task.step(output)
        now = task.measures
        loads.append(now.load.sum(axis=1))
        heights_m += list(task.sim.batch.site_xpos[now.load > 0.5, 2])
        gaps_m += list(now.clearance_m[now.load > 0.5])
    if place == Place.AIR:
        assert np.mean(loads) < 0.01 and (task.ports.intent.gait == Gait.STAND).all()
    else:  # a loaded foot is on the ground that the reward measures from, which is not the level floor
        assert np.abs(heights_m).max() > 0.05 and np.percentile(np.abs(gaps_m), 80) < 0.01


@pytest.mark.parametrize("name", ["t1", "k1"])
def test_legs_that_touch_each_other_or_an_arm_are_noticed(body_of, name):
    task = Walk(body_of(name), 3, 0, {}, IDEAL)
    stand(task)
    task.sim.torso_qpos[:, 2] += 2
    output = still(task)
    output[1:, [1, 7]] = [(-0.2, 0.2), (1.0, -1.0)]  # hip rolls: together, and apart
    touched = [task.step(output) and task.measures.legs_touching for _ in range(20)]
    assert np.any(touched, axis=0).tolist() == [False, True, True]


@pytest.mark.parametrize(("command_m_s", "left_s", "grows"), [(1.0, 1.0, True), (1.0, 5.0, False), (-1.0, 1.0, False)])
def test_the_forward_range_is_judged_by_robots_that_have_had_time_to_reach_it(body_of, command_m_s, left_s, grows):
    task = Walk(body_of("t1"), 2, 0, {"push_strength": 1.0})
    task.requests.walk(stand(task), np.array([command_m_s, 0, 0]))
    task.place[:], task.pushes.recovering_s[:], task.requests.next_in_s[:] = Place.FLAT, -2, left_s
    task.ports.intent.velocity_body = task.requests.goal
    task.step(still(task))
    assert (task.levels["forward_range"] > 0, task.levels["left_range"]) == (grows, 0)


def test_a_range_shrinks_while_the_robots_fall_short_of_it():
    levels, everyone, seen = Difficulty({"a": 0.0}, {"a": 0.5}, 1.0), np.ones(4, bool), []
    for shortfall in (0.0, 0.1, 0.3):
        levels.judge_speed("a", everyone, ~everyone, np.full(4, shortfall))
        seen.append(levels["a"])
    assert seen == pytest.approx([0.54, 0.54, 0.5])


def test_after_a_push_some_standing_robots_step_some_get_a_faint_clock_for_a_moment_and_some_get_nothing(body_of):
    task = Walk(body_of("t1"), 64, 0, {}, IDEAL)
    stand(task)
    task.recovery.step(np.ones(64, bool))
    clocks = []
    for _ in range(55):
        task.recovery.step(np.zeros(64, bool))
        task._observe()
        clocks.append(np.hypot(*task.observation[:, 9:11].T))
    loudest, last = np.max(clocks, axis=0), clocks[-1]
    told, hinted = loudest == 1, (loudest > 0) & (loudest < 1)
    assert min(told.sum(), hinted.sum(), (loudest == 0).sum()) > 5
    assert (last[told] == 1).all() and not last[hinted].any()


def test_in_the_air_a_robot_is_gripped_or_swings_on_a_rope(body_of):
    task = Walk(body_of("t1"), 16, 0, HARDEST, only(Place.AIR, IDEAL))
    legs_forward = np.array([-0.8, 0, 0, 0, 0, 0] * 2 + [0], "f4")
    before = task.sim.torso_qpos.copy()
    for _ in range(25):
        task.step(np.tile(legs_forward, (16, 1)))
    turned = np.abs(task.sim.torso_qpos - before)[:, 3:].max(axis=1)
    assert 2 < (turned < 0.002).sum() < 14 and (turned > 0.05).sum() > 2
    assert np.abs(task.sim.torso_qpos - before)[:, 2].max() < 0.05


@pytest.mark.parametrize(("name", "knee"), [("nao", "LKneePitch"), ("dog", "a3")])
def test_a_straight_knee_costs_reward_and_a_bent_one_does_not(body_of, name, knee):
    task = Walk(body_of(name), 3, 0, {}, IDEAL)
    stand(task)
    task.measures.joint_pos_rad[:, body_of(name).motors.index(knee)] *= (0.1, 1, 1.5)
    assert np.sign(rewards.locked_knees(task.measures)).tolist() == [1, 0, 0]
