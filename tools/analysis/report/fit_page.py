"""The page that `gaitd identify` writes: the values, and measured and simulated motion before and after the fit."""

from html import escape

import numpy as np

from gaitd.analysis.report.charts import COLOURS, HALF, Curve, chart, key
from gaitd.analysis.report.layout import document, section, table, tiles
from gaitd.sim_bridge.identification.prediction import WINDOW_S
from gaitd.sim_bridge.identification.result import Identified, over_joints

MEASURED, SIMULATED = ("measured", COLOURS[0]), ("simulated", COLOURS[1])
SIZE = HALF._replace(height_px=130)


def render(found: Identified) -> str:
    (before_rad, after_rad), (headings, *rows) = found.error_rad, found.table()
    note = f"? marks what the data does not determine. The model holds the best guess at it. {found.advice}"
    body = [
        f"<h1>{escape(found.robot.name)} <span>fitted to the real robot</span></h1>",
        f"<p>From {found.sweep_s:.0f} s of sweeping and {found.walk_s:.0f} s of walking</p>",
        tiles({"error on data that was not fitted": _change(before_rad, after_rad)} | found.of_body()),
        section("Joints", note, [], table("numbers", headings, [list(map(escape, row)) for row in rows])),
        *(_motion(found, hanging) for hanging in sorted({check.hanging for check in found.checks})),
    ]
    return document(f"{escape(found.robot.name)}: fitted", body)


def _motion(found: Identified, hanging: bool) -> str:
    errors_rad = found.errors_rad(hanging)
    checks = [check for check in found.checks if check.hanging == hanging]
    charts = []
    for joint, name in enumerate(found.robot.joints):
        shown = max(checks, key=lambda check: float(np.ptp(check.measured_rad[:, joint])))
        time_s = np.arange(len(shown.measured_rad), dtype=np.float64) * found.period_s
        for when, simulated_rad, error_rad in zip(
            ("before", "after"), (shown.before_rad, shown.after_rad), errors_rad[:, joint], strict=True
        ):
            pairs = (MEASURED, shown.measured_rad), (SIMULATED, simulated_rad)
            curves = [Curve(label, time_s, values[:, joint], colour=colour) for (label, colour), values in pairs]
            unit = f"rad; {error_rad * 1e3:.1f} mrad RMS off"
            charts.append(chart(f"{name}, {when}", unit, curves, (0, time_s[-1]), SIZE, legend=False))
    note = (
        f"None of this was fitted. The simulation gets the recorded commands, and starts from the measured state every "
        f"{WINDOW_S:g} s. Its error: <b>{_change(*over_joints(errors_rad))}</b>. {key([MEASURED, SIMULATED])}"
    )
    return section("Sweeping" if hanging else "Walking", note, charts)


def _change(before_rad: float, after_rad: float) -> str:
    return f"{before_rad * 1e3:.1f} &rarr; {after_rad * 1e3:.1f} mrad"
