"""`gaitd replay`: run a recording's inputs through the controller, and report the first difference."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import msgspec

from gaitd.analysis import caveats
from gaitd.analysis.output_file import replacing
from gaitd.cli.command import Outcome, add_policy, add_state_dir, number
from gaitd.cli.recordings import add_log, open_log
from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.recording.replay import TOLERANCE, Replay, changed_setup, replay
from gaitd.runtime.recording.writer import Writer, preamble_of


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "Replay is open loop: the sensors say what they said then, whatever is commanded now."
    add_log(parser)
    add_state_dir(parser)
    add_policy(parser)
    parser.add_argument("--robot", metavar="ROBOT", help="a robot file to use in place of the recorded one")
    parser.add_argument(
        "--tolerance",
        metavar="X",
        type=number,
        help=f"allow X * (1 + |value|) (default: 0 on the kind of machine that recorded it, {TOLERANCE:g} elsewhere)",
    )
    parser.add_argument("--record", metavar="F", type=Path, help="write the new answers as a recording")
    parser.add_argument(
        "--emulate",
        action="store_true",
        help="play it in real time through the device emulators into a daemon, and compare what reaches the bus",
    )


def run(args: Namespace) -> Outcome:
    if args.tolerance is not None and args.tolerance < 0:
        raise InputError(f"--tolerance: {args.tolerance:g} is negative. Give 0 or more.")
    recording = open_log(args)
    if args.emulate:
        if args.record or args.tolerance is not None:
            raise InputError("--emulate takes neither --record nor --tolerance. Leave them out.")
        return _emulate(recording, args.policy, args.robot)
    setup = changed_setup(recording, args.policy, args.robot) if args.policy or args.robot else None
    if args.record:
        preamble = preamble_of(Controller(setup or recording.setup))
        with replacing(args.record) as file, Writer(Path(file.name), preamble) as writer:
            result = replay(recording, setup, args.tolerance, writer.append)
    else:
        result = replay(recording, setup, args.tolerance)
    data = {"log": str(recording.path), **msgspec.to_builtins(result)}
    return Outcome(data, _describe(recording, result), ok=result.identical)


def _emulate(recording: Recording, policy: str | None, robot: str | None) -> Outcome:
    from gaitd.hil.run_through import emulated_setup, play_through_emulators

    verdict = play_through_emulators(recording, emulated_setup(recording, policy, robot))
    lines = [
        f"{recording.path}: DIFFERENT, first at {verdict.first_difference}"
        if verdict.first_difference
        else f"{recording.path}: the emulated bus was within its resolution on {verdict.ticks:,} ticks",
        f"played {verdict.played_ticks:,} ticks; {verdict.unjudged_ticks:,} fell on a power switch or a stall",
        f"largest distance from the recorded targets: {verdict.from_recorded_rad:.2g} rad",
    ]
    if verdict.stopped_early:
        lines.append(f"stopped early, {verdict.stopped_early}")
    if verdict.late_requests or verdict.missed_ticks:
        lines.append(
            f"this machine was busy: {verdict.late_requests} late requests, {verdict.missed_ticks} missed ticks"
        )
    return Outcome({"log": str(recording.path), **msgspec.to_builtins(verdict)}, "\n".join(lines), verdict.identical)


def _describe(recording: Recording, result: Replay) -> str:
    if result.first_difference:
        lines = [
            f"{recording.path}: DIFFERENT on {result.differing_ticks:,} of {result.ticks:,} ticks",
            f"first at {result.first_difference}",
        ]
        moved = sorted(
            filter(result.target_max_rad.get, result.target_max_rad), key=lambda j: -result.target_rms_rad[j]
        )
        if moved:
            lines.append("targets that moved most, in rad (open loop, so the robot's answer is not shown):")
        for joint in moved[:5]:
            lines.append(
                f"  {joint:<24} RMS {result.target_rms_rad[joint]:<10.3g} max {result.target_max_rad[joint]:.3g}"
            )
    elif result.ticks:
        closeness = f"within a tolerance of {result.tolerance:g}" if result.tolerance else "bit for bit"
        lines = [f"{recording.path}: {result.ticks:,} ticks identical, {closeness}"]
    else:
        lines = [f"{recording.path}: NOTHING COMPARED, since it has no tick to start from"]
    if result.gaps or result.skipped_ticks:
        lines.append(f"gaps: {result.gaps}; ticks skipped while waiting for a snapshot: {result.skipped_ticks}")
    return "\n".join(lines + caveats.of_file(recording))
