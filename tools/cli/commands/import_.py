"""`gaitd import`: write a manifest for another trainer's network, and a robot file for its model."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from gaitd.cli.command import Outcome, add_model
from gaitd.kernels.schema.files import match_name
from gaitd.onboarding.bringup.templates import EXAMPLES
from gaitd.onboarding.importing.for_hardware import wire_import, write_example
from gaitd.onboarding.importing.import_policy import import_policy, skill_name
from gaitd.onboarding.input_check import as_json
from gaitd.policies.importers.settings import Settings
from gaitd.policies.importers.sources import POLICY, ROBOT
from gaitd.policies.manifest import PolicyJoint
from gaitd.runtime.protocol.messages import GET_UP

AFTER_FAILURE = "next: correct the source or add --set, and import again with --force"
LIMITS_CAME = ", because the robot file's limits came from this trial"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        type=Path,
        help="a trainer's YAML file, policy folder or network, a legged_gym task's X_config.py, or a manifest",
    )
    add_model(parser)
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="the folder to write")
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help=f"what the export leaves out or has wrong, in TOML. Keys: {', '.join(Settings.__struct_fields__)}",
    )
    parser.add_argument("--hardware", metavar="EXAMPLE", help=f"add the wiring of one of: {', '.join(EXAMPLES)}")
    parser.add_argument("--force", action="store_true", help="replace files that are already in DIR")


def run(args: Namespace) -> Outcome:
    example = args.hardware and EXAMPLES[match_name(args.hardware, EXAMPLES, "example", "--hardware")]
    job, found, trial, files, robot = import_policy(args.source, args.out, args.model, args.set, args.force)
    wired: list[str] = []
    manifest = found.manifest
    if example and manifest.moves:
        wired = ["nothing, since a skill has no robot file. Give --hardware when you import the gait"]
    elif example and ROBOT in files:
        wired, trial = wire_import(args.out, example, args.set)
    elif example:
        wired, files = write_example(args.out, example, args.force), [*files, ROBOT]
    plan, joints = found.policy.pipeline.plan, [_describe(joint) for joint in manifest.joints]
    simulate = [args.out / ROBOT] if ROBOT in files else [robot or "ROBOT", "--policy", args.out / POLICY]
    then = ["doctor", args.out / ROBOT] if example else ["sim", *simulate]
    if manifest.moves:
        name = skill_name(manifest)
        start = ["--start", "face_down"] if name == GET_UP else ["--do", name]
        then = ["sim", robot or "ROBOT", "--skill", f"{name}={args.out / POLICY}", *start, "--no-harness"]
        then += ["--model", args.model] if args.model else []
    passed = all(finding.ok for finding in trial)
    lines = [
        f"{found.trainer} {'skill' if manifest.moves else 'policy'}: {plan.width} inputs ({plan.widths()}), "
        f"{manifest.output_width} outputs, every {manifest.period_s * 1000:g} ms",
        *(f"assumed: {assumption}" for assumption in job.assumptions),
        *(f"  {joint}" for joint in joints),
        *(f"wired: {note}" for note in wired),
        *(f"{'tried' if finding.ok else 'FAILED'}: {finding.detail}. {finding.fix}".rstrip() for finding in trial),
        f"wrote {' and '.join(str(args.out / name) for name in (POLICY, ROBOT) if name in files)}",
        f"next: gaitd {shlex.join(map(str, then))}" if passed else AFTER_FAILURE + LIMITS_CAME * (ROBOT in files),
    ]
    data = {
        "trainer": found.trainer,
        "assumptions": job.assumptions + joints,
        "wiring": wired,
        "trial": [as_json(finding) for finding in trial],
        "files": sorted(str(args.out / name) for name in files),
    }
    return Outcome(data, "\n".join(lines), ok=passed)


def _describe(joint: PolicyJoint) -> str:
    kp, kd = ("the robot file's" if gain is None else f"{gain:g}" for gain in (joint.kp, joint.kd))
    return f"{joint.name}: default {joint.default_rad:g} rad, kp {kp}, kd {kd}"
