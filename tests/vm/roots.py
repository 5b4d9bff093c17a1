"""Debian roots for the guests, from the mirror that apt is configured with. Each is built once, and kept in build/."""

import hashlib
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(__file__).parents[2] / "build/vm"
# Like a robot's computer, the guest has no Python and no compiler.
PACKAGES = "systemd-sysv,udev,dbus,kmod,iproute2,can-utils,socat,sudo,linux-image-amd64,initramfs-tools,zstd"
SMALL_INITRD = (
    'cd "$1" && mkdir -p etc/initramfs-tools/conf.d usr/share/initramfs-tools/modules.d'
    " && echo MODULES=list > etc/initramfs-tools/conf.d/guest"
    " && echo virtio_pci virtio_blk ext4 | xargs -n 1 > usr/share/initramfs-tools/modules.d/guest"
)
BOOTABLE = ["--variant=minbase", f"--include={PACKAGES}", f"--setup-hook={SMALL_INITRD}", "bookworm"]
DEBIAN_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}
# No more than the smallest computers have: a Raspberry Pi Zero 2 W's, and a NAO's Atom, which lacks AVX.
PROCESSORS = {"aarch64": "cortex-a53", "x86_64": "Westmere"}
CORTEX_A53 = (
    "processor\t: 0\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
    "CPU variant\t: 0x0\nCPU part\t: 0xd03\nCPU revision\t: 4\n\n"
)


def mirror():
    listed = subprocess.check_output(["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"], text=True)
    assert listed, "apt knows no Debian mirror. These tests need Debian, after `apt-get update`."
    return listed.split()[0]


def cached(name, options, finish=lambda root: None):
    """A folder that is built again only when its options change."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr(options).encode()).hexdigest()[:8]}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            subprocess.run(["mmdebstrap", "--quiet", *options, root := Path(scratch, "root"), mirror()], check=True)
            finish(root)
            root.rename(folder)
    return folder


def bootable():
    """Debian 12 on x86-64."""
    return cached("guest", BOOTABLE)


def libc(arch, release="bullseye"):
    """Nothing but Debian's C library. Bullseye's is glibc 2.31, as in the Ubuntu 20.04 of many Jetsons."""

    def finish(root):
        for link in root.glob("lib*/ld-linux*"):  # an absolute link would lead to the host's loader
            if link.readlink().is_absolute():
                target = root / link.readlink().relative_to("/")
                link.unlink()
                shutil.copy(target, link)
        if arch == "aarch64":  # onnxruntime would read the host's, and crash
            (root / "proc").mkdir(exist_ok=True)
            (root / "proc/cpuinfo").write_text(CORTEX_A53)

    options = ["--variant=extract", f"--arch={DEBIAN_NAMES[arch]}", "--include=libc6", release]
    return cached(f"libc-{arch}", options, finish)


def unpacked(archive, folder, release="bullseye"):
    """The bin folder of a bundle. Its Python, and so each process that it starts, runs in qemu beside a bare glibc."""
    arch = next(arch for arch in PROCESSORS if arch in archive.name)
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    program = (python := folder / "gaitd/bin/python").resolve()
    qemu = [f"qemu-{arch}-static", "-cpu", PROCESSORS[arch], "-L", libc(arch, release), "-0", python, program]
    python.unlink()
    python.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, qemu))} "$@"\n')
    python.chmod(0o755)
    return python.parent
