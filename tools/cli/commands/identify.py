"""`gaitd identify`: fit a model to a real robot, from its recordings or from its running daemon."""

import json
import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from gaitd.analysis.output_file import replacing
from gaitd.cli.command import Outcome, add_daemon, add_model, connect, positive
from gaitd.kernels.schema.errors import InputError
from gaitd.sim_bridge.hexapod.collector import make_folder

REPORT, FIGURES = "report.html", "fit.json"
LISTEN_S = 180.0
WORSE = 1.2


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "logs", metavar="LOG", type=Path, nargs="*", help="recordings, or folders of them (default: the running daemon)"
    )
    add_model(parser)
    add("--out", metavar="DIR", type=Path, required=True, help="for the fitted model, the report and the figures")
    add_daemon(parser)
    add("--seconds", metavar="S", type=positive, help=f"of the daemon's walks and sweeps (default: {LISTEN_S:g})")


def run(args: Namespace) -> Outcome:
    from gaitd.analysis.report.fit_page import render
    from gaitd.sim_bridge.identification import sources
    from gaitd.sim_bridge.identification.identify import MODEL, identify

    if args.logs and (args.state_dir or args.connect or args.seconds):
        raise InputError("--state-dir, --connect and --seconds are for a running daemon. Leave them out, or LOG.")
    if args.model and args.model.resolve() == (args.out / MODEL).resolve():
        raise InputError(f"{args.model}: it would be replaced. Choose another --out.")
    make_folder(args.out)
    if args.logs:
        source = sources.from_recordings(args.logs, args.model)
    else:
        seconds = args.seconds or LISTEN_S
        with connect(args) as client:
            print(f"Listening for {seconds:g} s of sweeping and walking. Ctrl-C fits what it has.", file=sys.stderr)
            source = sources.from_daemon(client, seconds, args.model)
    found = identify(*source)
    data = found.figures() | {"model": str(args.out / MODEL), "report": str(args.out / REPORT)}
    for name, content in (
        found.files | {REPORT: render(found).encode(), FIGURES: json.dumps(data, indent=1).encode()}
    ).items():
        with replacing(args.out / name) as file:
            file.write(content)
    (before, after), (headings, *rows) = found.error_rad, found.table()
    widths = [max(map(len, column)) + 2 for column in zip(headings, *rows, strict=True)]
    lines = [
        f"{found.robot.name}: {found.sweep_s:.0f} s of sweeping and {found.walk_s:.0f} s of walking\n",
        *("".join(map(str.ljust, row, widths)).rstrip() for row in (headings, *rows)),
        "",
        *(f"{name:<12}{text}" for name, text in found.of_body().items()),
        f"\n? marks what the data does not determine: {len(found.undetermined)} values. {found.advice}".rstrip(),
        f"On data that it did not fit, the joints' error went from {before * 1e3:.1f} to {after * 1e3:.1f} mrad.",
        f"Wrote {args.out / REPORT}. Give sim, eval, doctor and train: --model {shlex.quote(str(args.out / MODEL))}",
    ]
    if after > WORSE * before:
        lines.append("It predicts worse than the model that it began from. Check that model, and the joints' signs.")
    return Outcome(data, "\n".join(lines))
