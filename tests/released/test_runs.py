"""What 0.1.0's trainers and `collect` wrote can be trained on."""

import json
import shutil

import pytest
import torch

from gaitd.cli.main import main
from gaitd.runtime.robot import SHIPPED
from gaitd.sim_bridge.training.checkpoints import load_checkpoint
from tests.released.test_0_1_0 import released


@pytest.fixture
def train(tmp_path, capsys):
    def run(robot, *words):
        status = main(["train", *map(str, [robot, "--out", tmp_path / "run", "--workers", 1, "--json", *words])])
        return {"status": status} | json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("resume", [True, False])
def test_a_walk_goes_on_from_its_weights(train, tmp_path, resume):
    old = load_checkpoint(released("runs/t1"), "PPO")
    if resume:
        shutil.copytree(released("runs/t1"), tmp_path / "run", copy_function=shutil.copyfile)
        assert "a run for t1" in train("k1", "--resume")["error"]
    how = ["--resume"] if resume else ["--start-from", released("runs/t1")]
    result = train("t1", *how, "--envs", 8, "--steps", resume * old.steps_done + 1)
    new = load_checkpoint(tmp_path / "run", "PPO")
    assert (result["status"], result["steps"]) == (0, resume * old.steps_done + 192)
    assert new.curves[:-1] == old.curves * resume and old.curves
    for part in ("actor_state_dict", "critic_state_dict"):
        before, after = (run.state["learner"][part]["mlp.0.weight"] for run in (old, new))
        assert 0 < (after[:, : before.shape[1]] - before).abs().max() < 0.06


@pytest.mark.parametrize("resume", [True, False])
def test_a_hexapod_goes_on_from_its_weights_on_collected_episodes_with_no_model(train, tmp_path, resume):
    old = load_checkpoint(released("runs/hexapod"), "hexapod")
    if resume:
        shutil.copytree(released("runs/hexapod"), tmp_path / "run", copy_function=shutil.copyfile)
    (robot := tmp_path / "robot.toml").write_text((SHIPPED / "hexapod.toml").read_text().replace("model =", "#"))
    how = ["--resume"] if resume else ["--start-from", released("runs/hexapod")]
    result = train(robot, *how, "--offline", "--episodes", released("episodes"), "--steps", resume * old.steps_done + 1)
    assert (result["status"], result["steps"], result["updates"]) == (0, resume * old.steps_done + 8960, 1)
    new = load_checkpoint(tmp_path / "run", "hexapod")
    before, after = (run.state["learner"]["network"]["head.weight"] for run in (old, new))
    assert torch.allclose(before, after, atol=0.002) and not torch.equal(before, after)
