"""Unitree's topics on Cyclone DDS, for either side of them."""

import functools
from typing import Any

from cyclonedds.core import Policy, Qos
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import types
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from gaitd.drivers.vendors.dds import message_type
from gaitd.drivers.vendors.unitree_messages import COMMANDS, HG_BATTERY, HG_IMU, STATES
from gaitd.drivers.vendors.unitree_models import Package

# The maker's Cyclone 0.10 dies of SIGSEGV on discovering a type with a later version's uint8. Its own uint8 is what
# later versions call byte.
BYTE = getattr(types, "byte", types.uint8)
NUMBERS = {
    "u1": BYTE,
    "u2": types.uint16,
    "i2": types.int16,
    "u4": types.uint32,
    "i4": types.int32,
    "f4": types.float32,
}

STATE, COMMAND, BATTERY, TORSO_IMU = "rt/lowstate", "rt/lowcmd", "rt/lf/bmsstate", "rt/secondary_imu"
REQUEST, RESPONSE = "rt/api/motion_switcher/request", "rt/api/motion_switcher/response"

CONFIG = """<CycloneDDS><Domain id="any">
  <General><Interfaces><NetworkInterface name="{interface}"/></Interfaces>{general}</General>
  <Discovery>{discovery}</Discovery>
  <Internal><MultipleReceiveThreads>true</MultipleReceiveThreads></Internal>
  <Tracing><Verbosity>severe</Verbosity><OutputFile>stderr</OutputFile></Tracing>
</Domain></CycloneDDS>"""
ON_LOOPBACK = {  # which has no multicast
    "general": "<AllowMulticast>false</AllowMulticast>",
    "discovery": '<ParticipantIndex>auto</ParticipantIndex><Peers><Peer Address="127.0.0.1"/></Peers>',
}


def _api(name: str, **fields: Any) -> Any:
    return message_type("unitree_api", name, fields)


Identity = _api("RequestIdentity", id=types.int64, api_id=types.int64)
Lease = _api("RequestLease", id=types.int64)
RequestPolicy = _api("RequestPolicy", priority=types.int32, noreply=bool)
RequestHeader = _api("RequestHeader", identity=Identity, lease=Lease, policy=RequestPolicy)
Request = _api("Request", header=RequestHeader, parameter=str, binary=types.sequence[BYTE])
Status = _api("ResponseStatus", code=types.int32)
ResponseHeader = _api("ResponseHeader", identity=Identity, status=Status)
Response = _api("Response", header=ResponseHeader, data=str, binary=types.sequence[BYTE])


def request(number: int, api: int, parameter: str = "{}") -> Any:
    return Request(RequestHeader(Identity(number, api), Lease(0), RequestPolicy(0, False)), parameter, [])


def response(number: int, api: int, code: int, data: str) -> Any:
    return Response(ResponseHeader(Identity(number, api), Status(code)), data, [])


@functools.cache
def _declare(package: Package, layout: Any) -> Any:
    if layout.shape:
        return types.array[_declare(package, layout.base), layout.shape[0]]
    if not layout.names:
        return NUMBERS[layout.str[1:]]
    fields = {name: _declare(package, layout[name]) for name in layout.names}
    return message_type(package, layout.metadata["name"], fields)


def _left_encoded(kind: Any) -> Any:
    """Its samples stay as their bytes, in `cdr`. Its fields then serve only to declare it."""

    def wrap(cdr: bytes) -> Any:
        sample = object.__new__(kind)
        sample.cdr = cdr
        return sample

    kind.serialize, kind.deserialize = lambda sample, **_: sample.cdr, staticmethod(wrap)
    return kind


class Participant:
    """Reliable writers and best-effort readers, as in the maker's SDK: they match a peer of either kind."""

    def __init__(self, package: Package, interface: str, domain: int) -> None:
        settings = ON_LOOPBACK if interface == "lo" else dict.fromkeys(ON_LOOPBACK, "")
        self._domain = Domain(domain, CONFIG.format(interface=interface, **settings))
        self.participant = DomainParticipant(domain)
        layouts = {STATE: STATES[package], COMMAND: COMMANDS[package]}
        layouts |= {BATTERY: HG_BATTERY, TORSO_IMU: HG_IMU} if package == "unitree_hg" else {}
        kinds = {name: _left_encoded(_declare(package, layout)) for name, layout in layouts.items()}
        kinds |= {REQUEST: Request, RESPONSE: Response}
        self.topics = {name: Topic(self.participant, name, kind) for name, kind in kinds.items()}

    def reader(self, topic: str, depth: int = 1) -> Any:
        """It does not hear this participant's own writers."""
        qos = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(depth), Policy.IgnoreLocal.Participant)
        return DataReader(self.participant, self.topics[topic], qos)

    def writer(self, topic: str) -> Any:
        """It never blocks, and never sends again what a newer sample has replaced."""
        qos = Qos(Policy.Reliability.Reliable(0), Policy.History.KeepLast(1))
        return DataWriter(self.participant, self.topics[topic], qos)

    def close(self) -> None:
        self._domain.__del__()  # Cyclone's only way to delete a domain, with all that is in it


def take(reader: Any, count: int = 1) -> list[Any]:
    """Oldest first, without the notices that a writer has left."""
    return [sample for sample in reader.take(count) if sample.sample_info.valid_data]


def write_bytes(writer: Any, cdr: bytes) -> None:
    writer.write(writer.data_type.deserialize(cdr))
