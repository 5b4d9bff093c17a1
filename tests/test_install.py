"""The wheel that `make wheel` builds from the sdist, installed and used away from the checkout."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.daemon import quick_hexapod
from tests.support.emulate import emulate
from tests.support.waiting import wait_until

pytestmark = pytest.mark.system
ROOT = Path(__file__).parents[1]


def test_the_core_install_is_small_drives_an_emulator_and_with_the_simulator_runs_the_demo(tmp_path):
    (wheel,) = (ROOT / "dist").glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "env/bin/python", "--disable-pip-version-check"]

    def gaitd(*words):
        done = subprocess.run([tmp_path / "env/bin/gaitd", *words, "--json"], cwd=tmp_path, stdout=subprocess.PIPE)
        return done.returncode, json.loads(done.stdout)

    subprocess.run([*pip, "install", "--quiet", "--no-compile", wheel], check=True)
    installed = {each["name"].lower() for each in json.loads(subprocess.check_output([*pip, "list", "--format=json"]))}
    assert "onnxruntime" in installed
    assert not installed & {"torch", "mujoco", "onnx", "viser"}
    status, data = gaitd("demo")
    assert (status, 'pip install ".[sim]"' in data["error"]) == (2, True)
    assert gaitd("service")[0] == 0
    assert f'ExecStart="{tmp_path}/env/bin/python"' in (tmp_path / "gaitd-service/gaitd@.service").read_text()

    with emulate(tmp_path / "rig", "hexapod-dynamixel"):
        run = [tmp_path / "env/bin/gaitd", "run", "rig/robot.toml", "--state-dir", "state"]
        with subprocess.Popen(run, cwd=tmp_path) as daemon:
            try:
                wait_until(lambda: gaitd("ctl", "stand", "--state-dir", "state")[0] == 0, 60)
                status, data = gaitd("ctl", "walk", "0.05", "0", "0", "--seconds", "1", "--state-dir", "state")
                assert (status, data["mode"], data["fault"]) == (0, "Standing", None)
            finally:
                daemon.kill()

    subprocess.run([*pip, "install", "--quiet", "--no-compile", f"{wheel}[sim]"], check=True)
    status, data = gaitd("demo", quick_hexapod(tmp_path), "--seconds", "1")
    assert (status, data["modes"][2]) == (0, "Walking")


def test_every_core_dependency_has_an_aarch64_wheel(tmp_path):
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    platforms = [f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_17", "_2_26", "_2_27", "_2_28")]
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:", "--dest", tmp_path]
    subprocess.run([*download, *platforms, *dependencies], check=True)
    wheels = [path.name for path in tmp_path.iterdir()]
    assert len(wheels) >= len(dependencies)
    assert all(name.endswith(("aarch64.whl", "any.whl")) for name in wheels)
