import numpy as np
import pytest
from msgspec.structs import replace

from gaitd.kernels.schema.errors import InputError
from gaitd.policies.bundle import parse_manifest
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.recording.testing import assert_replays
from gaitd.runtime.robot import load_robot
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.world.mishaps import slacken
from tests.support.recordings import write


def with_sweep(folder, robot, keys):
    (folder / "sweep.toml").write_text(f'kind = "sweep"\nversion = 1\n{keys}')
    return load_setup(robot, skills={"sweep": folder / "sweep.toml"})


def hung(setup, **options):
    sim = Lockstep(setup, noise=1, **options)
    sim.hang()
    sim.rise()
    sim.run(1)
    assert sim.do("sweep") is None
    return sim


@pytest.mark.parametrize("name", ["t1", "nao"])
def test_every_joint_moves_gently_and_nothing_collides(tmp_path, name):
    sim = hung(with_sweep(tmp_path, name, "seconds = 6"))
    world, joints, rows = sim.world, sim.world.robot.joints.values(), []
    while sim.status.skill:
        sim.step()
        rows.append([world.joint_pos_rad, sim.controller.command.pos_rad.copy(), world.data.actuator_force.copy()])
        assert world.data.ncon == 0
    pos_rad, target_rad, torque_nm = np.swapaxes(rows[50:], 0, 1)
    low_rad, high_rad = np.transpose([joint.range_rad for joint in joints])
    assert (sim.status.reason, sim.status.label, sim.status.fault) == ("sweep finished", "Standing (airborne)", None)
    assert np.ptp(target_rad, axis=0).min() > 0.01 and np.ptp(target_rad, axis=0).max() < 0.161
    assert np.ptp(pos_rad, axis=0).max() < 0.25 and (pos_rad > low_rad).all() and (pos_rad < high_rad).all()
    assert (np.abs(torque_nm) < [0.6 * joint.max_torque_nm for joint in joints]).all()


def test_one_joint_is_swept_alone_and_that_replays(tmp_path):
    ticks, targets_rad = [], []
    sim = hung(with_sweep(tmp_path, "t1", 'joints = ["left_knee_pitch"]'), record=ticks.append)
    sim.after_step.append(lambda sim: targets_rad.append(sim.controller.command.pos_rad.copy()))
    sim.run(2)
    assert [*np.array([*sim.world.robot.joints])[np.ptp(targets_rad, axis=0) > 0]] == ["Left_Knee_Pitch"]
    assert_replays(write(tmp_path / "a.mcap", sim.controller.setup, ticks[-120:]))


def test_sticky_joints_are_not_taken_for_the_ground(tmp_path):
    sim, borne = hung(with_sweep(tmp_path, "t1", "")), []
    friction_nm = [0.06 / 0.75 * joint.max_torque_nm for joint in sim.world.robot.joints.values()]
    sim.world.model.dof_frictionloss[sim.world.qvel_index] = friction_nm
    sim.after_step.append(lambda sim: borne.append(sim.controller.lift.borne))
    sim.run(20)
    assert sim.status.skill == "sweep" and max(borne) < 0.5


def test_a_robot_that_is_set_down_meanwhile_balances(tmp_path):
    sim = hung(with_sweep(tmp_path, "t1", ""))
    sim.run(2)
    sim.set_down()
    sim.run(5)
    assert (sim.status.skill, sim.status.airborne, sim.status.fault, sim.world.fell) == (None, False, None, False)


def test_a_joint_that_goes_its_own_way_ends_it(tmp_path):
    sim = hung(with_sweep(tmp_path, "t1", ""))
    slacken(sim.world, 1)  # the head falls forward
    assert sim.run_until(lambda status: not status.skill, 2)
    assert "Head_pitch" in sim.status.reason and sim.status.airborne


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('joints = ["Left_Nee_Pitch"]', "Did you mean 'Left_Knee_Pitch'"),
        ('joints = ["Waist", "waist"]', "listed twice"),
        ("amplitude_rad = 0.5", "amplitude_rad"),
        ('network = "a.onnx"', "takes no network"),
    ],
)
def test_a_bad_manifest_is_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        Controller(with_sweep(tmp_path, "t1", keys))


def test_a_sweep_without_its_kind_is_told_so():
    with pytest.raises(InputError, match='add kind = "sweep"'):
        parse_manifest("version = 1\nseconds = 60", "sweep.toml")


def test_a_robot_that_cannot_tell_that_it_hangs_is_refused():
    with pytest.raises(InputError, match="gaitd chain"):
        Controller(load_setup(replace(load_robot("hexapod"), chain=None), "static", {"sweep": "sweep"}))
