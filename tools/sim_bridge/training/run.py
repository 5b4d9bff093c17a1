"""The run loop: options, budget, checkpoints, resume, curves and export, for any learner."""

import contextlib
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec
import torch

from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.kernels.schema.files import read_bytes
from gaitd.policies.bundle import digest
from gaitd.policies.manifest import Manifest
from gaitd.policies.manifest_text import to_toml
from gaitd.runtime.atomic import write_atomically
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.training.checkpoints import FILE_NAME, Checkpoint, load_checkpoint, save_checkpoint
from gaitd.sim_bridge.training.curves import Curves
from gaitd.sim_bridge.training.progress import Progress
from gaitd.sim_bridge.world.model_limits import MAX_MODEL_BYTES
from gaitd.sim_bridge.world.scene import model_file

MAX_WORKERS = 1024


@dataclass(frozen=True, kw_only=True)
class Options:
    robot: Robot
    out: Path
    model: Path | None = None
    resume: bool = False
    start_from: Path | None = None  # a run, the word `shipped`, or a walk's manifest or shipped name
    seed: int = 0
    steps: int | None = None
    minutes: float | None = None
    workers: int | None = None
    device: str = "auto"

    @property
    def starts_from_shipped(self) -> bool:
        return str(self.start_from).lower() == "shipped"


class Advance(NamedTuple):
    steps: int
    updates: int
    rows: list[dict[str, float]]  # for the curves
    shown: dict[str, float]  # beside the progress bar
    workers_cpu_s: float = 0.0


class Trainer(ABC):
    """A learner and the robots that it learns from. `run` holds what was done before, and the trainer's `state`."""

    name: ClassVar[str]  # in checkpoints
    default_steps: int

    def __init__(self, options: Options, simulates: bool = True) -> None:
        self.options, self.began_cpu_s = options, time.process_time()
        self.run = _open(self.name, options, _identity(options, simulates))
        # This hands products to oneDNN, which on AMD is twice as fast as MKL, and without AMX still works in float32.
        # With AMX it would round, and the rounding would swamp a settling run's small updates.
        precision = "ieee" if torch.cpu.get_capabilities().get("amx_bf16") else "bf16"
        torch.backends.mkldnn.matmul.fp32_precision = precision  # type: ignore[attr-defined]

    @abstractmethod
    def advance(self, fraction: float) -> Advance:
        """Act and learn for a moment, with this much of the budget spent."""

    @abstractmethod
    def state(self) -> dict[str, Any]: ...

    @abstractmethod
    def policies(self) -> Mapping[str, tuple[Manifest, bytes]]:
        """Each manifest and its network, by the name of their files."""

    @abstractmethod
    def summary(self) -> dict[str, object]: ...

    def working(self) -> contextlib.AbstractContextManager[object]:
        """Holds what `advance` needs, such as worker processes."""
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def loading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (KeyError, IndexError, AttributeError, RuntimeError, TypeError, ValueError):
            source = self.options.start_from or self.options.out
            raise InputError(f"{source}: the checkpoint's networks are not this trainer's. Use another.") from None


def train(trainer: Trainer) -> dict[str, Any]:
    """Ctrl-C saves and exports. A network that this run has never updated is not exported."""
    run, out = trainer.run, trainer.options.out
    if not (run.steps or run.minutes):
        run.steps = trainer.default_steps
    progress = Progress(trainer.options.robot.name, run.steps, run.minutes, run.steps_done, run.seconds_done)
    if progress.finished and run.steps_done:
        spent = f"{run.steps_done:,} steps in {run.seconds_done / 60:.1f} minutes"
        raise InputError(f"{out}: already has {spent}. Give a larger --steps or --minutes for the whole run.")
    cpu_before_s, first_step = run.cpu_s - trainer.began_cpu_s, run.steps_done

    def save() -> list[str]:
        run.seconds_done, run.cpu_s, run.state = progress.seconds, cpu_before_s + time.process_time(), trainer.state()
        save_checkpoint(out, run)
        curves.write()
        return [_export(out, name, *policy, run) for name, policy in trainer.policies().items()] if run.updates else []

    with trainer.working(), contextlib.closing(Curves(_made(out), run.curves)) as curves, progress:
        while not progress.finished or run.steps_done == first_step:
            try:
                done = trainer.advance(progress.fraction)
            except RunError:  # a worker was lost, and the learner is whole
                if run.steps_done > first_step:
                    save()
                raise
            except FloatingPointError:
                raise RunError(
                    f"training diverged. Check the model's masses and gains; the last checkpoint in {out} is kept."
                ) from None
            run.steps_done, run.updates = run.steps_done + done.steps, run.updates + done.updates
            cpu_before_s += done.workers_cpu_s
            for row in done.rows:
                curves.add(run.steps_done, row)
            progress.update(run.steps_done, done.shown)
            if progress.save_due():
                save()
        if not (policies := save()):
            raise RunError(
                f"the run ended after {run.steps_done:,} steps, before its first update, so no network was written. "
                "Add --resume, with a larger --steps or --minutes."
            )
    return {
        "policy": policies[0],
        "policies": policies,
        "steps": run.steps_done,
        "updates": run.updates,
        "minutes": run.seconds_done / 60,
        "cpu_minutes": run.cpu_s / 60,
        "interrupted": progress.interrupted,
        "seed": run.seed,
        **trainer.summary(),
    }


def check_finite(*figures: float) -> None:
    if not all(map(math.isfinite, figures)):
        raise FloatingPointError


def _identity(options: Options, simulates: bool) -> dict[str, str]:
    """What must not change in a run. Wiring and calibration may."""
    robot = options.robot
    joints = {name: (j.range_rad, j.max_torque_nm, j.kp, j.kd, j.rise_rad) for name, j in robot.joints.items()}
    identity = {"name": robot.name, "joints or legs": digest(msgspec.json.encode((joints, robot.biped, robot.hexapod)))}
    if simulates:
        identity["--model"] = f"--model {options.model.name}" if options.model else "no --model"
        identity["model"] = digest(read_bytes(model_file(robot, options.model), MAX_MODEL_BYTES))
    return identity


def _open(trainer: str, options: Options, identity: dict[str, str]) -> Checkpoint:
    """Never lets a new run overwrite an old one."""
    out = options.out
    if options.resume and options.start_from:
        raise InputError("--resume continues a run and --start-from begins a new one. Give only one.")
    if options.device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: this torch sees no GPU. Use --device cpu.")
    if (options.workers or 0) > MAX_WORKERS:
        raise InputError(f"--workers: the limit is {MAX_WORKERS}. Give less.")
    if not options.resume:
        if (out / FILE_NAME).exists() or (out / "policy.toml").exists():
            raise InputError(f"{out}: already holds a run or a policy. Add --resume to continue, or change --out.")
        run = Checkpoint(trainer=trainer, seed=options.seed)
    elif (out / FILE_NAME).exists():
        run = load_checkpoint(out, trainer)
    else:
        raise InputError(f"{out}: no checkpoint to resume. Check --out, or leave out --resume.")
    for key in (key for key in identity if run.identity.get(key, identity[key]) != identity[key]):
        fault = {
            "name": f"a run for {run.identity[key]}, not {identity[key]}",
            "--model": f"this run began with {run.identity[key]}",
        }.get(key, f"the robot's {key} changed since this run began")
        raise InputError(f"{out}: {fault}. Give the same, or begin another with --start-from and a new --out.")
    if run.seed is not None and options.seed not in (0, run.seed):
        raise InputError(f"{out}: this run began with --seed {run.seed}. Give the same, or use --start-from.")
    run.identity, run.seed = run.identity | identity, run.seed or options.seed
    if options.steps or options.minutes:
        run.steps, run.minutes = options.steps, options.minutes
    return run


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Give --out a folder that you can write to.") from None
    return folder


def _export(folder: Path, name: str, manifest: Manifest, network: bytes, run: Checkpoint) -> str:
    manifest = msgspec.structs.replace(manifest, network=f"{name}.onnx", network_sha256=digest(network))
    origin = f"Trained by `gaitd train` for {run.identity['name']}, in {run.steps_done:,} steps."
    write_atomically(folder / f"{name}.onnx", network)
    write_atomically(folder / f"{name}.toml", to_toml(manifest, [origin]).encode())
    return str(folder / f"{name}.toml")
