"""Choose the trial in simulation that suits a member of a set of policies."""

import importlib.util
from collections.abc import Iterator
from pathlib import Path

from gaitd.drivers.device import Finding
from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.onboarding.input_check import Skipped
from gaitd.runtime.setup import Setup


def try_in_simulation(setup: Setup, name: str, model_path: Path | None) -> Iterator[Finding]:
    """A robot's own computer need not have MuJoCo, so its absence is no failure unless a model was asked for."""
    check = "skill" if setup.bundles[name].is_skill else "walk"
    if not (model_path or setup.robot.model):
        yield Skipped(check, "policy", "not tried in simulation: give the robot a MuJoCo `model`, or pass --model")
    elif not (model_path or importlib.util.find_spec("mujoco")):
        yield Skipped(check, "policy", "not tried in simulation: install gaitd's `sim` extra")
    else:
        try:
            yield from _try(setup, name, model_path)
        except (InputError, RunError) as error:
            yield Finding(check, "policy", "could not be tried in simulation", str(error))


def _try(setup: Setup, name: str, model_path: Path | None) -> Iterator[Finding]:
    from gaitd.onboarding.lift_check import check_lift
    from gaitd.onboarding.policy_check import check_in_simulation
    from gaitd.onboarding.skill_check import check_skill

    if setup.bundles[name].is_skill:
        yield from check_skill(setup, name, model_path)
        return
    # A gait is lowered as the robot file says, which may be by a skill.
    gait = Setup(setup.robot, setup.bundles[name], {key: own for key, own in setup.skills.items() if own.is_skill})
    yield from (tried := list(check_in_simulation(gait, model_path)))
    if tried[0].ok:
        yield check_lift(gait, model_path)
