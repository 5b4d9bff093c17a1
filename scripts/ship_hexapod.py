"""Make a run of `gaitd train hexapod` the shipped networks: python scripts/ship_hexapod.py RUN"""

import shutil
import sys
import tempfile
from pathlib import Path

from gaitd.sim_bridge.training.checkpoints import FILE_NAME, Checkpoint, load_checkpoint, save_checkpoint
from gaitd.sim_bridge.training.q_learning.presets import DEFAULT
from gaitd.sim_bridge.training.q_learning.q_trainer import SHIPPED_WEIGHTS

SHIPPED = Path(__file__).parents[1] / "policies/shipped"

folder = Path(sys.argv[1])
for name, sensing in DEFAULT.exports.items():
    shutil.copy(folder / f"{name}.onnx", SHIPPED / f"{sensing}.onnx")
    manifest = (folder / f"{name}.toml").read_text()
    (SHIPPED / f"{sensing}.toml").write_text(manifest.replace(f'"{name}.onnx"', f'"{sensing}.onnx"'))
run = load_checkpoint(folder, "hexapod")
state = {key: run.state[key] for key in ("preset", "level", "level_steps")}
with tempfile.TemporaryDirectory() as scratch:
    state["learner"] = {"average": run.state["learner"]["average"]}
    save_checkpoint(Path(scratch), Checkpoint(trainer=run.trainer, state=state))
    shutil.copy(Path(scratch, FILE_NAME), SHIPPED_WEIGHTS)
