"""Build a setup's policies, and refuse a set that cannot work together."""

from collections.abc import Mapping

from gaitd.kernels.schema.errors import InputError
from gaitd.policies.bundle import build_policy
from gaitd.policies.policy import Policy, Ports
from gaitd.policies.skills.skill import Skill
from gaitd.runtime.protocol.messages import DEFAULT, GET_UP, LIE_DOWN
from gaitd.runtime.setup import Setup


def build_policies(setup: Setup, ports: Mapping[str, Ports]) -> dict[str, Policy]:
    if setup.bundle.is_skill:
        raise InputError(f"{setup.bundle.name}: it is a skill, and cannot walk. Load it with `--skill NAME=FILE`.")
    gait = build_policy(setup.bundle, setup.robot.anatomy, ports[DEFAULT])
    policies = {DEFAULT: gait}
    for name, bundle in setup.skills.items():
        policies[name] = policy = build_policy(bundle, setup.robot.anatomy, ports[name], gait.period_s)
        if policy.period_s != gait.period_s:
            raise InputError(
                f"skill {name} steps every {policy.period_s:g} s, and {setup.bundle.name} every "
                f"{gait.period_s:g} s. Load only policies with one period."
            )
        _check_role(name, policy, bundle.name)
    return policies


def _check_role(name: str, policy: Policy, source: str) -> None:
    ends = {(move.starts, move.then) for move in policy.moves} if isinstance(policy, Skill) else set()
    if name == LIE_DOWN and ends != {("standing", "power_off")}:
        raise InputError(f'{source}: {name} needs one move, with starts = "standing" and then = "power_off".')
    if name == GET_UP and not any(starts != "standing" and then == "stand" for starts, then in ends):
        raise InputError(f'{source}: {name} needs a move that starts lying, with then = "stand".')
