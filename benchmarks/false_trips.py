"""Put every published policy through healthy runs. It exits 1 if a fault or `airborne` comes before a real fall.

Each run has sensor noise, IMU bias and 10 ms of delay. The robot stands, walks at one end of its command range, is
pushed, and stops. Give words to run only the sources that have one of them.
"""

import argparse
import math
import tempfile
from pathlib import Path

from benchmarks.imports import REFERENCE, ROWS, Row, gaitd
from gaitd.runtime.protocol.messages import Request, Vector
from gaitd.runtime.setup import Setup, load_setup
from tests.support.lifts import noisy
from tests.support.mishaps import push

STAND_S, WALK_S, AFTER_S = 6.0, 4.0, 2.0  # the first outlasts the slowest strain check
PUSH_M_S = 0.4
PUSH_TURN_RAD = 2.4  # from one run to the next, so that no direction repeats
TOPPLING_RAD = 0.5  # a trip beyond this tilt did not cause the fall


def commands(setup: Setup) -> list[Vector]:
    ranges = noisy(setup).controller.policy.velocity_ranges
    ends = [(axis, end) for axis in range(3) for end in ranges[axis] if end]
    return [(0.0, 0.0, 0.0)] + [(end * (axis == 0), end * (axis == 1), end * (axis == 2)) for axis, end in ends]


def run(setup: Setup, velocity: Vector, seed: int, torque: float) -> tuple[str | None, bool]:
    """What tripped, if anything, and whether the robot fell with nothing tripped."""
    sim, walk = noisy(setup, seed, torque), Request("walk", velocity) if any(velocity) else None
    sim.rise()
    phases = [("walking", WALK_S, walk), ("pushed", AFTER_S, walk), ("stopping", AFTER_S, None)]
    for doing, seconds, request in phases if walk else [("standing", STAND_S, None), phases[1]]:
        if doing == "pushed":
            push(sim, PUSH_M_S, seed * PUSH_TURN_RAD % math.tau)
        elif doing == "stopping":
            sim.request("stop")
        for tick in range(sim.ticks_in(seconds)):
            sim.step(request)
            if sim.world.fell or sim.world.tilt_rad > TOPPLING_RAD:
                return None, True
            if sim.status.fault or sim.status.airborne:
                return f"{doing}, after {tick * sim.period_s:.1f} s: {sim.status.fault or 'airborne'}", False
    return None, False


def robot_file(row: Row, folder: Path) -> Path:
    out = folder / str(ROWS.index(row))
    if not (out / "robot.toml").exists():
        model = ("--model", REFERENCE / row.model) if row.model else ()
        gaitd("import", REFERENCE / row.source, *model, "--set", "lie_down=false", "--out", out)
    return out / "robot.toml"


def measure(row: Row, folder: Path, seeds: int, torque: float) -> int:
    setup = load_setup(robot_file(row, folder))
    cases = list(enumerate(commands(setup) * seeds))
    results = [run(setup, velocity, seed, torque) for seed, velocity in cases]
    trips = [f"seed {seed}, {case}, {trip}" for (seed, case), (trip, _) in zip(cases, results, strict=True) if trip]
    print(f"{row.source:64}{len(cases):5}{sum(fell for _, fell in results):6}{len(trips):6}", flush=True)
    for trip in trips:
        print(f"  {trip}", flush=True)
    return len(trips)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--seeds", type=int, default=1, help="runs of each command")
    parser.add_argument("--torque", type=float, default=1, help="scales what the joints report: 0 for none")
    parser.add_argument("--imports", type=Path, metavar="DIR", help="keep the imports here, and use any that are there")
    args = parser.parse_args()
    if not REFERENCE.is_dir():
        raise SystemExit(f"this needs {REFERENCE}")
    rows = [row for row in ROWS if row.speed_m_s is not None and any(word in row.source for word in args.words)]
    print(f"{'source':64} runs falls trips")
    with tempfile.TemporaryDirectory() as folder:
        trips = sum(measure(row, args.imports or Path(folder), args.seeds, args.torque) for row in rows)
    raise SystemExit(trips > 0)


if __name__ == "__main__":
    main()
