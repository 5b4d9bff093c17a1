"""What a walk is paid for, and what it must put up with."""

from collections.abc import Mapping
from dataclasses import dataclass

from gaitd.sim_bridge.batch.randomisation import Randomisation
from gaitd.sim_bridge.tasks import rewards


@dataclass(frozen=True, kw_only=True)
class Recipe:
    task: Mapping[rewards.Term, float]  # weights, per second
    polish: Mapping[rewards.Term, float]  # these count in full only once the robot walks, or it would keep still
    fall: float  # these two are costs, in seconds of being alive
    limbs_touching: float  # for each period
    finish: Mapping[rewards.Term, float]  # more polish as a run settles. Before that, it would only punish exploring
    place_shares: tuple[float, ...]  # of episodes, for each `Place`
    randomisation: Randomisation
    torso_shift: float  # of the leg's length
    # In usual speeds, at their highest levels.
    extra_speed: float
    walking_push: float
    standing_pushes: tuple[float, float]  # for a robot that is then told to step in place, and for the network alone
    # Of pushes while standing. With a faint clock for a moment, a network finds the steps that it must take with none.
    stepping_share: float
    hinted_share: float


WALK = Recipe(
    task={
        rewards.alive: 13.0,
        rewards.mean_error: -8.0,
        rewards.velocity_error: -1.0,
        rewards.rhythm: 1.0,
        rewards.swing_load: -4.0,
        rewards.foot_height: -3.5,
        rewards.tilt: -15.0,
        rewards.crouch: -60.0,
        rewards.locked_knees: -10.0,
        rewards.foot_tilt: -1.5,
        rewards.foot_yaw: -1.0,
        rewards.feet_close: -150.0,
        rewards.feet_wide: -3.0,
        rewards.frequency: -0.3,
        rewards.slouch: -1.0,
        rewards.dangling: -5.0,
    },
    polish={
        rewards.precision: 1.0,
        rewards.lagging: -6.0,
        rewards.rocking: -0.15,
        rewards.bounce: -0.5,
        rewards.slip: -1.0,
        rewards.landing_speed: -8.0,
        rewards.landing_load: -4.0,
        rewards.torque: -0.12,
        rewards.power: -2.0,
        rewards.past_limits: -5.0,
        rewards.near_limiter: -16.0,
        rewards.action_rate: -1.0,
        rewards.action_jerk: -4.5,
        rewards.fidget: -0.4,
    },
    finish={
        rewards.alive: 2.0,
        rewards.precision: 0.7,
        rewards.foot_height: -2.0,
        rewards.landing_speed: -3.0,
        rewards.landing_load: -2.0,
        rewards.power: -2.0,
        rewards.action_jerk: -15.0,
    },
    fall=0.5,
    limbs_touching=0.12,
    place_shares=(0.4, 0.15, 0.33, 0.12, 0.0),
    randomisation=Randomisation(
        delay_s=(0, 0.02),
        friction=(0.5, 1.4),
        link_mass=(0.9, 1.1),
        torso_mass=(0.85, 1.15),
        torso_inertia=(0.4, 1.2),  # in a quick shake, real arms stay behind. Networks that count on them oscillate
        kp=(0.9, 1.1),
        kd=(0.75, 1.0),  # a network that has learned with little damping does not oscillate on a robot with more
        armature=(0.8, 1.2),
        extra_armature_per_kp=(-0.7e-4, 1.5e-4),
        extra_damping_per_kd=(-0.05, 0.15),
        dry_friction_per_max_torque=(-0.01, 0.015),
        noise=(0, 3),
        joint_zero_error_rad=0.01,
        imu_mount_error_rad=0.015,
    ),
    torso_shift=0.03,
    extra_speed=1.0,
    walking_push=1.5,
    standing_pushes=(1.7, 1.2),
    stepping_share=0.25,
    hinted_share=0.2,
)
