"""Wait for another thread or process, with a deadline that a loaded machine meets."""

import time

PATIENCE_S = 20


def wait_until(condition, timeout_s=PATIENCE_S, every_s=0.005):
    end_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < end_s, "the condition never came true"
        time.sleep(every_s)
    return result
