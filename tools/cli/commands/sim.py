"""`gaitd sim`: rise, walk and stop, with the daemon's controller and the simulator in lock step."""

import contextlib
from argparse import ArgumentParser, Namespace
from pathlib import Path

from gaitd.cli.by_robot import seed
from gaitd.cli.command import Outcome, add_model, add_policy, add_robot, add_skills, number, positive, skills_of
from gaitd.kernels.schema.errors import InputError
from gaitd.policies.moves import Posture
from gaitd.runtime.protocol.messages import Vector
from gaitd.runtime.recording.writer import open_writer, preamble_of
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.estimate_errors import EstimateErrors
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.rise_and_walk import rise_walk_and_stop, velocity_to_ask

MAX_SECONDS = 86_400
STARTS: dict[str, Posture] = {
    "harness": "standing",
    "face_down": "face_down",
    "face_up": "face_up",
    "side": "left_side",
}


def configure(parser: ArgumentParser) -> None:
    add_robot(parser)
    add_policy(parser)
    add_skills(parser)
    parser.add_argument("--do", metavar="NAME", action="append", default=[], help="a skill or a gait, before the walk")
    parser.add_argument("--start", choices=STARTS, type=str.lower, default="harness", help="lying, it gets up first")
    add_model(parser)
    parser.add_argument(
        "--walk",
        nargs=3,
        type=number,
        metavar=("VX", "VY", "YAW"),
        help="m/s forward, m/s left and rad/s (default: forward, at half the policy's usual speed)",
    )
    parser.add_argument("--seconds", metavar="S", type=positive, default=10.0, help="how long to walk (default: 10)")
    parser.add_argument(
        "--terrain",
        metavar="T",
        default="scene",
        help="scene (the model's own, and the default), flat, planks, ramps, stairs, debris or ledge; planks:7 is 7 cm",
    )
    parser.add_argument("--seed", metavar="N", type=seed, default=0, help="of the terrain and the sensors' noise")
    parser.add_argument(
        "--no-harness", action="store_true", help="never catch the robot once it has risen, and end with playdead"
    )
    parser.add_argument(
        "--truth", action="store_true", help="give the policy the true velocity and position, not the estimate"
    )
    parser.add_argument("--record", metavar="F", type=Path, help="write a recording, for replay, report and view")


def run(args: Namespace) -> Outcome:
    if args.seconds > MAX_SECONDS:
        raise InputError(f"--seconds: {args.seconds:g} is above the limit of {MAX_SECONDS}. Give a shorter time.")
    setup = load_setup(args.robot, args.policy, skills_of(args))
    sim = Lockstep(setup, args.model, args.terrain, args.seed, harness=not args.no_harness, truth=args.truth)
    errors = EstimateErrors(sim) if sim.controller.estimate else None
    to_do = [setup.member(name) for name in args.do]
    wanted = velocity_to_ask(sim, to_do, args.walk and tuple(args.walk))
    for assumption in (*setup.assumptions, *sim.world.notes):
        print(f"assumed: {assumption}")

    with contextlib.ExitStack() as stack:
        if args.record:
            sim.record = stack.enter_context(open_writer(args.record, preamble_of(sim.controller, args.model))).append
        done, velocity, distance_m = rise_walk_and_stop(sim, to_do, wanted, args.seconds, STARTS[args.start])

    fell, fault = sim.world.fell, sim.status.fault
    data: dict[str, object] = {
        "fell": fell,
        "fault": fault,
        "modes": sim.modes,
        "velocity": velocity,
        "distance_m": distance_m,
        "speed_share": round(share := sim.status.speed_share, 3),
    }
    lines = [
        f"{setup.robot.name}, policy {setup.bundles[sim.status.active].name}: {' > '.join(sim.modes)}",
        f"asked for  {_show(wanted)}" + f", which is beyond reach, so scaled to {share:.0%}" * (share < 1),
        f"walked at  {_show(velocity)}",
        f"{'FELL' if fell else 'stayed up'}, {distance_m:.2f} m from the start after {sim.time_s:.1f} s",
    ]
    data["estimate"] = errors and {
        "velocity_rms_m_s": errors.velocity_rms_m_s.round(4).tolist(),
        "drift_m": round(errors.drift_m, 4),
    }
    if errors:
        rms = ", ".join(f"{each:.3f}" for each in errors.velocity_rms_m_s)
        lines.append(f"the estimate was off by {rms} m/s RMS, and drifted {errors.drift_m:.2f} m")
    else:
        lines.append("the robot has no kinematic chain, so the policy was given the true velocity and position")
    if fault:
        lines.append(f"fault: {fault}")
    return Outcome(
        data | {"skills": done, "simulated_s": round(sim.time_s, 3)}, "\n".join(lines), ok=not (fell or fault)
    )


def _show(velocity: Vector | list[float]) -> str:
    return "{:+.2f} m/s forward, {:+.2f} m/s left, {:+.2f} rad/s".format(*velocity)
