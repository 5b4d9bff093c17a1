"""How each gait takes steps and kicks, and which of them it cannot take."""

from collections.abc import Mapping, Sequence

from gaitd.kernels.estimation.ball_tracker import BallTracker
from gaitd.policies.manifest import NetworkManifest
from gaitd.policies.policy import Policy
from gaitd.runtime.control.footsteps import Footsteps
from gaitd.runtime.control.kicks import Kicks
from gaitd.runtime.protocol.messages import KICK, MAX_STEPS, Kick, Step
from gaitd.runtime.setup import Setup

NO_CHAIN = "steps need odometry, and the robot has no kinematic chain. Run `gaitd chain` on its file"
NO_CLOCK = "the policy has no gait clock to count steps by. Use goto or walk"
NO_KICK = f"no policy can kick. Start the daemon with a network that has the ball inputs, as `--skill {KICK}=FILE`"


class Abilities:
    def __init__(self, setup: Setup, policies: Mapping[str, Policy], tracker: BallTracker | None) -> None:
        self._chain = chain = setup.robot.chain
        self.footsteps: dict[str, Footsteps] = {}  # by gait, as is the next
        self.kicks: dict[str, Kicks] = {}
        for name, bundle in setup.bundles.items():
            if isinstance(manifest := bundle.manifest, NetworkManifest) and manifest.commands and not bundle.is_skill:
                if manifest.clock:
                    self.footsteps[name] = Footsteps(policies[name], manifest.clock, setup.robot.motion)
                if bundle.plays_ball and chain and tracker:
                    self.kicks[name] = Kicks(policies[name], chain, manifest.commands.kick_m, tracker)

    def gait_for(self, steps: Sequence[Step], active: str) -> str:
        """One network takes a whole plan."""
        return KICK if active not in self.kicks and any(isinstance(step, Kick) for step in steps) else active

    def refusal(self, steps: Sequence[Step], active: str, waiting: int) -> str | None:
        """`waiting` counts these steps and those that would come before them."""
        gait = self.gait_for(steps, active)
        if self._chain is None:
            return NO_CHAIN
        if gait not in self.kicks and any(isinstance(step, Kick) for step in steps):
            return NO_KICK
        if waiting > MAX_STEPS:
            return f"{waiting} steps would be waiting, and the limit is {MAX_STEPS}. Append the rest later"
        for place, step in enumerate(steps, 1):
            if isinstance(step, Kick):
                refusal = self.kicks[gait].refusal(step)
            elif gait in self.footsteps:
                refusal = self.footsteps[gait].refusal(step)
            else:
                return NO_CLOCK
            if refusal:
                return f"step {place}: {refusal}" if len(steps) > 1 else refusal
        return None
