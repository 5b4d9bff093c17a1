"""What passes between the control process and the gateway, over their non-blocking SOCK_SEQPACKET pair.

A setup is too large for a message, so it travels as a memory file attached to one.
"""

import ctypes
import mmap
import os
import socket

import msgspec
from msgspec import Raw, Struct

from gaitd.runtime.protocol.messages import PolicyInfo, Request

MAX_ORDER_BYTES = 1 << 17  # every channel at once
MAX_REPORT_BYTES = 1 << 22
MFD_CLOEXEC = 1


class Message(Struct, tag=True, array_like=True):
    pass


class Hello(Message):
    """A gateway has started, and needs an Intro."""


class Order(Message):
    id: int
    expires_s: float  # monotonic clock: an order held up by a stall must not move the robot later
    request: Request


class Swap(Message):
    """Change to the attached setup. It has a lane of its own, so that no order waits for a file to load."""

    id: int


class Writes(Message):
    """The channels that clients have written since the last such message: the values, and when they arrived."""

    latest: dict[str, tuple[tuple[float, ...], float]]


class Intro(Message):
    """Describes the ticks that follow. Their setup is attached."""

    control_pid: int
    realtime: bool
    safe_state: str
    measured: list[str]
    policies: dict[str, PolicyInfo]
    notices: list[str]


class Report(Message):
    tick: Raw  # an encoded Tick, which the recorder stores as it is
    missed_ticks: int  # since the start
    answer: tuple[int, str | None] | None  # the latest order's id and refusal, repeated in case a report is dropped
    closing: str | None  # why the daemon is shutting down
    swap_answer: tuple[int, str | None] | None = None
    min_voltages_v: list[float] = []  # in force, for the supplies that have reported a voltage


decode_order = msgspec.msgpack.Decoder(Hello | Order | Swap | Writes).decode
decode_report = msgspec.msgpack.Decoder(Intro | Report).decode
encode = msgspec.msgpack.Encoder().encode


def memory_file(data: bytes) -> int:
    # Through the C library, because conda-forge's Python, which bundles have, lacks os.memfd_create.
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"gaitd", MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
    with open(descriptor, "wb", closefd=False) as file:
        file.write(data)
    return descriptor


def read_memory_file(descriptor: int) -> bytes:
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0)


def send(link: socket.socket, message: Message, attachment: int | None = None) -> bool:
    """Returns False if the other side is gone, or too far behind to take it."""
    try:
        if attachment is None:
            link.send(encode(message))
        else:
            socket.send_fds(link, [encode(message)], [attachment])
    except (BlockingIOError, ConnectionError):
        return False
    return True


def receive(link: socket.socket, buffer: bytearray | mmap.mmap) -> tuple[bytes, int | None]:
    """A message and its attachment. Raises BlockingIOError if there is none, and EOFError if the other side is gone."""
    try:
        size, attached, _, _ = link.recvmsg_into([buffer], socket.CMSG_SPACE(4), socket.MSG_CMSG_CLOEXEC)
    except ConnectionResetError:  # it left messages of ours unread; its own are still to come
        return receive(link, buffer)
    if size == 0:
        raise EOFError
    return bytes(memoryview(buffer)[:size]), memoryview(attached[0][2]).cast("i")[0] if attached else None
