"""The gateway's restarter: it forks the gateway, and forks it again if it dies or hangs."""

import functools
import gc
import resource
import signal
import socket
from pathlib import Path

from gaitd.drivers.transport.child import meet_parent
from gaitd.drivers.transport.restarter import Heart, hung_up, run_forked
from gaitd.runtime.gateway.options import Descriptors, Options
from gaitd.runtime.gateway.server import HUNG_S, Gateway
from gaitd.runtime.gateway.sockets import Sockets
from gaitd.runtime.protocol.state_dir import private_listener

RESTART_PAUSE_S = 0.1
# After this many short lives in a row the restarter ends too, and the control process then lowers the robot.
MAX_CRASHES = 3
SHORT_LIFE_S = 2.0


def keep(control: socket.socket, options: Options, descriptors: Descriptors) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # These once, so that a restart needs no file.
    inner = [private_listener(Path(options.state_dir)) for _ in descriptors.listeners]
    keys = None
    if options.remote:
        from gaitd.runtime.protocol.keys import read_server_keys

        keys = read_server_keys(Path(options.remote.keys_dir))

    def serve(restarted: bool, heart: Heart) -> int:
        sockets = Sockets(descriptors.listeners, inner, keys)
        Gateway(options, control, descriptors.estop, sockets, heart, restarted).run()
        return 0

    gc.freeze()  # or the gateway's collector would write to every page that the two share
    restarted, crashes = False, 0
    while crashes < MAX_CRASHES and not hung_up(control, wait_s=RESTART_PAUSE_S * restarted):
        life = run_forked(functools.partial(serve, restarted), HUNG_S)
        crashes = crashes + 1 if life.status != -signal.SIGKILL and life.seconds < SHORT_LIFE_S else 0
        restarted = True


link, job = meet_parent()
keep(link, *job)
