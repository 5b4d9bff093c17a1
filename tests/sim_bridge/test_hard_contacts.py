import re

import pytest

from gaitd.runtime.robot import load_robot
from gaitd.sim_bridge.world.scene import model_file
from gaitd.sim_bridge.world.world import World


@pytest.mark.parametrize(("removed", "give_s"), [(r' armature="[^"]*"', 0.005), ("nothing", 0.02)])
def test_only_a_model_that_nobody_has_tuned_meets_a_hard_floor(tmp_path, removed, give_s):
    robot = load_robot("t1")
    (path := tmp_path / "t1.xml").write_text(re.sub(removed, "", model_file(robot).read_text()))
    world = World(robot, path, "flat")
    world.lay("face_up")
    world.advance(0.3)
    assert set(world.data.contact.solref[:, 0]) == {give_s}
