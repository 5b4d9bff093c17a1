"""Build a setup's policies, and refuse a set that cannot work together."""

from collections.abc import Mapping, Sequence

from gaitd.kernels.schema.errors import InputError
from gaitd.policies.bundle import build_policy
from gaitd.policies.moves import Move
from gaitd.policies.policy import Policy, Ports
from gaitd.policies.skills.skill import Skill
from gaitd.runtime.protocol.messages import DEFAULT, GET_UP, LIE_DOWN
from gaitd.runtime.setup import Setup

ROLES = {
    LIE_DOWN: 'one move, with starts = "standing" and then = "power_off"',
    GET_UP: 'a move that starts lying, with then = "stand"',
}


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
        if name in ROLES and role_of(policy.moves if isinstance(policy, Skill) else ()) != name:
            raise InputError(f"{bundle.name}: {name} needs {ROLES[name]}.")
    return policies


def role_of(moves: Sequence[Move]) -> str | None:
    """The one that these moves fit, if any."""
    if any(move.starts != "standing" and move.then == "stand" for move in moves):
        return GET_UP
    return LIE_DOWN if [(move.starts, move.then) for move in moves] == [("standing", "power_off")] else None
