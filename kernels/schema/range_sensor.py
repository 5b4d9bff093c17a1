"""The `[range]` table of a robot file: a flat fan of beams, whose distances are the channel `range`."""

import math
from typing import Annotated

from msgspec import Meta

from gaitd.kernels.schema.body import Angle, Section
from gaitd.kernels.schema.channels import Channel

SCAN = "range"
BEAM_STEP_RAD = math.radians(2.5)
BEAM_ANGLES_RAD = tuple(BEAM_STEP_RAD * beam for beam in range(-24, 25))  # about the sensor's z, from its x
SCAN_CHANNEL = Channel(width=len(BEAM_ANGLES_RAD), range=(0, 100), default=0.0, max_age_s=0.3)  # 0 is no reading

Offset = Annotated[float, Meta(ge=-2, le=2)]  # anything more was typed in centimetres


class RangeSensor(Section, frozen=True, kw_only=True):
    position_m: tuple[Offset, Offset, Offset]  # from the body's origin: forward, left and up
    mount_rpy_rad: tuple[Angle, Angle, Angle]  # as an IMU's. A positive pitch looks down
    max_step_m: Annotated[float, Meta(gt=0, le=1)] | None = None  # up or down; without it, the gait's highest step
    simulated: bool = True  # false leaves the channel to a client in simulation too
