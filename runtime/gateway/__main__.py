"""The keeper: it forks the gateway, and forks it again if it dies or hangs.

Starting a process from the control loop would delay a tick, so this one waits with everything imported.
"""

import os
import select
import signal
import sys
import time
import traceback

import msgspec

from gaitd.runtime.gateway.options import STOP_SIGNALS, Descriptors, Options
from gaitd.runtime.gateway.server import Gateway

HUNG_S = 1.5
RESTART_PAUSE_S = 0.1


def keep(options: Options, descriptors: Descriptors) -> None:
    for number in STOP_SIGNALS:  # the gateway is needed until the robot is down, and ends when the link closes
        signal.signal(number, signal.SIG_IGN)
    control = select.poll()
    control.register(descriptors.link, select.POLLHUP)
    restarted = False
    while not control.poll(0):
        heartbeats, heart = os.pipe()
        if (pid := os.fork()) == 0:
            try:
                Gateway(options, descriptors, heart, restarted).run()
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(0)  # a thread stuck on stderr or a disk must not keep it alive
        os.close(heart)
        while select.select([heartbeats], [], [], HUNG_S)[0] and os.read(heartbeats, 4096):
            pass
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(heartbeats)
        restarted = True
        if not control.poll(0):
            time.sleep(RESTART_PAUSE_S)


keep(*msgspec.json.decode(sys.argv[1], type=tuple[Options, Descriptors]))
