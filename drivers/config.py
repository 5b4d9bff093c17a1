"""The `[buses.NAME]` and `[imu]` tables of a robot file."""

from gaitd.kernels.body import Section


class BusConfig(Section, frozen=True, kw_only=True):
    driver: str


class ImuConfig(Section, frozen=True, kw_only=True):
    driver: str
