"""`make bench`: every speed benchmark, each in a process of its own. Nothing else should be running."""

import subprocess
import sys

NAMES = (
    "step",
    "latency",
    "cost",
    "gait_changes",
    "wake_up",
    "sample_age",
    "memory",
    "start_up",
    "servo_bus",
    "unitree",
    "scaling",
    "features",
    "policy",
    "estimation",
    "replay",
    "long_recording",
    "hexapod_envs",
    "walk_envs",
)

failed = []
for name in sys.argv[1:] or NAMES:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"did not run to the end: {', '.join(failed)}" if failed else 0)
