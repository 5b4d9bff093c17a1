"""The latest values that clients have written to channels, which go into the state beside the driver's readings."""

from collections.abc import Collection, Mapping

from gaitd.kernels.control.state import RobotState
from gaitd.kernels.schema.channels import OF_BODY, Channel, Values
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import match_name

Writes = dict[str, tuple[tuple[float, ...], float]]  # by channel: its values, and the time at which they came


def checked(
    values: Values, channels: Mapping[str, Channel], measured: Collection[str], driven: Collection[str]
) -> Values:
    """The same values under their channels' own spellings. `driven` are the joints of the gait."""
    spelt = {match_name(name, dict.fromkeys([*channels, *driven]), "channel", "set"): values[name] for name in values}
    for name, numbers in spelt.items():
        if name in driven:
            raise InputError(f"the policy drives {name}. Only the joints that it leaves free can be set")
        if name in measured:
            fix = f'. To stream it, add `streamed = ["{name}"]` to the robot file' if name in OF_BODY else ""
            raise InputError(f"the driver supplies the {name}{fix}")
        if refusal := channels[name].refusal(name, numbers):
            raise InputError(refusal)
    return spelt


def fill_channels(state: RobotState, writes: Writes, time_s: float) -> None:
    for name, (values, written_s) in writes.items():
        # A swap can take a channel away, or change its width, while a client still writes to it.
        if (channel := state.channels.get(name)) is not None and len(channel) == len(values) + 1:
            channel[:] = (*values, max(time_s - written_s, 0))
