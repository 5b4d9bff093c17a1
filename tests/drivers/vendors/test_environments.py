"""Run the contract and this folder's tests again for Booster, Unitree and HEBI, each in its own environment."""

import importlib.util
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.vm import roots

pytestmark = [pytest.mark.system, pytest.mark.timeout(600)]
ROOT = Path(__file__).parents[3]
HEBI_PYTHON = ROOT / ".venv-hebi" / "bin" / "python"
# Root keeps its right to real-time scheduling by not entering a user namespace.
UNSHARE = ["unshare", "--net"] if os.geteuid() == 0 else ["unshare", "--map-root-user", "--net"]
BUNDLES = {
    f"{family}-{path.name}": (family, path)
    for family in ("booster", "hebi", "unitree")
    for path in sorted(ROOT.glob(f"dist/gaitd*-{family}-*.tar.gz"))
}


def run_isolated(python, family, *tests, **environment):
    tests = tests or ["tests/drivers/test_contract.py", "tests/drivers/vendors", "-k", family]
    done = subprocess.run(
        [*UNSHARE, python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests],
        cwd=ROOT,
        env=os.environ | {"GAITD_TEST_FAMILY": family} | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_booster_in_a_namespace_with_only_loopback():
    assert importlib.util.find_spec("cyclonedds"), "install the extra booster-emulator, as `make test-all` does"
    run_isolated(sys.executable, "booster")


def test_unitree_in_a_namespace_with_only_loopback():
    assert importlib.util.find_spec("unitree_interface"), "install far-unitree-sdk, as `make test-all` does"
    run_isolated(sys.executable, "unitree")


def test_hebi_in_its_own_environment():
    assert HEBI_PYTHON.exists(), "make .venv-hebi with the extra hebi, as `make test-all` does"
    run_isolated(HEBI_PYTHON, "hebi")


@pytest.mark.parametrize(("family", "archive"), BUNDLES.values(), ids=BUNDLES)
def test_each_bundle_that_has_been_built_drives_the_robots_of_its_extras(family, archive, tmp_path):
    if platform.machine() in archive.name:
        subprocess.run(["tar", "-xf", archive, "-C", tmp_path], check=True)
    elif family == "booster":
        pytest.skip("Booster's SDK needs the socket option IP_MULTICAST_IF, which qemu 7.2 lacks")
    else:
        roots.unpacked(archive, tmp_path, "bookworm" if re.search("booster|hebi", archive.name) else "bullseye")
    python = tmp_path / "gaitd/bin/python"
    run_isolated(sys.executable, family, "tests/drivers/vendors/test_from_bundle.py", GAITD_TEST_PYTHON=str(python))


def test_an_emulated_booster_writes_nothing_in_the_working_directory():
    command = [*UNSHARE, sys.executable, "-m", "gaitd.cli", "emulate", "t1-booster", "--seconds", "0.1"]
    done = subprocess.run(command, cwd="/proc", capture_output=True, text=True, timeout=100)  # not even root can
    assert done.returncode == 0, done.stderr
