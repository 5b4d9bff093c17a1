"""ZeroMQ on the listening sockets that the control process opened."""

import os
from pathlib import Path

import zmq

from gaitd.runtime.gateway.options import Descriptors, Remote
from gaitd.runtime.wire import MAX_REQUEST_BYTES

QUEUED_MESSAGES = 100  # for each peer, each way: two seconds of states
LINGER_MS = 200
DOMAIN = "gaitd"
Socket = zmq.Socket[bytes]


def open_sockets(
    context: zmq.Context[Socket], descriptors: Descriptors, remote: Remote | None
) -> tuple[list[Socket], list[Socket]]:
    """The ROUTER sockets for requests, and the PUB sockets for states."""
    sockets = []
    for index, listener in enumerate(descriptors.listeners):
        socket = context.socket(zmq.PUB if index % 2 else zmq.ROUTER)
        socket.maxmsgsize = MAX_REQUEST_BYTES
        socket.hwm = QUEUED_MESSAGES
        socket.linger = LINGER_MS
        os.set_blocking(listener, False)
        socket.setsockopt(zmq.USE_FD, listener)  # so the addresses below only choose the transport
        if remote and index >= 2:
            if index == 2:
                _authenticate(context, Path(remote.keys_dir))
            _encrypt(socket, Path(remote.keys_dir))
            socket.bind(f"tcp://127.0.0.1:{remote.port + index % 2}")
        else:
            socket.bind(f"ipc://gaitd-{index}")
        sockets.append(socket)
    return sockets[0::2], sockets[1::2]


def _authenticate(context: zmq.Context[Socket], keys_dir: Path) -> None:
    from zmq.auth.thread import ThreadAuthenticator  # it imports asyncio, which a local daemon does without

    from gaitd.runtime.keys import ALLOWED

    authenticator = ThreadAuthenticator(context)
    authenticator.configure_curve(DOMAIN, keys_dir / ALLOWED)
    authenticator.start()
    _authenticators.append(authenticator)


def _encrypt(socket: Socket, keys_dir: Path) -> None:
    from gaitd.runtime.keys import server_keys

    socket.curve_publickey, socket.curve_secretkey = server_keys(keys_dir)
    socket.curve_server = True
    socket.zap_domain = DOMAIN.encode()
    socket.zap_enforce_domain = True  # without an authenticator, nobody gets in


_authenticators: list[object] = []  # one that is collected stops answering
