"""Write an import's robot file and its copy of the model, and try the two as they will be written."""

import tempfile
from pathlib import Path
from typing import Any

from gaitd.drivers.device import Finding
from gaitd.kernels.schema.files import is_path
from gaitd.onboarding.importing.add_hardware import UNWIRED
from gaitd.onboarding.importing.chain_text import estimator_tables
from gaitd.onboarding.importing.lying_down import FILE, lie_down_for
from gaitd.onboarding.importing.model_facts import ModelFacts, model_files, robot_name
from gaitd.onboarding.importing.robot_file import derive_robot
from gaitd.onboarding.policy_check import check_in_simulation
from gaitd.policies.importers.job import Job
from gaitd.policies.importers.sources import POLICY, ROBOT, Translation
from gaitd.policies.manifest_text import document, plain, to_toml
from gaitd.runtime.protocol.messages import LIE_DOWN
from gaitd.runtime.robot import FORMAT_VERSION, Robot
from gaitd.runtime.setup import Setup, load_setup

TITLE = f"Worked out from the model. {UNWIRED}"


def robot_table(robot: Robot) -> dict[str, Any]:
    """For `document`. Every joint of a derived robot has impedance control."""
    table: dict[str, Any] = plain(robot) | {"joint_defaults": {"control": "impedance"}}
    for joint in table["joints"].values():
        del joint["control"]
    table["joints"] = table.pop("joints")
    return table


def add_robot(
    job: Job, found: Translation, facts: ModelFacts, base: str | None, files: dict[str, bytes]
) -> list[Finding]:
    """Adds to `files`, which holds the policy. `base` is a shipped robot to build on."""
    if base is not None and is_path(base):
        raise job.refuse(f"{base} is a robot file already. Leave out --model, and set `model` in that file.")
    model, parts = model_files(facts.path)
    if clash := parts.keys() & {ROBOT, FILE, *files}:
        raise job.refuse(f"the model and the policy both have a file called {min(clash)}. Rename the model's.")
    files |= parts
    first = len(job.assumptions)
    table: dict[str, Any] = {"version": FORMAT_VERSION, "base": base}
    if base is None:
        name = robot_name(facts.path)
        table = robot_table(derive_robot(job, facts, found.manifest, found.graph.to_bytes(), name))
    table |= {"policy": POLICY, "model": model}
    files[ROBOT] = document(table, job.header(TITLE, first)).encode()
    estimator = estimator_tables(job, files[ROBOT].decode(), facts.path).encode()
    with tempfile.TemporaryDirectory(prefix="gaitd-import-") as folder:

        def written() -> Setup:
            files[ROBOT] = document(table, job.header(TITLE, first)).encode() + estimator
            for name, data in files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(data)
            return load_setup(Path(folder, ROBOT))

        job.given(LIE_DOWN)  # so that one command line serves for any robot
        if len((setup := written()).robot.feet) == 2 and base is None:
            if manifest := lie_down_for(job, setup):
                files[FILE] = to_toml(manifest, ["Found by `gaitd import`. See docs/skill-search.md."]).encode()
                table["skills"] = {LIE_DOWN: {"policy": FILE}}
            else:
                table["motion"] = table.get("motion", {}) | {"needs_support": True}
        return list(check_in_simulation(written()))
