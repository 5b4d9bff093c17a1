import mujoco
import numpy as np
import pytest
from mujoco.batch import Batch

from gaitd.kernels.schema.football import Football, football_for
from gaitd.runtime.robot import load_robot
from gaitd.sim_bridge.world.ball import BallInModel, add_ball

FLOOR = '<geom name="floor" type="plane" size="0 0 1" {}/>'
WALL = '<body pos="1 0 0"><geom name="wall" type="box" size="0.1 1 1" {}/></body>'


def pitch(timestep_s, shapes=None, rest=""):
    shapes = shapes or FLOOR.format("")
    spec = mujoco.MjSpec.from_string(f"<mujoco><worldbody>{shapes}</worldbody>{rest}</mujoco>")
    spec.option.timestep, spec.option.integrator = timestep_s, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    add_ball(spec, Football(0.11, 0.4))
    return spec.compile()


@pytest.mark.parametrize(("robot", "radius_m", "mass_kg"), [("t1", 0.11, 0.4), ("k1", 0.09, 0.22), ("nao", 0.05, 0.04)])
def test_a_smaller_robot_gets_a_smaller_ball(robot, radius_m, mass_kg):
    assert football_for(load_robot(robot).chain) == pytest.approx((radius_m, mass_kg), abs=0.003)


@pytest.mark.parametrize("timestep_s", [0.002, 0.01])
def test_it_rolls_straight_and_slows_at_0_3_in_every_row_of_a_batch(timestep_s):
    model, speeds, bearings = pitch(timestep_s), np.array([0, 0.3, 1, 1, 1.5]), np.array([0, 2, 0, 0.4, -2.4])
    batch = Batch(model, len(speeds), 1)
    ball = BallInModel(model, batch.bind("qpos"), batch.bind("qvel"))
    along = np.column_stack([np.cos(bearings), np.sin(bearings)])
    ball.place((0, 0))
    ball.place(np.zeros((4, 2)), (speeds[:, None] * along)[1:], rows=np.arange(1, 5))
    for _ in range(275):
        batch.rollout(round(0.02 / timestep_s))
        ball.slow(0.02)
    assert ball.position_m[:, :2] == pytest.approx(speeds[:, None] ** 2 / 0.6 * along, abs=0.02)
    assert np.abs(ball.velocity_m_s[:, :2]).max() < 1e-3


@pytest.mark.parametrize("timestep_s", [0.002, 0.005, 0.01])
def test_it_bounces_alike_at_any_timestep_and_off_shapes_that_collide_only_in_pairs(timestep_s):
    apart = 'contype="0" conaffinity="0"'
    pair = '<contact><pair geom1="floor" geom2="wall"/></contact>'
    model = pitch(timestep_s, FLOOR.format(apart) + WALL.format(apart), pair)
    model.opt.gravity[:] = 0
    data = mujoco.MjData(model)
    ball = BallInModel(model, data.qpos, data.qvel)
    ball.position_m[:], ball.velocity_m_s[0] = (0.5, 0, 0.5), 3
    mujoco.mj_step(model, data, round(0.3 / timestep_s))
    assert ball.velocity_m_s[0] / 3 == pytest.approx(-0.6, abs=0.1)
