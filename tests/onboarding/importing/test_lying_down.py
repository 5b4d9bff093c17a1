"""The search itself takes a minute and has tests of its own, so here a known answer stands in for it."""

import pytest
from msgspec.structs import replace

from gaitd.onboarding.importing import lying_down
from gaitd.policies.bundle import SHIPPED, parse_manifest
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.skills.search import Found
from tests.support.exports import gaitd

GOOD = parse_manifest((SHIPPED / "t1-lie-down.toml").read_text(), "t1")
HASTY = replace(
    GOOD, moves=(replace(GOOD.moves[0], keyframes=tuple(replace(k, seconds=0.3) for k in GOOD.moves[0].keyframes)),)
)


def imported(capsys, out, source, model, *words):
    status, result = gaitd(capsys, "import", source, "--model", model, "--out", out, *words)
    assert status == 0
    return load_setup(out / "robot.toml"), " ".join(result["assumptions"])


@pytest.mark.parametrize(("manifest", "said"), [(GOOD, "it lies down by lie_down.toml"), (HASTY, "needs support")])
def test_only_keyframes_that_work_after_the_gait_are_kept(reference, tmp_path, monkeypatch, capsys, manifest, said):
    monkeypatch.setattr(lying_down, "find_lie_down", lambda *_, quick: Found(manifest, {}))
    monkeypatch.setattr(lying_down, "TRIES", 1)
    source, model = reference / "published/booster_gym/deploy/models/T1.pt", reference / "robots/booster_t1.xml"
    rated = 'max_torque_nm={ "*Shoulder*" = 18, "*Elbow*" = 18 }'  # as the answer was found for. The export says 10
    setup, assumptions = imported(capsys, tmp_path, source, model, "--set", rated)
    assert said in assumptions
    kept = manifest is GOOD
    assert (list(setup.skills), setup.robot.motion.needs_support) == (["lie_down"] * kept, not kept)


def test_a_model_whose_trunk_is_not_solid_needs_support(reference, tmp_path, capsys):
    folder = reference / "published/playground"
    setup, assumptions = imported(capsys, tmp_path, folder / "t1_policy.onnx", folder / "t1.xml")
    assert "needs support" in assumptions and "falls through the floor" in assumptions
    assert setup.robot.motion.needs_support and not setup.skills
