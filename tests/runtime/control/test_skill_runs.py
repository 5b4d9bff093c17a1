"""The supervisor with skills in its set. Their clocks are real, and the body is a dial."""

import math
import random

import pytest
from msgspec.structs import replace

from gaitd.kernels.control.health import Cause, Response
from gaitd.policies.moves import Gate, Keyframe, Move
from gaitd.policies.skills.skill import Skill
from gaitd.runtime.protocol.messages import Request
from tests.runtime.control.test_supervisor import ROBOT, Dials

FADE = 75
ANY = (Gate(at_s=0),)


def move(seconds, **keys):
    return Move(keyframes=(Keyframe(seconds=seconds, pose_rad=()),), **keys)


class Dial(Skill):
    period_s, astray, state, _reference = 0.02, None, None, None

    def __init__(self, *moves):
        self.moves = moves

    def finished(self):
        return self.state.phase_ticks >= round(self.moves[self.state.move].seconds / self.period_s)

    def strays(self):
        return self.astray


class Skilled(Dials):
    def __init__(self, phase="dead", posture="standing", robot=ROBOT):
        self.skills = {
            "dance": Dial(move(10)),
            "lie_down": Dial(move(4, then="power_off", abortable_s=1, corridor=ANY)),
            "get_up": Dial(
                move(5, starts="face_down", abortable_s=1, corridor=ANY),
                move(2, starts="face_up", then="next_move", corridor=ANY),
            ),
        }
        super().__init__(phase, robot, **self.skills)
        self.body.posture = posture
        for skill in self.skills.values():
            skill.state = self.state

    def do(self, name):
        return self.supervisor.update(Request("do", name=name))

    @property
    def shown(self):
        return self.supervisor.status.label, self.supervisor.status.skill


def running(name, ticks=0):
    dials = Skilled(posture="face_down") if name == "get_up" else Skilled("standing")
    assert dials.do(name) is None
    if name == "lie_down":
        dials.ticks_left()
    assert dials.wait(ticks) == "skill"
    return dials


@pytest.mark.parametrize(
    ("name", "label", "ticks", "then"),
    [
        ("dance", "Standing (skill)", 500, "standing"),
        ("get_up", "Standing (rising)", 250, "standing"),
        ("lie_down", "Standing (lowering)", 200, "fading"),
    ],
)
def test_promise_13_a_skill_runs_once_for_its_time_and_hands_back(name, label, ticks, then):
    dials = running(name)
    assert dials.shown == (label, name) and dials.supervisor.status.runs("default")
    assert f"{name} is running" in dials.send("walk") or name == "lie_down"
    assert (dials.ticks_left() + 1, dials.state.phase, dials.state.reason) == (ticks, then, f"{name} finished")
    assert dials.shown[1] is None
    assert dials.wait(1000) == ("dead" if name == "lie_down" else "standing")


@pytest.mark.parametrize("name", ["dance", "get_up", "lie_down"])
@pytest.mark.parametrize("ticks", [1, 150])
def test_promise_13_an_emergency_stop_always_wins_and_nothing_starts_again_by_itself(name, ticks):
    dials = running(name, ticks)
    dials.send("estop")
    assert dials.shown == ("PlayDead", None)
    assert name == "lie_down" or "fault" in dials.do(name)
    dials.send("reset")
    assert dials.wait(500) == "dead"


def test_a_skill_hands_back_to_the_gait_that_it_took_over_from():
    dials = Skilled("standing")
    dials.do("other")
    dials.do("dance")
    assert dials.supervisor.status.gait == "other"
    dials.ticks_left()
    assert dials.shown == ("Standing", "other")


@pytest.mark.parametrize("op", ["stop", "stand", "penalize", "playdead"])
def test_promise_13_a_standing_skill_is_left_in_double_support_or_after_three_seconds(op):
    planted, never = running("dance", 10), running("dance", 10)
    for dials in (planted, never):
        dials.body.planted = lambda *_: False
        dials.send(op)
    assert (never.ticks_left(), never.state.phase) == (149, "standing")
    planted.wait(20)
    planted.body.planted = lambda *_: True
    assert planted.wait(1) == "standing"


def test_promise_13_a_clip_is_eased_to_a_stand_before_the_gait_takes_over():
    dials = running("dance", 10)
    dials.skills["dance"].leave = lambda: False
    dials.send("stop")
    assert dials.wait(200) == "skill"
    del dials.skills["dance"].leave
    assert dials.wait(1) == "standing"


@pytest.mark.parametrize(("op", "end"), [("stop", "standing"), ("penalize", "frozen"), ("playdead", "dead")])
def test_promise_13_a_get_up_sinks_back_while_it_is_low_and_otherwise_finishes_first(op, end):
    early, late = running("get_up", 48), running("get_up", 49)
    early.send(op)
    assert (early.state.phase, early.ticks_left(), early.state.phase) == ("fading", FADE, "dead")
    late.send(op)
    late.body.posture = "standing"
    assert (late.ticks_left(), late.state.phase, late.wait(600)) == (200, "standing", end)


def test_stand_gets_a_lying_robot_up_and_does_not_call_that_off():
    dials = Skilled(posture="face_down")
    assert dials.supervisor.skill_runs.judges_tilt(dials.state)
    dials.send("stand")
    assert (dials.wait(5, "stand"), dials.shown[1]) == ("skill", "get_up")
    assert Skilled().wait(1, "stand") == "rising"


def test_tilt_is_left_to_the_health_monitor_wherever_there_is_no_corridor():
    judged = [each.supervisor.skill_runs.judges_tilt(each.state) for each in map(running, ("dance", "get_up"))]
    plain = Dials()
    assert judged == [False, True] and not plain.supervisor.skill_runs.judges_tilt(plain.state)


@pytest.mark.parametrize(
    ("posture", "change", "name", "named"),
    [
        ("left_side", {}, "get_up", "starts from face_down or face_up, and the robot is left_side"),
        (None, {}, "get_up", "upside down"),
        ("standing", {}, "dance", "Send stand first"),
        ("face_down", {}, "dance", "starts from standing"),
        ("face_down", {"body": ("at_rest", False)}, "get_up", "still moving"),
        ("face_down", {"state": ("penalized", True)}, "get_up", "unpenalize"),
        ("face_down", {"health": ("response", Response.LOWER)}, "get_up", "not fit to move"),
        ("face_down", {"health": ("stale", lambda names: "height")}, "get_up", "channel height"),
    ],
)
def test_a_skill_that_cannot_start_is_refused_with_the_cause(posture, change, name, named):
    dials = Skilled(posture=posture)
    dials.health.cause = Cause.HOT
    for part, (key, value) in change.items():
        setattr(getattr(dials, part), key, value)
    assert named in dials.do(name) and dials.state.phase == "dead"


def test_a_roll_is_followed_by_the_move_for_where_it_ended_three_times_at_most():
    over, stuck, stopped = (Skilled(posture="face_up") for _ in range(3))
    for dials in (over, stuck, stopped):
        dials.send("stand")
    over.body.posture = "face_down"
    assert (over.ticks_left(), over.state.phase) == (350, "standing")
    assert (stuck.ticks_left(), stuck.state.fault) == (300, "get_up failed: it is not up after three moves")
    stopped.send("stop")
    assert (stopped.ticks_left(), stopped.state.phase) == (99, "fading")


@pytest.mark.parametrize(
    ("name", "ticks", "then"),
    [("dance", 100, "stepping"), ("lie_down", 10, "stepping"), ("lie_down", 60, "dead"), ("get_up", 10, "dead")],
)
def test_promise_13_two_samples_outside_the_corridor_end_a_skill(name, ticks, then):
    dials = running(name, ticks)
    for astray in ("a pitch of 99 degrees", None, "a pitch of 99 degrees"):
        dials.skills[name].astray = astray
        assert dials.wait(1) == "skill"
    assert dials.wait(1) == then
    assert dials.state.fault == (f"{name} failed, with a pitch of 99 degrees" if then == "dead" else None)


def test_a_lie_down_turns_back_for_a_push_or_for_stand_only_while_it_can():
    pushed, called, late = running("lie_down", 40), running("lie_down", 40), running("lie_down", 50)
    assert pushed.push() and not late.push() and not running("dance").push()
    assert pushed.wait(1000) == "dead" and pushed.state.reason == "lie_down finished"
    assert (called.send("stand"), called.wait(500)) == (None, "standing")
    assert "too far down" in late.send("stand")
    late.ticks_left("stop")
    assert "too far down" in late.send("stand")


def test_a_lift_ends_only_a_skill_that_stays_on_its_feet():
    assert [running(name, 5).lift() for name in ("dance", "get_up", "lie_down")] == ["hanging", "skill", "skill"]


def test_a_robot_that_has_risen_or_is_frozen_lies_down_and_one_that_has_not_goes_back():
    frozen, risen, rising = Skilled("frozen"), Skilled("rising"), Skilled("rising")
    risen.wait(84)
    assert risen.wait(45, "playdead") == "rising"
    rising.wait(83)
    assert [dials.wait(1, "playdead") for dials in (frozen, risen, rising)] == ["skill", "skill", "lowering"]


@pytest.mark.parametrize("skilled", [True, False])
def test_promise_7_whatever_the_body_does_power_goes_within_24_s(skilled):
    slow = replace(ROBOT, motion=replace(ROBOT.motion, lower_s=5))
    dials = Skilled("walking", robot=slow) if skilled else Dials("walking", slow)
    if skilled:
        dials.skills["lie_down"].moves = (move(8, then="power_off", corridor=ANY),)
    dials.health.still, dials.health.disturbed, dials.body.planted, dials.body.topples = False, True, lambda *_: 0, True
    dials.send("playdead")
    assert dials.wait(1150) != "dead" and dials.wait(52) == "dead"


def test_a_robot_that_needs_support_balances_until_it_is_lifted_or_time_is_up():
    robot = replace(ROBOT, motion=replace(ROBOT.motion, needs_support=True))
    alone, helped = Dials("frozen", robot), Dials("standing", robot)
    assert (alone.wait(1, "playdead"), alone.ticks_left(), alone.state.phase) == ("standing", 1084, "lowering")
    helped.wait(100, "playdead")
    assert (helped.lift(), helped.ticks_left(), helped.state.phase) == ("hanging", 50, "fading")


def test_a_robot_that_cannot_stand_unaided_is_never_frozen():
    dials = Dials("standing", replace(ROBOT, motion=replace(ROBOT.motion, stands_unaided=False)))
    assert dials.wait(1000, "penalize") == "standing"


def marching():
    dials = Dials("standing")
    dials.health.still, dials.policy.steps_while_standing, dials.speed_m_s = False, True, 0.2
    dials.body.planted = lambda most_m_s=0.3: dials.speed_m_s < most_m_s
    return dials


def test_a_robot_that_keeps_stepping_is_planted_in_double_support_and_frozen_once_it_rests():
    dials = marching()
    dials.speed_m_s = math.inf
    assert dials.wait(1000, "penalize") == "standing"
    dials.speed_m_s = 0.2
    assert (dials.wait(1), dials.wait(100)) == ("planting", "planting")
    dials.speed_m_s = 0
    assert (dials.ticks_left(), dials.state.phase) == (20, "frozen")


def test_the_policy_takes_a_planted_robot_back_if_it_topples_or_is_wanted_again():
    toppling, wanted = marching(), marching()
    assert [dials.wait(100, "penalize") for dials in (toppling, wanted)] == ["planting"] * 2
    toppling.body.topples = True
    assert (toppling.wait(1), wanted.wait(1, "unpenalize")) == ("standing", "standing")


@pytest.mark.parametrize(
    ("phase", "ticks", "saved"),
    [("rising", 58, False), ("rising", 59, True), ("lowering", 38, True), ("lowering", 39, False)],
)
def test_promise_10_a_push_hands_a_nearly_upright_robot_to_its_policy(phase, ticks, saved):
    dials, handled = Dials(phase), Dials(phase)
    dials.wait(ticks)
    handled.wait(ticks, "penalize")
    assert (dials.push(), handled.push()) == (saved, False)


@pytest.mark.parametrize(("risen_ticks", "saved"), [(10, False), (58, False), (59, True)])
def test_promise_10_no_policy_takes_over_from_a_crouch_that_the_robot_never_left(risen_ticks, saved):
    dials = Dials("rising")
    dials.wait(risen_ticks)
    assert (dials.wait(1, "playdead"), dials.push()) == ("lowering", saved)


def test_promise_10_a_penalized_robot_takes_no_step_while_it_lies_down():
    dials = Skilled("frozen")
    assert (dials.wait(5, "playdead"), dials.push(), dials.state.phase) == ("skill", False, "skill")


def test_a_robot_that_cannot_stand_unaided_is_not_frozen_after_a_push_or_a_lowering_that_was_called_off():
    robot = replace(ROBOT, motion=replace(ROBOT.motion, stands_unaided=False))
    pushed, called = Dials("standing", robot), Dials("standing", robot)
    pushed.send("penalize")
    assert pushed.push() and pushed.wait(1000) == "standing"
    called.send("penalize")
    called.health.still = False
    assert (called.wait(260, "playdead"), called.wait(1, "stand"), called.wait(500)) == ("planting", *["standing"] * 2)


def test_a_robot_that_needs_support_gets_it_from_any_held_pose_unless_it_can_lie_down():
    robot = replace(ROBOT, motion=replace(ROBOT.motion, needs_support=True))
    risen, planted, skilled = Dials("rising", robot), Dials("standing", robot), Skilled("standing", robot=robot)
    risen.wait(84)
    assert risen.wait(45, "playdead") == "rising"
    planted.health.still = False
    assert planted.wait(260, "penalize") == "planting"
    assert [dials.wait(500, "playdead") for dials in (risen, planted)] == ["standing"] * 2
    assert skilled.wait(60, "playdead") == "skill"


def test_promise_13_a_gait_that_cannot_step_also_takes_a_standing_robot_back_from_a_skill_that_strays():
    dials = running("dance", 10)
    dials.policy.balances, dials.skills["dance"].astray = False, "a pitch of 30 degrees"
    assert (dials.wait(2), dials.state.fault, dials.state.reason) == ("standing", None, "dance was disturbed")


def test_promise_13_a_skill_that_waits_to_be_left_still_ends_on_time():
    dials = running("dance", 480)
    dials.body.planted = lambda *_: False
    assert dials.ticks_left("stop") == 20


def test_promise_13_a_stand_that_is_accepted_ends_a_lie_down():
    dials = running("lie_down", 40)
    dials.body.planted = lambda *_: False
    assert (dials.send("stand"), dials.wait(500)) == (None, "standing")


def test_stand_lets_any_skill_go_on_getting_up_but_not_against_a_penalty():
    other, penalized = Skilled(posture="face_down"), Skilled(posture="face_up")
    other.skills["dance"].moves = other.skills["get_up"].moves
    other.do("dance")
    assert other.wait(5, "stand") == "skill"
    for op in ("stand", "penalize", "stand"):
        penalized.send(op)
    penalized.body.posture = "face_down"
    assert penalized.wait(110) == "fading"


@pytest.mark.parametrize(
    ("op", "posture", "then"),
    [
        (None, "face_up", "skill"),
        ("stop", "face_up", "dead"),
        ("penalize", "face_up", "dead"),
        (None, "standing", "dead"),
    ],
)
def test_a_get_up_that_waits_for_the_makers_controller_is_dropped_on_request_or_if_the_body_moves(op, posture, then):
    dials = Skilled(posture="face_up")
    dials.send("stand")
    dials.supervisor.await_motors()
    dials.body.posture = posture
    dials.send(op)
    dials.supervisor.await_motors()
    assert dials.state.phase == then


def test_the_status_keeps_whether_the_last_skill_ran_to_its_end():
    done, stopped = running("dance"), running("dance")
    assert done.supervisor.status.unfinished == "dance"
    done.ticks_left()
    stopped.send("stop")
    assert done.push() and [each.supervisor.status.unfinished for each in (done, stopped)] == [None, "dance"]
    assert (stopped.do("other"), stopped.supervisor.status.unfinished) == (None, None)


@pytest.mark.parametrize("seed", range(4))
def test_promise_7_power_goes_within_24_s_at_any_mix_of_pushes_lifts_and_toppling(seed):
    rng = random.Random(seed)
    for _ in range(25):
        dials = Skilled(rng.choice(["rising", "walking", "frozen", "hanging"]))
        dials.skills["lie_down"].moves = (move(8, then="power_off", abortable_s=2, corridor=ANY),)
        dials.health.still, lifts, pushed_at = False, rng.choice([0, 0.05]), rng.randrange(370, 400)
        dials.send("playdead")
        for tick in range(1201):
            dials.health.disturbed = tick >= pushed_at
            dials.body.planted, dials.body.topples = lambda most_m_s=0.3: most_m_s >= 0.3, tick < pushed_at
            dials.lift(dials.lifted != (rng.random() < lifts))
        assert dials.state.phase == "dead"


def test_a_skill_of_any_name_may_start_lying_and_stand_is_still_refused_there():
    dials = Dials(kip_up=Dial(move(5, starts="face_up", corridor=ANY)))
    dials.body.posture = "face_up"
    assert dials.supervisor.skill_runs.judges_tilt(dials.state)
    assert "has no get_up" in dials.send("stand") and dials.state.phase == "dead"


def test_a_stepping_robot_that_needs_support_is_still_planted_before_it_crouches():
    dials = Dials("standing", replace(ROBOT, motion=replace(ROBOT.motion, needs_support=True)))
    dials.health.still, dials.policy.steps_while_standing = False, True
    assert (dials.wait(700, "playdead"), dials.ticks_left() < 100, dials.state.phase) == ("standing", True, "planting")
    assert (dials.ticks_left(), dials.state.phase) == (20, "lowering")


def sweeping(phase="hanging"):
    sweep = Dial(move(10, corridor=ANY, abortable_s=10, on_feet=False))
    sweep.hangs = True
    dials = Dials(phase, sweep=sweep)
    sweep.state = dials.state
    return dials, sweep, dials.supervisor.update(Request("do", name="sweep"), dials.lifted)


@pytest.mark.parametrize("phase", ["dead", "rising", "standing", "walking", "frozen", "lowering"])
def test_promise_13_a_sweep_is_refused_unless_the_robot_hangs(phase):
    dials, _, refusal = sweeping(phase)
    assert refusal and dials.state.phase != "skill"
    assert ("needs the robot to hang" in refusal) == (phase == "standing")


@pytest.mark.parametrize("op", ["stop", "stand", "penalize", "playdead"])
def test_promise_13_a_sweep_ends_on_the_tick_that_it_is_asked_to_and_the_robot_hangs_on(op):
    dials, _, refusal = sweeping()
    assert refusal is None and dials.wait(50) == "skill" and dials.supervisor.status.airborne
    dials.send(op)
    assert (dials.state.phase, dials.state.unfinished) == ("hanging", "sweep")
    assert (dials.supervisor.update(Request("do", name="sweep"), True) is None) == (op in ("stop", "stand"))


def test_promise_13_a_sweep_ends_by_itself_or_when_a_joint_strays_or_the_robot_is_set_down():
    (finished, *_), (strayed, sweep, _), (landed, *_) = sweeping(), sweeping(), sweeping()
    assert (finished.ticks_left(), finished.state.phase, finished.state.unfinished) == (500, "hanging", None)
    sweep.astray = "a knee far off"
    assert (strayed.ticks_left(), strayed.state.phase) == (2, "hanging") and "a knee" in strayed.state.reason
    assert (landed.lift(False), landed.state.reason) == ("standing", "set down")
