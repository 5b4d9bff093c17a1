"""A G1 walks on Unitree's network, dances holosoma's dance and walks on, in simulation and with no harness.

Sensors are noisy, friction is 0.6 to 1.2, and the motors give 85% of every torque and of their ratings.
Give `whole`, `interrupted` or `cost` to run only that part.
"""

import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.imports import REFERENCE
from gaitd.onboarding.importing.import_policy import import_policy
from gaitd.policies.network.clip import parse_clip
from gaitd.runtime.setup import Setup, load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.world.mishaps import set_friction

STRENGTH = 0.85
FRICTIONS = np.linspace(0.6, 1.2, 10)
WALK, WALK_S = (0.5, 0.0, 0.0), 4.0
MAX_RMS_RAD = 0.18
HAND_OVER_S = 1.0  # from the tick before the policy changes
MOMENTS_S = np.arange(0.5, 135, 4.5)
PUSH_M_S = 0.5
PUSH_TURN_RAD = 2.4


def imported(folder: Path) -> Setup:
    import_policy(
        REFERENCE / "foreign/unitree_g1", folder / "g1", REFERENCE / "robots/unitree_g1.xml", ["lie_down=false"], False
    )
    import_policy(REFERENCE / "published/holosoma/fastsac_g1_29dof_dancing.onnx", folder / "dance", None, [], False)
    return load_setup(folder / "g1/robot.toml", skills={"dance": folder / "dance/policy.toml"})


def weakened(setup: Setup, seed: int, friction: float) -> Lockstep:
    sim = Lockstep(setup, seed=seed, noise=1, harness=False)
    set_friction(sim.world, friction)
    sim.world.model.actuator_forcerange *= STRENGTH
    set_gains = sim.world._set_gains
    sim.world._set_gains = lambda kp, kd: set_gains(STRENGTH * kp, STRENGTH * kd)
    sim.world.reset(heading_rad=seed * PUSH_TURN_RAD)
    return sim


def is_up(sim: Lockstep) -> bool:
    return not (sim.world.fell or sim.status.fault) and sim.world.tilt_rad < 0.3


def walks(sim: Lockstep) -> bool:
    if not is_up(sim) or sim.status.resumes or sim.status.airborne:
        return False
    reached = sim.walk(WALK, WALK_S)
    return is_up(sim) and reached[len(reached) // 2 :, 0].mean() > 0.6 * WALK[0] and sim.stop()


def sample(sim: Lockstep) -> tuple[np.ndarray, ...]:
    """The targets just sent, the torques that they ask for at once, and the joints."""
    command, world = sim.controller.command, sim.world
    torques_nm = command.kp * (command.pos_rad - world.joint_pos_rad) - command.kd * world.data.qvel[world.qvel_index]
    return command.pos_rad.copy(), torques_nm, world.joint_pos_rad


def dance(sim: Lockstep) -> tuple[bool, float, dict[str, np.ndarray]]:
    """Whether it all went well, the error from the clip, and the largest steps of target and torque in each part."""
    setup, log = sim.controller.setup, []
    sim.rise()
    sim.after_step.append(lambda sim: log.append(sample(sim)))
    ok = walks(sim)
    start = len(log)
    ok &= sim.do("dance") is None
    sim.run_until(lambda status: not status.resumes, 200)
    if sim.status.reason != "dance finished":
        print(f"  after {(len(log) - start) * sim.period_s:.1f} s: {sim.status.reason}")
        ok = False
    end, span = len(log) - 1, sim.ticks_in(HAND_OVER_S)
    sim.run(HAND_OVER_S)
    ok = ok and walks(sim)
    targets_rad, torques_nm, joints_rad = np.transpose(log, (1, 0, 2))
    bundle = setup.skills["dance"]
    assert [joint.name for joint in bundle.manifest.joints] == list(setup.robot.joints)
    clip_rad = parse_clip(bundle.clip, len(setup.robot.joints), "clip").joint_pos_rad
    danced_rad = joints_rad[start + sim.ticks_in(bundle.manifest.reference.ease_s) : end][: len(clip_rad)]
    steps = np.abs(np.diff([targets_rad, torques_nm], axis=1)).max(axis=2)
    parts = {
        "walk": slice(span, start - 1),
        "to the dance": slice(start - 1, start + span),
        "dance": slice(start + span, end - span),
        "to the walk": slice(end - span, end + span),
    }
    rms_rad = float(np.sqrt(np.mean((danced_rad - clip_rad[: len(danced_rad)]) ** 2)))
    return ok, rms_rad, {name: steps[:, part].max(axis=1, initial=0) for name, part in parts.items()}


def whole(setup: Setup) -> bool:
    runs = [dance(weakened(setup, seed, friction)) for seed, friction in enumerate(FRICTIONS)]
    passed = sum(ok and rms_rad <= MAX_RMS_RAD for ok, rms_rad, _ in runs)
    print(f"walked, danced within {MAX_RMS_RAD} rad RMS and walked on: {passed} of {len(runs)}")
    print("  RMS:", " ".join(f"{rms_rad:.3f}{'' if ok else ' (failed)'}" for ok, rms_rad, _ in runs))
    for part in runs[0][2]:
        target_rad, torque_nm = np.max([steps[part] for ok, _, steps in runs if ok], axis=0, initial=0)
        print(f"  largest change in one tick, {part}: {target_rad:.3f} rad, {torque_nm:.1f} N m")
    return passed == len(runs)


def asked(op: str, sim: Lockstep) -> tuple[bool, float]:
    """Whether it ended as asked, and how long the dance went on."""
    start_s = sim.time_s
    sim.request(op)
    sim.run_until(lambda status: not status.resumes or status.skill != "dance")
    took_s = sim.time_s - start_s
    if op == "playdead":  # how it gets down is the robot file's business
        return sim.run_until(lambda status: status.transition == "lowering", 20) and is_up(sim), took_s
    if op == "penalize":
        frozen = sim.run_until(lambda status: status.transition == "frozen", 20)
        sim.run(3)
        return frozen and is_up(sim), took_s
    sim.run(1)
    return walks(sim), took_s


def pushed(sim: Lockstep) -> tuple[bool, float]:
    angle_rad = sim.ticks * PUSH_TURN_RAD
    sim.world.push((PUSH_M_S * np.cos(angle_rad), PUSH_M_S * np.sin(angle_rad), 0))
    sim.run(3)
    return not (sim.world.fell or sim.status.fault), 0.0


def lifted(sim: Lockstep) -> tuple[bool, float]:
    start_s = sim.time_s
    sim.hang()
    noticed = sim.run_until(lambda status: status.airborne, 5)
    took_s = sim.time_s - start_s
    sim.run(2)
    sim.set_down()
    sim.run_until(lambda status: not sim.world.hoist.holding, 10)
    sim.run(2)
    return noticed and walks(sim), took_s


def in_a_copy(trial: Callable[[], tuple[bool, float]]) -> tuple[bool, float]:
    """A forked process has the simulation as it is now, and leaves this one as it was."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=lambda: theirs.send(trial()))
    child.start()
    theirs.close()
    result = ours.recv()
    child.join()
    return result


def interrupted(setup: Setup) -> bool:
    trials = {op: partial(asked, op) for op in ("stop", "penalize", "playdead")}
    trials |= {f"a push of {PUSH_M_S} m/s": pushed, "a lift": lifted}
    results: dict[str, list[tuple[bool, float]]] = {name: [] for name in trials}
    for seed, friction in enumerate((0.6, 0.9, 1.2)):
        sim = weakened(setup, seed, friction)
        sim.rise()
        sim.run(1)
        start_s = sim.time_s
        sim.do("dance")
        for moment_s in MOMENTS_S[seed::3]:
            sim.run(start_s + moment_s - sim.time_s)
            assert sim.status.resumes, sim.status.reason
            for name, trial in trials.items():
                results[name].append(result := in_a_copy(partial(trial, sim)))
                if not result[0]:
                    print(f"  failed: {name} at {moment_s:g} s, friction {friction}")
    for name, rows in results.items():
        oks, took_s = np.transpose(rows)
        ended = f", and the dance ended within {took_s.max():.1f} s" * bool(took_s.any())
        print(f"{name}: {oks.sum():.0f} of {len(oks)}{ended}")
    return all(ok for rows in results.values() for ok, _ in rows)


def cost(setup: Setup) -> bool:
    sim = weakened(setup, 0, 1.0)
    sim.rise()
    sim.do("dance")
    sim.run(10)
    controller, network = sim.controller, sim.controller.policy._network
    calls = {
        "the reference": network.pipeline.reference.step,
        "the whole observation": network.pipeline.observe,
        "the network": network.session.run,
        "the skill's step": controller.policy.step,
    }
    for name, call in calls.items():
        start_ns = time.process_time_ns()
        for _ in range(1000):
            call()
        print(f"{name}: {(time.process_time_ns() - start_ns) / 1e6:.1f} us of processor time")
    return True


def main() -> None:
    if not REFERENCE.is_dir():
        sys.exit(f"this needs {REFERENCE}")
    with tempfile.TemporaryDirectory() as folder:
        setup = imported(Path(folder))
        parts = {part.__name__: part for part in (whole, interrupted, cost)}
        results = [parts[name](setup) for name in sys.argv[1:] or parts]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
