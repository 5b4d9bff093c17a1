import numpy as np
import pytest

from gaitd.kernels.schema.errors import InputError
from gaitd.onboarding.importing.bare_model import write_robot
from gaitd.policies.network.session import Session
from gaitd.runtime.robot import load_robot
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.batch.training_model import build_body
from gaitd.sim_bridge.tasks.kick import Kick
from gaitd.sim_bridge.tasks.places import Place
from gaitd.sim_bridge.world.ball import BallInModel
from tests.support.quadruped import write_quadruped

WALKS = {"push_strength": 1.0}


@pytest.fixture(scope="module")
def body():
    return build_body(load_robot("t1"), has_ball=True)


def test_the_walk_is_steered_into_its_ball_sees_it_only_when_near_and_is_paid_once(body):
    task, session = Kick(body, 12, 0, WALKS), Session(load_setup("t1").bundle.network, "t1")
    output, scores, flags = np.zeros((12, 13), np.float32), [], []
    for _ in range(200):
        for row, session.input[:] in enumerate(task.observation[:, :48]):
            session.run()
            output[row] = session.output
        task.step(output)
        scores.append(task.balls.score.copy())
        flags.append(task.observation[:, -2:].copy())
    on_pitch, playing = task.place == Place.PITCH, np.array(flags)[..., 0]
    assert (np.max(scores, axis=0)[on_pitch] > 0.02).mean() > 0.6 and np.max(scores) <= 1
    assert 0.1 < playing[:, on_pitch].mean() < 0.7 and not playing[:, ~on_pitch].any()
    assert (np.sum(flags, axis=2) == 1).all()


def test_a_kick_is_scored_at_once_by_where_the_ball_comes_to_rest(body):
    """The physics is the judge of the formula."""
    task, ids = Kick(body, 3, 0, {}), np.arange(3)
    balls, ball = task.balls, BallInModel(task.sim.model, task.sim.qpos, task.sim.qvel)
    balls.put(ids, np.full(3, 5 + 0j), np.array([0.5, 0.5, 1.5]), np.array([2.0, 8.0, 2.0]))
    balls.velocity_m_s[:] = 0
    ball.place((5, 0))
    ball.velocity_m_s[:, :2] = 1.53 * np.array([np.cos(0.5), np.sin(0.5)])  # struck flat, with no spin
    gains = []
    for _ in range(250):
        task.sim.batch.rollout(4)
        gains.append(balls.step())
    assert np.hypot(*(ball.position_m[0, :2] - (5, 0))) == pytest.approx(2 * np.exp(balls.log_range[0]), rel=0.05)
    good, short, wide = np.sum(gains, axis=0)
    assert good > 0.8 > 0.25 > max(short, wide) and gains[0][0] > 0.7


def test_a_mirrored_ball_gives_mirrored_inputs(body):
    task, mirrors = Kick(body, 2, 0, {}), Kick.mirrors(body)
    task.sim.torso_qpos[:] = (0, 0, 1, 1, 0, 0, 0)
    task.balls.put(np.arange(2), np.array([0.6 + 0.1j, 0.6 - 0.1j]), np.array([0.2, -0.2]), np.full(2, 3.0))
    task.balls.velocity_m_s[:] = (0.1 + 0.2j, 0.1 - 0.2j)
    task._observe()
    for part, added in (("observation", 11), ("truth", 9)):
        values, (order, signs) = getattr(task, part), mirrors[part]
        assert values[1, -added:] == pytest.approx((values[0, order] * signs)[-added:]) and values[0, -added:].any()


def test_a_quadruped_is_refused(tmp_path):
    with pytest.raises(InputError, match="only a biped"):
        build_body(load_robot(write_robot(write_quadruped(tmp_path), tmp_path)), has_ball=True)
