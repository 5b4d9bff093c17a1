"""A NAO, whose LoLA makes its socket as the user nao. The scenarios with signals are those that run in namespaces."""

import shutil
import time
from pathlib import Path

import pytest

from gaitd.runtime.client import Client
from tests.support.service import drop_in_for_signals, quick_nao
from tests.support.vendors import shipped
from tests.support.walks import walk
from tests.systemd.test_under_systemd import (  # noqa: F401
    test_stop_signals_every_process_and_the_robot_is_still_lowered,
    test_the_bridge_and_the_gateway_outlive_the_control_process,
    test_the_stop_hook_reaches_the_robot_after_a_bad_edit_and_with_everything_killed,
)
from tests.vm.guest.computer import hand_to_host, install_as_printed, shell


def give_the_socket_to_nao(service):
    shutil.chown(path := Path(service.rig.robot.buses["robot"].port), "nao", "nao")
    path.chmod(0o755)


@pytest.fixture
def service(wired, folder):
    give_the_socket_to_nao(service := wired("nao", quick_nao()))
    (drop_ins := Path("/etc/systemd/system/gaitd@.service.d")).mkdir()
    (drop_ins / "test.conf").write_text(drop_in_for_signals(folder))
    install_as_printed("nao.toml")
    yield service
    print(service.log.read_text())


def test_lola_refuses_the_user_gaitd_and_the_service_waits_for_it_walks_and_lies_down(wired):
    give_the_socket_to_nao(service := wired("nao", shipped("nao-lola")))
    install_as_printed("nao.toml")
    service.systemctl("stop")
    refused = shell("runuser -u gaitd -- gaitd safe /etc/gaitd/nao.toml", check=False)
    assert refused.returncode == 1 and "Run gaitd as the socket's owner" in refused.stdout

    service.rig.set_plugged(False)  # as at boot, when LoLA comes up after gaitd
    assert service.systemctl("start").returncode != 0
    with service.rig.lock:
        service.rig.set_plugged(True)
        give_the_socket_to_nao(service)
    service.wait_for("ActiveState", "active")
    service.stand()
    with Client(service.state_dir) as client:
        assert "Standing" in shell("gaitd ctl status", "owner").stdout
        client.wait_for("Standing")
        print(f"walked at {(speed_m_s := walk(service.rig, client, 0.15, 3)):.3f} m/s")
        assert speed_m_s > 0.05 and client.status().fault is None
    start_s, world = time.monotonic(), service.rig.body.plant
    service.systemctl("stop")
    print(f"stopped after {time.monotonic() - start_s:.1f} s")
    assert (service.result(), service.stiff(), world.fell) == ("success", False, False)
    assert "lie_down" in {tick.status.skill for tick in service.recording().ticks()}
    hand_to_host(service.recording().path, "nao")
