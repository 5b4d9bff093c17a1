"""The life of the control process: claim the state folder, start the gateway, run the loop, and end safely."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import Self

import msgspec

from gaitd.drivers.base import Driver
from gaitd.kernels.errors import InputError, RunError
from gaitd.runtime import state_dir
from gaitd.runtime.controller import Controller
from gaitd.runtime.desk import Desk
from gaitd.runtime.gateway.options import STOP_SIGNALS, Descriptors, Options
from gaitd.runtime.link import MAX_REPORT_BYTES
from gaitd.runtime.loop import ControlLoop
from gaitd.runtime.notify import Notifier
from gaitd.runtime.preflight import check_fit
from gaitd.runtime.realtime import enter_realtime

GATEWAY_START_S = 60
GATEWAY_STOP_S = 4


class Daemon:
    """Entering starts the gateway, which then gets ready while the caller loads the policy."""

    def __init__(self, options: Options) -> None:
        self._options = options

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            os.umask(0o027)
            self._notifier = stack.enter_context(contextlib.closing(Notifier()))
            listeners = stack.enter_context(state_dir.claim(Path(self._options.state_dir))) + self._listen_on_tcp()
            self._estop_fd = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
            stack.callback(os.close, self._estop_fd)
            self._link, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            self._link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MAX_REPORT_BYTES)
            descriptors = Descriptors(theirs.fileno(), self._estop_fd, [each.fileno() for each in listeners])
            keeper = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "gaitd.runtime.gateway",
                    msgspec.json.encode((self._options, descriptors)),
                ],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[descriptors.link, descriptors.estop, *descriptors.listeners],
                start_new_session=True,  # Ctrl-C is for the control process, which needs the gateway until the end
            )
            for handed_over in (theirs, *listeners):
                handed_over.close()
            stack.callback(self._end_gateway, keeper)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self, controller: Controller, driver: Driver) -> None:
        """Returns after a stop signal, with the robot lowered. However it ends, the last command is the safe one."""
        check_fit(controller, driver)
        desk = Desk(controller, driver, self._link, self._estop_fd)
        loop = ControlLoop(desk, driver, self._notifier.tick_completed)
        with contextlib.closing(desk), contextlib.closing(driver):
            driver.open()
            self._await_gateway()
            for number in STOP_SIGNALS:
                signal.signal(number, lambda number, _: loop.shut_down(signal.Signals(number).name))
            signal.signal(signal.SIGTSTP, signal.SIG_IGN)  # Ctrl-Z would leave the motors without commands
            desk.realtime, desk.notices = enter_realtime()
            desk.notices.append(f"safe state: {driver.safe_state}. If commands stop: {driver.on_timeout}")
            try:
                loop.run()
            finally:
                desk.controller.limiter.cut()
                driver.write(desk.controller.command)
        if desk.gateway_lost:
            raise RunError("the gateway and its keeper ended, so the robot was lowered. Start the daemon again.")

    def _listen_on_tcp(self) -> list[socket.socket]:
        if (remote := self._options.remote) is None:
            return []
        try:
            return [socket.create_server((remote.host, port)) for port in (remote.port, remote.port + 1)]
        except OSError as error:
            raise InputError(f"--listen {remote.host}:{remote.port}: {error.strerror}. Choose another.") from None

    def _await_gateway(self) -> None:
        self._link.settimeout(GATEWAY_START_S)
        try:
            hello = self._link.recv(64)
        except OSError:
            hello = b""
        if not hello:
            raise RunError("the gateway did not start. Its error is above.")
        self._link.setblocking(False)

    def _end_gateway(self, keeper: subprocess.Popen[bytes]) -> None:
        self._link.close()  # which tells it to finish the recording and exit
        try:
            keeper.wait(GATEWAY_STOP_S)
        except subprocess.TimeoutExpired:
            os.killpg(keeper.pid, signal.SIGKILL)
            keeper.wait()
