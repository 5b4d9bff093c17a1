"""The daemon's flight recorder. Only its own thread touches the disk, so a slow or full one delays nobody."""

import collections
import contextlib
import errno
import fcntl
import os
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from gaitd.runtime.heap import trim_heap
from gaitd.runtime.protocol.messages import PolicyInfo, Tick
from gaitd.runtime.recording import folder as files
from gaitd.runtime.recording.ending import DIED, abrupt_end
from gaitd.runtime.recording.format import Gap
from gaitd.runtime.recording.writer import CHUNK_BYTES, Preamble, Writer, make_preamble

DEFAULT_BUDGET_BYTES = 2 << 30
MAX_FILE_BYTES = 64 << 20
FILES_PER_BUDGET = 8
MAX_QUEUED_TICKS = 3000  # a minute of a stalled disk
BATCH_TICKS = 100
FLUSH_S = 0.3
SYNC_S = 5.0
LEAD_UP_S = 10.0  # a fault this early in a file protects the file before it too
CLOSE_TIMEOUT_S = 3.0
PROBLEM_SHOWN_S = 10.0  # after recording has resumed, so that a brief one is seen
Recorded = tuple[bytes, Mapping[str, PolicyInfo]]  # an encoded setup, and what the control process says of it


class Recorder:
    """No method raises, and only `close` waits. `model` is a MuJoCo model given in place of the robot file's."""

    def __init__(
        self,
        folder: Path,
        setup_bytes: bytes,
        policies: Mapping[str, PolicyInfo],
        budget_bytes: int = DEFAULT_BUDGET_BYTES,
        model: Path | None = None,
    ) -> None:
        self._setup = setup_bytes, policies
        self._died = False
        self._disk = _Disk(folder, budget_bytes, model)
        self._queue = collections.deque[tuple[bytes, Tick, Recorded] | None]()
        self._urgent = threading.Event()
        self._fault: str | None = ""  # which no status has, so the first tick is urgent
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        """Why ticks are being lost, or were in the last few seconds."""
        return self._disk.problem

    @property
    def path(self) -> Path | None:
        """The file being written."""
        return self._disk.path

    def append(self, tick_bytes: bytes, tick: Tick) -> None:
        if len(self._queue) < MAX_QUEUED_TICKS:
            self._queue.append((tick_bytes, tick, self._setup))
        else:
            self._disk.note_loss("the disk is too slow")
        if tick.status.fault != self._fault or len(self._queue) == BATCH_TICKS:
            self._fault = tick.status.fault
            self._urgent.set()

    def switch(self, setup_bytes: bytes, policies: Mapping[str, PolicyInfo]) -> None:
        """The next tick is the first with this robot and policy. It starts a new file."""
        self._setup = setup_bytes, policies

    def close(self, died: bool = False) -> None:
        """`died` says that the control process ended with the motors powered."""
        self._died = died
        self._queue.append(None)
        self._urgent.set()
        self._thread.join(CLOSE_TIMEOUT_S)

    def _run(self) -> None:
        disk, flush_at = self._disk, time.monotonic() + FLUSH_S
        with disk.guard():
            disk.keep_cut_off_file()
            disk.prepare(self._setup)
        while not self._queue or self._queue[0] is not None:
            if not self._queue:  # waking for every tick would cost more than writing it
                self._urgent.wait(flush_at - time.monotonic())
                self._urgent.clear()
            for _ in range(min(len(self._queue), BATCH_TICKS)):
                if item := self._queue[0]:
                    with disk.guard():
                        disk.write(*item)
                    self._queue.popleft()
            if time.monotonic() >= flush_at:
                flush_at = time.monotonic() + FLUSH_S
                with disk.guard():
                    disk.flush()
        with disk.guard():
            if self._died:
                disk.mark_death()
            disk.finish()


class _Disk:
    """Rotation, gaps and recovery from failed writes."""

    def __init__(self, folder: Path, budget_bytes: int, model: Path | None) -> None:
        self.problem: str | None = None
        self.path: Path | None = None
        self._folder, self._budget_bytes, self._model = folder, budget_bytes, model
        self._prepared: tuple[Recorded, Preamble] | None = None
        self._writer: Writer | None = None
        self._writing: Recorded | None = None  # the setup of the open file
        self._rotate_at_bytes = self._lead_up_ends = 0
        self._next_index: int | None = None
        self._saved_index: int | None = None  # the next index, as of the last flush
        self._fault: str | None = None
        self._loss_cause: str | None = None
        self._loss_at = self._synced_at = 0.0
        self._syncing: threading.Thread | None = None

    def note_loss(self, cause: str) -> None:
        self._loss_cause, self._loss_at = cause, time.monotonic()
        self.problem = f"ticks are not being recorded in {self._folder}: {cause}"

    @contextlib.contextmanager
    def guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.note_loss(error.strerror if isinstance(error, OSError) and error.strerror else repr(error))
            if self._writer:
                self._writer.abandon()
            self._writer, self.path, self._next_index = None, None, self._saved_index
            with contextlib.suppress(OSError):
                (self._folder / ".opening").unlink(missing_ok=True)
                if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                    files.free_some(self._folder)

    def keep_cut_off_file(self) -> None:
        """A recorder that was killed could not mark its own."""
        for entry in files.list_recordings(self._folder)[-1:]:
            if abrupt_end(entry.path):
                files.mark_fault(entry.path)

    def prepare(self, setup: Recorded) -> Preamble:
        if self._prepared is None or self._prepared[0] is not setup:
            self._prepared = setup, make_preamble(*setup, self._model)
            trim_heap()
        return self._prepared[1]

    def write(self, encoded: bytes, tick: Tick, setup: Recorded) -> None:
        # A file starts at a snapshot, so that it replays alone. That also paces retries after a failure.
        full = tick.snapshot is not None and self._writer and self._writer.file.tell() >= self._rotate_at_bytes
        if full or (self._writer and setup is not self._writing):
            self.finish()
        if self._writer is None and self._loss_cause and tick.snapshot is None:
            return
        writer = self._writer or self._open(setup, tick.index)
        if tick.index != (self._next_index or 0):
            lost = None if self._next_index is None else tick.index - self._next_index
            usual = "the recorder started in the middle of a run" if lost is None else "the gateway fell behind"
            writer.mark_gap(Gap(tick.index, lost, self._loss_cause or usual))
            self._loss_cause = None
        writer.append(tick, encoded)
        self._next_index = tick.index + 1
        is_new_fault, self._fault = tick.status.fault not in (None, self._fault), tick.status.fault
        if is_new_fault:
            self._keep_fault(tick.index)

    def flush(self) -> None:
        if self._writer is None:
            return
        self._writer.flush()
        self._saved_index = self._next_index
        now = time.monotonic()
        if now > self._loss_at + PROBLEM_SHOWN_S:
            self.problem = None
        if now > self._synced_at + SYNC_S and not (self._syncing and self._syncing.is_alive()):
            # Against a pulled plug. An SD card can take seconds, so flushes do not wait for it.
            self._synced_at = now
            self._syncing = threading.Thread(target=_sync, args=(os.dup(self._writer.file.fileno()),), daemon=True)
            self._syncing.start()

    def mark_death(self) -> None:
        if self._writer and self._next_index is not None:
            self._writer.mark_gap(Gap(self._next_index, 0, DIED))
            self._keep_fault(self._next_index)

    def finish(self) -> None:
        if self._writer:
            self._writer.close()
            self._writer, self.path, self._saved_index = None, None, self._next_index

    def _open(self, setup: Recorded, index: int) -> Writer:
        preamble = self.prepare(setup)
        self._folder.mkdir(mode=0o750, parents=True, exist_ok=True)
        preamble_bytes = sum(map(len, preamble.attachments.values()))
        self._rotate_at_bytes = preamble_bytes + min(self._budget_bytes // FILES_PER_BUDGET, MAX_FILE_BYTES)
        # Room for this file: it grows until the next snapshot, and then by its index.
        room_bytes = self._rotate_at_bytes * 21 // 20 + CHUNK_BYTES
        files.prune(self._folder, self._budget_bytes - room_bytes)
        opening = self._folder / ".opening"  # so that no recording is ever seen without its preamble
        self._writer, self._writing = Writer(opening, preamble), setup
        fcntl.flock(self._writer.file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # tells readers that it is open, not cut off
        self.path = opening.rename(files.next_path(self._folder))
        self._lead_up_ends = index + round(LEAD_UP_S / preamble.header.period_s) if index else 0
        return self._writer

    def _keep_fault(self, index: int) -> None:
        assert self.path is not None
        if index < self._lead_up_ends and (previous := files.previous_path(self.path)):
            files.mark_fault(previous)
        self.path = files.mark_fault(self.path)
        self._synced_at = 0.0  # people cut the power after a fall
        self.flush()


def _sync(descriptor: int) -> None:
    with contextlib.suppress(OSError):
        os.fsync(descriptor)
    os.close(descriptor)
