"""Try a skill on its robot in simulation, with no harness."""

from collections.abc import Iterator
from pathlib import Path

from gaitd.drivers.device import Finding
from gaitd.kernels.schema.channels import OF_BODY
from gaitd.onboarding.input_check import Skipped
from gaitd.onboarding.policy_check import failure
from gaitd.policies.moves import MAX_MOVE_S, Move
from gaitd.policies.skills.skill import Skill
from gaitd.runtime.setup import Setup
from gaitd.sim_bridge.drivers.simulated import simulated_channels
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.rise_and_walk import SETTLE_S, STAND_S, lift_for

AFTER_S = 2.0  # in which a bad ending shows
FIX = "Check its joints, gains and scales against training, and that the model collides wherever it meets the floor."


def check_skill(setup: Setup, name: str, model_path: Path | None = None) -> Iterator[Finding]:
    """A finding for each posture that it starts in."""
    sim = Lockstep(setup, model_path, "flat", harness=False)
    skill = sim.controller.policies[name]
    assert isinstance(skill, Skill)
    needs = skill.needs_to_stand | sim.controller.policy.needs_to_stand
    if unknown := sorted(needs.difference(OF_BODY, simulated_channels(setup.robot))):
        yield Skipped("skill", "policy", f"not tried in simulation: the channel {unknown[0]} has no default")
        return
    for place, move in enumerate(skill.moves):
        sim = Lockstep(setup, model_path, "flat", harness=False) if place else sim
        yield _try_move(sim, name, move)


def _try_move(sim: Lockstep, name: str, move: Move) -> Finding:
    if move.starts == "standing":
        trial = "in simulation, from standing,"
        sim.rise()
        sim.run(STAND_S)
        if problem := failure(sim, "rising"):
            return Skipped("skill", "policy", f"not tried in simulation, since {problem}")
        if lift_for(sim, name):
            trial = "in simulation, hanging,"
            sim.run(STAND_S)
    else:
        trial = f"in simulation, laid {'on its ' * move.starts.endswith('side')}{move.starts.replace('_', ' ')},"
        sim.world.lay(move.starts)
        sim.run(SETTLE_S)
    start_s = sim.time_s
    if refusal := sim.do(name):
        return Finding("skill", "policy", f"{trial} it was refused: {refusal}", FIX)
    sim.run_until(lambda status: bool(status.resumes) or status.mode == "PlayDead")
    sim.run_until(lambda status: not status.resumes or sim.world.fell, MAX_MOVE_S + 1)
    took_s, reason = sim.time_s - start_s, sim.status.reason
    sim.run(AFTER_S)
    if sim.world.fell or sim.status.fault or reason != f"{name} finished":
        cause = sim.status.fault or ("the robot fell" if sim.world.fell else reason)
        return Finding("skill", "policy", f"{trial} it went wrong after {took_s:.1f} s: {cause}", FIX)
    ending = "the power went off" if sim.status.mode == "PlayDead" else "the gait kept the robot up"
    ending = "the robot hung still" if sim.status.airborne else ending
    return Finding("skill", "policy", f"{trial} it finished in {took_s:.1f} s, and {ending}")
