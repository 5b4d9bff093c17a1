"""Find the recording that a user means."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.protocol.state_dir import RECORDINGS, SERVICE_ROOT, user_root
from gaitd.runtime.recording.ending import abrupt_end
from gaitd.runtime.recording.folder import entry_of, list_recordings
from gaitd.runtime.recording.reader import Recording, is_recording


def find_recording(log: Path | None, state_dir: Path | None, *, with_fault: bool) -> Recording:
    """`log` if it is a file. Otherwise the newest in that folder, in `state_dir`, or of any daemon."""
    if log:
        try:
            if not log.is_dir():
                return Recording(log)
        except PermissionError:
            raise _denied(log) from None
    if given := log or state_dir:
        places, folders = [given], [given, given / RECORDINGS]
    else:
        places = [user_root(), SERVICE_ROOT]
        folders = [each / RECORDINGS for root in places for each in root.glob("*")]
    newest, closed = [], []
    for folder in folders:
        try:
            entries = reversed(list_recordings(folder))
            wanted = (each.path for each in entries if not with_fault or each.has_fault or abrupt_end(each.path))
            found = [*itertools.islice(wanted, 1), *itertools.islice(_named_by_users(folder, with_fault), 1)]
            newest += [(path.stat().st_mtime, path) for path in found]
        except PermissionError:
            closed.append(folder)
    if newest:
        return Recording(max(newest)[1])
    if closed:
        raise _denied(closed[0])
    what, where = "recording with a fault" if with_fault else "recording", " or ".join(map(str, places))
    raise InputError(f"there is no {what} in {where}. Give the path of an .mcap file.")


def _named_by_users(folder: Path, with_fault: bool) -> Iterator[Path]:
    """Newest first. Their names do not tell of a fault, so they are read."""
    paths = [path for path in folder.glob("*") if path.suffix.lower() == ".mcap" and path.is_file()]
    for path in sorted(itertools.filterfalse(entry_of, paths), key=lambda path: path.stat().st_mtime, reverse=True):
        with contextlib.suppress(InputError):
            if is_recording(path) and (not with_fault or _has_fault(path)):
                yield path


def _has_fault(path: Path) -> bool:
    return bool(abrupt_end(path)) or any(tick.status.fault for tick in Recording(path).ticks())


def _denied(path: Path) -> InputError:
    return InputError(
        f"{path}: permission denied. Recordings are closed to all but the daemon's user and group. "
        "Join that group (gaitd, for the service), then log in again."
    )
