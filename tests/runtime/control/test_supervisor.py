"""Every phase against every request and every grade of fault, with the monitor and the policy replaced by dials."""

import math
from types import SimpleNamespace

import pytest

from gaitd.kernels.control.health import Cause, Response
from gaitd.kernels.schema.channels import BALL
from gaitd.runtime.control.supervisor import Supervisor
from gaitd.runtime.protocol.messages import Ball, Request, Status
from gaitd.runtime.robot import load_robot

ROBOT = load_robot("t1")
RISE, IN_PLACE, LOWER = 130, 100, 115  # ticks, from t1.toml
FORWARD = (0.5, 0.0, 0.0)
PHASES = ["dead", "rising", "standing", "walking", "braking", "stepping", "finishing", "frozen", "hanging", "lowering"]


class Dials:
    def __init__(self, phase="dead", robot=ROBOT, **skills):
        self.health = SimpleNamespace(elapsed_s=0.02, response=0, cause=0, cannot_walk=0, lost=0, joint=3, value=0.0)
        self.health.still, self.health.silent_joints, self.health.disturbed, self.health.limit = True, 1, False, 0.0
        ranges = ((-0.5, 1.0), (-0.6, 0.3), (0.2, 1.0))
        self.policy = SimpleNamespace(
            period_s=0.02, velocity_ranges=ranges, channels={"ball": BALL}, finished=lambda: False
        )
        self.policy.in_place_velocity, self.policy.usual_ranges = (0.0, 0.0, 0.0), ranges
        self.policy.balances, self.policy.steps_while_standing = True, False
        self.body = SimpleNamespace(posture="standing", at_rest=True, planted=lambda *_: True, topples=False)
        self.other = SimpleNamespace(**vars(self.policy), needs_to_stand=frozenset({"height"}))
        self.health.channel, self.health.stale = "position", lambda names: None
        policies = {"default": self.policy, "other": self.other, **skills}
        self.supervisor = Supervisor(robot, policies, self.health, self.body)
        self.state, self.lifted = self.supervisor.state, False
        self.send()
        route = {"rising": ["stand"], "standing": ["stand", RISE]}
        route["walking"] = [*route["standing"], "walk"]
        route["braking"] = [*route["walking"], "stop"]
        route["stepping"] = [*route["braking"], 1]
        route["finishing"] = [*route["stepping"], IN_PLACE]
        route["frozen"] = [*route["standing"], "penalize", 99]
        route["hanging"] = route["standing"]
        route["lowering"] = ["stand", 70, "playdead"]
        for step in route.get(phase, []):
            self.send(step) if isinstance(step, str) else self.wait(step)
        if phase == "hanging":
            self.lift()
        assert self.state.phase == phase

    def send(self, op=None, velocity=FORWARD, ball=None):
        return self.supervisor.update(op and Request(op, velocity, ball, "other"), self.lifted)

    def lift(self, lifted=True, *request):
        self.lifted = lifted
        return self.wait(1, *request)

    def wait(self, ticks, *request):
        for _ in range(ticks):
            self.send(*request)
        return self.state.phase

    def ticks_left(self, *request):
        phase = self.state.phase
        return next(count for count in range(1, 2000) if self.wait(1, *request) != phase)

    def push(self, *request):
        self.health.disturbed = True
        self.send(*request)
        self.health.disturbed = False
        return self.state.recovering

    def find(self, response, cause=Cause.JOINT_STALE):
        self.health.response, self.health.cause = response, cause
        self.send()


# The phase one tick after each request. A star marks a refusal.
AFTER = """
phase      stand     walk      stop      playdead  estop  reset     penalize  unpenalize  do
dead       rising    dead*     dead      dead      dead   dead      dead      dead        dead*
rising     rising    rising    rising    lowering  dead   rising    rising    rising      rising*
standing   standing  walking   standing  standing  dead   standing  standing  standing    standing
walking    braking   walking   braking   braking   dead   walking   braking   walking     walking*
braking    stepping  walking   stepping  stepping  dead   stepping  stepping  stepping    stepping*
stepping   stepping  walking   stepping  stepping  dead   stepping  stepping  stepping    stepping*
finishing  finishing walking   finishing finishing dead   finishing finishing finishing   finishing*
frozen     frozen    frozen*   frozen    lowering  dead   frozen    frozen    standing    frozen*
hanging    hanging   hanging*  hanging   hanging   dead   hanging   hanging   hanging     hanging*
lowering   rising    lowering* lowering  lowering  dead   lowering  lowering  lowering    lowering*
"""
(_, *OPS), *ROWS = (line.split() for line in AFTER.strip().splitlines())


@pytest.mark.parametrize("row", ROWS, ids=PHASES)
def test_every_request_in_every_phase(row):
    after = []
    for op in OPS:
        dials = Dials(row[0])
        refusal = dials.send(op)
        after.append(dials.state.phase + "*" * (refusal is not None))
    assert after == row[1:]


def test_what_each_phase_is_shown_as():
    assert [Dials(phase).supervisor.status.label for phase in PHASES] == [
        "PlayDead",
        "Standing (rising)",
        "Standing",
        "Walking",
        *["Walking (walking in place)"] * 3,
        "Standing (frozen)",
        "Standing (airborne)",
        "Standing (lowering)",
    ]
    assert Dials().supervisor.status == Status("PlayDead", None, None, False, False, "started")


@pytest.mark.parametrize(
    ("phase", "ticks", "then"),
    [
        ("rising", RISE, "standing"),
        ("walking", 25, "braking"),
        ("stepping", IN_PLACE, "finishing"),
        ("finishing", 150, "standing"),
        ("lowering", LOWER, "dead"),
    ],
)
def test_how_long_each_phase_lasts(phase, ticks, then):
    dials = Dials(phase)
    assert (dials.ticks_left(), dials.state.phase) == (ticks, then)


@pytest.mark.parametrize("phase", ["dead", "standing", "frozen", "hanging"])
def test_restful_phases_last(phase):
    assert Dials(phase).wait(500) == phase


def test_braking_waits_for_zero_velocity_and_finishing_for_the_feet():
    dials = Dials("braking")
    dials.state.velocity_reached = False
    assert dials.wait(200) == "braking"
    assert dials.state.velocity == (0, 0, 0)
    dials = Dials("finishing")
    dials.policy.finished = lambda: True
    assert dials.wait(1) == "standing"


@pytest.mark.parametrize(
    ("walks", "ticks"),
    [
        ([((0.1, -0.06, 0), 31)], 70),
        ([((0.1, 0, 0), 16), ((-0.1, 0, 0), 15)], 70),
        ([((0, 0, 0), 300)], 10),
        ([((0.101, 0, 0), 300)], 100),
        ([((0, -0.061, 0), 300)], 100),
        ([((0, 0, 0), 300), (FORWARD, 1)], 100),
        ([(FORWARD, 300), ((0, 0, 0), 30)], 70),
    ],
)
def test_a_slow_walk_counts_as_walking_in_place(walks, ticks):
    dials = Dials("standing")
    for velocity, count in walks:
        dials.wait(count, "walk", velocity)
    assert (dials.wait(2, "stop"), dials.ticks_left()) == ("stepping", ticks)


def test_neither_slowing_down_nor_an_earlier_walk_counts_as_walking_in_place():
    dials = Dials("standing")
    dials.wait(300, "walk", (0, 0, 0))
    assert dials.wait(200, "stop") == "standing"
    dials.state.velocity_reached = False
    dials.wait(50, "walk", (0, 0, 0))
    dials.state.velocity_reached = True
    assert (dials.wait(2, "stop"), dials.ticks_left()) == ("stepping", IN_PLACE)


def test_walking_on_the_spot_counts_after_a_fast_walk_too():
    dials = Dials("finishing")
    dials.wait(31, "walk", (0, 0, 0))
    assert (dials.wait(2, "stop"), dials.ticks_left()) == ("stepping", 70)


def test_the_lease_runs_on_elapsed_time():
    dials = Dials("walking")
    assert dials.wait(100, "walk") == "walking"
    assert dials.state.reason == "walk requested"
    dials.health.elapsed_s = 0.5
    assert (dials.wait(1), dials.state.reason) == ("braking", "the walk's lease ended")


def test_a_walk_requested_while_rising_begins_only_if_its_lease_is_alive():
    patient, gone = Dials("rising"), Dials("rising")
    gone.send("walk")
    assert (patient.wait(RISE + 1, "walk"), gone.wait(RISE + 1)) == ("walking", "standing")


def test_freezing_takes_two_seconds_of_both_standing_and_being_penalized():
    dials = Dials("standing")
    dials.wait(200)
    for _ in range(2):
        dials.send("penalize")
        dials.send("stop")
        assert (dials.ticks_left(), dials.state.phase, dials.state.reason) == (98, "frozen", "penalized")
        dials.send("unpenalize")
        assert (dials.state.phase, dials.state.reason) == ("standing", "unpenalized")
        dials.wait(200)
    dials.send("penalize")
    dials.wait(60)
    assert dials.wait(50, "playdead") == "lowering"
    dials.send("stand")
    dials.ticks_left()
    assert (dials.state.phase, dials.ticks_left()) == ("standing", 100)


@pytest.mark.parametrize(("op", "then"), [("playdead", "lowering"), ("penalize", "frozen")])
def test_the_policy_keeps_balancing_a_body_that_is_not_still_for_up_to_five_seconds(op, then):
    patient, calming = Dials("standing"), Dials("standing")
    for dials in (patient, calming):
        dials.wait(300)
        dials.health.still = False
        dials.send(op)
    assert (patient.ticks_left(), patient.state.phase, patient.wait(20)) == (249, "planting", then)
    assert calming.wait(150) == "standing"
    calming.health.still = True
    assert calming.wait(1) == then


def test_lowering_waits_a_second_from_the_first_request_even_while_penalized():
    dials = Dials("standing")
    dials.wait(90, "penalize")
    assert (dials.ticks_left("playdead"), dials.state.phase) == (50, "lowering")


def test_a_wait_that_was_called_off_does_not_count():
    dials = Dials("standing")
    dials.wait(90, "penalize")
    dials.send("unpenalize")
    assert dials.ticks_left("penalize") == 100


def test_playdead_steadies_the_robot_before_lowering_and_stand_calls_it_off():
    dials = Dials("standing")
    dials.send("playdead")
    assert "Send stand first" in dials.send("walk")
    assert (dials.ticks_left(), dials.state.phase, dials.state.reason) == (48, "lowering", "playdead requested")
    dials.ticks_left()
    assert not dials.state.going_down
    dials.send("playdead")
    assert not dials.state.going_down
    dials = Dials("standing")
    dials.send("playdead")
    dials.send("stand")
    assert dials.wait(200) == "standing"


@pytest.mark.parametrize("phase", PHASES)
def test_a_disturbance_starts_a_recovery_only_where_the_policy_stands_or_is_about_to(phase):
    dials, clockless = Dials(phase), Dials(phase)
    clockless.policy.in_place_velocity = None
    assert dials.push() == (phase in ("standing", "stepping", "finishing", "lowering"))
    assert clockless.push() == (phase == "lowering")


def test_a_recovery_steps_for_two_seconds_after_the_last_disturbance_and_ends_with_the_feet_down():
    dials = Dials("standing")
    dials.push()
    assert dials.supervisor.status == Status("Walking", "walking in place", reason="disturbed", recovering=True)
    assert dials.wait(60, "stop") == dials.wait(30, "stand") == "stepping"
    dials.push()
    assert (dials.ticks_left(), dials.state.phase, dials.state.recovering) == (100, "finishing", True)
    dials.policy.finished = lambda: True
    assert (dials.wait(1), dials.state.recovering) == ("standing", False)


@pytest.mark.parametrize(("op", "then"), [("walk", "walking"), ("estop", "dead")])
def test_a_walk_or_an_emergency_stop_ends_a_recovery_at_once(op, then):
    dials = Dials("standing")
    dials.push()
    assert (dials.push(op), dials.state.phase) == (False, then)


def test_endless_disturbances_are_answered_for_15_s_and_again_only_after_a_calm():
    dials = Dials("standing")
    dials.policy.finished, dials.health.disturbed = lambda: True, True
    assert (dials.wait(849), dials.wait(1), dials.wait(1)) == ("stepping", "finishing", "standing")
    assert dials.wait(500) == "standing"
    dials.health.disturbed = False
    for ticks, answered in ((174, False), (174, False), (175, True)):
        dials.wait(ticks)
        assert dials.push() == answered


@pytest.mark.parametrize(("op", "then"), [("playdead", "lowering"), ("penalize", "frozen")])
@pytest.mark.parametrize("endless", [False, True])
def test_lowering_and_freezing_wait_for_a_recovery_and_a_second_more_but_not_for_ever(op, then, endless):
    dials = Dials("standing")
    dials.policy.finished = lambda: True
    dials.wait(40, op)
    assert dials.push()
    dials.health.disturbed, dials.health.still = endless, not endless
    assert (dials.wait(359 if endless else 150), dials.wait(21 if endless else 1)) == ("standing", then)


@pytest.mark.parametrize("phase", PHASES[1:])
@pytest.mark.parametrize(
    ("response", "ends"), [(Response.STOP, None), (Response.LOWER, "dead"), (Response.CUT, "dead")]
)
def test_every_grade_of_fault_in_every_powered_phase(phase, response, ends):
    dials = Dials(phase)
    dials.find(response)
    assert dials.state.fault == dials.state.reason == "Left_Shoulder_Roll: no sample within 0.1 s"
    assert (dials.state.phase == "dead") == (response == Response.CUT)
    dials.health.response = 0
    assert "send reset" in dials.send("walk")
    assert "send reset" in dials.send("stand")
    assert dials.wait(600) == (
        ends or {"frozen": "frozen", "hanging": "hanging", "lowering": "dead"}.get(phase, "standing")
    )
    assert dials.send("reset") is None
    assert dials.send("stand") is None


def test_a_fault_keeps_its_first_cause_and_takes_the_gravest_response():
    dials = Dials("walking")
    dials.find(Response.STOP, Cause.OVERRUNS)
    dials.find(Response.LOWER, Cause.HOT)
    reason = dials.state.reason
    dials.state.latch("milder", Response.STOP)
    dials.state.latch("as grave", Response.LOWER)
    assert (dials.state.going_down, dials.state.reason) == (True, reason)
    dials.send("estop")
    assert dials.supervisor.status == Status(
        "PlayDead", None, "the control loop keeps missing ticks", True, False, "emergency stop"
    )
    dials.health.response = 0
    dials.send("reset")
    assert (dials.state.fault, dials.state.estop, dials.state.response) == (None, False, 0)


def test_reset_neither_interrupts_lowering_nor_hides_a_cause_that_remains():
    dials = Dials("standing")
    dials.find(Response.STOP)
    assert "the cause remains" in dials.send("reset")
    dials.find(Response.LOWER, Cause.HOT)
    dials.health.response = 0
    assert "until the robot is down" in dials.send("reset")


@pytest.mark.parametrize("cause", list(Cause)[1:])
def test_in_playdead_only_a_lost_device_latches_and_anything_blocks_a_rise(cause):
    dials = Dials()
    dials.find(Response.LOWER, cause)
    assert (dials.state.fault is not None) == (cause in (Cause.IMU_STALE, Cause.JOINT_STALE, Cause.ACTUATOR))
    assert not dials.state.going_down
    assert dials.send("reset") is None
    assert "not fit to stand" in dials.send("stand")
    assert (dials.wait(10), dials.state.fault) == ("dead", None)


def test_a_device_that_has_yet_to_answer_is_no_fault():
    dials = Dials()
    dials.supervisor = Supervisor(ROBOT, {"default": dials.policy}, dials.health, dials.body)
    dials.find(Response.CUT)
    assert dials.supervisor.status.fault is None


def test_a_stale_stream_ends_the_walk_without_a_fault():
    dials = Dials("walking")
    dials.health.cannot_walk = Cause.CHANNEL_STALE
    assert "position" in dials.send("walk")
    assert (dials.state.phase, dials.state.fault) == ("braking", None)
    assert "position" in dials.state.reason


@pytest.mark.parametrize(
    ("velocity", "named"),
    [
        ((1.0, -0.6, 0.2), None),
        ((-0.5, 0.3, 0), None),  # zero is always allowed, although this yaw range leaves it out
        ((1.001, 0, 0), "forward"),
        ((-0.501, 0, 0), "forward"),
        ((0, 0.301, 0), "sideways"),
        ((0, 0, 0.1), "yaw"),
        ((math.nan, 0, 0), "forward"),
        ((0, 0, -math.inf), "yaw"),
    ],
)
def test_speeds_beyond_the_policys_range_are_refused(velocity, named):
    dials = Dials("standing")
    refusal = dials.send("walk", velocity)
    assert refusal is None if named is None else named in refusal
    assert dials.state.velocity == (velocity if named is None else (0, 0, 0))


def test_ball_inputs_are_checked_and_end_with_the_walk():
    dials, ball = Dials("standing"), Ball((100.0, 0.0, 0.0))
    for bad in (Ball((0, 0, math.nan)), Ball(velocity_body_m_s=(-101, 0, 0)), Ball(kick_range_m=math.inf)):
        assert "ball inputs" in dials.send("walk", FORWARD, bad)
    assert dials.send("walk", FORWARD, ball) is None
    assert dials.state.channels == {"ball": (100, 0, 0, 0, 0, 0, 0, 0, 0, 1)}
    dials.send("stop")
    assert (dials.state.channels, dials.state.reason) == ({}, "stop requested")
    dials.policy.channels = {}
    assert "no ball inputs" in dials.send("walk", FORWARD, ball)


def test_an_unknown_request_is_refused():
    assert Dials().send("dance") == "unknown request 'dance'"


def test_the_gait_changes_only_for_a_sound_robot_that_stands_and_has_what_the_new_policy_needs():
    dials = Dials("standing")
    assert "unknown skill or gait 'third'" in dials.supervisor.update(Request("do", name="third"))
    dials.health.stale = lambda names: min(names)
    assert "needs the channel height" in dials.send("do")
    assert dials.supervisor.status.skill is None
    dials.health.stale = lambda names: None
    assert dials.send("do") is None
    assert (dials.supervisor.status.skill, dials.state.reason) == ("other", "changed to other")
    dials.other.velocity_ranges = ((0, 0.1),) * 3
    assert "0 to 0.1" in dials.send("walk")

    for spoil in (lambda d: d.send("penalize"), lambda d: d.send("playdead"), lambda d: d.find(Response.STOP)):
        spoil(dials := Dials("standing"))
        assert (dials.send("do") is None, dials.state.phase, dials.state.policy) == (False, "standing", "default")

    dials = Dials("rising")  # a walk that is waiting for the end of the rise was checked against the first policy
    dials.wait(RISE, "walk")
    assert (dials.state.phase, dials.send("do") is None) == ("standing", False)


def test_while_the_makers_controller_has_the_motors_a_rise_does_not_advance_and_playdead_is_immediate():
    dials = Dials("rising")
    for _ in range(2 * RISE):
        dials.supervisor.update(None)
        dials.supervisor.await_motors()
    assert (dials.state.phase, dials.state.phase_ticks) == ("rising", 0)
    dials.send("playdead")
    dials.supervisor.await_motors()
    assert (dials.state.phase, dials.state.going_down) == ("dead", False)


@pytest.mark.parametrize("phase", PHASES)
def test_a_lift_takes_the_policy_away_and_lets_a_rise_or_a_lowering_finish(phase):
    dials = Dials(phase)
    dials.health.disturbed = True
    assert dials.lift() == (phase if phase in ("dead", "rising", "lowering") else "hanging")
    assert dials.wait(RISE) == ("dead" if phase in ("dead", "lowering") else "hanging")
    assert not dials.state.recovering


def test_a_robot_that_is_set_down_balances_and_freezes_again_if_it_is_penalized():
    dials = Dials("frozen")
    dials.lift()
    assert dials.supervisor.status == Status("Standing", penalized=True, reason="its feet carry no load", airborne=True)
    assert (dials.lift(False), dials.state.reason) == ("standing", "set down")
    assert (dials.ticks_left(), dials.state.phase) == (100, "frozen")


@pytest.mark.parametrize(("phase", "hung_ticks"), [("walking", 0), ("walking", 20), ("standing", 100), ("rising", 200)])
@pytest.mark.parametrize("fresh_after", [("stop",), ("stand",), (None,) * 26])
def test_a_walk_that_is_renewed_through_a_lift_stays_refused_until_it_is_asked_afresh(phase, hung_ticks, fresh_after):
    dials = Dials(phase)
    dials.lift()
    dials.wait(hung_ticks, "walk")
    dials.lift(False)
    for _ in range(10):
        assert dials.wait(22) == "standing"
        assert "Send stop, then walk again" in dials.send("walk")
    for op in fresh_after:
        dials.send(op)
    assert dials.wait(1, "walk") == "walking"


def test_a_first_walk_after_a_lift_needs_no_stop():
    dials = Dials("hanging")
    assert "airborne" in dials.send("do")
    dials.lift(False)
    assert dials.wait(1, "walk") == "walking"


def test_a_hanging_robot_goes_limp_once_its_legs_have_come_to_rest():
    dials = Dials("hanging")
    dials.find(Response.LOWER, Cause.HOT)
    assert (dials.ticks_left(), dials.state.phase) == (49, "fading")


def test_a_gait_that_has_lost_its_inputs_can_be_left_in_playdead():
    dials = Dials("standing")
    dials.send("do")
    dials.send("estop")
    assert dials.supervisor.update(Request("do", name="default")) is None
    assert (dials.state.policy, dials.state.phase) == ("default", "dead")
