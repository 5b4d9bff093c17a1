"""`ctl steps`, `ctl kick`, their evaluations and the demo's refusal, as typed."""

import pytest

from gaitd.runtime.client import Client, RefusedError
from gaitd.runtime.protocol.state_dir import RECORDINGS
from gaitd.runtime.recording.folder import list_recordings
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.recording.replay import replay
from tests.support.daemon import daemon


def test_a_daemon_takes_steps_and_kicks_and_its_recording_replays(tmp_path, gaitd):
    with daemon(tmp_path, "k1", "--sim", "--ball", "1.2", "0") as running:
        client, where = running.client, ("--state-dir", running.state_dir)
        client.stand()
        status, data = gaitd("ctl", "steps", 2, 0, 0, *where)
        assert status == 1 and "forward 2 is beyond the policy's reach" in data["error"]

        status, data = gaitd("ctl", "steps", 0.1, 0, -0.02, "--repeat", 3, *where)
        assert (status, data["mode"], data["step"]["plan"]) == (0, "Standing", "done")
        assert data["step"]["count"] >= 3 and data["step"]["support"] in data["feet"]
        assert next(client.states()).position_world_m[0] == pytest.approx(0.3, abs=0.08)

        status, data = gaitd("ctl", "kick", 0, 2, *where)
        assert (status, data["mode"], data["skill"], data["step"]["plan"]) == (0, "Standing", None, "done")
        assert next(client.states()).channels["ball_world"][0] > 1.5

        client.steps([(0.1, 0, 0)] * 100, wait=False)
        with Client(running.state_dir) as other:
            with pytest.raises(RefusedError, match=r"holds the walk|lease ended"):
                other.steps([], append=True)
            other.estop()
        running.process.terminate()
        running.process.wait()
    for entry in list_recordings(running.state_dir / RECORDINGS):
        result = replay(Recording(entry.path))
        assert (result.first_difference, result.identical, result.tolerance) == (None, True, 0)


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("ctl steps 0.1 0 0 0.1", "4 values do not make whole steps"),
        ("ctl steps kick left 3", "DIRECTION RANGE must be numbers"),
        ("ctl steps 0.1 0 0 0.1 0 0 --repeat 51", "more than 100 steps"),
        ("ctl kick 0 3 --no-wait", "keeps its lease"),
        ("demo nao --kick", "no policy that can kick"),
        ("eval nao --tests kick", "no policy that can kick"),
    ],
)
def test_bad_input_is_named(gaitd, words, why):
    status, data = gaitd(*words.split())
    assert status == 2 and why in data["error"]
