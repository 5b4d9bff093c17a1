"""The records of the robots that are reached through their makers' software."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from gaitd.drivers.config import NOT_SENT, TWELVE_BIT_TURN_RAD, Bus, MotorSteps, Port, Timeout
from gaitd.drivers.vendors.unitree_models import CALF_SLOTS, MODELS, ModelName
from gaitd.kernels.schema import remote
from gaitd.kernels.schema.body import FLAT_CELL_V, Joint, Positive
from gaitd.kernels.schema.chain import ORIGIN, SWITCHES, Chain, ImuPlace, Link
from gaitd.kernels.schema.channels import Channel

DdsDomain = Annotated[int, Meta(ge=0, le=232)]
BATTERY, FOOT_FORCE, TORSO_GRAVITY, TORSO_GYRO = "battery", "foot_force", "torso_gravity", "torso_gyro"


class BridgedBus(Bus, frozen=True, kw_only=True):
    """Its maker's software runs in a bridge process."""

    reports_errors = False

    timeout_s: Timeout = 0.1


class Booster(BridgedBus, frozen=True, kw_only=True, tag="booster"):
    driver_class = "gaitd.drivers.vendors.booster:BoosterRobot"
    emulator_class = "gaitd.sim_bridge.emulators.booster:BoosterEmulator"
    takeover_s = 0.5  # the blend from the pose held during the mode change, to the targets that have moved on meanwhile
    zeroed_by_maker = True
    limp_in_dry_run = False

    address: str = "127.0.0.1"  # this computer's own, on the robot's network
    domain: DdsDomain = 0
    emulated: bool = False  # set by `gaitd emulate`: refuse to run where a real robot could be reached


class Unitree(BridgedBus, frozen=True, kw_only=True, tag="unitree"):
    driver_class = "gaitd.drivers.vendors.unitree:UnitreeRobot"
    emulator_class = "gaitd.sim_bridge.emulators.unitree:UnitreeEmulator"
    simulation_function = "gaitd.sim_bridge.emulators.unitree_sensors:simulate"
    optional_channels = (remote.BUTTONS, remote.STICKS, BATTERY, FOOT_FORCE, TORSO_GRAVITY, TORSO_GYRO)
    reports_errors = True
    zeroed_by_maker = True
    limp_in_dry_run = False

    model: ModelName
    interface: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.-]{1,15}\Z")]  # this computer's, cabled to the robot
    domain: DdsDomain = 0
    contact_force: Annotated[int, Meta(ge=1, le=4095)] | None = None  # the count from which a foot is on the ground
    emulated: bool = False  # as a Booster's

    def __post_init__(self) -> None:
        if self.contact_force and not MODELS[self.model].has_foot_force:
            raise ValueError(f"the {self.model.upper()} has no foot sensors, so remove contact_force")

    def channels(self) -> dict[str, Channel]:
        channels = remote.CHANNELS | {BATTERY: Channel(range=(0, 100), max_age_s=2.0)}  # in percent
        if MODELS[self.model].has_foot_force:
            channels[FOOT_FORCE] = Channel(width=4, range=(0, 4095), max_age_s=0.1)  # in the sensors' raw counts
        if MODELS[self.model].has_second_imu:
            channels[TORSO_GRAVITY] = Channel(width=3, range=(-1.01, 1.01), max_age_s=0.1)  # a unit vector, rounded
            channels[TORSO_GYRO] = Channel(width=3, range=(-35, 35), max_age_s=0.1)  # in rad/s
        if self.contact_force:
            channels[SWITCHES] = Channel(width=4, range=(0, 1), max_age_s=0.1)
        return channels

    def least_voltage_v(self, joint: Joint) -> float:
        return round(MODELS[self.model].cells * FLAT_CELL_V, 1)

    @property
    def needs_chain(self) -> bool:
        return MODELS[self.model].imu_slot is not None

    def fit_chain(self, chain: Chain, joints: Mapping[str, Joint], own_imu: bool) -> Chain:
        """Published models often leave out the IMU, or the waist that it turns with."""
        model, names = MODELS[self.model], {joint.id: name for name, joint in joints.items()}
        if self.contact_force:
            order = {names.get(slot): index for index, slot in enumerate(CALF_SLOTS)}
            chain = replace(chain, feet=tuple(sorted(chain.feet, key=lambda foot: order.get(foot.link, 0))))
        if not own_imu:
            return chain
        waist = None if model.imu_slot is None else names.get(model.imu_slot)
        if waist and waist not in (link.name for link in chain.links):
            chain = replace(chain, links=(*chain.links, Link(name=waist, anchor_m=ORIGIN, axis=(0, 0, 1))))
        return replace(chain, imu=ImuPlace(link=waist, position_m=model.imu_m))

    def channel_step(self, channel: str) -> float:
        return 1e-6 if channel in (remote.STICKS, TORSO_GRAVITY, TORSO_GYRO) else 1.0


class Lola(BridgedBus, frozen=True, kw_only=True, tag="lola"):
    driver_class = "gaitd.drivers.vendors.lola:LolaRobot"
    emulator_class = "gaitd.sim_bridge.emulators.lola:LolaEmulator"
    answers_singly = False
    zeroed_by_maker = True

    port: Port = "/tmp/robocup"
    full_stiffness_kp: Positive = 25.0  # LoLA takes no gains: a joint's stiffness is its kp over this

    def resolution(self, name: str, joint: Joint) -> MotorSteps:
        return MotorSteps(kd=NOT_SENT, measured_rad=TWELVE_BIT_TURN_RAD, measured_rad_s=NOT_SENT)


class Hebi(BridgedBus, frozen=True, kw_only=True, tag="hebi"):
    driver_class = "gaitd.drivers.vendors.hebi:HebiRobot"
    emulator_class = "gaitd.sim_bridge.emulators.hebi:HebiEmulator"

    family: Annotated[str, Meta(pattern=r"^[^\x00*?]{1,64}$")]
    interfaces: tuple[str, ...] = ()  # this computer's addresses to search from; by default, all
    emulator: Port | None = None  # set by `gaitd emulate`: its socket, used in place of the network

    def resolution(self, name: str, joint: Joint) -> MotorSteps:
        return MotorSteps(kp=NOT_SENT, kd=NOT_SENT)

    def least_voltage_v(self, joint: Joint) -> float:
        return round(6 * FLAT_CELL_V, 1)  # they take 24 to 48 V, so a pack has six cells or more
