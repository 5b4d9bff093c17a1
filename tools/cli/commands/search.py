"""`gaitd search`: find keyframes that lay a biped down or get it up."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from gaitd.cli.command import Outcome, add_model, add_robot, positive
from gaitd.kernels.schema.errors import InputError
from gaitd.policies.manifest_text import to_toml
from gaitd.runtime.atomic import write_atomically
from gaitd.runtime.protocol.messages import GET_UP, LIE_DOWN
from gaitd.runtime.robot import load_robot
from gaitd.sim_bridge.skills.search import find_get_up, find_lie_down

SEARCHES = {LIE_DOWN: find_lie_down, GET_UP: find_get_up}
MAX_EFFORT = 100


def configure(parser: ArgumentParser) -> None:
    add_robot(parser)
    parser.add_argument("skill", choices=SEARCHES, type=str.lower)
    parser.add_argument("--out", metavar="FILE", type=Path, required=True, help="the manifest to write")
    add_model(parser)
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="the same one finds the same keyframes")
    parser.add_argument("--effort", metavar="X", type=positive, default=1.0, help="times the usual generations")
    parser.add_argument("--force", action="store_true", help="replace FILE if it exists")


def run(args: Namespace) -> Outcome:
    robot, out = load_robot(args.robot), args.out
    if not (0 <= args.seed < 1 << 32 and args.effort <= MAX_EFFORT):
        raise InputError(f"give a --seed from 0 to {(1 << 32) - 1}, and an --effort of {MAX_EFFORT} at most.")
    if out.suffix.lower() != ".toml" or not out.parent.is_dir() or out.is_dir():
        raise InputError(f"{out}: --out must be a .toml file in a folder that exists.")
    if out.exists() and not args.force:
        raise InputError(f"{out}: it exists. Choose another --out, or add --force.")
    found = SEARCHES[args.skill](robot, args.model, args.seed, args.effort, lambda line: print(line, flush=True))
    options = [*(["--model", args.model] if args.model else []), "--seed", args.seed, "--effort", f"{args.effort:g}"]
    command = shlex.join(map(str, ["gaitd", "search", args.robot, args.skill, *options]))
    write_atomically(out, to_toml(found.manifest, [f"Found by `{command}`. See docs/skill-search.md."]).encode())
    start = ["--start", "face_down"] if args.skill == GET_UP else []
    then = ["sim", args.robot, *options[:-4], "--skill", f"{args.skill}={out}", "--no-harness", *start]
    return Outcome({"path": str(out), "good": found.good}, f"wrote {out}\nnext: gaitd {shlex.join(map(str, then))}")
