"""Turn a recording into a regression test."""

from pathlib import Path

from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.recording.replay import Replay, changed_setup, replay


def assert_replays(
    path: str | Path,
    *,
    policy: str | Path | None = None,
    robot: str | Path | None = None,
    tolerance: float | None = None,
) -> Replay:
    """Fail unless the controller answers the recorded inputs as it did then.

    Name your `policy` and `robot` files to test them too. Otherwise those inside the recording are used.
    """
    __tracebackhide__ = True
    recording = Recording(path)
    result = replay(recording, changed_setup(recording, policy, robot), tolerance)
    if result.first_difference:
        raise AssertionError(f"{path}: {result.first_difference} ({result.differing_ticks} of {result.ticks} differ)")
    if result.damaged_places or not result.ticks:
        raise AssertionError(f"{path}: damaged or empty, with only {result.ticks} ticks to compare")
    return result
