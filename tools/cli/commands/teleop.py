"""`gaitd teleop`: drive a running daemon by keyboard, gamepad or the robot's own remote."""

import contextlib
import functools
import signal
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rich.live import Live
from rich.text import Text

from gaitd.cli.command import Outcome, add_daemon, connect
from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.protocol.messages import mode_label
from gaitd.teleop import gamepad, keyboard, remote
from gaitd.teleop.commander import Commander
from gaitd.teleop.driving import Source, drive
from gaitd.teleop.joystick import open_joystick
from gaitd.teleop.layouts import find_layout, save_layout
from gaitd.teleop.learning import learn_layout

FIRST_PAD = Path("/dev/input/js0")
WOULD_DROP = "The stop cuts the power, so lower the robot first, with `gaitd ctl playdead`."


def configure(parser: ArgumentParser) -> None:
    add_daemon(parser)
    parser.add_argument("--remote", action="store_true", help="also use the robot's own remote control")
    for flag, does in (("--gamepad", "also use a gamepad"), ("--learn-gamepad", "save a pad's layout, and end")):
        text = f"{does} (default: {FIRST_PAD})"
        parser.add_argument(flag, metavar="DEVICE", nargs="?", type=Path, const=FIRST_PAD, help=text)


def run(args: Namespace) -> Outcome:
    if args.learn_gamepad:
        return _learn(args.gamepad if args.gamepad and args.learn_gamepad == FIRST_PAD else args.learn_gamepad)
    if args.remote and args.gamepad:
        raise InputError("teleop takes one pad. Give either --remote or --gamepad.")
    with contextlib.ExitStack() as stack:
        sources: dict[int, Source] = {}
        guides, pad = [], None
        if args.gamepad:
            fd, joystick = stack.enter_context(open_joystick(args.gamepad))
            name, layout = find_layout(joystick)
            sources[fd] = pad = gamepad.Gamepad(joystick, layout)
            guides += [f"gamepad layout: {name}", gamepad.HELP]
        if args.remote:
            fd, pad = stack.enter_context(remote.open_remote(connect(args)))
            sources[fd] = pad
            guides.append(remote.HELP)
        if sys.stdin.isatty():
            sources[stack.enter_context(keyboard.key_by_key(sys.stdin.fileno()))] = keyboard.Keyboard()
            guides.append(keyboard.HELP)
        if not sources:
            raise InputError("teleop reads keys from a terminal, and its input is not one. Use `ssh -t`, or --gamepad.")
        commander = Commander(stack.enter_context(connect(args)))
        ways = [f" or d-pad {way}" for way in gamepad.D_PAD] * bool(args.gamepad) + [""] * 8
        keys = zip(range(keyboard.FIRST_SKILL_KEY, 10), ways, commander.skills, strict=False)
        guides += [f"{key}{way}: {name}" for key, way, name in keys]
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        if pad and not sys.stdout.isatty():  # where the panel is drawn only at the end
            guides.append(_lock_notice(commander, pad))
        print("\n".join(guides), end="\n\n", flush=True)
        # Drawn by its own thread, so that a stalled terminal cannot hold up the emergency stop.
        stack.enter_context(Live(get_renderable=lambda: _panel(commander, pad), refresh_per_second=10))
        with contextlib.suppress(KeyboardInterrupt):
            drive(commander, sources)
    return Outcome({"mode": commander.status.mode, "fault": commander.status.fault})


def _learn(device: Path) -> Outcome:
    with open_joystick(device) as (fd, joystick):
        print("No robot hears the pad now, so its stop button stops nothing. Ctrl-C cancels.")
        path = save_layout(joystick, learn_layout(fd, joystick, functools.partial(print, flush=True)))
    return Outcome({"path": str(path)}, f"Saved {path}. Next: gaitd teleop --gamepad {device}")


def _lock_notice(commander: Commander, pad: gamepad.Gamepad) -> str:
    locked, status = pad.locked, commander.status
    powered = status.mode != "PlayDead" or status.transition
    return f"{locked}\n{WOULD_DROP}\n" if locked and powered else f"{locked}\n" * bool(locked)


def _panel(commander: Commander, pad: gamepad.Gamepad | None) -> Text:
    status, velocity = commander.status, commander.velocity
    mode = mode_label(status.mode, status.transition, status.airborne)
    mode += f", {status.skill}" if status.skill else ""
    asked = "{:+.2f} m/s forward, {:+.2f} m/s left, {:+.2f} rad/s".format(*velocity) if velocity else "nothing held"
    panel = Text.assemble(f"{status.robot}: ", (mode, "bold"), f"   speed {commander.speed_tenths} of 10\n{asked}\n")
    if pad:
        panel.append(_lock_notice(commander, pad), "yellow")
    if status.fault:
        return panel.append(f"fault: {status.fault}. Reset clears it.", "bold red")
    return panel.append(commander.refusal, "yellow")
