import json

import numpy as np
import pytest

from gaitd.kernels.state import Gait
from gaitd.kernels.wiring import quat_from_rpy
from gaitd.runtime.robot import load_robot
from tests.support.policies import load_policy


@pytest.mark.parametrize(("name", "robot"), [("bhuman_t1", "t1"), ("bhuman_k1", "k1"), ("booster_t1", "t1")])
def test_published_vectors_are_matched(reference, name, robot):
    policy, ports = load_policy(reference / "nets" / f"{name}.onnx", load_robot(robot).anatomy)
    joints = list(policy.joints)
    ticks = [json.loads(line) for line in (reference / "vectors" / f"{name}.jsonl").read_text().splitlines()]
    assert len(ticks) == 60
    for tick in ticks:
        ports.state.quat_wxyz = tick["quat_wxyz"] if "quat_wxyz" in tick else quat_from_rpy(*tick["rpy"])
        ports.state.gyro_body_rad_s = tick["gyro"]
        ports.state.joint_pos_rad[joints] = tick["joint_pos"]
        ports.state.joint_vel_rad_s[joints] = tick["joint_vel"]
        ports.intent.gait = Gait.WALK if tick["walking"] else Gait.STAND
        ports.intent.velocity_body = tick["command"]
        if name == "booster_t1":  # its clock is the wall's; the others must keep their own
            policy.pipeline.clock.phase[:] = tick["phase"]
        policy.step()
        np.testing.assert_allclose(policy.observation, tick["observation"], atol=1e-5)
        np.testing.assert_allclose(ports.command.pos_rad[joints], tick["targets"], atol=1e-5)
