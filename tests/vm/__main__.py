"""`make test-vm`: build both bundles, install one in a guest and test it there, and replay recordings with each.

Arguments go to the guest's pytest, as in `python3 -m tests.vm -k replug`.
"""

import concurrent.futures
import hashlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts import bundle
from tests.vm import machine, roots

ROOT = Path(__file__).parents[2]
PROGRAMS = ["micromamba", "mmdebstrap", "mke2fs", "qemu-system-x86_64", "qemu-aarch64-static", "qemu-x86_64-static"]
PACKAGES = "mmdebstrap e2fsprogs qemu-system-x86 qemu-user-static"
TOOLS = ["mujoco>=4.2", "pytest"]


def built(arch):
    """The bundle, which is built again when the source has changed."""
    sources = [":!tests", ":!docs", ":!benchmarks", ":!*.md"]
    names = subprocess.check_output(["git", "ls-files", "-coz", "--exclude-standard", *sources], cwd=ROOT, text=True)
    paths = [path for name in sorted(names.split("\0")) if (path := ROOT / name).is_file()]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:8]
    if not (archive := roots.CACHE / f"gaitd-{arch}-{digest}.tar.gz").exists():
        print(f"Building the bundle for {arch}", flush=True)
        for old in roots.CACHE.glob(f"gaitd-{arch}-*"):
            old.unlink()
        bundle.bundle(arch, [], archive)
    return archive


def prepare(root, archive, pytest_options):
    """The manual's commands unpack the bundle in a chroot, where that takes seconds and not minutes."""
    shutil.rmtree(folder := root / "srv", ignore_errors=True)
    shutil.copytree(ROOT / "tests", folder / "tests")
    shutil.copy(ROOT / "docs/service.md", folder)
    bundle.install("x86_64", bundle.tools_for("x86_64"), folder / "tools", ["--compile-bytecode", *TOOLS])
    (folder / "pytest-options").write_text("".join(f"{word}\n" for word in pytest_options))
    (root / "etc/hostname").write_text("guest\n")
    (root / "etc/hosts").write_text(f"127.0.0.1 localhost guest {socket.gethostname()}\n")  # sudo looks it up
    (unpack,) = re.findall(r"```sh\n([^`]*sudo tar[^`]*)```", (ROOT / "docs/install.md").read_text())
    shutil.copy(archive, copy := root / "gaitd-x86_64.tar.gz")
    subprocess.run(["chroot", root, "/bin/sh", "-ec", unpack], check=True, env={"PATH": "/usr/sbin:/usr/bin"})
    copy.unlink()


def recordings(share, guest):
    """The committed ones, and then the guest's as it leaves them."""
    yield from sorted(ROOT.glob("tests/released/*/*.mcap"))
    seen, ended = set(), False
    while not ended:
        ended = bool(concurrent.futures.wait([guest], timeout=5).done)
        yield from sorted(new := set(share.glob("*.mcap")) - seen)
        seen |= new


def replay(gaitd, path):
    """Returns how many ticks agree, or 0 if any does not. It leaves the processor to the guest."""
    # The host's settings, such as OPENBLAS_CORETYPE, are for another processor.
    command = ["nice", "-n", "19", gaitd, "replay", path, "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, env={"PATH": os.environ["PATH"]})
    if done.returncode:
        print(done.stdout, flush=True)
    return 0 if done.returncode else json.loads(done.stdout)["ticks"]


def main():
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        sys.exit(f"Not found: {', '.join(missing)}. Install micromamba, and run `apt-get install {PACKAGES}`.")
    if os.geteuid() != 0:
        sys.exit("Building the guest's disk needs root. Run `sudo make test-vm`.")
    os.umask(0o022)
    archives = {arch: built(arch) for arch in roots.PROCESSORS}
    prepare(root := roots.bootable(), archives["x86_64"], sys.argv[1:])
    share, console = roots.CACHE / "share", roots.CACHE / "console.log"
    shutil.rmtree(share, ignore_errors=True)
    share.mkdir()
    print(f"Booting the guest. Its console is in {console}", flush=True)
    ticks = {}
    with concurrent.futures.ThreadPoolExecutor() as pool, tempfile.TemporaryDirectory() as scratch:
        guest = pool.submit(machine.run_guest, root, share, console)
        folders = {arch: roots.unpacked(archive, Path(scratch, arch)) for arch, archive in archives.items()}
        for path in recordings(share, guest):
            ticks |= {f"{path.name} on {arch}": replay(folder / "gaitd", path) for arch, folder in folders.items()}
        guest.result()
    for name, count in ticks.items():
        print(f"{name}: {f'{count} ticks agree' if count else 'FAILED'}")
    print(f"the guest: {'passed' if (passed := (share / 'passed').exists()) else 'FAILED'}")
    sys.exit(not (passed and all(ticks.values())))


if __name__ == "__main__":
    main()
