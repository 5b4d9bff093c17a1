"""The gait, the courses and the score are set for the shipped hexapod. A smaller one gets them in proportion."""

from msgspec import structs

from gaitd.kernels.control.state import Intent, JointCommand, RobotState
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.hexapod_body import AdaptationSettings, GaitSettings
from gaitd.kernels.schema.range_sensor import RangeSensor
from gaitd.policies.hexapod.hexapod_policy import build_cpg
from gaitd.policies.policy import Ports
from gaitd.runtime.robot import Robot

HIGHEST_STEP_M = 0.11  # for the tallest planks
ADAPTED_GAIT = GaitSettings(speed_gain=0.8, rise_share=0.6, lift_m_s=0.12)
MAST_M = (0.14, 0.0, 0.22)  # 40 cm above the ground, from where the beams meet it 83 cm ahead of the body's centre
LOOKING_DOWN_RAD = (0.0, 0.5236, 0.0)
SIZES = [percent / 100 for percent in range(100, 20, -5)]


def size_of(robot: Robot) -> float:
    """The largest share of the full size, up to 1, at which the feet can be lifted over every plank."""
    ports = Ports(RobotState(len(robot.joints)), Intent(), JointCommand(len(robot.joints)))
    for size in SIZES:
        _, cpg = build_cpg(robot.anatomy, scaled_settings(AdaptationSettings(), size)[0], ports)
        if cpg.highest_steps_m(0.0)[0] >= size * HIGHEST_STEP_M:
            return size
    raise InputError(
        f"{robot.name}: from the rise pose, no step can be {100 * SIZES[-1] * HIGHEST_STEP_M:.1f} cm high. "
        "Check the lengths in [hexapod], and give rise_rad a stance well inside each joint's range_rad."
    )


def sensor_of(robot: Robot, size: float) -> RangeSensor:
    """The robot's own, or else one on a mast."""
    x_m, y_m, z_m = (round(size * length_m, 4) for length_m in MAST_M)
    return robot.range or RangeSensor(position_m=(x_m, y_m, z_m), mount_rpy_rad=LOOKING_DOWN_RAD)


def scaled_settings(
    adaptation: AdaptationSettings, size: float, robot: Robot | None = None
) -> tuple[GaitSettings, AdaptationSettings]:
    """The gait is the plain one unless its network senses range, since only then does a batch have odometry."""

    def scaled(*lengths_m: float) -> tuple[float, ...]:
        return tuple(round(size * length_m, 4) for length_m in lengths_m)

    gait = ADAPTED_GAIT if adaptation.senses_range else GaitSettings()
    height_m, length_m, lift_m_s = scaled(gait.step_height_m, gait.step_length_m, gait.lift_m_s)
    gait = structs.replace(gait, step_height_m=height_m, step_length_m=length_m, lift_m_s=lift_m_s)
    ranges = {key: scaled(*getattr(adaptation, key)) for key in ("step_height_range_m", "shift_range_m")}
    mass_kg = round(robot.chain.mass_kg, 2) if robot and robot.chain else adaptation.mass_kg * size**3
    slowest_m_s = scaled(adaptation.min_speed_m_s)[0]
    return gait, structs.replace(adaptation, min_speed_m_s=slowest_m_s, size=size, mass_kg=mass_kg, **ranges)
