"""A hexapod with a range sensor remembers the ground, and stops short of what it cannot cross."""

import numpy as np
import pytest
from msgspec.structs import replace

from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.recording.replay import replay
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.evaluation import crossings
from gaitd.sim_bridge.hexapod.routes import Course
from gaitd.sim_bridge.lockstep import Lockstep
from tests.support import graphs
from tests.support.daemon import daemon, quick_hexapod
from tests.support.hexapod import prefer, with_sensor, write_policy
from tests.support.recordings import write

FAST = (0.16, 0, 0)


def risen(folder, policy, terrain, tables="", **options):
    sim = Lockstep(load_setup(with_sensor(folder, tables), policy), terrain=terrain, noise=1, **options)
    assert sim.rise()
    return sim


def box_ends_m(sim):
    box = sim.world.model.geom("terrain_0")
    return box.pos[0] - box.size[0], box.pos[0] + box.size[0]


def toes_m(sim):
    return sim.world.data.geom_xpos[sim.world.model.geom_bodyid > 0, 0].max() + 0.02


@pytest.mark.parametrize(
    ("policy", "terrain", "what"),
    [
        ("onboard", "planks:15", "wall"),
        ("static", "planks:8", "wall"),
        ("onboard", "ledge:16", "drop"),
        ("static", "ledge:30", "drop"),
    ],
)
def test_it_stops_short_says_why_and_can_only_back_away(tmp_path, policy, terrain, what):
    sim = risen(tmp_path, policy, terrain)
    sim.walk(FAST, 30)
    assert f"the way is blocked: a {what} of" in sim.status.fault
    edge_m = box_ends_m(sim)[what == "drop"]
    for _ in range(2):
        assert sim.stop() and edge_m - 0.4 < toes_m(sim) < edge_m - 0.03
        assert sim.request("reset") is None
        sim.walk(FAST, 5)
        assert what in sim.status.fault
    assert sim.stop() and sim.request("reset") is None
    assert sim.walk((-0.08, 0, 0), 4)[-100:, 0].mean() < -0.06


@pytest.mark.parametrize(
    ("terrain", "speed_m_s", "past_m"), [("planks:11", 0.08, 1.4), ("ramps:15", 0.16, 3), ("stairs:5", 0.12, 2.6)]
)
def test_it_does_not_stop_for_what_it_can_cross(tmp_path, terrain, speed_m_s, past_m):
    sim = risen(tmp_path, "onboard", terrain)
    while sim.world.position_m[0] < past_m and sim.time_s < 45 and not sim.status.fault:
        sim.walk((speed_m_s, 0, 0), 1)
    assert sim.status.fault is None and sim.world.position_m[0] >= past_m


def test_a_plank_stays_where_it_is_on_the_map_until_the_rear_legs_have_passed(tmp_path):
    sim = risen(tmp_path, "onboard", "planks:5")
    near_m, far_m = box_ends_m(sim)
    while sim.world.position_m[0] < far_m + 0.4:
        sim.walk((0.08, 0, 0), 1)
    x_m, y_m, z_m = sim.controller.lookout.ground.known_m().T
    lane = np.abs(y_m) < 0.35
    floor_m = z_m[lane & (near_m - 0.2 < x_m) & (x_m < near_m - 0.07)]
    top_m = z_m[lane & (near_m + 0.05 < x_m) & (x_m < far_m - 0.03)]
    assert min(len(floor_m), len(top_m)) >= 15
    assert top_m.mean() - floor_m.mean() == pytest.approx(0.05, abs=0.015) and top_m.min() > floor_m.max()


def test_the_simulated_sensor_has_2_cm_of_noise_and_loses_5_percent(tmp_path):
    sim, scans = risen(tmp_path, "static", "flat"), []
    for _ in range(30):
        sim.run(0.1)
        scans.append(sim.state.channels["range"][:-1].copy())
    true_m = (sim.world.position_m[2] + 0.22) / (0.5 * np.cos(np.radians(np.linspace(-60, 60, 49))))
    errors_m = (scans - true_m)[np.array(scans) > 0]
    assert (errors_m.mean(), errors_m.std()) == pytest.approx((0, 0.02), abs=0.003)
    assert np.mean(np.array(scans) == 0) == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize(("range_m", "stops"), [(0.0, False), (0.03, False), (0.45, True), (100.0, True)])
def test_a_client_can_feed_it_and_no_echo_or_a_covered_sensor_stops_nothing(tmp_path, range_m, stops):
    sim = risen(tmp_path, "static", "flat", "simulated = false")
    for _ in range(10):
        sim.set("range", *[range_m] * 49)
        sim.run(0.1, Request("walk", FAST))
    assert (sim.status.fault is not None) == stops


def test_a_stop_replays_from_a_snapshot_and_is_drawn(tmp_path):
    from tests.support.viewer import drawn

    sim = risen(tmp_path, "static", "planks:9", record=(ticks := []).append)
    sim.walk(FAST, 10)
    last = max(at for at, tick in enumerate(ticks[:-2]) if tick.snapshot)
    recording = Recording(write(tmp_path / "a.mcap", sim.controller.setup, ticks[last:]))
    assert "wall" in sim.status.fault and replay(recording).identical
    with drawn(recording) as scene:
        frame, cells, echoes = map(scene.get_handle_by_name, ("/ground", "/ground/cells", "/scan/echoes"))
        heights_m = cells.batched_positions[:, 2] + frame.position[2]
        assert np.median(heights_m) == pytest.approx(0, abs=0.02) and heights_m.max() > 0.04
        assert len(echoes.points) > 40 and np.median(echoes.points[:, 2]) == pytest.approx(0.05, abs=0.05)


def test_a_ranging_policy_brings_its_sensor_to_a_robot_with_none(tmp_path):
    path = write_policy(tmp_path, graphs.constant(71, prefer(0, 0)), sensing="ranging")
    path.write_text(f"{path.read_text()}[range]\nposition_m = [0.1, 0, 0.3]\nmount_rpy_rad = [0, 0.6, 0]\n")
    assert load_setup("hexapod", path).robot.range.position_m == (0.1, 0, 0.3)
    assert load_setup(with_sensor(tmp_path), path).robot.range.position_m == (0.14, 0, 0.22)
    with pytest.raises(InputError, match="gaitd chain"):
        Controller(replace(setup := load_setup("hexapod", path), robot=replace(setup.robot, chain=None)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('base = "hexapod"\n[sensors.a]\nprotocol = "ld19"\nport = "/dev/x"', r"Add a \[range\] table"),
        ('base = "hexapod"\n[range]\nposition_m = [14, 0, 22]\nmount_rpy_rad = [0, 0, 0]', "position_m"),
        ('base = "hexapod"\n[range]\nposition_m = [0, 0, 0]\nmount_rpy_rad = [0, 30, 0]', "mount_rpy_rad"),
        ('base = "t1"\n[range]\nposition_m = [0, 0, 0]\nmount_rpy_rad = [0, 0, 0]', "only a hexapod"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, message):
    (path := tmp_path / "robot.toml").write_text(f"version = 1\n{text}")
    with pytest.raises(InputError, match=message):
        load_setup(path)


def test_the_shipped_ranging_policy_lifts_before_it_strikes_and_is_onboard_without_its_sensor():
    def crossed(policy, sensor="working"):
        course = Course("planks:9", 3, length_m=1.5, sensor=sensor)
        return crossings.evaluate(load_setup("hexapod", policy), [course])

    onboard, ranging = crossed("onboard"), crossed("ranging")
    assert onboard.finish_rate == ranging.finish_rate == 1
    assert ranging.strikes < 0.6 * onboard.strikes and ranging.steps < 0.9 * onboard.steps
    assert crossed("ranging", "silent") == crossed("ranging", "blinded") == pytest.approx(onboard, rel=0.05)


def test_the_daemons_simulator_feeds_the_sensor(tmp_path):
    with daemon(tmp_path, quick_hexapod(tmp_path), "--sim", "--policy", "ranging") as running:
        running.client.stand()
        scan = next(state.channels["range"] for state in running.client.states() if "range" in state.channels)
    assert np.median(scan[20:29]) == pytest.approx(0.8, abs=0.06)


def test_coming_round_to_ground_seen_before_is_no_wall_though_odometry_has_sunk(tmp_path):
    sim = risen(tmp_path, "ranging", "flat")
    sunk_m = sim.world.position_m[2] - sim.controller.estimate.position_m[2]
    sim.walk((0.1, 0, 0.15), 100)
    assert sim.world.position_m[2] - sim.controller.estimate.position_m[2] > sunk_m + 0.2
    assert sim.status.fault is None
