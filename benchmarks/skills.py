"""The shipped lie-downs and get-ups, on our models and on the makers' in ../shared/reference."""

import argparse
import math
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import numpy as np

from benchmarks import skill_trials as trials
from gaitd.runtime.setup import Setup, load_setup
from gaitd.sim_bridge.skills.lowering import Cause, lie_down, simulation

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"
MAKERS = {"t1": REFERENCE / "robots/booster_t1.xml", "k1": REFERENCE / "published/bhuman/k1_whole_body.xml"}
MAX_RISE_S, LEAST_RISEN = 8.0, 0.95
Row = tuple[bool, str]  # whether it meets the mark, and the figures


def lowerings(setup: Setup, model: Path | None, count: int) -> Iterator[Row]:
    for degrees in (0, 5):
        downs, rises = [], []
        for seed in range(100 * degrees, 100 * degrees + count):
            sim = simulation(setup, model, seed, math.radians(degrees))
            if down := lie_down(sim, get_args(Cause)[seed % 3], np.random.default_rng(seed)):
                downs.append(down)
                rises.append(trials.get_up(sim))
        good = sum(down.is_gentle for down in downs)
        head, seconds, moved, margin = np.transpose([down[:4] for down in downs])
        back = sum(rise.failure is None for rise in rises)
        yield (
            good == count and back >= LEAST_RISEN * len(rises),
            f"lie down on {degrees} degrees: {good} of {count} ({count - len(downs)} fell under the gait), "
            f"head {np.median(head):.2f} m/s (most "
            f"{head.max():.2f}), {seconds.max():.1f} s at most, moved {moved.max() * 100:.1f} cm after, "
            f"{_margins(margin)}; {back} stood again{_failures([each.failure for each in (*downs, *rises)])}",
        )


def falls(setup: Setup, model: Path | None, count: int) -> Iterator[Row]:
    rises = []
    for seed in range(2 * count):
        trials.push_over(sim := simulation(setup, model, seed), np.random.default_rng(seed))
        rises.append(trials.get_up(sim))
    yield _risen("after a fall", rises)
    for posture in sorted({str(rise.posture) for rise in rises}):
        yield True, _risen(f"  of those, {posture}", [rise for rise in rises if str(rise.posture) == posture])[1]


def laid(setup: Setup, model: Path | None, count: int) -> Iterator[Row]:
    rises = []
    for seed in range(count):
        trials.lay(sim := simulation(setup, model, seed), trials.LAID[seed % 4], np.random.default_rng(seed))
        rises.append(trials.get_up(sim))
    yield _risen("laid down", rises)
    for index, posture in enumerate(trials.LAID[:count]):
        yield True, _risen(f"  of those, {posture}", rises[index::4])[1]


def stops(setup: Setup, model: Path | None, count: int) -> Iterator[Row]:
    """At moments spread over each move's abortable_s, its last tick among them."""
    rises = []
    for move in setup.skills["get_up"].manifest.moves[:2]:
        for seed, after_s in enumerate(np.linspace(move.abortable_s - 0.06, 0.1, max(count // 10, 1))):
            trials.lay(sim := simulation(setup, model, seed), move.starts, np.random.default_rng(seed))
            rises.append(trials.get_up(sim, after_s))
    ended, head_m_s = sum(rise.failure == "stop requested" for rise in rises), max(rise.head_m_s for rise in rises)
    yield ended == len(rises), f"stopped: {ended} of {len(rises)} went limp, head {head_m_s:.2f} m/s at most"


def _risen(label: str, rises: list[trials.Rise]) -> Row:
    up = [rise for rise in rises if rise.failure is None]
    in_time = sum(rise.seconds <= MAX_RISE_S for rise in up)
    text = f"{label}: {in_time} of {len(rises)} within {MAX_RISE_S:g} s, {len(up) - in_time} later"
    if up:
        seconds, torque, limited_s, head, margin = np.transpose([rise[2:] for rise in up])
        text += f"; {np.median(seconds):.1f} s, torque {torque.max():.0%} for {limited_s.max():.1f} s at most"
        text += f", head {np.median(head):.1f} m/s, {_margins(margin)}"
    failures = [rise.failure and f"{rise.failure} (head {rise.head_m_s:.1f} m/s)" for rise in rises]
    return in_time >= LEAST_RISEN * len(rises), text + _failures(failures) * (not label.startswith(" "))


def _margins(margins_rad: np.ndarray) -> str:
    least_rad, reached = margins_rad.min(), (margins_rad <= 0).sum()
    return f"{np.median(margins_rad):.3f} rad from a stop (least {least_rad:.3f}, and {reached} reached one)"


def _failures(causes: list[str | None]) -> str:
    return "".join(f"\n      {times} x {cause}" for cause, times in Counter(filter(None, causes)).items())


def main() -> None:
    tests = {test.__name__: test for test in (lowerings, falls, laid, stops)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robots", nargs="*", default=["t1", "k1", "nao"])
    parser.add_argument("--trials", type=int, default=50, help="of each kind, and twice as many falls")
    parser.add_argument("--tests", nargs="+", choices=tests, default=list(tests))
    parser.add_argument("--policy", help="another gait to hand over from, for one robot")
    args, short = parser.parse_args(), False
    for robot in args.robots:
        for model in (None, *(path for name, path in MAKERS.items() if name == robot and path.is_file())):
            print(f"{robot}, {model.name if model else 'our model'}")
            for test in args.tests:
                for meets, text in tests[test](load_setup(robot, args.policy), model, args.trials):
                    print(f"  {text}" if meets else f"! {text}", flush=True)
                    short |= not meets
    sys.exit("the lines marked ! fall short" if short else 0)


if __name__ == "__main__":
    main()
