"""Read one message from a client."""

import math

import msgspec

from gaitd.runtime.protocol.wire import VERSION, Call


class _Heading(msgspec.Struct):
    """Read leniently, so that neither a version nor a stray key keeps an emergency stop out."""

    op: str = ""
    version: msgspec.Raw = msgspec.Raw(b"\xc0")


_decode_heading = msgspec.msgpack.Decoder(_Heading).decode
_decode_call = msgspec.msgpack.Decoder(Call).decode


def read_call(data: bytes) -> Call:
    """Raises ValueError with the reason to give the client."""
    try:
        heading = _decode_heading(data)
        if heading.op == "estop":
            return Call(VERSION, "estop")
        if msgspec.msgpack.decode(heading.version) != VERSION:
            raise ValueError(f"this daemon speaks version {VERSION}. Send that as `version`")
        call = _decode_call(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, TypeError) as error:
        raise ValueError(f"malformed request: {str(error)[:200]}") from None
    pose = (*(call.position_world_m or ()), call.heading_world_rad or 0.0, *(call.velocity_body_m_s or ()))
    if call.op == "pose" and not (call.position_world_m or call.velocity_body_m_s):
        raise ValueError("pose needs position_world_m, velocity_body_m_s or both")
    if (call.position_world_m is None) != (call.heading_world_rad is None):
        raise ValueError("position_world_m and heading_world_rad go together")
    if not all(map(math.isfinite, pose)):
        raise ValueError("a pose must hold finite numbers")
    if call.op == "walk" and call.velocity is None:
        raise ValueError("walk needs velocity")
    if call.op == "steps" and call.steps is None:
        raise ValueError("steps needs steps: a list, which may be empty")
    if call.op == "do" and not call.name:
        raise ValueError("do needs name")
    if call.op == "set" and not call.channels:
        raise ValueError("set needs channels")
    if call.op == "swap" and not call.policy:
        raise ValueError("swap needs policy")
    return call
