"""Replace a file whole or not at all, even through a crash or a power cut."""

import contextlib
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, with its mode and owner, if the block ends without an error."""
    partial = path.with_name(f".gaitd-{secrets.token_hex(6)}.partial")
    file = partial.open("xb")
    try:
        with file:
            with contextlib.suppress(OSError):  # there is no old file, or its file system has no modes
                old = path.stat()
                partial.chmod(stat.S_IMODE(old.st_mode))
                os.chown(partial, old.st_uid, old.st_gid)  # under sudo, the file stays its owner's
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with open_atomically(path) as file:
        file.write(content)
