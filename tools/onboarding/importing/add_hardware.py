"""Give a robot file that runs only in simulation the devices, ids and ratings of one of the examples."""

import tomllib
from pathlib import Path
from typing import Any

import tomlkit
from msgspec.structs import replace

from gaitd.drivers.assembly import build_driver
from gaitd.kernels.schema.body import Joint
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import read_text
from gaitd.onboarding.importing.chain_text import save_chain
from gaitd.onboarding.toml_editing import as_typed, child, put
from gaitd.policies.manifest_text import plain
from gaitd.runtime.atomic import write_atomically
from gaitd.runtime.fitted_chain import with_fitted_chain
from gaitd.runtime.robot import parse_robot
from gaitd.sim_bridge.chains import with_chain

WIRING = ("control", "bus", "id", "motor", "sign", "offset_rad", "gear_ratio")
RATINGS = ("max_torque_nm", "max_speed_rad_s")
DEVICE_TABLES = ("buses", "imu", "sensors")
PERIOD_S = 0.02
UNWIRED = "It has no buses, so it runs in simulation until you add them."


def add_wiring(path: Path, example: Path, keep: tuple[str, ...] = ()) -> list[str]:
    """Returns what was changed, in words. A file that is refused is left as it was. `keep` names ratings to leave."""
    text = read_text(path)
    robot = with_chain(parse_robot(text, path))
    if robot.devices:
        raise InputError(
            f"{path}: it has [{next(iter(robot.devices))}] already, and may be calibrated. Edit it by hand."
        )
    example_text = read_text(example)
    wired, stated = parse_robot(example_text, example), tomllib.loads(example_text)
    own_names = {name.casefold(): name for name in robot.joints}
    if strangers := sorted(own_names.keys() - map(str.casefold, wired.joints)):
        raise InputError(
            f"{example.stem} has no joint {own_names[strangers[0]]}, so it is not this robot. "
            f"Choose another example, or rename the joints as `gaitd init {example.stem}` has them."
        )
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    tables, changed = child(document, "joints", tomlkit.table), dict[str, list[str]]()
    for name, theirs in wired.joints.items():
        own = robot.joints.get(name := own_names.get(name.casefold(), name))
        if own is None:
            values = plain(theirs) | ({"in_model": False} if robot.model else {})
            changed.setdefault("added", []).append(name)
        else:  # what an example changes in its base, such as a gain that its motors cannot take, is wiring too
            adapted = {*stated.get("joint_defaults", ()), *stated.get("joints", {}).get(name, ())}
            values = _changes(own, theirs, {*WIRING, *RATINGS, *(adapted if "base" in stated else ())} - set(keep))
        for key, value in values.items():
            put(child(tables, name, tomlkit.inline_table), key, value)
            changed.setdefault(key if own else "", []).append(name)
    for key, value in stated.get("safety", {}).items():
        if as_typed(safety := child(document, "safety", tomlkit.table), key) not in safety:
            safety[key] = value
    edited = tomlkit.dumps(document).replace(f" {UNWIRED}", "").rstrip() + _devices(example, example_text)
    wired = parse_robot(edited, path)
    build_driver(wired, PERIOD_S)  # which checks the ids
    chain = with_fitted_chain(replace(wired, chain=robot.chain)).chain
    try:
        write_atomically(path.resolve(), (edited.replace("\n", "\r\n") if "\r\n" in text else edited).encode())
        if chain and chain != wired.chain:  # the robot's computer has no MuJoCo to derive it with
            save_chain(path, chain)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Make it and its folder writable.") from None
    return _describe(example.stem, changed)


def _changes(own: Joint, theirs: Joint, keys: set[str]) -> dict[str, Any]:
    """A range is never widened, since the policy has not been beyond its own."""
    values = {key: getattr(theirs, key) for key in Joint.__struct_fields__ if key in keys}
    values["range_rad"] = max(own.range_rad[0], theirs.range_rad[0]), min(own.range_rad[1], theirs.range_rad[1])
    return {key: plain(value) for key, value in values.items() if value not in (None, getattr(own, key))}


def _devices(example: Path, text: str) -> str:
    """The example's tables, with their comments."""
    document = tomlkit.parse(text)
    tables = "\n\n".join(tomlkit.dumps({key: document[key]}).strip() for key in DEVICE_TABLES if key in document)
    return f"\n\n# From {example.stem}, like the joints' ids. Its ratings have replaced any estimates.\n{tables}\n"


def _describe(example: str, changed: dict[str, list[str]]) -> list[str]:
    notes = [f"the devices and ids are those of {example}"]
    for key, names in changed.items():
        if key == "added":
            notes.append(f"{len(names)} motors that the file lacked are held at rise_rad: {', '.join(names)}")
        elif key and key not in WIRING:
            which = ", ".join(names) if len(names) <= 4 else f"{len(names)} joints"
            notes.append(f"{key} now comes from {example}, for {which}")
    return notes
