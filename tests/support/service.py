"""An instance of the unit on emulated devices, under a systemd in namespaces or in a virtual machine."""

import contextlib
import time

from msgspec.structs import replace

from gaitd.runtime.client import Client, RefusedError
from gaitd.runtime.recording.folder import list_recordings
from gaitd.runtime.recording.reader import Recording
from tests.support.processes import child_running, children_of, path_that_allows_hanging
from tests.support.vendors import shipped
from tests.support.waiting import wait_until
from tests.support.walks import stand_once_fit

POLL_S = 0.2  # for what is costly to ask, which in a virtual machine would starve the robot


def quick(name, rise_s=1):
    robot = shipped(name)
    return replace(robot, motion=replace(robot.motion, rise_s=rise_s, lower_s=0.5))


def quick_nao():
    return quick("nao-lola", rise_s=5)  # in its harness


def drop_in_for_signals(folder):
    """No restart, processes that can be made to hang, and their output in `folder/journal`."""
    return (
        f"[Service]\nRestart=no\nStandardOutput=append:{folder}/journal\n"
        f"Environment=PYTHONPATH={path_that_allows_hanging(folder)} OMP_NUM_THREADS=1\n"
    )


class Service:
    def __init__(self, name, rig, init, etc, var_lib, log):
        self.unit, self.rig, self.init, self.log = f"gaitd@{name}", rig, init, log
        self.state_dir, self.robot_file = var_lib / "gaitd" / name, etc / f"gaitd/{name}.toml"

    def systemctl(self, *words):
        return self.init.systemctl(*words, self.unit)

    def start(self):
        started = self.systemctl("start")
        assert started.returncode == 0, started.stderr
        self.control = child_running(self.init.pid, "gaitd.cli")

    def start_and_stand(self):
        self.start()
        (self.bridge,) = children_of(child_running(self.control, "vendors.bridge"))
        self.stand()

    def stand(self):
        with Client(self.state_dir) as client:
            stand_once_fit(client, wait=False)
        wait_until(self.stiff)
        wait_until(lambda: any(tick.status.mode == "Standing" for tick in self.recording().ticks()), every_s=POLL_S)

    def reset_and_stand(self):
        def standing():
            with contextlib.suppress(RefusedError):  # until the device has been checked again
                client.reset()
                client.stand()
                return True

        with Client(self.state_dir) as client:
            wait_until(standing, every_s=POLL_S)
        assert self.stiff()

    def stiff(self):
        return any(shaft.powered for shaft in self.rig.body.shafts.values())

    def seconds_to_limp(self):
        start_s = time.monotonic()
        wait_until(lambda: not self.stiff())
        print(f"limp after {(seconds := time.monotonic() - start_s):.3f} s")
        return seconds

    def show(self, name):
        return self.systemctl("show", "--value", "-p", name).stdout.strip()

    def wait_for(self, name, *values):
        wait_until(lambda: self.show(name) in values, every_s=POLL_S)

    def result(self):
        self.wait_for("ActiveState", "inactive", "failed")
        return self.show("Result")

    def recording(self):
        return Recording(wait_until(lambda: list_recordings(self.state_dir / "recordings"))[-1].path)
