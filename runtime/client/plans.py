"""Keep a plan's lease until it has ended."""

import time
from collections.abc import Callable, Iterable

from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.runtime.protocol.messages import MAX_STEPS, Kick, Step
from gaitd.runtime.protocol.wire import DaemonStatus


def plain_steps(steps: Iterable[Iterable[float] | Kick]) -> tuple[Step, ...]:
    """From any numbers, such as the rows of an array."""
    plain: list[Step] = []
    for step in steps:
        try:
            if isinstance(step, Kick):
                plain.append(Kick(float(step.direction_rad), float(step.range_m)))
            else:
                forward_m, left_m, turn_rad = map(float, step)
                plain.append((forward_m, left_m, turn_rad))
        except (TypeError, ValueError):
            raise InputError(f"step {len(plain) + 1}: give m forward, m left and rad, or a Kick.") from None
        if len(plain) > MAX_STEPS:
            raise InputError(f"more than {MAX_STEPS} steps. Append the rest while those run.")
    return tuple(plain)


def keep_lease(status: Callable[[], DaemonStatus], renew: Callable[[], None], every_s: float) -> None:
    while (now := status()).step and now.step.plan == "running":
        renew()
        time.sleep(every_s)
    if now.step and now.step.plan == "cut short":
        raise RunError(f"the steps were cut short: {now.fault or now.reason}")
