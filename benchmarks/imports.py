"""Import every published policy in ../shared/reference with one command, and walk it at 0.5 m/s.

Give words to run only the rows whose source or model has one of them.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"
TOLERANCE_M_S = 0.05
WALK = ("--walk", "0.5", "0", "0", "--seconds", "10")


class Row(NamedTuple):
    source: str
    model: str | None
    speed_m_s: float | None  # in a plain MuJoCo loop of its authors' own logic. None for a skill


GYM, ROBOTS = "published/unitree_rl_gym/deploy", "published/unitree_rl_gym/resources/robots"
ROWS = (
    Row(f"{GYM}/deploy_mujoco/configs/g1.yaml", None, 0.48),
    Row(f"{GYM}/deploy_real/configs/g1.yaml", None, 0.48),
    Row(f"{GYM}/deploy_mujoco/configs/h1.yaml", None, 0.47),
    Row(f"{GYM}/deploy_real/configs/h1.yaml", f"{ROBOTS}/h1/urdf/h1.urdf", 0.47),
    Row("published/rl_sar/policy/go2/robot_lab", f"{ROBOTS}/go2/urdf/go2.urdf", 0.52),
    Row("published/rl_sar/policy/go2/himloco", f"{ROBOTS}/go2/urdf/go2.urdf", 0.45),
    Row("published/playground/g1_policy.onnx", "published/playground/g1.xml", 0.60),
    Row("published/playground/t1_policy.onnx", "published/playground/t1.xml", 0.48),
    Row("foreign/playground_go1/go1_policy.onnx", "robots/unitree_go1.xml", 3.9 / 8),
    Row(
        "published/berkeley_humanoid_lite/configs/policy_humanoid.yaml",
        "published/berkeley_humanoid_lite/scene.xml",
        0.58,
    ),
    Row("published/booster_gym/deploy/models/T1.pt", "robots/booster_t1.xml", 0.40),
    Row("foreign/unitree_g1", "robots/unitree_g1.xml", 3.7 / 8),
    Row("foreign/holosoma_g1/fastsac_g1_29dof.onnx", "robots/unitree_g1.xml", 3.1 / 8),
    Row("nets/booster_t1.onnx", "robots/booster_t1.xml", 0.40),
    Row("nets/bhuman_t1.onnx", "robots/booster_t1.xml", 0.43),
    Row("nets/bhuman_k1.onnx", "robots/booster_k1.xml", 0.50),
    Row("published/bhuman/t1_get_up.onnx", "robots/booster_t1.xml", None),
    Row("published/bhuman/k1_get_up.onnx", "published/bhuman/k1_whole_body.xml", None),
)


def gaitd(*words: object) -> dict:
    command = [sys.executable, "-m", "gaitd.cli", *map(str, words), "--json"]
    return json.loads(subprocess.run(command, capture_output=True, text=True).stdout.splitlines()[-1])


def measure(row: Row, out: Path, searches: bool = True) -> tuple[bool, str, str]:
    """Whether all is as it should be, the speed, and what the checks said."""
    model = ("--model", REFERENCE / row.model) if row.model else ()
    quick = () if searches or row.speed_m_s is None else ("--set", "lie_down=false")
    imported = gaitd("import", REFERENCE / row.source, *model, *quick, "--out", out)
    if "trial" not in imported:
        return False, "", f"refused: {imported['error'].partition(': ')[2]}"
    failed = [f"{finding['check']}: {finding['detail']}" for finding in imported["trial"] if not finding["ok"]]
    if row.speed_m_s is None:
        return bool(imported["trial"]) and not failed, "", "; ".join(failed) or "all pass"
    walked = gaitd("sim", out / "robot.toml", *WALK)
    speed_m_s = walked["velocity"][0]
    is_near = abs(speed_m_s - row.speed_m_s) <= TOLERANCE_M_S
    is_up = not (walked["fell"] or walked["fault"])
    return (
        is_near and is_up and not failed,
        f"{speed_m_s:.2f}" + ", fell" * (not is_up),
        "; ".join(failed) or "all pass",
    )


def main() -> None:
    if not REFERENCE.is_dir():
        sys.exit(f"this needs {REFERENCE}")
    short = []
    print("| Source | Model | Reference (m/s) | gaitd (m/s) | Checks |\n|---|---|---|---|---|")
    for row in ROWS:
        if any(word in f"{row.source} {row.model}" for word in sys.argv[1:] or [""]):
            with tempfile.TemporaryDirectory() as folder:
                is_right, speed, checks = measure(row, Path(folder))
            model = Path(row.model).name if row.model else "its own"
            reference = "" if row.speed_m_s is None else f"{row.speed_m_s:.2f}"
            print(f"| {row.source} | {model} | {reference} | {speed} | {checks} |", flush=True)
            short += [] if is_right else [row.source]
    sys.exit(f"short of the mark: {', '.join(short)}" if short else 0)


if __name__ == "__main__":
    main()
