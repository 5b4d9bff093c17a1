import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from gaitd.kernels.hexapod.gait_senses import FEATURES, RISE_M
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.hexapod_body import AdaptationSettings
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.hexapod.courses import Courses
from gaitd.sim_bridge.hexapod.routes import Course
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.world.terrain import draw_start
from tests.support import graphs
from tests.support.hexapod import ROBOT, action, prefer, with_sensor, write_policy

NAME = "gaitd.sim_bridge.hexapod.environments:gaitd/Hexapod-v0"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"sensing": "tracked", "action_repeat": 10, "reward": "shaped", "noise": 1}])
def test_gymnasiums_checker_passes(options):
    check_env(gymnasium.make(NAME, **options).unwrapped)


def test_a_batch_restarts_each_row_on_the_step_after_its_end():
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(
        gymnasium.make_vec(NAME, 2, terrain="planks:11", action_repeat=50)
    )
    envs.reset(seed=0)
    terminated = [False]
    while not any(terminated):
        observation, _, terminated, truncated, info = envs.step(np.array([action(0, 0), action(1, 0)]))
        assert observation in envs.observation_space and not truncated.any()
    assert terminated.tolist() == [True, False]
    assert info["episode"]["r"][0] == np.floor(100 * info["distance_m"][0]) - 100
    observation, reward, terminated, _, _ = envs.step(np.array([action(1, 1), action(0, 0)]))
    assert observation[0] == pytest.approx([5, 0, 0, 0, 0], abs=1e-3)
    assert reward[0] == 0 and not terminated.any() and observation[1, 0] == pytest.approx(12)


def test_bad_options_and_actions_are_refused():
    with pytest.raises(InputError, match="Did you mean 'onboard'"):
        gymnasium.make(NAME, sensing="on-board")
    env = gymnasium.make(NAME).unwrapped
    env.reset()
    with pytest.raises(ValueError, match="0 to 8"):
        env.step(9)


def test_an_episode_begins_with_the_loads_of_a_robot_that_stands():
    courses = Courses(ROBOT, AdaptationSettings(sensing="onboard"), 1)
    courses.begin(np.arange(1), [Course()])
    upward = [at for at, name in enumerate(FEATURES["onboard"]) if name.endswith("force_z")]
    assert 0.4 * 8 * 9.81 < 15 * courses.observation[0, upward].sum() < 8 * 9.81  # the legs' own weight is not felt


def test_training_sees_the_ground_as_the_controller_does(tmp_path):
    settings = {"sensing": "ranging", "action_repeat": 10}
    policy = write_policy(tmp_path, graphs.constant(len(FEATURES["ranging"]), prefer(0, 0)), **settings)
    sim = Lockstep(load_setup(with_sensor(tmp_path), policy), terrain="planks:7")
    sim.world.reset(x_m=draw_start(0)[0], heading_rad=draw_start(0)[1])
    sim.rise()
    sim.controller.policy.cpg.start_phase = draw_start(0)[2]
    courses = Courses(ROBOT, AdaptationSettings(**settings), 2)
    courses.begin(np.arange(2), [Course("planks:7"), Course("planks:7", sensor="silent")])
    for _ in range(32):
        courses.step([action(0, 0)] * 2)
    sim.run(6.42, Request("walk", (0.08, 0, 0)))
    (trained, silent), deployed = courses.observation[:, 29:], sim.controller.policy.observation[29:]
    assert not silent.any()
    for features in (trained, deployed):  # a plank 7 cm high is just ahead of the front feet, and of no others
        rises_m = RISE_M * features.reshape(6, 7)[:, :6]
        assert rises_m[:2].max(axis=1) == pytest.approx([0.07, 0.07], abs=0.025)
        assert np.abs(rises_m[:2, 0]).max() < 0.03 and np.abs(rises_m[2:]).max() < 0.03


def test_training_sees_what_the_controller_sees(tmp_path):
    graph = graphs.constant(len(FEATURES["tracked"]), prefer(1, 1))
    sim = Lockstep(load_setup(ROBOT, write_policy(tmp_path, graph, sensing="tracked", action_repeat=10)), truth=True)
    assert sim.rise()
    sim.controller.policy.cpg.start_phase = draw_start(0)[2]
    courses = Courses(ROBOT, AdaptationSettings(sensing="tracked", action_repeat=10), 1)
    courses.begin(np.arange(1), [Course()])
    trained, deployed = [], []
    for _ in range(30):
        trained.append(courses.observation[0].copy())
        courses.step([action(1, 1)])
        sim.run(0.2, Request("walk", (0.08, 0, 0)))
        deployed.append(sim.controller.policy.observation.copy())
    # They differ at first: the rise leaves the feet under strain.
    assert np.array(deployed[15:]) == pytest.approx(np.array(trained[15:]), abs=0.1)
    assert np.std(trained[15:], axis=0).max() > 0.5
