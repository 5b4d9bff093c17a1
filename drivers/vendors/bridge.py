"""The bridge process: passes commands to a backend and samples back, and is the robot's watchdog.

Its restarter replaces a bridge that dies or hangs, even after the control process has died, since only a new one can
make the robot safe. Both exit with 0 once the robot is known to be safe.
"""

import contextlib
import functools
import gc
import os
import select
import signal
import socket
import threading
import time
import traceback
from pkgutil import resolve_name
from typing import Any

from gaitd.drivers.transport.child import READY, meet_parent
from gaitd.drivers.transport.exclusive import try_lock
from gaitd.drivers.transport.restarter import Heart, hung_up, run_forked
from gaitd.drivers.vendors.backend import Backend
from gaitd.drivers.vendors.bridged import RECOVER, SAMPLE, STOP_TIMEOUT_S, Job
from gaitd.kernels.control.state import JointCommand
from gaitd.kernels.schema.body import ActuatorError
from gaitd.kernels.schema.errors import RunError

PRIORITY = 45  # below the control loop's
REPEAT_S = 0.02  # of the last sample and of the safe state, when there is nothing new
CLAIM_TIMEOUT_S = 1.5  # the bridge of a program that has just died may still be making the robot safe
OPEN_TIMEOUT_S = 60.0
HUNG_S = 1.0
BEAT_EVERY_S = 0.1  # each beat wakes the restarter
RETRY_EVERY_S = 1.0  # while new bridges keep failing


class Bridge:
    def __init__(self, control: socket.socket, backend: Backend[Any]) -> None:
        self._control, self._backend = control, backend
        self._targets = JointCommand(len(backend.joints))
        self._commanded_s = self._sent_s = self._published_s = 0.0
        self._sample = [part.data for part in (backend.readings.data, *backend.channels.values())]
        self._sample_wanted = False
        self._command = self._targets.data.data.cast("B")
        self._errors = b"", 0  # as last published

    def run(self, heart: Heart) -> None:
        """Until the control process hangs up, whether by closing the driver or by dying."""
        beaten_s = 0.0
        try:
            while self.step(now_s := time.monotonic()):
                if now_s >= beaten_s + BEAT_EVERY_S:
                    beaten_s = now_s
                    heart.beat(HUNG_S)
                wait_s = self._backend.poll_s
                if self._targets.powered:
                    wait_s = min(wait_s, max(self._expires_s - time.monotonic(), 0))
                select.select([self._control.fileno(), *self._backend.filenos()], (), (), wait_s)
        finally:
            self._targets.set_powered(False)
            self._backend.send(self._targets, time.monotonic())
            heart.beat(STOP_TIMEOUT_S)
            self._backend.close()

    def take_over(self) -> None:
        """From a bridge that failed. What it left unread is old, and the robot went without commands."""
        self._take_messages(time.monotonic())
        self._backend.latched |= ActuatorError.TIMED_OUT.value

    @property
    def _expires_s(self) -> float:
        return self._commanded_s + float(self._backend.config.timeout_s)

    def step(self, now_s: float) -> bool:
        backend, targets = self._backend, self._targets
        if not self._take_messages(now_s):
            return False
        was_powered = targets.powered
        if was_powered and now_s >= self._expires_s:
            backend.latched |= ActuatorError.TIMED_OUT.value
        if backend.latched:
            targets.set_powered(False)
        if self._commanded_s == now_s or (not targets.powered and (was_powered or now_s - self._sent_s >= REPEAT_S)):
            backend.send(targets, now_s)
            self._sent_s = now_s
        wanted, self._sample_wanted = self._sample_wanted, False
        if (backend.await_next() if wanted else backend.receive(now_s)) or now_s - self._published_s >= REPEAT_S:
            if (errors := (backend.errors.tobytes(), backend.latched)) != self._errors:  # NumPy is slow on cold caches
                backend.readings.error, self._errors = backend.errors | backend.latched, errors
            self._published_s = now_s
            with contextlib.suppress(OSError):  # the control process is not reading
                self._control.sendmsg(self._sample, (), socket.MSG_NOSIGNAL)
        return True

    def _take_messages(self, now_s: float) -> bool:
        try:
            while message := self._control.recv(len(self._command)):
                if message == RECOVER:
                    self._backend.latched = 0
                elif message == SAMPLE:
                    self._sample_wanted = True
                else:
                    self._command[:] = message
                    self._commanded_s = now_s
        except BlockingIOError:
            return True
        except OSError:
            pass
        return False


def claim(identity: str) -> socket.socket:
    deadline_s = time.monotonic() + CLAIM_TIMEOUT_S
    while time.monotonic() < deadline_s:
        if lock := try_lock(identity):
            return lock
        time.sleep(0.05)
    raise RunError("the robot is in use by another gaitd program. Stop that one first.")


def serve(control: socket.socket, job: Job, journal: int, restarted: bool, heart: Heart) -> int:
    """The life of one bridge. Returns its exit status."""
    try:
        backend: Backend[Any] = resolve_name(job.backend)(job.config, job.joints, job.dry_run)
        with claim(backend.identity):
            gc.freeze()
            with contextlib.suppress(PermissionError):  # the threads that the library starts inherit this
                os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY))
            backend.open()
            heart.beat(HUNG_S)
            bridge = Bridge(control, backend)
            if restarted:
                bridge.take_over()
                line = b"gaitd: the bridge died or hung, and was restarted\n"
                threading.Thread(target=os.write, args=(journal, line), daemon=True).start()  # it may block
            else:
                _tell(control, READY)
            bridge.run(heart)
        return 0
    except RunError as error:
        if hung_up(control):
            os.write(journal, f"gaitd: {error}\n".encode(errors="replace"))
        elif not restarted:
            _tell(control, str(error).encode(errors="replace"))
    except Exception:
        os.write(journal, traceback.format_exc().encode(errors="replace"))
    return 1


def _tell(control: socket.socket, message: bytes) -> None:
    with contextlib.suppress(OSError):  # with nobody left to hear it, the robot is still made safe
        control.send(message, socket.MSG_NOSIGNAL)


def main() -> int:
    control, job = meet_parent()
    control.setblocking(False)
    resolve_name(job.backend)  # imported once. The maker's library starts threads, so each bridge imports its own
    journal = os.dup(2)
    os.dup2(1, 2)  # the libraries' chatter is discarded, so that a blocked journal cannot stop the watchdog
    with contextlib.suppress(PermissionError):  # above a bridge that spins
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(PRIORITY + 1))
    life = run_forked(functools.partial(serve, control, job, journal, False), OPEN_TIMEOUT_S)
    if not life.has_beaten:  # it never had the robot
        if life.status < 0:  # nor could it say why
            how = "hung" if life.seconds >= OPEN_TIMEOUT_S else f"crashed ({signal.strsignal(-life.status)})"
            _tell(control, f"the bridge {how} while it connected. Check the version of the maker's library.".encode())
        return life.status
    last_try = False
    while life.status and not last_try:
        last_try = hung_up(control, wait_s=RETRY_EVERY_S - life.seconds)
        life = run_forked(functools.partial(serve, control, job, journal, True), OPEN_TIMEOUT_S)
    return life.status


if __name__ == "__main__":
    os._exit(bool(main()))
