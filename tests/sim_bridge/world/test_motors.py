"""Delay, strength and a torque-speed curve, as a model's custom numbers."""

import dataclasses

import numpy as np
import pytest

from gaitd.kernels.control.state import JointCommand, RobotState
from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.robot import load_robot
from gaitd.sim_bridge.batch.randomisation import Randomisation
from gaitd.sim_bridge.batch.simulator import BatchSim
from gaitd.sim_bridge.batch.training_model import build_body
from gaitd.sim_bridge.identification.values import model_text, values_of, with_values
from gaitd.sim_bridge.tasks import layout
from gaitd.sim_bridge.tasks.walk_recipe import WALK
from gaitd.sim_bridge.world.hung import Hung
from gaitd.sim_bridge.world.scene import build_spec, model_file
from gaitd.sim_bridge.world.world import World
from tests.support.quadruped import write_quadruped

T1 = load_robot("t1")
KNEE = [*T1.joints].index("Left_Knee_Pitch")


def with_numbers(folder, **numbers):
    custom = "".join(f'<numeric name="gaitd_{name}" data="{value}"/>' for name, value in numbers.items())
    text = model_file(T1).read_text().replace("</mujoco>", f"<custom>{custom}</custom></mujoco>")
    (folder / "t1.xml").write_text(text)
    return folder / "t1.xml"


def stepped(world, by_rad, kd=0.0):
    command = JointCommand(len(T1.joints))
    command.set_powered(True)
    command.pos_rad, command.kp, command.kd = world.joint_pos_rad, 100, kd
    command.pos_rad[KNEE] += by_rad
    world.apply(command)
    return world


def test_a_weak_motor_acts_late_and_reports_what_it_was_asked(tmp_path):
    path = with_numbers(tmp_path, delay_s=0.03, **{"strength/Left_Knee_Pitch": 0.5})
    world, state = stepped(World(T1, path, delay_s=0.01), -2), RobotState(len(T1.joints))
    world.advance(0.03)
    assert not world.powered
    world.advance(0.002)
    world.sense(state)
    assert (world.data.actuator_force[KNEE], state.joint_torque_nm[KNEE]) == (-30, -60)
    assert World(T1, path, delay_s=0.05).delay_s == 0.05


def test_torque_fades_with_speed(tmp_path):
    world = stepped(World(T1, with_numbers(tmp_path, **{"no_load_rad_s/Left_Knee_Pitch": 2})), -1.5)
    world.advance(0.2)
    assert world.data.qvel[world.qvel_index[KNEE]] == pytest.approx(-2, abs=0.2)


@pytest.mark.parametrize(
    ("numbers", "message"),
    [({"delay_s": 35}, "from 0 to 0.2"), ({"strength/Knee": 1}, "exact name"), ({"delay": 0.01}, "means nothing")],
)
def test_a_wrong_number_is_named(tmp_path, numbers, message):
    with pytest.raises(InputError, match=message):
        World(T1, with_numbers(tmp_path, **numbers))


def test_training_centres_on_a_fitted_robot_with_a_delay_of_over_a_period(tmp_path):
    own, ones = values_of(build_spec(T1).compile()), np.ones(len(T1.joints))
    fitted = dataclasses.replace(own, delay_s=0.035, strength=0.75 * ones, friction_loss=2 * ones)
    (tmp_path / "t1.xml").write_text(model_text(with_values(T1, model_file(T1), fitted), model_file(T1)))
    body = build_body(T1, tmp_path / "t1.xml")
    (ports, pipeline), rows, falling = layout.bind(body, 64), np.arange(64), np.array([0, 0, 2, 1, 0, 0, 0])
    sim = BatchSim(T1, body.model, ports, 0.02, seed=0)
    sim.reset(rows, WALK.randomisation, falling, body.offset_rad)
    assert (sim.delay_s.min(), sim.delay_s.max()) == pytest.approx((0.03, 0.04))
    friction_nm = sim.batch.expand("dof_frictionloss")[:, 9]
    assert friction_nm.min() < 1.8 and friction_nm.max() > 2.2 and friction_nm.mean() == pytest.approx(2, abs=0.1)
    assert sim.batch.expand("actuator_gainprm")[:, 3, 0].mean() == pytest.approx(150, rel=0.03)

    sim.reset(rows, Randomisation(), falling, body.offset_rad)
    sim.sense()
    pipeline.act()
    ports.command.pos_rad += 0.05
    sim.step()
    assert np.abs(sim.joint_pos_rad - body.offset_rad).max() < 1e-9
    sim.step()  # it acts for the last 5 ms of this period
    assert 1e-4 < (sim.joint_pos_rad - body.offset_rad)[0, 3] < 0.005


def test_a_urdf_is_written_as_a_model_that_keeps_the_values(tmp_path):
    knee = next(iter(T1.joints.values()))
    robot = type(T1)(version=1, name="dog", joints={f"{leg}{k}": knee for leg in "abcd" for k in (1, 2, 3)})
    wanted = dataclasses.replace(values_of(build_spec(robot, urdf := write_quadruped(tmp_path)).compile()), torso_kg=11)
    (tmp_path / "dog.xml").write_text(model_text(with_values(robot, urdf, wanted), urdf))
    assert build_spec(robot, tmp_path / "dog.xml").compile().body_mass.sum() == pytest.approx(11 + 4 * 1.8)


def test_an_emulated_robot_hangs_for_as_long_as_it_is_told():
    world, heights_m = World(load_robot("hexapod")), []
    plant = Hung(world, 1.0)
    for _ in range(100):
        plant.advance(0.02)
        heights_m.append(world.position_m[2])
    assert heights_m[48] > 0.4 and heights_m[-1] < 0.2
