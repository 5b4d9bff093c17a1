"""How the robots of a batch differ from their model, and from each other."""

from dataclasses import dataclass, replace

Range = tuple[float, float]
LEFT_TO_GUESS = 0.5  # of the width of each range, once the robot has been measured


@dataclass(frozen=True, kw_only=True)
class Randomisation:
    """Each robot draws evenly from each range. The defaults give the model itself, with perfect sensors."""

    delay_s: Range = (0, 0)  # of commands
    friction: Range | None = None  # of every surface. None keeps the model's
    torso_shift_m: float = 0.0  # of its centre of mass, either way on each axis
    # These multiply the figure in the model or the robot file.
    link_mass: Range = (1, 1)
    torso_mass: Range = (1, 1)
    torso_inertia: Range = (1, 1)
    kp: Range = (1, 1)
    kd: Range = (1, 1)
    armature: Range = (1, 1)
    # These are added to each joint. Draws below zero count as zero, so some robots are as ideal as a maker's model.
    extra_armature_per_kp: Range = (0, 0)
    extra_damping_per_kd: Range = (0, 0)
    dry_friction_per_max_torque: Range = (0, 0)
    imu_lag_s: float = 0.0  # the most by which it trails the encoders, up to a period
    # Sensors. The last two are the most, either way.
    noise: Range = (0, 0)  # 1 is typical of real ones
    joint_zero_error_rad: float = 0.0
    imu_mount_error_rad: float = 0.0
    centred: bool = False  # then draws below zero count too, down to half of the model's figure

    def around(self, delay_s: float) -> "Randomisation":
        """For a model that was fitted to a robot with this delay. What the fit has measured varies about that."""

        def about(centre: float, bounds: Range) -> Range:
            half = LEFT_TO_GUESS * (bounds[1] - bounds[0]) / 2
            return centre - half, centre + half

        earliest_s, latest_s = about(delay_s, self.delay_s)
        return replace(
            self,
            delay_s=(max(earliest_s, 0), latest_s),
            kd=about(1, self.kd),
            extra_armature_per_kp=about(0, self.extra_armature_per_kp),
            extra_damping_per_kd=about(0, self.extra_damping_per_kd),
            dry_friction_per_max_torque=about(0, self.dry_friction_per_max_torque),
            centred=True,
        )
