"""`gaitd ctl`: send the daemon one request, and print its status."""

import math
from argparse import ArgumentParser, Namespace

import msgspec

from gaitd.cli.command import Outcome, add_daemon, connect, number, positive
from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.runtime.client import Client
from gaitd.runtime.client.estop import estop_all, status_after_estop
from gaitd.runtime.client.plans import plain_steps
from gaitd.runtime.protocol.messages import KICK, MAX_STEPS, Kick, Step, Stepping, mode_label
from gaitd.runtime.protocol.wire import DaemonStatus, Percentiles

# Each request, the arguments that it takes, and what it does.
REQUESTS = {
    "status": ("", "mode, fault and timing"),
    "stand": ("", "rise from PlayDead, or get up from the floor"),
    "walk": ("VX VY YAW", "m/s forward, m/s left and rad/s, for --seconds or until interrupted"),
    "goto": ("X Y YAW", "walk to a pose (m, m, rad) by odometry, or by a streamed position if there is one, and stand"),
    "steps": ("X Y TURN...", "footsteps (m forward, m left, rad), --repeat times; one may be `kick DIRECTION RANGE`"),
    "kick": ("DIRECTION RANGE", "walk to the ball and kick it: rad to the left of the robot's heading now, and m"),
    "stop": ("", "end the walk, and stand"),
    "playdead": ("", "stop, lie down or crouch, then switch the motors off"),
    "estop": ("", "switch the motors off now; a standing robot falls"),
    "reset": ("", "clear a fault or an emergency stop"),
    "penalize": ("", "stop, and freeze after two seconds"),
    "unpenalize": ("", "resume balancing"),
    "do": ("NAME", "run a skill, or change to another gait; `default` is the first"),
    "set": ("CHANNEL VALUE...", "write a channel or a free joint's target, once or for --seconds"),
    "swap": ("POLICY", "replace the default policy, or that of --skill; the active one only in PlayDead"),
}


def configure(parser: ArgumentParser) -> None:
    listing = (f"  {f'{name} {takes}':<21} {does}" for name, (takes, does) in REQUESTS.items())
    parser.epilog = "requests:\n" + "\n".join(listing)
    parser.add_argument("request", metavar="REQUEST", choices=REQUESTS, type=str.lower)
    parser.add_argument("values", metavar="VALUE", nargs="*")
    parser.add_argument("--seconds", metavar="S", type=positive, help="how long to walk, or to keep a channel set")
    parser.add_argument("--repeat", metavar="N", type=int, help="how many times to take the steps")
    parser.add_argument("--skill", metavar="NAME", help="which policy of the set to swap")
    parser.add_argument("--no-wait", action="store_true", help="return once stand, stop, do or playdead is accepted")
    add_daemon(parser)


def run(args: Namespace) -> Outcome:
    takes = REQUESTS[args.request][0]
    if len(args.values) < len(takes.split()) or (len(args.values) > len(takes.split()) and "..." not in takes):
        raise InputError(f"{args.request} takes {takes or 'no values'}. See `gaitd ctl --help`.")
    if args.seconds and args.request not in ("walk", "set"):
        raise InputError("--seconds is only for walk and set. Leave it out.")
    if args.skill and args.request != "swap":
        raise InputError("--skill is only for swap. Leave it out.")
    if args.repeat is not None and not (args.request == "steps" and 1 <= args.repeat <= MAX_STEPS):
        raise InputError(f"--repeat is only for steps, from 1 to {MAX_STEPS} times.")
    if args.no_wait and args.request in ("steps", "kick"):
        raise InputError(f"{args.request} lasts only while this command keeps its lease. Leave out --no-wait.")
    n_names = args.request in ("do", "set", "swap")
    steps = plain_steps(_steps(args.values) * (args.repeat or 1)) if args.request == "steps" else ()
    values = [] if steps else _numbers(args.values[n_names:], " ".join(takes.split()[n_names:]))
    if args.request == "estop" and not (args.state_dir or args.connect):
        outcomes = [_outcome(status) for status in estop_all()]
        return Outcome(outcomes[0].data, "\n\n".join(outcome.text for outcome in outcomes))
    with connect(args) as client:
        try:
            _send(client, args, values, steps)
        except RunError as error:
            return _outcome(client.status(), str(error))
        return _outcome(status_after_estop(client) if args.request == "estop" else client.status())


def _numbers(words: list[str], names: str) -> list[float]:
    try:
        return [number(word) for word in words]
    except Exception:
        raise InputError(f"{names} must be numbers, such as 0.5. Found: {' '.join(words)}") from None


def _steps(words: list[str]) -> list[Step]:
    if len(words) % 3:
        raise InputError(
            f"a step is X Y TURN, or kick DIRECTION RANGE, and {len(words)} values do not make whole steps."
        )
    steps: list[Step] = []
    for first, *rest in (words[start : start + 3] for start in range(0, len(words), 3)):
        if first.lower() == KICK:
            steps.append(Kick(*_numbers(rest, "DIRECTION RANGE")))
        else:
            forward_m, left_m, turn_rad = _numbers([first, *rest], "X Y TURN")
            steps.append((forward_m, left_m, turn_rad))
    return steps


def _send(client: Client, args: Namespace, values: list[float], steps: tuple[Step, ...]) -> None:
    match args.request:
        case "walk":
            client.walk_for(values[0], values[1], values[2], args.seconds or math.inf)
        case "goto":
            client.walk_to(values[0], values[1], values[2])
        case "steps":
            client.steps(steps)
        case "kick":
            client.kick(values[0], values[1])
        case "swap":
            client.swap_policy(args.values[0], args.skill)
        case "do":
            client.do(args.values[0], wait=not args.no_wait)
        case "set":
            client.set_many({args.values[0]: values}, args.seconds or 0.0)
        case "stand" | "stop" | "playdead":
            getattr(client, args.request)(wait=not args.no_wait)
        case "estop" | "reset" | "penalize" | "unpenalize":
            getattr(client, args.request)()


def _outcome(status: DaemonStatus | None, error: str | None = None) -> Outcome:
    if status is None:
        return Outcome({"mode": "PlayDead", "estop": True}, "the motors are off, and the daemon no longer answers")
    data = msgspec.to_builtins(status)
    if error:
        return Outcome(data | {"error": error}, f"gaitd: {error}", ok=False)
    rows = {
        status.robot: mode_label(status.mode, status.transition, status.airborne) + ", penalized" * status.penalized,
        "fault": status.fault and f"{status.fault} (needs `gaitd ctl reset`)",
        "last walk": f"beyond reach, so scaled to {status.speed_share:.0%}" if status.speed_share < 1 else None,
        "policy": status.policy + (f" ({status.skill})" if status.skill else ""),
        "set": ", ".join(status.policies) if len(status.policies) > 1 else None,
        "steps": status.step and _stepping(status.step),
        "ticks": f"{status.ticks}, {status.missed_ticks} missed, {'' if status.realtime else 'NOT '}real time",
        "compute": _show(status.compute_us),
        "wake-up": _show(status.late_us),
        "recording": status.recording_problem or status.recording,
    }
    return Outcome(data, "\n".join(f"{name:<10} {text}" for name, text in rows.items() if text))


def _stepping(step: Stepping) -> str:
    plan = f"; plan {step.plan}" * bool(step.plan) + f", {step.left} left" * bool(step.left)
    return f"{step.count}" + f", on {step.support}" * bool(step.support) + plan


def _show(times_us: Percentiles) -> str:
    return f"p50 {times_us.p50:.0f} us, p99 {times_us.p99:.0f} us, max {times_us.max:.0f} us"
