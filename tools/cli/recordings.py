"""What the commands that read recordings share: finding the file, and writing their result safely."""

import contextlib
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from gaitd.cli.command import add_state_dir
from gaitd.kernels.errors import InputError
from gaitd.runtime.recording.folder import list_recordings
from gaitd.runtime.recording.reader import Recording, is_recording


def add_log(parser: ArgumentParser, default: str = "the daemon's newest") -> None:
    text = f"a recording, or a folder for the newest in it (default: {default})"
    parser.add_argument("log", metavar="LOG", nargs="?", type=Path, help=text)
    parser.add_argument("--fault", action="store_true", help="take the newest recording that has a fault")
    add_state_dir(parser)


def open_log(args: Namespace) -> Recording:
    path: Path = args.log or args.state_dir or _default_folder()
    if not path.is_dir():
        return Recording(path)
    entries = list_recordings(path) or list_recordings(path / "recordings")
    if not (entries := [entry for entry in entries if entry.has_fault or not args.fault]):
        what = "recording with a fault" if args.fault else "recording"
        raise InputError(f"{path}: the daemon left no {what} here. Give the path of an .mcap file.")
    return Recording(entries[-1].path)


def _default_folder() -> Path:
    raise NotImplementedError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """`path` changes only if the writing succeeds, and a recording is never replaced."""
    if path.is_dir():
        raise InputError(f"{path}: a folder. Give --out the name of a file.")
    if path.exists() and (not path.is_file() or is_recording(path)):
        raise InputError(f"{path}: a recording or a device, which is never overwritten. Give --out another name.")
    partial = path.with_name(f".gaitd-{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = partial.open("wb")
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}. Give --out another path.") from None
    try:
        with file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def caveats(recording: Recording) -> list[str]:
    """To be shown after a whole pass."""
    notes = [f"damaged places, which were skipped: {recording.damaged_places}"] * bool(recording.damaged_places)
    return notes + ["the file was not closed: it is still being written, or was cut short"] * (not recording.closed)
