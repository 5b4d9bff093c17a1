"""Servos with no timeout behind a USB adapter: udev, the unit's rights and sandbox, the stop hook and replugging."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from gaitd.runtime.client import Client
from gaitd.runtime.daemon.realtime import PRIORITY
from gaitd.runtime.protocol.state_dir import REQUESTS
from tests.support.service import quick
from tests.support.waiting import PATIENCE_S, wait_until
from tests.vm.guest.computer import FTDI, PORTS, install_as_printed, shell

MANUAL = Path("/srv/service.md")
# What a process of the unit tries, and the error. File modes would allow every one.
REFUSED = {
    "open('/tmp/x', 'w')": "Read-only file system",
    "open('/var/lib/gaitd/other/x', 'w')": "Read-only file system",
    "open('/home/everyone/x', 'w')": "Read-only file system",
    "open('/dev/other-port', 'rb')": "Operation not permitted",
    "socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET)": "Address family not supported by protocol",
    "os.chmod('/var/lib/gaitd/legs', 0o4750)": "Operation not permitted",
    "os.setuid(os.getuid())": "Operation not permitted",
}
PROBE = """
import os, socket, sys
for attempt in open(sys.argv[1]):
    try:
        eval(attempt)
        print("allowed")
    except OSError as error:
        print(error.strerror)
"""


def process_status(pid):
    return dict(re.findall(r"(\w+):[ \t]*(\S+)", Path(f"/proc/{pid}/status").read_text()))


@pytest.fixture
def service(wired, adapter):
    service = wired("legs", quick("hexapod-feetech"), legs={"port": str(FTDI)})
    bus = service.rig.robot.buses["legs"]
    with subprocess.Popen(["socat", f"FILE:{PORTS}/wire", f"FILE:{bus.port},rawer,b{bus.baud}"]) as wire:
        adapter.plug()
        yield service
        service.systemctl("stop")
        wire.terminate()


def test_the_printed_commands_give_a_real_time_service_that_only_the_group_can_reach(service, adapter):
    def ignored():
        return "ID_MM_DEVICE_IGNORE=1" in shell(f"udevadm info {FTDI}").stdout

    assert adapter.latency_ms != 1 and not ignored()
    install_as_printed("legs.toml")
    assert ignored() and service.systemctl("is-enabled").stdout == "enabled\n"
    with Client(service.state_dir) as client:
        status = client.status()
    assert (status.mode, status.fault, status.realtime) == ("PlayDead", None, True)
    assert os.sched_getparam(status.control_pid).sched_priority == PRIORITY
    process = process_status(status.control_pid)
    assert int(process["VmLck"]) > 0 and int(process["CapBnd"], 16) == 0 and process["NoNewPrivs"] == "1"
    assert Path(f"/proc/{status.control_pid}").owner() == "gaitd"

    service.stand()
    recording = service.recording().path
    assert "Standing" in shell("gaitd ctl status", "owner").stdout
    shell(f"head -c 1 {recording} >/dev/null", "owner")
    assert "permission denied" in shell("gaitd ctl estop", "stranger", check=False).stdout
    assert "Permission denied" in shell(f"head -c 1 {recording}", "stranger", check=False).stdout
    assert service.stiff()
    assert "PlayDead -> Standing" in shell(f"journalctl -u {service.unit}").stdout

    service.systemctl("stop")
    assert (service.result(), service.stiff()) == ("success", False)
    adapter.unplug()
    adapter.plug()
    assert adapter.latency_ms == 1 and ignored()  # by the rule, since gaitd has not opened it


def test_the_stop_hook_frees_the_servos_and_the_service_restarts_unless_its_file_is_wrong(service):
    install_as_printed("legs.toml")
    for restarts, sent in enumerate([signal.SIGKILL, signal.SIGSTOP], 1):
        service.stand()
        os.kill(int(service.show("MainPID")), sent)
        assert service.seconds_to_limp() < 5
        service.wait_for("NRestarts", str(restarts))
        service.wait_for("ActiveState", "active")
        with Client(service.state_dir) as client:
            assert (client.status().mode, service.stiff()) == ("PlayDead", False)
    assert "Watchdog timeout" in shell(f"journalctl -u {service.unit}").stdout
    service.robot_file.write_text("a bad edit")
    service.systemctl("restart")
    assert (service.result(), service.show("ExecMainStatus")) == ("exit-code", "2")


def test_replugging_the_adapter_frees_the_servos_and_reset_stands_again(service, adapter):
    install_as_printed("legs.toml")
    service.stand()
    with Client(service.state_dir) as client:
        adapter.unplug()
        print(wait_until(lambda: client.status().fault))
        assert service.stiff()
        adapter.plug()
        wait_until(lambda: not service.stiff())
    service.reset_and_stand()
    assert service.show("NRestarts") == "0"


def test_the_sandbox_refuses_what_file_modes_allow(service, folder):
    shell("mkdir -p -m 777 /home/everyone /var/lib/gaitd/other")
    shell("modprobe uinput; rm -f /dev/other-port; cp -a /dev/uinput /dev/other-port; chmod 666 /dev/other-port")
    (folder / "attempts").write_text("\n".join(REFUSED))
    (folder / "probe.py").write_text(PROBE)
    probe = f"/opt/gaitd/bin/python {folder}/probe.py {folder}/attempts"
    (drop_ins := Path("/etc/systemd/system/gaitd@legs.service.d")).mkdir()
    (drop_ins / "probe.conf").write_text(f'[Service]\nExecStartPre=sh -c "{probe} > /var/lib/gaitd/legs/probed"\n')
    install_as_printed("legs.toml")
    assert (service.state_dir / "probed").read_text().splitlines() == list(REFUSED.values())
    assert shell(f"runuser -u gaitd -- {probe}").stdout.split() == ["allowed"] * len(REFUSED)


def test_without_the_service_the_manuals_limits_give_real_time(service):
    def real_time_and_locked(name):
        """Also how often the daemon points to limits.conf, and its exit status."""
        state_dir = Path("/home/plain", name)
        command = ["su", "-", "plain", "-c", f"exec gaitd run ~owner/legs.toml --state-dir {state_dir}"]
        login = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        try:
            wait_until((state_dir / REQUESTS).exists)
            with Client(state_dir, timeout_s=PATIENCE_S) as client:
                status = client.status()
            locked = int(process_status(status.control_pid)["VmLck"]) > 0
            os.kill(status.control_pid, signal.SIGTERM)
            login.wait(PATIENCE_S)
        finally:
            login.terminate()
            print(said := login.communicate()[0])
        return status.realtime, locked, said.count("limits.conf"), login.returncode

    shell("useradd --create-home --groups dialout plain")
    assert real_time_and_locked("before") == (False, False, 2, 0)
    with Path("/etc/security/limits.conf").open("a") as limits:
        limits.writelines(f"plain{rest}" for rest in re.findall(r"(?m)^USER(.*\n)", MANUAL.read_text()))
    assert real_time_and_locked("after") == (True, True, 0, 0)
