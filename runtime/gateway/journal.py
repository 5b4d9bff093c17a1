"""One line on stderr for each change, with its cause. A blocked stderr loses lines and delays nothing."""

import contextlib
import os
import queue
import threading

from gaitd.runtime.protocol.messages import Status

MAX_QUEUED_LINES = 256
CLOSE_TIMEOUT_S = 0.5


def legible(text: str) -> str:
    """A file's name need not be UTF-8, and a message must be."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


class Journal:
    def __init__(self) -> None:
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._status: Status | None = None
        self._closing: str | None = None
        self._thread = threading.Thread(target=self._write, name="journal", daemon=True)
        self._thread.start()

    def say(self, text: str) -> None:
        if self._lines.qsize() < MAX_QUEUED_LINES:
            self._lines.put(text)

    def note(self, status: Status, closing: str | None) -> None:
        if closing != self._closing:
            self._closing = closing
            self.say(str(closing))
        before, self._status = self._status or status, status
        if status.fault != before.fault:
            self.say(f"fault: {status.fault}" if status.fault else "fault cleared by reset")
        if status.penalized != before.penalized:
            self.say("penalized" if status.penalized else "unpenalized")
        if status.gait != before.gait:
            self.say(f"policy changed from {before.gait} to {status.gait}")
        if status.label != before.label:
            self.say(f"{before.label} -> {status.label}: {status.reason}")

    def close(self) -> None:
        self._lines.put(None)
        self._thread.join(CLOSE_TIMEOUT_S)

    def _write(self) -> None:
        while (text := self._lines.get()) is not None:
            # Names come from users' files, and must not forge lines or steer a terminal.
            line = "".join(character if character.isprintable() else " " for character in legible(text))
            with contextlib.suppress(OSError):
                os.write(2, f"gaitd: {line}\n".encode())
