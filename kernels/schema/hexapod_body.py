"""A hexapod's legs (the `[hexapod]` table of a robot file), and the settings of its gait."""

from typing import Annotated, Literal

from msgspec import Meta

from gaitd.kernels.schema.body import NonNegative, Section

Length = Annotated[float, Meta(gt=0, le=2)]  # anything more was typed in centimetres
Offset = Annotated[float, Meta(ge=-2, le=2)]
Lift = Annotated[float, Meta(ge=0, le=0.5)]
Shift = Annotated[float, Meta(ge=-0.25, le=0.25)]
Pattern = Literal["tripod", "ripple", "wave"]
Sensing = Literal["paper", "onboard", "tracked", "ranging", "all"]


class Leg(Section, frozen=True, kw_only=True):
    # Yaw, pitch and knee. At zero the thigh points sideways. Positive angles move the foot forward, up and out.
    joints: tuple[str, str, str]
    hip_m: tuple[Offset, Offset]  # the yaw axis, forward and left of the body's centre


class Hexapod(Section, frozen=True, kw_only=True):
    """Leg geometry. The feet step about where the rise pose puts them."""

    # Right front, left front, right middle, left middle, right rear, left rear.
    legs: tuple[Leg, Leg, Leg, Leg, Leg, Leg]
    coxa_m: Length  # yaw axis to pitch axis
    thigh_m: Length
    shin_m: tuple[Offset, Length]  # knee to the foot's centre, outwards and downwards
    damping_nm_s_rad: NonNegative = 0.0  # the part of the reported torque that never leaves the gearbox

    def __post_init__(self) -> None:
        if any((leg.hip_m[1] > 0) != (index % 2 == 1) for index, leg in enumerate(self.legs)):
            raise ValueError("legs must alternate right and left, starting at the right front")


class GaitSettings(Section, frozen=True, kw_only=True):
    pattern: Pattern = "tripod"
    step_height_m: Lift = 0.05
    step_length_m: Annotated[float, Meta(gt=0, le=0.5)] = 0.08  # the longest; beyond it the legs step faster
    swing_s: Annotated[float, Meta(ge=0.2, le=2)] = 1.0  # a foot's time in the air, before any speeding up
    shift_m: Shift = 0.0  # of the body over the feet, forward
    heading_gain: Annotated[float, Meta(ge=0, le=10)] = 3.0  # share of the stride per radian of error
    levelling_gain: Annotated[float, Meta(ge=0, le=5)] = 0.0  # per second
    speed_gain: Annotated[float, Meta(ge=0, le=1)] = 0.0  # share of a cycle's error in velocity that is made good
    # For a step that is made higher than `step_height_m`.
    rise_share: Annotated[float, Meta(ge=0, le=1)] = 0.0  # of the extra height, that comes from raising the body
    lift_m_s: Annotated[float, Meta(ge=0, le=10)] = 0.0  # the most height for a second of hurried swing; 0 is any


class AdaptationSettings(Section, frozen=True, kw_only=True):
    sensing: Sensing = "paper"
    action_repeat: Annotated[int, Meta(ge=1, le=50)] = 1  # ticks for which each action is held
    step_height_range_m: tuple[Lift, Lift] = (0.03, 0.12)
    shift_range_m: tuple[Shift, Shift] = (-0.1, 0.1)
    mask_unreachable: bool = True  # drop an increment that would take a foot out of reach
    height_first: bool = False  # the shift then gives way to a higher step, and not the other way round
    min_speed_m_s: Annotated[float, Meta(ge=0, le=1)] = 0.0  # forward; a slower walk is left to the gait's settings
    # The robot that the network was trained on. Its inputs and its increments are in proportion.
    size: Annotated[float, Meta(ge=0.2, le=1)] = 1.0
    mass_kg: Annotated[float, Meta(gt=0, le=1000)] = 8.0

    def __post_init__(self) -> None:
        for key in ("step_height_range_m", "shift_range_m"):
            low, high = getattr(self, key)
            if low > high:
                raise ValueError(f"{key} must be [lowest, highest]")

    @property
    def senses_range(self) -> bool:
        return self.sensing in ("ranging", "all")
