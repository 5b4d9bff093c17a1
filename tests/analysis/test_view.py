import contextlib
import http.client
import threading
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import viser
from msgspec.structs import replace
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from gaitd.analysis.viewer.figure import Figure
from gaitd.analysis.viewer.live import NO_DAEMON, Live
from gaitd.analysis.viewer.seekable import SeekableRecording
from gaitd.analysis.viewer.shapes import load_model
from gaitd.analysis.viewer.web_server import PrivateServer, serving
from gaitd.kernels.schema.errors import RunError
from gaitd.runtime.client import Client
from gaitd.runtime.client.connection import Connection
from gaitd.runtime.recording import packed_model as packing
from gaitd.runtime.recording.reader import Recording
from gaitd.sim_bridge.world.scene import SHIPPED
from tests.support.daemon import daemon, quick_hexapod
from tests.support.recordings import small_setup, toured, write
from tests.support.viewer import viewer_with_a_browser
from tests.support.waiting import wait_until

TETRAHEDRON_OBJ = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


@pytest.fixture(scope="module")
def server():
    with serving(0) as server:
        yield server


def socket_from(server, origin, path=None):
    address = f"ws://127.0.0.1:{server.get_port()}{path or urlsplit(server.url).path}"
    return connect(address, origin=origin, subprotocols=[f"viser-v{viser.__version__}"], proxy=None, close_timeout=0)


def test_it_listens_on_loopback_and_only_to_its_own_page(server):
    listening = [line.split()[1] for line in Path("/proc/net/tcp").read_text().splitlines() if line.split()[3] == "0A"]
    assert f"0100007F:{server.get_port():04X}" in listening
    with socket_from(server, f"http://127.0.0.1:{server.get_port()}") as page:
        assert page.recv(30)
    for origin in ("https://other.test", "http://localhost.other.test", "null"):
        with pytest.raises(InvalidStatus, match="403"):
            socket_from(server, origin).close()


def fetch(server, path):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.get_port())) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_nothing_is_served_without_the_links_secret(server):
    path = urlsplit(server.url).path
    for right in (path, path.rstrip("/"), f"{path}?darkMode", f"{path}index.html"):
        status, page = fetch(server, right)
        assert status == 200 and "<html" in page
    with serving(0) as other:
        of_another_run = urlsplit(other.url).path
    for wrong in ("/", "/index.html", path[:-2], f"{path[:-1]}x/", f"/?{path}", f"/x{path}", of_another_run):
        status, page = fetch(server, wrong)
        assert status == 403 and "the whole link" in page and path.strip("/") not in page
        with pytest.raises(InvalidStatus, match="403"):
            socket_from(server, None, wrong).close()


def test_a_viser_that_goes_round_the_guard_is_not_used(monkeypatch):
    stopped = []
    monkeypatch.setattr(viser.ViserServer, "__init__", lambda *_, **__: None)
    monkeypatch.setattr(viser.ViserServer, "stop", lambda _: stopped.append(True))
    with pytest.raises(RunError, match="cannot be kept private"):
        PrivateServer(0)
    assert stopped


def test_it_opens_no_public_tunnel(server, monkeypatch):
    monkeypatch.setattr("viser._viser.ViserTunnel", lambda *_: pytest.fail("a tunnel was opened"))
    assert server.request_share_url() is None


def test_the_ball_is_drawn_where_it_lies_from_the_body_and_only_while_it_is_known(server):
    robot = small_setup("k1").robot
    figure, facing_left = (
        Figure(server.scene, load_model(robot, None), robot.chain),
        np.array([1, 0, 0, 1]) / np.sqrt(2),
    )
    figure.show(facing_left, np.zeros(len(robot.joints)), np.zeros(3), None)
    ball, sighting = map(server.scene.get_handle_by_name, ("/ball", "/sighting"))
    figure.show_ball(np.array([1, 0.2, 0.3]), np.full(2, np.nan))
    assert (ball.visible, sighting.visible) == (True, False) and ball.position == pytest.approx((-0.2, 1, 0.3))
    figure.show_ball(np.full(3, np.nan), np.array([2, 0]))
    assert (ball.visible, sighting.visible) == (False, True) and sighting.position == pytest.approx((0, 2, 0.09))


def test_playback_finds_any_moment(tmp_path):
    ticks = [*toured("t1")[:200], *toured("t1")[300:]]
    seekable = SeekableRecording(Recording(write(tmp_path / "a.mcap", small_setup("t1"), ticks, chunk_ticks=20)))
    for time_s, expected in ((10.0, 500), (0.0, 0), (3.5, 175), (5.0, 199), (99, ticks[-1].index), (6.01, 300)):
        tick, _, signals, *_ = seekable.at(time_s)
        assert (tick.index, tick.status) == (expected, toured("t1")[expected].status)
        assert signals.time_s[-1] == pytest.approx(expected / 50)
    assert len(seekable.at(11.0).signals) in (250, 251)
    assert (seekable.at(5.0).instead[0], seekable.at(6.01).instead) == ("Gap", None)


@pytest.fixture
def carried(tmp_path):
    """Makes a recording whose model has an include and a mesh, and is then deleted."""

    def record():
        xml = (SHIPPED / "t1.xml").read_text().replace("<compiler ", '<compiler meshdir="parts" ')
        xml = xml.replace("<worldbody>", '<include file="assets.xml"/><worldbody>')
        files = {
            "mine.xml": xml.replace("<freejoint/>", '<freejoint/><geom name="badge" type="mesh" mesh="badge"/>'),
            "assets.xml": '<mujoco><asset><mesh file="badge.obj"/></asset></mujoco>',
            "parts/badge.obj": TETRAHEDRON_OBJ,
        }
        (tmp_path / "parts").mkdir()
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        setup = small_setup("t1")
        setup = replace(setup, robot=replace(setup.robot, model=str(tmp_path / "mine.xml")))
        write(tmp_path / "a.mcap", setup, toured("t1")[:2])
        for name in files:
            (tmp_path / name).unlink()
        return Recording(tmp_path / "a.mcap")

    return record


@pytest.mark.parametrize(("max_mesh_bytes", "n_meshes"), [(1000, 1), (10, 0)])
def test_a_users_model_travels_with_the_recording(carried, server, monkeypatch, max_mesh_bytes, n_meshes):
    monkeypatch.setattr(packing, "MAX_MESH_BYTES", max_mesh_bytes)
    recording = carried()
    model = load_model(recording.setup.robot, None, recording.model)
    assert (model.nu, model.nmesh) == (23, n_meshes)
    Figure(server.scene, model)
    assert load_model(recording.setup.robot, None) is None


def test_a_carried_model_cannot_read_this_machines_files(carried, tmp_path):
    recording = carried()
    (tmp_path / "local.obj").write_text(TETRAHEDRON_OBJ)
    xml = recording.model.xml.replace('file="badge.obj"', f'name="badge" file="{tmp_path}/local.obj"')
    assert load_model(recording.setup.robot, None, replace(recording.model, xml=xml)) is None


def test_the_figure_stands_on_the_floor_and_bends_as_its_sensors_say(server):
    server.scene.reset()
    robot = small_setup("t1").robot
    model = load_model(robot, None)
    figure, heights_m = Figure(server.scene, model), []
    for knee_rad in (0.0, 1.2):
        pose_rad = np.array(
            [
                knee_rad
                * {"Knee": 1, "Hip_": -0.5, "Ankl": -0.5}.get(name.partition("_")[2][:4], 0)
                * name.endswith("Pitch")
                for name in robot.joints
            ]
        )
        figure.show(np.array([1.0, 0, 0, 0]), pose_rad, np.full(3, np.nan), None)
        heights_m.append(server.scene.get_handle_by_name(f"/{model.body('torso').id}").position[2])
    assert heights_m[0] == pytest.approx(0.689, abs=0.01)
    assert 0.05 < heights_m[0] - heights_m[1] < 0.15
    Figure(server.scene, None).show(np.full(4, np.nan), np.zeros(23), np.zeros(3), 3)


def test_the_live_view_only_ever_asks_for_status_and_setup(server, tmp_path, monkeypatch):
    asked = set()

    def watched(connection, call, timeout_s=None, send=Connection.call):
        if connection.name != running.client.name:
            asked.add(call.op)
        return send(connection, call, timeout_s)

    stop = threading.Event()
    with daemon(tmp_path, quick_hexapod(tmp_path), "--sim") as running:
        monkeypatch.setattr(Connection, "call", watched)
        live = Live(server, lambda: Client(running.state_dir, timeout_s=1), None)
        thread = threading.Thread(target=live.run, args=(stop,))
        thread.start()
        try:
            running.client.estop()
            wait_until(lambda: live.latest[1].tick.status.fault == "emergency stop")
            running.process.kill()
            wait_until(lambda: live.latest[1].instead == NO_DAEMON)
        finally:
            stop.set()
            thread.join()
    assert asked == {"status", "setup"}


def test_the_browsers_arguments_do_not_carry_the_secret(tmp_path):
    with viewer_with_a_browser(tmp_path) as (url, arguments):
        assert urlsplit(url).path.strip("/") not in arguments
        page = Path(urlsplit(arguments).path)
        assert url in page.read_text() and page.parent.stat().st_mode & 0o777 == 0o700
    assert not page.exists()
