import math

import numpy as np
import pytest
from msgspec import structs

from gaitd.kernels.control.state import Gait
from gaitd.kernels.hexapod.gait_senses import FEATURES
from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.robot import load_robot
from tests.support import graphs
from tests.support.hexapod import ROBOT, action, prefer, write_policy
from tests.support.policies import load_policy


def walk(policy, ports, ticks, velocity=(0.08, 0, 0), gait=Gait.WALK):
    """Each tick's step height and shift, in centimetres."""
    ports.intent.gait, ports.intent.velocity_body = gait, velocity
    return np.array([(policy.step(), 100 * policy.parameters[:2])[1] for _ in range(ticks)])


def load(tmp_path, graph, **adaptation):
    return load_policy(write_policy(tmp_path, graph, **adaptation), ROBOT.anatomy)


@pytest.mark.parametrize("dh", [-1, 0, 1])
@pytest.mark.parametrize("dc", [-1, 0, 1])
def test_each_action_moves_a_millimetre_a_tick_up_to_the_bounds(tmp_path, dh, dc):
    bounds = {"step_height_range_m": [0.04, 0.06], "shift_range_m": [-0.01, 0.01]}
    policy, ports = load(tmp_path, graphs.constant(5, prefer(dh, dc)), **bounds)
    moved_cm = np.minimum(np.arange(1, 16), 10)[:, None] / 10 * [dh, dc]
    assert walk(policy, ports, 15) == pytest.approx(moved_cm + np.array([5, 0]))


def test_a_bare_graph_is_the_papers_and_sees_the_papers_state(tmp_path):
    (tmp_path / "net.onnx").write_bytes(graphs.counter(5, np.zeros(9), prefer(1, -1)))
    policy, ports = load_policy(tmp_path / "net.onnx", ROBOT.anatomy)
    assert policy.needs_to_walk == {"position"} and not policy.needs_to_stand
    ports.state.position_world_m, ports.state.heading_world_rad = (3, 4, 0), math.pi / 2
    walk(policy, ports, 3)
    ports.state.position_world_m = (3.1, 4.5, 0)
    (cr, cp), (sr, sp) = np.cos([0.05, -0.1]), np.sin([0.05, -0.1])
    ports.state.quat_wxyz = (cr * cp, sr * cp, cr * sp, -sr * sp)
    walk(policy, ports, 1)
    assert policy.observation == pytest.approx([5.3, -0.3, 0.1, -0.2, 0.5])


def test_the_recurrent_state_is_reset_on_each_start(tmp_path):
    # It raises the step for five decisions, and then its count outweighs that.
    policy, ports = load(tmp_path, graphs.counter(5, prefer(0, 0), 5.5 * prefer(1, 0)), action_repeat=2)
    first = walk(policy, ports, 30)
    assert first[:, 0] == pytest.approx(5 + np.minimum(np.arange(1, 31), 10) / 10)
    assert walk(policy, ports, 100, (0, 0, 0), Gait.FINISH)[-1] == pytest.approx([5, 0])
    assert policy.finished()
    assert np.array_equal(walk(policy, ports, 30), first)
    policy.reset()
    assert np.array_equal(walk(policy, ports, 30), first)


@pytest.mark.parametrize("velocity", [(-0.08, 0, 0), (0, 0.08, 0), (0, 0, 0.2)])
def test_the_network_steers_only_a_forward_walk(tmp_path, velocity):
    policy, ports = load(tmp_path, graphs.constant(5, prefer(1, 1)))
    assert walk(policy, ports, 20)[-1] == pytest.approx([7, 2])
    assert walk(policy, ports, 20, velocity)[-1] == pytest.approx([5, 0])


@pytest.mark.parametrize("masked", [True, False])
def test_masking_keeps_every_foot_in_reach(tmp_path, masked):
    policy, ports = load(tmp_path, graphs.constant(5, prefer(0, 0)), action_repeat=10, mask_unreachable=masked)
    ports.intent.gait, ports.intent.velocity_body = Gait.WALK, (0.08, 0, 0)
    random, highest_m = np.random.default_rng(0), 0
    for _ in range(20_000):
        if policy.adapter.sense():
            policy.output[:] = random.random(9) + 0.2 * (np.arange(9) >= action(1, -1))
            ports.state.quat_wxyz[3] = random.uniform(-0.1, 0.1)
        policy.adapter.act()
        highest_m = max(highest_m, policy.parameters[0])
    assert highest_m == pytest.approx(0.12)
    assert (policy.parameters[2] == 0) == masked


def test_a_nan_from_the_network_reaches_the_targets(tmp_path):
    policy, ports = load(tmp_path, graphs.constant(5, [0, 1, np.nan, 0, 0, 0, 0, 0, 0]))
    walk(policy, ports, 1)
    assert np.isnan(ports.command.pos_rad).any()


def test_all_state_is_in_memory(tmp_path):
    weight = np.random.default_rng(0).normal(size=(len(FEATURES["tracked"]), 9))
    graph = graphs.counter(len(weight), np.linspace(0, 0.1, 9), weight=weight)
    (policy, ports), (twin, twin_ports) = (load(tmp_path, graph, sensing="tracked", action_repeat=7) for _ in "ab")
    ports.state.joint_torque_nm = twin_ports.state.joint_torque_nm = np.linspace(-1, 1, 18)
    walk(policy, ports, 73)
    for name, array in policy.memory.items():
        twin.memory[name][...] = array
    assert np.array_equal(walk(twin, twin_ports, 200), walk(policy, ports, 200))
    assert np.array_equal(twin_ports.command.data, ports.command.data)


@pytest.mark.parametrize(("height_first", "height_m"), [(False, 0.078), (True, 0.11)])
def test_at_the_edge_of_reach_either_the_step_or_the_shift_gives_way(tmp_path, height_first, height_m):
    settings = {"step_height_range_m": [0.05, 0.11], "height_first": height_first}
    policy, ports = load(tmp_path, graphs.constant(5, prefer(1, 1)), **settings)
    policy.cpg.shift_m = 0.1
    walk(policy, ports, 300)
    assert policy.cpg.height_m == pytest.approx(height_m, abs=0.002) and policy.cpg.unreachable == 0


def test_onboard_sensing_never_reads_the_position(tmp_path):
    policy, ports = load(tmp_path, graphs.mlp(len(FEATURES["onboard"]), 8, 9), sensing="onboard")
    ports.state.position_world_m = ports.state.heading_world_rad = ports.state.velocity_body_m_s = np.nan
    walk(policy, ports, 50)
    assert not policy.needs_to_walk
    assert all(np.isfinite(array).all() for array in (policy.observation, ports.command.data))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[gait]\nstep_height_m = 5", "step_height_m"),
        ("[gait]\nstep_height_m = 0.14", "Lower step_height_m to 0.12"),
        ("[gait]\nstep_length_m = 0.45", "Shorten step_length_m"),
        ("[gait]\npattern = 'tripd'", "Did you mean 'tripod'"),
        ("[adaptation]", "needs a network"),
        ("network = 'net.onnx'", "missing adaptation"),
        ("network = 'net.onnx'\n[adaptation]\nsensing = 'onboard'", "5 inputs and 9 outputs"),
        ("network = 'net.onnx'\n[adaptation]\nshift_range_m = [0.01, 0.05]", "outside adaptation.shift_range_m"),
        ("network = 'net.onnx'\n[adaptation]\nshift_range_m = [0.01, -0.05]", "lowest, highest"),
    ],
)
def test_a_bad_manifest_is_refused_with_its_cause(tmp_path, text, message):
    path = write_policy(tmp_path, graphs.constant(5, prefer(0, 0)))
    path.write_text(f"version = 1\nkind = 'hexapod'\n{text}\n")
    with pytest.raises(InputError, match=f"net.toml.*{message}"):
        load_policy(path, ROBOT.anatomy)


def test_a_robot_that_cannot_take_the_gait_is_refused():
    with pytest.raises(InputError, match=r"no \[hexapod\] table"):
        load_policy("static", load_robot("t1").anatomy)
    joints = ROBOT.joints | {"left_rear_knee": structs.replace(ROBOT.joints["left_rear_knee"], rise_rad=1.5)}
    with pytest.raises(InputError, match="not a stance"):
        load_policy("static", structs.replace(ROBOT, joints=joints).anatomy)
