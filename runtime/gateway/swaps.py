"""A swap on its way: its file is read on a thread, and then the control process builds it. No order waits for it."""

import os
import socket
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from gaitd.runtime.gateway.orders import Respond
from gaitd.runtime.protocol import ipc
from gaitd.runtime.setup import Setup, encode_setup

TIMEOUT_S = 30.0


@dataclass
class _Swap:
    respond: Respond
    reading: Future[int]  # gives a memory file that holds the new setup
    expires_s: float
    sent: bool = False


class Swaps:
    def __init__(self, control: socket.socket, first_id: int) -> None:
        self._control, self._id = control, first_id
        self._swap: _Swap | None = None
        self._reader = ThreadPoolExecutor(1, "reader")

    @property
    def idle(self) -> bool:
        return self._swap is None

    def submit(self, setup: Setup, member: str, policy: str, respond: Respond, now_s: float) -> None:
        if self._swap:
            return respond("another policy is loading")
        reading = self._reader.submit(lambda: ipc.memory_file(encode_setup(setup.with_policy(member, policy))))
        self._swap, self._id = _Swap(respond, reading, now_s + TIMEOUT_S), self._id + 1

    def hear(self, answer: tuple[int, str | None] | None) -> None:
        if answer and answer[0] == self._id:
            self._end(answer[1])

    def advance(self, now_s: float) -> None:
        if (swap := self._swap) is None:
            return
        if now_s > swap.expires_s:
            self._end(f"the policy did not load within {TIMEOUT_S:g} s")
        elif not swap.sent and swap.reading.done():
            if error := swap.reading.exception():
                self._end(str(error))
            else:
                swap.sent = ipc.send(self._control, ipc.Swap(self._id), swap.reading.result())

    def _end(self, refusal: str | None) -> None:
        swap, self._swap = self._swap, None
        if swap:
            swap.reading.add_done_callback(_close_result)
            swap.respond(refusal)


def _close_result(reading: Future[int]) -> None:
    if not reading.exception():
        os.close(reading.result())
