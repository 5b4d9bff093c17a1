"""What the commands that read recordings share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from gaitd.runtime.recording.lookup import find_recording
from gaitd.runtime.recording.reader import Recording


def add_log(parser: ArgumentParser, default: str = "the daemon's newest") -> None:
    text = f"a recording, or a folder for the newest in it (default: {default})"
    parser.add_argument("log", metavar="LOG", nargs="?", type=Path, help=text)
    parser.add_argument("--fault", action="store_true", help="take the newest recording that has a fault")


def open_log(args: Namespace) -> Recording:
    return find_recording(args.log, args.state_dir, with_fault=args.fault)
