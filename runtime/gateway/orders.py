"""The calls that wait for the control process. It is sent one at a time, so its queue is never long."""

import contextlib
import os
import socket
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from gaitd.runtime.protocol import ipc
from gaitd.runtime.protocol.messages import LEASE_S, Request

MAX_WAITING = 16
MAX_WAITING_PER_PEER = 2
ANSWER_TIMEOUT_S = 1.0
NO_ANSWER = "the control process is not answering"

Respond = Callable[[str | None], None]  # given the refusal, or None


@dataclass
class _Waiting:
    peer: bytes
    respond: Respond
    request: Request
    expires_s: float
    id: int | None = None  # once it is sent


class Orders:
    def __init__(self, control: socket.socket, estop_fd: int, first_id: int) -> None:
        self._control, self._estop_fd, self._next_id = control, estop_fd, first_id
        self._waiting: deque[_Waiting] = deque()
        self._stopping: list[tuple[Respond, float]] = []

    @property
    def idle(self) -> bool:
        return not (self._waiting or self._stopping)

    def submit(self, peer: bytes, request: Request, respond: Respond, now_s: float) -> None:
        if self._has_room(peer, respond):
            self._waiting.append(_Waiting(peer, respond, request, now_s + LEASE_S))

    def estop(self, respond: Respond, now_s: float) -> None:
        with contextlib.suppress(BlockingIOError):  # it is full of others
            os.write(self._estop_fd, b"!")
        self.refuse_waiting()
        if len(self._stopping) < MAX_WAITING:
            self._stopping.append((respond, now_s))
        else:
            respond(None)

    def refuse_waiting(self) -> None:
        while self._waiting and self._waiting[-1].id is None:
            self._waiting.pop().respond("an emergency stop came after it")

    def hear(self, answer: tuple[int, str | None] | None, estopped: bool) -> None:
        if answer and self._waiting and self._waiting[0].id == answer[0]:
            self._waiting.popleft().respond(answer[1])
        while estopped and self._stopping:
            self._stopping.pop()[0](None)

    def advance(self, now_s: float) -> None:
        while self._stopping and now_s > self._stopping[0][1] + ANSWER_TIMEOUT_S:
            self._stopping.pop(0)[0](NO_ANSWER)
        while self._waiting:
            first = self._waiting[0]
            if first.id is None and ipc.send(self._control, ipc.Order(self._next_id, first.expires_s, first.request)):
                first.id, self._next_id = self._next_id, self._next_id + 1
            if now_s < first.expires_s + ANSWER_TIMEOUT_S:
                return
            self._waiting.popleft().respond(NO_ANSWER)

    def _has_room(self, peer: bytes, respond: Respond) -> bool:
        mine = sum(waiting.peer == peer for waiting in self._waiting)
        if mine < MAX_WAITING_PER_PEER and len(self._waiting) < MAX_WAITING:
            return True
        respond("too many requests. The daemon serves one a tick: wait for each reply")
        return False
