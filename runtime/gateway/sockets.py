"""ZeroMQ's sockets, each behind a port of the relay."""

import os
import socket as plain
from collections.abc import Iterator
from typing import TYPE_CHECKING

import zmq

from gaitd.runtime.gateway.relay import Port
from gaitd.runtime.protocol.wire import MAX_REQUEST_BYTES

if TYPE_CHECKING:
    from gaitd.runtime.protocol.keys import ServerKeys

QUEUED_MESSAGES = 100  # for each peer, each way: two seconds of states
MAX_CONNECTIONS = 1024, 128  # for requests, and for states
HANDSHAKE_BYTES = 64, 64 + 170  # that come before ZMTP's READY: the greeting, and with CURVE also WELCOME
MAX_FRAMES = 3  # the peer's identity, a REQ socket's empty frame, and the call
DOMAIN = "gaitd"
Socket = zmq.Socket[bytes]


class Sockets:
    """`listeners` are for requests and for states, and with `keys` the same again over TCP. Each has an `inner` one."""

    def __init__(self, listeners: list[int], inner: list[tuple[int, str]], keys: "ServerKeys | None") -> None:
        self._context: zmq.Context[Socket] = zmq.Context()
        if keys:
            from zmq.auth.thread import ThreadAuthenticator  # it imports asyncio, which a local daemon does without

            self._authenticator = ThreadAuthenticator(self._context)
            self._authenticator.configure_curve_callback(DOMAIN, keys)
            self._authenticator.start()
        kinds = (zmq.ROUTER, zmq.PUB) * 2
        sockets = [self._open(kinds[at], own, keys if at >= 2 else None) for at, (own, _) in enumerate(inner)]
        self.ports = [
            Port(plain.socket(fileno=listener), inner[at][1], MAX_CONNECTIONS[at % 2], HANDSHAKE_BYTES[at // 2])
            for at, listener in enumerate(listeners)
        ]
        self.routers, self.publishers = sockets[0::2], sockets[1::2]

    @property
    def has_subscribers(self) -> bool:
        return any(port.open for port in self.ports[1::2])

    def _open(self, kind: int, listener: int, keys: "ServerKeys | None") -> Socket:
        socket = self._context.socket(kind)
        socket.maxmsgsize = MAX_REQUEST_BYTES
        socket.hwm = QUEUED_MESSAGES
        if keys:
            socket.curve_publickey, socket.curve_secretkey, socket.curve_server = keys.public, keys.secret, True
            socket.zap_domain = DOMAIN.encode()
            socket.zap_enforce_domain = True  # without an authenticator, nobody gets in
        os.set_blocking(listener, False)
        socket.setsockopt(zmq.USE_FD, listener)  # so the address only chooses the transport
        socket.bind(f"ipc://gaitd-{listener}")
        return socket


def waiting_calls(router: Socket, count: int) -> Iterator[tuple[list[bytes], bytes]]:
    """Up to `count` calls, each with the envelope for its reply. A message in too many frames is dropped."""
    for _ in range(count):
        try:
            frames = [router.recv(zmq.NOBLOCK, copy=False)]
        except zmq.Again:
            return
        while frames[-1].more:
            frames[MAX_FRAMES:] = [router.recv(copy=False)]
        if len(frames) <= MAX_FRAMES:
            yield [frame.bytes for frame in frames[:-1]], frames[-1].bytes
