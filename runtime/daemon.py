"""The life of the control process: check, open the devices, run the loop, and end safely."""

import contextlib
import signal

from gaitd.drivers.base import Driver
from gaitd.kernels.errors import RunError
from gaitd.runtime.controller import Controller
from gaitd.runtime.desk import Desk
from gaitd.runtime.gateway.handle import GatewayHandle
from gaitd.runtime.gateway.options import STOP_SIGNALS
from gaitd.runtime.loop import ControlLoop
from gaitd.runtime.notify import Notifier
from gaitd.runtime.preflight import check_fit
from gaitd.runtime.realtime import enter_realtime


def run_daemon(controller: Controller, driver: Driver, gateway: GatewayHandle) -> None:
    """Returns after a stop signal, with the robot lowered. However it ends, the last command is the safe one."""
    check_fit(controller, driver)
    desk, notifier = Desk(controller, driver, gateway.link, gateway.estop_fd), Notifier()
    loop = ControlLoop(desk, driver, notifier.tick_completed)
    with contextlib.closing(notifier), contextlib.closing(desk), contextlib.closing(driver):
        driver.open()
        gateway.await_ready()
        for number in STOP_SIGNALS:
            signal.signal(number, lambda number, _: loop.shut_down(signal.Signals(number).name))
        signal.signal(signal.SIGTSTP, signal.SIG_IGN)  # Ctrl-Z would leave the motors without commands
        desk.realtime, desk.notices = enter_realtime()
        desk.notices.append(f"safe state: {driver.safe_state}. If commands stop: {driver.on_timeout}")
        try:
            loop.run()
        finally:
            desk.controller.limiter.cut()
            driver.write(desk.controller.command)
    if desk.gateway_lost:
        raise RunError("the gateway could not be restarted, so the robot was lowered. Start the daemon again.")
