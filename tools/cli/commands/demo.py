"""`gaitd demo`: the real daemon on the simulator, driven over ZeroMQ through all three modes."""

import cmath
import contextlib
from argparse import ArgumentParser, Namespace

from gaitd.cli.command import Outcome, add_model, add_policy, add_robot, add_state_dir, positive
from gaitd.cli.dashboard import Dashboard
from gaitd.kernels.schema.errors import InputError
from gaitd.sim_bridge.demo import DEMO_KICK, Demo, DemoWalk


def configure(parser: ArgumentParser) -> None:
    add_robot(parser, default="hexapod")
    add_policy(parser)
    add_model(parser)
    add_state_dir(parser)
    parser.add_argument("--terrain", metavar="T", help="flat, planks, planks:CM, ramps, stairs or debris")
    parser.add_argument("--seconds", metavar="S", type=positive, help="how long to walk forward")
    parser.add_argument("--kick", action="store_true", help="walk to a ball and kick it, with a policy that can")
    parser.add_argument("--view", action="store_true", help="also show it in the browser, in 3D")


def run(args: Namespace) -> Outcome:
    if args.kick:
        from gaitd.runtime.setup import load_setup

        if args.seconds or args.terrain:
            raise InputError("--kick is on a flat floor, with no set length. Leave out --terrain and --seconds.")
        load_setup(args.robot, args.policy).kicker()
    demo = Demo(args.robot, args.terrain, args.seconds, args.kick)
    with contextlib.ExitStack() as stack:
        state_dir, client = stack.enter_context(demo.daemon(args.policy, args.model, args.state_dir))
        if args.view:
            from gaitd.analysis.viewer.live import viewing

            print(f"viewer: {stack.enter_context(viewing(state_dir, args.model))}")
        with Dashboard(client) as dashboard:
            walk = DemoWalk(client, dashboard.show)
            walk.run(demo.forward_s, demo.forward_m, demo.falls, args.kick)
        status = client.status()
    data = {
        "modes": walk.modes,
        "fault": status.fault,
        "distance_m": round(walk.distance_m, 3),
        "ticks": status.ticks,
        "missed_ticks": status.missed_ticks,
        "realtime": status.realtime,
        "compute_us": {"p50": status.compute_us.p50, "p99": status.compute_us.p99, "max": status.compute_us.max},
    }
    lines = [
        f"\n{status.robot}, policy {status.policy}: {' > '.join(walk.modes)}",
        f"walked {walk.distance_m:.2f} m; {f'FAULT: {status.fault}' if status.fault else 'no fault'}",
        f"{status.ticks} ticks, {status.missed_ticks} missed, {'' if status.realtime else 'not '}real time; "
        f"sensors to command in {status.compute_us.p50:.0f} us (p99 {status.compute_us.p99:.0f})",
        f"Next: `gaitd run {args.robot} --sim`, and in another terminal `gaitd teleop`.",
    ]
    if args.kick:
        rolled_m, bearing_rad = cmath.polar(walk.ball_m)
        data["kick"] = {"direction_rad": round(bearing_rad, 3), "range_m": round(rolled_m, 3)}
        asked = f"{DEMO_KICK.range_m:g} m at {DEMO_KICK.direction_rad:g} rad"
        lines.insert(2, f"the ball went {rolled_m:.2f} m at {bearing_rad:.2f} rad, for a kick of {asked}")
    return Outcome(data, "\n".join(lines), ok=not status.fault)
