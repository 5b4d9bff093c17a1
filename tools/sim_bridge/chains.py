"""Give a robot the kinematic chain of its model. This module imports MuJoCo only when it has a model to read."""

from pathlib import Path

from msgspec.structs import replace

from gaitd.kernels.schema.chain import Chain, checked_chain
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import is_path
from gaitd.runtime.fitted_chain import with_fitted_chain
from gaitd.runtime.robot import Robot


def chain_of_model(robot: Robot, model_path: Path | None = None) -> Chain:
    from gaitd.sim_bridge.world.derivation import derive_chain
    from gaitd.sim_bridge.world.scene import model_file, robot_spec

    path = model_file(robot, model_path)
    return checked_chain(
        derive_chain(robot_spec(robot, path).compile(), robot.joints, path), robot.joints, robot.channels, path
    )


def with_chain(robot: Robot, model_path: Path | None = None) -> Robot:
    """A chain that the robot file spells out is kept. So is its base's, or none, where the model cannot be read."""
    chain = robot.chain
    if (chain and chain.model is None) or not (model_path or is_path(robot.model or "")):
        return with_fitted_chain(robot)
    try:
        return with_fitted_chain(replace(robot, chain=chain_of_model(robot, model_path)))
    except (ImportError, InputError):  # a policy that needs the estimate is refused later, with the fix
        return robot
