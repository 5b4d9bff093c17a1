"""Start the emulators and `gaitd run`, and send the recorded requests as a client."""

import contextlib
import gc
import math
import time
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from gaitd.hil.channels import recorded_states, writes_of
from gaitd.hil.comparison import Comparison, Verdict
from gaitd.hil.driver_loop import real_time
from gaitd.hil.script import Player, carried, playable, requests_of
from gaitd.kernels.schema.body import Tracked
from gaitd.kernels.schema.channels import OF_BODY, Values
from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.onboarding.bringup.templates import EXAMPLES
from gaitd.policies.bundle import Bundle
from gaitd.policies.manifest import NetworkManifest
from gaitd.policies.manifest_text import to_toml
from gaitd.runtime.client import Client, RefusedError
from gaitd.runtime.client.launch import launch
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.protocol.messages import DEFAULT, Request
from gaitd.runtime.protocol.state_dir import RECORDINGS
from gaitd.runtime.recording.blocks import Block
from gaitd.runtime.recording.folder import list_recordings
from gaitd.runtime.recording.format import channel_layout
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.recording.replay import changed_setup, replay
from gaitd.runtime.robot import with_records
from gaitd.runtime.setup import Setup
from gaitd.sim_bridge.emulators.rig import PRIORITY, Rig
from gaitd.sim_bridge.emulators.rig_folder import rig_folder, write_robot

START_AFTER_TICKS = 15


def emulated_setup(recording: Recording, policy: str | Path | None, robot: str | Path | None) -> Setup:
    """As `changed_setup`, but a driver's example will do for `robot`, since its ports are never opened."""
    return changed_setup(recording, policy, EXAMPLES.get(robot.lower(), robot) if isinstance(robot, str) else robot)


def play_through_emulators(recording: Recording, setup: Setup | None = None) -> Verdict:
    """`setup` is what the daemon runs, in place of the recorded robot and policy. No real device is touched."""
    setup = setup or recording.setup
    setup = replace(setup, robot=with_records(setup.robot, recording.path))
    if not setup.robot.buses:
        raise InputError(f"robot {setup.robot.name} has no buses to emulate. Pass --robot with a file that has them.")
    script, stopped_early = carried(playable(recording), setup.robot)
    if (offline := replay(recording)).first_difference:  # the comparison relies on this controller
        return Verdict(offline.ticks, False, offline.first_difference)
    if skill := script.ticks[0].status.skill:
        raise InputError(f"{recording.path}: it starts under {skill}, and a daemon cannot. Play the run's first file.")
    needs = {need for policy in Controller(setup).policies.values() for need in policy.needs_to_walk}
    measured, states = setup.robot.device_channels, recorded_states(script, recording.setup)
    tracked = [name for name in get_args(Tracked) if name in needs and name not in measured]
    streamed = tuple(name for name in tracked if name not in setup.robot.estimated)
    written = [*tracked, *(name for name in states.channels if name not in OF_BODY and name not in measured)]
    robot = replace(setup.robot, streamed=streamed, model=None, policy=None, skills={})
    player = Player(script, setup.robot, states)
    with rig_folder(None) as folder:
        state_dir = folder / "state"
        with Rig(robot, player, folder, player.faults).running() as rig:
            arguments = [write_robot(rig.robot, folder), "--policy", _write_policy(setup.bundle, folder, DEFAULT)]
            arguments += [f"--skill={name}={_write_policy(each, folder, name)}" for name, each in setup.skills.items()]
            with launch(arguments, state_dir) as (_, client):
                _send_requests(client, script, player, writes_of(states, written, script.header.period_s))
                if problem := client.status().recording_problem:
                    raise RunError(problem)
                client.estop()  # there is nothing to lower
            if not rig.alive:
                raise RunError("the emulators stopped on the error above.")
        ticks = [tick for entry in list_recordings(state_dir / RECORDINGS) for tick in Recording(entry.path).ticks()]
    if not ticks or ticks[-1].index != len(ticks) - 1:
        raise RunError("this machine is too busy: the daemon's own recording has a gap. Try again when it is idle.")
    verdict = Comparison(recording.setup, robot, script, player).verdict(ticks, channel_layout(setup))
    verdict.stopped_early = stopped_early
    if verdict.identical and verdict.ticks < len(script.ticks) / 2:
        raise RunError(
            f"only {verdict.ticks} of {len(script.ticks)} ticks could be compared. "
            "Play a longer recording, or try again when this machine is idle."
        )
    return verdict


def _write_policy(bundle: Bundle, folder: Path, name: str) -> Path:
    if bundle.network:
        (folder / f"{name}.onnx").write_bytes(bundle.network)
    manifest = replace(bundle.manifest, network=f"{name}.onnx" if bundle.network else None, network_sha256=None)
    if isinstance(manifest, NetworkManifest) and manifest.encoder and bundle.encoder:
        (file := folder / f"{name}.encoder.onnx").write_bytes(bundle.encoder)
        manifest = replace(manifest, encoder=replace(manifest.encoder, network=file.name))
    if isinstance(manifest, NetworkManifest) and manifest.reference and bundle.clip:
        (file := folder / f"{name}.npy").write_bytes(bundle.clip)
        manifest = replace(manifest, reference=replace(manifest.reference, clip=file.name))
    (path := folder / f"{name}.policy.toml").write_text(to_toml(manifest))
    return path


def _send_requests(client: Client, script: Block, player: Player, writes: list[Values]) -> None:
    period_s, requests = script.header.period_s, dict(requests_of(script))
    # This thread shares the interpreter with the emulators, so whatever holds it up holds them up.
    with real_time(PRIORITY - 1), contextlib.ExitStack() as stack:
        gc.disable()
        stack.callback(gc.enable)
        tick_s = next(client.states()).time_s
        player.start_s = tick_s + (math.ceil((time.monotonic() - tick_s) / period_s) + START_AFTER_TICKS) * period_s
        pending: dict[str, tuple[float, ...]] = {}
        for row, values in enumerate(writes):
            pending |= values
            due_s = player.start_s + (row - 0.75) * period_s
            time.sleep(max(due_s - time.monotonic(), 0))
            with contextlib.suppress(RefusedError):  # the recording has its refusals too
                if pending and time.monotonic() < due_s + period_s:
                    values, pending = pending, {}
                    client.set_many(values)
            with contextlib.suppress(RefusedError):
                if row in requests:
                    _send(client, requests[row])
        time.sleep(3 * period_s)


def _send(client: Client, request: Request) -> None:
    if request.op == "walk":
        client.walk(*request.velocity, ball=request.ball)
    elif request.op == "steps":
        client.steps(request.steps, append=request.append, wait=False)
    elif request.op == "do":
        client.do(str(request.name), wait=False)
    elif request.op in ("stand", "stop", "playdead"):
        getattr(client, request.op)(wait=False)
    else:
        getattr(client, request.op)()
