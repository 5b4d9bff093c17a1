"""The control loop: read, step and write, on absolute deadlines."""

import time
from collections.abc import Callable

from gaitd.drivers.driver import Driver
from gaitd.kernels.control.syscalls import sleep_until
from gaitd.kernels.schema.remote import BUTTONS, stop_is_held
from gaitd.runtime.control.streams import fill_channels
from gaitd.runtime.daemon.gateway_link import ESTOP, GatewayLink
from gaitd.runtime.protocol.messages import Request

READ_SHARE = 0.6  # of a period, for the sensors to answer
SNAPSHOT_PERIOD_S = 1.0
SLACK_TICKS = 16  # over which the wait for the sensors is averaged
SHUTDOWN_LIMIT_S = 25.0  # then power is cut, since the service's stop timeout is 30 s
PLAYDEAD = Request("playdead")


class ControlLoop:
    def __init__(
        self,
        link: GatewayLink,
        driver: Driver,
        tick_completed: Callable[[float], None],
        now_ns: Callable[[], int] = time.monotonic_ns,
        wait_until: Callable[[int], None] = sleep_until,
    ) -> None:
        self.ticks = self.missed_ticks = 0
        self._link, self._driver, self._tick_completed = link, driver, tick_completed
        self._now_ns, self._wait_until = now_ns, wait_until
        self._period_ns = round(link.controller.policy.period_s * 1e9)
        self._snapshot_ticks = max(round(SNAPSHOT_PERIOD_S / link.controller.policy.period_s), 1)
        self._controller, self._state = link.controller, link.controller.new_state()
        self._lowering_since_s: float | None = None
        self._cpu_ns = self._slack_ns = 0
        self._has_remote = BUTTONS in driver.provides

    def shut_down(self, why: str) -> None:
        """Stop the walk, lower the robot, and then return from `run`. Safe to call from a signal handler."""
        self._link.closed = self._link.closed or f"the daemon is shutting down ({why})"

    def run(self) -> str | None:
        """Returns the cause, if power was cut on the way down."""
        link, period_ns = self._link, self._period_ns
        deadline_ns, before = self._now_ns(), link.controller.status
        while not (self._lowering_since_s is not None and not link.controller.command.powered):
            self._wait_until(deadline_ns)
            late_ns = self._now_ns() - deadline_ns
            missed = (late_ns + period_ns // 2) // period_ns
            if missed:  # start afresh from now: catching up would be a burst of commands
                deadline_ns += late_ns
                self.missed_ticks += missed
            if link.closed:
                before = link.controller.status
            self._tick(deadline_ns, late_ns, missed)
            deadline_ns += period_ns
        last = link.controller.status  # a cut gives its cause as the reason, and the end of a lowering gives no new one
        return last.reason if before.mode != "PlayDead" and last.fault and last.reason != before.reason else None

    def _tick(self, start_ns: int, late_ns: int, missed: int) -> None:
        link, driver, now_ns = self._link, self._driver, self._now_ns
        cpu_ns, time_s = time.thread_time_ns(), start_ns / 1e9
        driver.begin_read()

        # While the sensors answer: everything that does not need this tick's samples.
        request = link.take_request(time_s)
        if link.gateway_lost:
            self.shut_down("the gateway and its restarter are gone")
        if link.closed and request is None:
            request = self._shutdown_request(time_s)
        if link.controller is not self._controller:
            self._change_controller()
        controller, state = self._controller, self._state
        snapshot = controller.snapshot() if link.wants_snapshot or self.ticks % self._snapshot_ticks == 0 else None
        state.time_s, state.missed_ticks = time_s, missed
        fill_channels(state, link.writes, time_s)
        idle_ns = now_ns()
        if self._slack_ns > 0:
            controller.rehearse(state, request)
        rehearsal_ns = now_ns() - idle_ns

        driver.read(state, start_ns + int(self._period_ns * READ_SHARE))
        if self._has_remote and stop_is_held(state.channels[BUTTONS]):
            request = link.overrule()
        sensed_ns = now_ns()
        command = controller.step(state, request)
        compute_ns = now_ns() - sensed_ns
        driver.write(command)

        # A rehearsal pays only if the sensors would have kept the loop waiting for longer than it takes.
        self._slack_ns += (sensed_ns - idle_ns - 2 * max(rehearsal_ns, compute_ns) - self._slack_ns) // SLACK_TICKS
        if request is not None and request.op == "reset" and not command.powered:
            driver.recover()
        tick = controller.tick(self.ticks, state, request, snapshot)
        tick.late_ns, tick.compute_ns, tick.cpu_ns = late_ns, compute_ns, self._cpu_ns
        link.report(tick, self.missed_ticks)
        self.ticks += 1
        self._tick_completed(time_s)
        self._cpu_ns = time.thread_time_ns() - cpu_ns

    def _change_controller(self) -> None:
        """Its channels may differ. A driver keeps a missing sample by leaving it in the state."""
        before, self._controller = self._state, self._link.controller
        self._state = self._controller.new_state()
        self._state.data[:] = before.data

    def _shutdown_request(self, time_s: float) -> Request | None:
        if self._lowering_since_s is None:
            self._lowering_since_s = time_s
            return PLAYDEAD
        return ESTOP if time_s - self._lowering_since_s > SHUTDOWN_LIMIT_S else None
