import math

import numpy as np
import pytest

from gaitd.kernels.bus.wiring import quat_from_rpy
from gaitd.kernels.control.state import roll_pitch_yaw
from gaitd.runtime.robot import load_robot
from gaitd.sim_bridge.batch.randomisation import Randomisation
from gaitd.sim_bridge.batch.simulator import BatchSim
from gaitd.sim_bridge.batch.training_model import build_body
from gaitd.sim_bridge.tasks import layout
from gaitd.sim_bridge.tasks.walk_recipe import WALK
from gaitd.sim_bridge.world.terrain import draw_boxes

T1 = build_body(load_robot("t1"))


def robots(count, randomisation, place_m=(0, 0, 2)):
    ports, pipeline = layout.bind(T1, count)
    sim = BatchSim(T1.robot, T1.model, ports, 0.02, seed=0)
    sim.reset(np.arange(count), randomisation, np.array([*place_m, 1, 0, 0, 0]), T1.offset_rad)
    sim.sense()
    pipeline.act()
    return sim, ports


def test_each_robot_acts_after_its_own_delay():
    sim, ports = robots(64, Randomisation(delay_s=(0, 0.02)))  # in free fall, only the motors move the joints
    ports.command.pos_rad += 0.02
    sim.step()
    moved_rad = (sim.joint_pos_rad - T1.offset_rad)[np.argsort(sim.delay_s), 3]
    assert (sim.delay_s.min(), sim.delay_s.max()) == (0, 0.02)
    assert moved_rad[0] > 0.003 and abs(moved_rad[-1]) < 1e-9 and (np.diff(moved_rad) <= 1e-9).all()


def test_a_late_imu_reads_the_torso_as_it_was_that_long_ago():
    sim, ports = robots(32, Randomisation(imu_lag_s=0.015))
    sim.torso_qvel[:, 5] = 2.0
    sim.step()
    sim.sense()
    now_rad, read_rad = (roll_pitch_yaw(quat)[:, 2] for quat in (sim.torso_qpos[:, 3:], ports.state.quat_wxyz))
    assert (now_rad - read_rad) / 2.0 == pytest.approx(sim.imu_lag_s, abs=0.003)
    assert sim.imu_lag_s.min() == 0 and sim.imu_lag_s.max() > 0.012


def test_the_default_record_is_the_model_and_the_walks_varies_it_with_no_more_damping_gain():
    (ideal, ports), (varied, _) = robots(32, Randomisation()), robots(32, WALK.randomisation)
    for field in ("body_mass", "geom_friction", "dof_armature", "dof_damping", "dof_frictionloss", "actuator_biasprm"):
        assert (ideal.batch.expand(field) == getattr(T1.model, field)).all(), field
        assert varied.batch.expand(field).std(axis=0).max() > 0, field
    assert (ports.state.joint_pos_rad[:, ideal.columns] == T1.offset_rad).all()
    shares = varied.batch.expand("actuator_biasprm")[..., 2] / T1.model.actuator_biasprm[:, 2]
    assert shares.max() <= 1 and shares.mean() < 0.9


def test_each_robot_lands_on_its_own_ground():
    sim, _ = robots(4, Randomisation(), (1.8, 0, 1.0))
    sim.ground.lay(1, draw_boxes("stairs:10", 0))
    sim.ground.lay(2, floor_quat_wxyz=quat_from_rpy(0, -math.atan(0.1), 0))
    sim.ground.lay(3, draw_boxes("stairs:10", 0))
    sim.ground.lay(3)
    heights_m, normals = sim.ground.below(np.array([[1.8, 0, 1.0]]), np.arange(4))
    assert heights_m[:, 0] == pytest.approx([0, 0.3, 0.18, 0]) and normals[2, 0, 0] == pytest.approx(-0.1, abs=0.001)
    soles_m, lowest_m = sim.batch.bind("site_xpos"), np.ones(4)
    for _ in range(20):
        sim.step()
        sim.sense()
        lowest_m = np.minimum(lowest_m, soles_m[..., 2].min(axis=1))
    assert lowest_m == pytest.approx([0, 0.3, 0.18, 0], abs=0.025)


def test_coarse_physics_takes_as_long_over_a_period():
    sim, _ = robots(1, Randomisation())
    sim.set_coarse(True)
    sim.step()
    assert sim.torso_qvel[0, 2] == pytest.approx(-9.81 * 0.02) and sim.batch.get_model(0).opt.timestep == 0.01
    assert sim.model.opt.timestep == 0.005
