"""`gaitd view` as a process, and its page with no browser."""

import contextlib
import os
import re
import subprocess
import sys
from types import SimpleNamespace

from gaitd.analysis.viewer.playback import Playback
from gaitd.analysis.viewer.web_server import serving
from tests.support.recordings import small_setup, toured, write
from tests.support.waiting import wait_until


@contextlib.contextmanager
def viewer(*arguments, browser=None):
    command = [sys.executable, "-m", "gaitd.cli", "view", *map(str, arguments), "--port", "0"]
    command += [] if browser else ["--no-browser"]
    env = os.environ | {"BROWSER": str(browser)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\S+", process.stdout.readline())[0]
        finally:
            process.terminate()
    assert process.returncode == 0


@contextlib.contextmanager
def viewer_with_a_browser(tmp_path):
    """Yields the printed link, and the arguments that the browser was started with."""
    browser, noted = tmp_path / "browser", tmp_path / "browser.arguments"
    browser.write_text('#!/bin/sh\necho "$@" > "$0.part" && mv "$0.part" "$0.arguments"\n')
    browser.chmod(0o755)
    with viewer(write(tmp_path / "a.mcap", small_setup("t1"), toured("t1")[:20]), browser=browser) as url:
        wait_until(noted.exists)
        yield url, noted.read_text().strip()


@contextlib.contextmanager
def drawn(recording):
    """Yields the scene that a browser would first be sent."""
    with serving(0) as server:
        client = SimpleNamespace(scene=server.scene, gui=server.gui, atomic=server.atomic, camera=SimpleNamespace())
        browser = SimpleNamespace(client=client, add_choice=lambda *given: server.gui.add_dropdown(*given[:2]))
        Playback(server, recording, None)._player(browser).draw()
        yield server.scene
