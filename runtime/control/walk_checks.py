"""What a walk request may ask of a policy. Each check returns why it may not, or None."""

from gaitd.kernels.schema.channels import Values
from gaitd.policies.policy import Policy
from gaitd.runtime.protocol.messages import Vector

IN_PLACE_SHARE = 0.1  # of the policy's usual range: a walk this slow counts as walking in place


def check_velocity(policy: Policy, velocity: Vector) -> str | None:
    names = ("forward speed", "sideways speed", "yaw rate")
    for name, value, (low, high) in zip(names, velocity, policy.velocity_ranges, strict=True):
        if not low <= value <= high and value != 0:
            return f"{name} {value:g} is outside the policy's range of {low:g} to {high:g}"
    return None


def check_channels(policy: Policy, channels: Values) -> str | None:
    for name, values in channels.items():
        if name not in policy.channels:
            return f"the policy has no {name} inputs. Leave out the {name}"
        if refusal := policy.channels[name].refusal(name, values):
            return refusal
    return None


def is_in_place(policy: Policy, velocity: Vector) -> bool:
    ranges = zip(velocity, policy.usual_ranges, strict=True)
    return all(abs(value) <= IN_PLACE_SHARE * max(-low, high) for value, (low, high) in ranges)
