"""`gaitd watch`: a live view of the daemon in the terminal."""

import contextlib
import math
import time
from argparse import ArgumentParser, Namespace

import msgspec

from gaitd.cli.command import Outcome, add_daemon, connect, positive
from gaitd.cli.dashboard import Dashboard


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--seconds", metavar="S", type=positive, help="how long to watch (default: until Ctrl-C)")
    add_daemon(parser)


def run(args: Namespace) -> Outcome:
    end_s = time.monotonic() + (args.seconds or math.inf)
    with connect(args) as client:
        with Dashboard(client) as dashboard, contextlib.suppress(KeyboardInterrupt):
            for state in client.states(latest=True):
                dashboard.show(state)
                if time.monotonic() > end_s:
                    break
        return Outcome(msgspec.to_builtins(client.status()))
