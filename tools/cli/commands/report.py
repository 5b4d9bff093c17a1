"""`gaitd report`: one HTML page about a recording."""

import math
from argparse import ArgumentParser, Namespace
from pathlib import Path

from gaitd.analysis import caveats
from gaitd.analysis.output_file import replacing
from gaitd.analysis.report.page import render
from gaitd.analysis.summary import Summary
from gaitd.cli.command import Outcome, add_state_dir
from gaitd.cli.recordings import add_log, open_log


def configure(parser: ArgumentParser) -> None:
    add_log(parser)
    add_state_dir(parser)
    parser.add_argument("--out", metavar="F", type=Path, help="the page (default: LOG's name with .html, here)")


def run(args: Namespace) -> Outcome:
    recording = open_log(args)
    out = args.out or Path(f"{recording.path.stem}.html")
    with replacing(out) as file:
        summary = Summary(recording)
        file.write(render(summary).encode())
    delay_s, shaking = summary.delay.result().median_s, summary.oscillation
    data = {
        "log": str(recording.path),
        "out": str(out),
        "ticks": summary.ticks,
        "gaps": summary.timeline.n_gaps,
        "closed": recording.closed,
        "simulated": recording.setup.simulated,
        "fell": any(each.fell for each in summary.incidents),
        "fault_count": (count := len(summary.timeline.faults_s)),
        "faults": [
            {"tick": each.tick, "time_s": round(each.time_s, 6), "cause": each.cause} for each in summary.incidents
        ],
        "delay_ms": None if math.isnan(delay_s) else round(delay_s * 1e3, 1),
        "oscillation": shaking and shaking._asdict(),
    }
    faults = [f"fault at {each.time_s:.2f} s: {each.headline}" for each in summary.incidents] or ["no fault"]
    faults += [f"{count:,} faults in all" + f", of which {len(faults)} are listed" * (count > len(faults))] * (
        count > 1
    )
    notes = [*faults, *([shaking.describe()] if shaking else []), *caveats.of_file(recording)]
    notes += caveats.of_world(recording.setup)
    return Outcome(data, "\n".join([f"{recording.path}: {summary.ticks:,} ticks", *notes, f"wrote {out}"]))
