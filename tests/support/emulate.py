"""`gaitd emulate` in a process of its own."""

import contextlib
import subprocess
import sys

from tests.support.waiting import wait_until


@contextlib.contextmanager
def emulate(folder, *arguments):
    command = [sys.executable, "-P", "-m", "gaitd.cli", "emulate", *map(str, arguments), "--dir", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: (folder / "robot.toml").exists() or process.poll() is not None)
            yield process
        finally:
            process.terminate()
