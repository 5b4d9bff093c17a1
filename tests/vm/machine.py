"""A virtual x86-64 computer with no network, which runs guest/job.sh and powers off."""

import re
import subprocess
import tempfile
from pathlib import Path

# Emulation is too slow for a 50 Hz loop, so the guest is told that its processor's counter runs this many times faster.
SLOWDOWN = 10
# Without features that are slow to emulate: string copies by `rep movsb`, five levels of pages, and page protections.
PROCESSOR = "max,-erms,-fsrm,-la57,-smap,-smep,-pku,-pks"
# With fixed addresses, each new Python reuses the code that was translated for the last.
LESS_WORK = "mitigations=off norandmaps init_on_alloc=0"
LIMIT_S = 2 * 3600
JOB = "/bin/bash /srv/tests/vm/guest/job.sh"


def kernel_options():
    host_mhz = float(re.search(r"cpu MHz\s*: (\S+)", Path("/proc/cpuinfo").read_text())[1])
    clock = f"tsc_early_khz={round(host_mhz * 1000 * SLOWDOWN)} tsc=reliable clocksource=tsc no_timer_check"
    job = f'systemd.run="{JOB}" systemd.run_success_action=poweroff-force systemd.run_failure_action=poweroff-force'
    targets = "systemd.unit=multi-user.target systemd.wants=kernel-command-line.service"
    return f"root=/dev/vda rw console=ttyS0 quiet panic=-1 {LESS_WORK} {clock} {job} {targets}"


def ports(sockets):
    """The guest holds qemu's monitor, to plug in an FTDI adapter, and the far end of that adapter's wire."""
    words = ["-device", "virtio-serial", "-chardev", "file,id=output,path=/dev/stdout,append=on"]
    for name in ("monitor", "wire"):
        words += ["-chardev", f"socket,id=qemu-{name},path={sockets}/{name},server=on,wait=off"]
        words += ["-chardev", f"socket,id={name},path={sockets}/{name}"]
    for name in ("output", "monitor", "wire"):
        words += ["-device", f"virtserialport,chardev={name},name={name}"]
    return [*words, "-mon", "chardev=qemu-monitor,mode=control"]


def run_guest(root, share, console):
    """Its disk is a copy of the folder `root`, and it can mount `share`."""
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", root, disk := f"{scratch}/disk.img", "3G"], check=True)
        command = [
            *("qemu-system-x86_64", "-accel", "tcg", "-cpu", PROCESSOR, "-smp", "2", "-m", "3G"),
            *("-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-serial", f"file:{console}"),
            *("-kernel", root / "vmlinuz", "-initrd", root / "initrd.img", "-append", kernel_options()),
            *("-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"),
            *("-virtfs", f"local,path={share},mount_tag=share,security_model=none"),
            *("-device", "qemu-xhci", "-object", "can-bus,id=can", "-device", "kvaser_pci,canbus=can"),
            *ports(scratch),
        ]
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL, timeout=LIMIT_S)
