"""Pick the subcommand, and turn its outcome or error into output and an exit status."""

import argparse
import contextlib
import importlib
import io
import json
import re
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from gaitd.cli.command import Outcome
from gaitd.kernels.schema.errors import InputError, RunError

# Each is a module in `commands` with `configure(parser)` and `run(args) -> Outcome`, imported only when used.
COMMANDS = {
    "demo": "take a simulated robot through every mode, on the real daemon",
    "run": "start the daemon",
    "ctl": "send the daemon one request",
    "teleop": "drive by keyboard or gamepad",
    "watch": "show a running daemon in the terminal",
    "view": "show a running daemon or a recording in the browser",
    "sim": "rise, walk and stop in simulation, as fast as it goes",
    "import": "write a manifest for another trainer's network",
    "init": "write a robot file to start from",
    "chain": "write a model's kinematic chain into a robot file, for the estimator",
    "doctor": "check a robot, its buses and its policy, with torque off",
    "calibrate": "find joint zeros and signs and the IMU's mounting",
    "emulate": "put a simulated robot behind its real protocols",
    "safe": "put a robot's motors in their safe state",
    "service": "write the systemd unit and udev rules",
    "keys": "make the keys for access over TCP",
    "replay": "run a recording through the controller",
    "report": "write an HTML page about a recording",
    "export": "convert a recording to CSV, NPZ or MCAP",
    "identify": "fit a model to the real robot, from its sweeps and walks",
    "collect": "store training episodes from daemons or recordings",
    "train": "train a gait",
    "search": "find keyframes that lay a biped down or get it up",
    "eval": "score a gait in simulation",
}
EXTRA_OF_MODULE = {
    "mujoco": "sim",
    "cmaes": "sim",
    "viser": "view",
    "trimesh": "view",
    "websockets": "view",
    "torch": "train",
    "gymnasium": "train",
    "onnx": "train",
    "PIL": "train",
    "rsl_rl": "train",
    "tensorboard": "train",
    "tensordict": "train",
    "ray": "ray",
    "hebi": "hebi",
    "booster_robotics_sdk_python": "booster",
    "cyclonedds": "unitree",
}
# Negative numbers beyond the forms that argparse knows, which are -5 and -0.05. A comma gets a number's error.
TAKEN_FOR_A_FLAG = re.compile(r"-\d+(\.|,\d+)|-(\d+\.?\d*|\.\d+)[eE][-+]?\d+")


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def parse_words(self, words: Sequence[str]) -> argparse.Namespace:
        # A word that starts with a space is no flag, and float() ignores the space.
        return self.parse_args([f" {word}" if TAKEN_FOR_A_FLAG.fullmatch(word) else word for word in words])

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    as_json = "--json" in words
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # Whatever a command prints on its way must not spoil the one JSON object.
        with contextlib.redirect_stdout(sys.stderr) if as_json else contextlib.nullcontext():
            outcome = _dispatch([word for word in words if word != "--json"])
    except (InputError, RunError, OSError) as error:
        print(f"gaitd: {error}", file=sys.stderr)
        if as_json:
            print(json.dumps({"error": str(error)}))
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130
    if text := json.dumps(outcome.data) if as_json else outcome.text:
        with contextlib.suppress(BrokenPipeError):  # the reader, such as `head`, has all that it wants
            print(text, flush=True)
    return 0 if outcome.ok else 1


def parser_for(name: str) -> Parser:
    module = importlib.import_module(f"gaitd.cli.commands.{name}{'_' * (name == 'import')}")
    parser = Parser(prog=f"gaitd {name}", description=COMMANDS[name])
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    parser.set_defaults(run_command=module.run)
    module.configure(parser)
    return parser


def _dispatch(words: list[str]) -> Outcome:
    listing = "\n".join(f"  {name:<10} {summary}" for name, summary in COMMANDS.items())
    top = Parser(prog="gaitd", epilog=f"commands:\n{listing}")
    what = top.add_mutually_exclusive_group(required=True)
    what.add_argument("command", nargs="?", choices=COMMANDS, metavar="COMMAND", type=str.lower)
    what.add_argument("--version", action="store_true", help="print gaitd's version")
    first = top.parse_args(words[:1] or ["--help"])
    if first.version:
        from importlib.metadata import version  # slow to import

        return Outcome({"version": version("gaitd")}, f"gaitd {version('gaitd')}")
    try:
        args = parser_for(first.command).parse_words(words[1:])
        outcome: Outcome = args.run_command(args)
    except ModuleNotFoundError as error:
        extra = EXTRA_OF_MODULE.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        raise InputError(f'this needs {error.name}. In gaitd\'s source folder, run: pip install ".[{extra}]"') from None
    return outcome
