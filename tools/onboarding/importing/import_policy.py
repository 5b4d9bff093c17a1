"""One whole import: translate the export, derive a robot file if there is a model, and write the folder."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gaitd.drivers.device import Finding
from gaitd.kernels.schema.channels import OF_BODY
from gaitd.kernels.schema.errors import InputError
from gaitd.onboarding.trials import try_in_simulation
from gaitd.policies.importers.job import Job, Shapes
from gaitd.policies.importers.model_joints import ModelJoints
from gaitd.policies.importers.settings import parse_settings
from gaitd.policies.importers.sources import POLICY, Translation, translate
from gaitd.policies.manifest import NetworkManifest
from gaitd.policies.manifest_text import to_toml
from gaitd.policies.policy import Anatomy
from gaitd.runtime.atomic import write_atomically
from gaitd.runtime.control.policy_set import role_of
from gaitd.runtime.robot import Robot, load_robot, shipped_robots
from gaitd.runtime.setup import load_setup

DEFAULT_BIPED = "t1"
MASS_TOLERANCE = 0.25


class Imported(NamedTuple):
    job: Job
    translation: Translation
    trial: list[Finding]  # in simulation, given a model
    files: list[str]  # in the folder
    base_robot: str | None


def import_policy(source: Path, out: Path, model_path: Path | None, settings: list[str], force: bool) -> Imported:
    """MuJoCo is needed only with a model. `settings` are KEY=VALUE."""
    model = _read_joints(model_path) if model_path else None
    job = Job(source, parse_settings(settings), model, _read_joints, _convert_torch)
    base: str | None = job.value("robot", required=False)  # a robot that has a file already
    if base is not None:
        job.anatomy = load_robot(base).anatomy

    def find_biped(likely: str | None) -> Anatomy:
        nonlocal base
        base = base or _shipped_biped(job, likely or DEFAULT_BIPED)
        return load_robot(base).anatomy

    found = translate(job, find_biped)
    files = found.network_files()
    if tracked := sorted(found.policy.needs_to_walk.intersection(OF_BODY)):
        job.assume(f"it needs the body's {' and '.join(tracked)}, which gaitd estimates from the robot file's chain")
    manifest = found.manifest
    files[POLICY] = to_toml(manifest, job.header(f"Imported from {found.trainer}.")).encode()
    trial = []
    if manifest.moves:  # a skill needs a robot that has a gait already
        if base is not None and (job.given("robot") or model):
            trial = _try_skill(base, skill_name(manifest), model_path, files)
    elif model_path := model_path or (job.named_model if base is None else None):
        from gaitd.onboarding.importing.model_facts import read_model
        from gaitd.onboarding.importing.robot_text import add_robot

        if model is None:
            job.assume(f"the model is {model_path.name}, which the export names")
        for note in (facts := read_model(model_path)).notes:
            job.assume(note)
        trial = add_robot(job, found, facts, base, files)
    job.check_all_used()
    write_folder(out, files, force, "Choose another --out, or add --force.")
    return Imported(job, found, trial, sorted(files), base)


def skill_name(manifest: NetworkManifest) -> str:
    return role_of(manifest.moves) or "motion"


def _try_skill(robot: str, name: str, model_path: Path | None, files: dict[str, bytes]) -> list[Finding]:
    with tempfile.TemporaryDirectory(prefix="gaitd-import-") as folder:
        write_folder(Path(folder), files, True, "")
        return list(try_in_simulation(load_setup(robot, None, {name: Path(folder, POLICY)}), name, model_path))


def _read_joints(path: Path) -> ModelJoints:
    from gaitd.onboarding.importing.model_facts import read_model

    return read_model(path).joints


def _convert_torch(path: Path, inputs: Shapes, outputs: Sequence[str]) -> tuple[bytes, str]:
    from gaitd.onboarding.importing.torchscript import convert

    return convert(path, inputs, outputs)


def _shipped_biped(job: Job, likely: str) -> str:
    """A walking network's widths do not say which robot it is for."""
    if job.model is None:
        job.assume(
            f"the joints have the names of the robot {likely}, which Booster's robots share (from preset "
            f"{likely}). For another, add --set robot=nao or --set robot=FILE"
        )
        return likely
    fitting = [
        (len(robot.joints), robot.name)
        for robot in map(load_robot, shipped_robots())
        if robot.biped and job.model.has(list(robot.joints)) and _weighs_like(job.model, robot)
    ]
    if not fitting:
        raise job.refuse(
            "this network names no joints, and the model is not of a shipped robot. Write a robot file with a [biped] "
            "table, and give it with --set robot=FILE in place of --model."
        )
    name = max(fitting)[1]
    job.assume(f"the model has the joints of the robot {name}, whose gains and limits are used (from preset {name})")
    return name


def _weighs_like(model: ModelJoints, robot: Robot) -> bool:
    """A maker's larger and smaller robots have the same joints."""
    from gaitd.sim_bridge.world.scene import model_file

    return abs((model.mass_kg or 0) / (_read_joints(model_file(robot)).mass_kg or 1) - 1) < MASS_TOLERANCE


def write_folder(out: Path, files: dict[str, bytes], force: bool, fix: str) -> None:
    """A file that is there already may have been edited or calibrated, so nothing is written if one would change."""
    changed = {
        name: data for name, data in files.items() if not (out / name).is_file() or (out / name).read_bytes() != data
    }
    if not force and (taken := sorted(name for name in changed if (out / name).exists())):
        raise InputError(f"{out / taken[0]}: it exists, with other contents. {fix}")
    try:
        for name, data in changed.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(out / name, data)
    except OSError as error:
        raise InputError(f"{out / name}: {error.strerror}. Choose another --out.") from None
