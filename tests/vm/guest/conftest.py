import contextlib
import shutil
import socket
import tempfile
from pathlib import Path

import pytest
from msgspec.structs import replace

from gaitd.sim_bridge.emulators.rig import Rig
from gaitd.sim_bridge.emulators.rig_folder import write_robot
from gaitd.sim_bridge.world.world import World
from tests.support.init import Init
from tests.support.service import Service
from tests.vm.guest.computer import FTDI, Adapter, shell

assert socket.gethostname() == "guest", "these tests change the computer that they run on. Use `make test-vm`."


@pytest.fixture(scope="session")
def qemu_adapter():
    return Adapter()


@pytest.fixture
def adapter(qemu_adapter):
    yield qemu_adapter
    if FTDI.exists():
        qemu_adapter.unplug()


@pytest.fixture
def folder():
    """Unlike tmp_path, every user can enter it."""
    (path := Path(tempfile.mkdtemp())).chmod(0o755)
    return path


@pytest.fixture
def wired(folder):
    """Emulates a robot, and leaves NAME.toml in the owner's home, with these changes to its buses."""

    def wire(name, robot, **changes):
        rig = stack.enter_context(Rig(robot, World(robot, noise=1), folder).running())
        if rig.imu:
            shutil.chown(rig.robot.imu.port, group="dialout")
            Path(rig.robot.imu.port).chmod(0o660)
        buses = {bus: replace(config, **changes.get(bus, {})) for bus, config in rig.robot.buses.items()}
        Path("/home/owner", f"{name}.toml").write_text(write_robot(replace(rig.robot, buses=buses), folder).read_text())
        service = Service(name, rig, Init(1), Path("/etc"), Path("/var/lib"), folder / "journal")
        stack.callback(remove, service)
        return service

    with contextlib.ExitStack() as stack:
        yield wire


def remove(service):
    """So that each test begins on a computer without the service. Only the user and the group stay."""
    print(shell(f"journalctl -o cat -u {service.unit} --cursor-file /tmp/{service.unit}.cursor").stdout)
    service.systemctl("disable", "--now")
    service.systemctl("reset-failed")
    shell("rm -rf /etc/systemd/system/gaitd@* /etc/udev/rules.d/99-gaitd.rules /etc/gaitd /var/lib/gaitd/*")
    shell("rm -rf ~owner/gaitd-service; systemctl daemon-reload; udevadm control --reload")
