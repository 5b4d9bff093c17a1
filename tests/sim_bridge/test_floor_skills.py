from msgspec.structs import replace

from gaitd.runtime.robot import load_robot
from gaitd.sim_bridge.floor_skills import beyond_the_model
from gaitd.sim_bridge.world.scene import model_file


def test_only_a_model_with_solid_hands_keeps_the_shipped_skills_whatever_they_are_called(tmp_path):
    robot = load_robot("t1")
    robot = replace(robot, skills={"rest": robot.skills["lie_down"]})
    (feet := tmp_path / "feet.xml").write_text(
        model_file(robot).read_text().replace('contype="1" size="0.031"', 'size="0.031"').replace('contype="1"/>', "/>")
    )
    assert beyond_the_model(robot, feet) == ["rest"]
    assert beyond_the_model(robot, model_file(robot)) == []
