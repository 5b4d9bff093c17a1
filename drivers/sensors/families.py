"""The records of the IMU families, of foot switches and of the lidar."""

import math
from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from gaitd.drivers.config import NOT_SENT, Baud, Imu, ImuSteps, Port, Sensor
from gaitd.kernels.schema.body import Angle
from gaitd.kernels.schema.chain import MAX_FEET, SWITCHES
from gaitd.kernels.schema.channels import Channel
from gaitd.kernels.schema.range_sensor import SCAN, SCAN_CHANNEL

Address = Annotated[int, Meta(ge=0x08, le=0x77)]
Line = Annotated[int, Meta(ge=0, le=1023)]
GPIO_CHIP = "/dev/gpiochip0"
QUATERNION_STEP_RAD = 4 / 16384  # a step in each of its four parts


class SerialImu(Imu, frozen=True, kw_only=True):
    port: Port
    baud: Baud = 921_600
    rate_hz: Annotated[float, Meta(ge=50, le=1000)] = 200.0  # as set in the device
    orientation: Literal["device", "fused"] = "device"  # "fused" works it out from the gyro and accelerometer

    def resolution(self) -> ImuSteps:
        return ImuSteps() if self.orientation == "device" else ImuSteps(attitude_rad=NOT_SENT)


class HiPnuc(SerialImu, frozen=True, kw_only=True, tag="hipnuc"):
    driver_class = "gaitd.drivers.sensors.imu:HiPnucImu"
    emulator_class = "gaitd.sim_bridge.emulators.imu:HiPnucEmulator"


class WitMotion(SerialImu, frozen=True, kw_only=True, tag="witmotion"):
    driver_class = "gaitd.drivers.sensors.imu:WitMotionImu"
    emulator_class = "gaitd.sim_bridge.emulators.imu:WitMotionEmulator"

    baud: Baud = 230_400


class ChipImu(Imu, frozen=True, kw_only=True):
    """A bare chip that fuses its own orientation."""

    driver_class = "gaitd.drivers.sensors.read_apart:ImuReadApart"
    source_class: ClassVar[str]  # "module:Class" of the Source that reads it
    baud: ClassVar[int]  # of its UART, which is fixed

    port: Port
    link: Literal["i2c", "uart"] = "i2c"
    emulated: bool = False  # set by `gaitd emulate`, whose I2C buses and GPIO chips are sockets


class Bno055(ChipImu, frozen=True, kw_only=True, tag="bno055"):
    source_class = "gaitd.drivers.sensors.bno055:Bno055Source"
    emulator_class = "gaitd.sim_bridge.emulators.bno055:emulate"
    baud = 115_200

    address: Address = 0x28

    def resolution(self) -> ImuSteps:
        return ImuSteps(math.radians(1 / 16) * math.sqrt(3), QUATERNION_STEP_RAD)


class Bno08x(ChipImu, frozen=True, kw_only=True, tag="bno08x"):
    source_class = "gaitd.drivers.sensors.bno08x:Bno08xSource"
    emulator_class = "gaitd.sim_bridge.emulators.bno08x:emulate"
    baud = 3_000_000

    address: Address = 0x4A
    interrupt_line: Line | None = None  # where its INT pin is wired. Without it, I2C is polled
    interrupt_chip: Port = GPIO_CHIP

    def resolution(self) -> ImuSteps:
        return ImuSteps(math.sqrt(3) / 512, QUATERNION_STEP_RAD)


class FootSwitches(Sensor, frozen=True, kw_only=True, tag="gpio_switches"):
    driver_class = "gaitd.drivers.sensors.read_apart:SwitchesReadApart"
    emulator_class = "gaitd.sim_bridge.emulators.switches:SwitchesEmulator"
    simulation_function = "gaitd.sim_bridge.emulators.switches:simulate"
    source_class: ClassVar[str] = "gaitd.drivers.sensors.switches:SwitchesSource"

    chip: Port = GPIO_CHIP
    lines: Annotated[tuple[Line, ...], Meta(min_length=1, max_length=MAX_FEET)]  # in the order of the chain's feet
    pressed: Literal["low", "high"] = "low"  # each line is pulled the other way
    debounce_s: Annotated[float, Meta(ge=0, le=0.05)] = 0.01
    emulated: bool = False

    def __post_init__(self) -> None:
        if len(set(self.lines)) < len(self.lines):
            raise ValueError("lines has one line twice, and each foot needs its own")

    def channels(self) -> dict[str, Channel]:
        return {SWITCHES: Channel(width=len(self.lines), range=(0, 1), max_age_s=0.1)}

    def channel_step(self, channel: str) -> float:
        return 0.5  # a value is rounded to 0 or 1


class Ld19(Sensor, frozen=True, kw_only=True, tag="ld19"):
    driver_class = "gaitd.drivers.sensors.lidar:Ld19Lidar"
    emulator_class = "gaitd.sim_bridge.emulators.lidar:Ld19Emulator"

    port: Port
    baud: Baud = 230_400
    ahead_rad: Angle = 0.0  # the middle of the fan, clockwise from the arrow on its top

    def channels(self) -> dict[str, Channel]:
        return {SCAN: SCAN_CHANNEL}

    def channel_step(self, channel: str) -> float:
        return 0.001
