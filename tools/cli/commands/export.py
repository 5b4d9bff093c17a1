"""`gaitd export`: a recording as CSV, NPZ, or MCAP for Foxglove."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from gaitd.analysis import caveats
from gaitd.analysis.export import WRITERS, export
from gaitd.analysis.output_file import replacing
from gaitd.cli.command import Outcome, add_state_dir
from gaitd.cli.recordings import add_log, open_log
from gaitd.kernels.schema.errors import InputError


def configure(parser: ArgumentParser) -> None:
    add_log(parser)
    add_state_dir(parser)
    parser.add_argument("--out", metavar="F", type=Path, help="the file (default: LOG's name, here)")
    parser.add_argument("--format", choices=WRITERS, type=str.lower, help="default: the ending of --out, or csv")


def run(args: Namespace) -> Outcome:
    kind = args.format or (args.out.suffix.lower().lstrip(".") if args.out else "csv")
    if kind not in WRITERS:
        raise InputError(f"--out: {args.out} does not end in .csv, .npz or .mcap. Rename it, or pass --format.")
    recording = open_log(args)
    out = args.out or Path(f"{recording.path.stem}{'.foxglove' * (kind == 'mcap')}.{kind}")
    with replacing(out) as file:
        counts = export(recording, kind, file)
    gaps = [f"gaps: {counts['gaps']}; `after_gap` marks the tick after each"] * bool(counts["gaps"])
    lines = [*gaps, *caveats.of_file(recording), f"wrote {counts['ticks']:,} ticks of {recording.path} to {out}"]
    return Outcome({"log": str(recording.path), "out": str(out), "format": kind, **counts}, "\n".join(lines))
