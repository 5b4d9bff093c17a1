"""Many models meet the floor only with their feet. The shipped skills would put their hands through it."""

from pathlib import Path

from gaitd.kernels.schema.files import is_path
from gaitd.policies.bundle import load_bundle
from gaitd.policies.manifest import KeyframesManifest
from gaitd.runtime.robot import Robot

LEFT_OUT = "the model's hands do not collide, so the shipped {} cannot be simulated, and the robot crouches"
LIMBS = 4


def beyond_the_model(robot: Robot, model_path: Path | None) -> list[str]:
    """The robot file's skills that a simulation must do without. MuJoCo is imported only for a user's model."""
    shipped = {name: own.policy for name, own in robot.skills.items() if own.enabled and not is_path(own.policy)}
    if not (robot.biped and shipped and (model_path or is_path(robot.model or ""))):
        return []
    from gaitd.sim_bridge.world.scene import model_file, robot_spec, solid_geoms

    model = robot_spec(robot, model_file(robot, model_path)).compile()
    ends = set(model.body_weldid[model.geom_bodyid[solid_geoms(model)]]) - {0}
    ends -= {model.body_weldid[model.body_parentid[body]] for body in model.jnt_bodyid}
    if len(ends) >= LIMBS:
        return []
    return [name for name, policy in shipped.items() if _leaves_its_feet(load_bundle(policy, robot.anatomy).manifest)]


def _leaves_its_feet(manifest: object) -> bool:
    return isinstance(manifest, KeyframesManifest) and not all(move.stays_up for move in manifest.moves)
