"""Give the control thread what it needs to wake on time, or say what is missing."""

import gc
import os
import resource
import sys

from gaitd.kernels.control.syscalls import lock_memory
from gaitd.runtime.heap import trim_heap

PRIORITY = 48  # below the kernel's interrupt threads at 50, which deliver the sensors' bytes
MIN_LOCKED_BYTES = 2 << 30  # of address space; a tighter limit would make a later allocation fail
_GIL_SWITCH_S = 0.0005  # how long another thread of this process can keep the loop waiting


def enter_realtime() -> tuple[bool, list[str]]:
    """Returns whether the thread now has real-time priority, and a notice for each thing that was refused."""
    gc.collect()
    trim_heap()
    gc.freeze()
    gc.disable()
    sys.setswitchinterval(_GIL_SWITCH_S)
    notices = []
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(PRIORITY))
    except OSError:
        notices.append(
            "not real time: other programs can delay a tick. Run under the unit from `gaitd service`, "
            f"or allow `rtprio {PRIORITY}` in /etc/security/limits.conf"
        )
    realtime = not notices
    if not _lock_memory():
        notices.append(
            "memory is not locked: paging can delay a tick. Run under the unit from `gaitd service`, "
            "or allow `memlock unlimited` in /etc/security/limits.conf"
        )
    return realtime, notices


def _lock_memory() -> bool:
    limit_bytes = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    if os.geteuid() != 0 and limit_bytes != resource.RLIM_INFINITY and limit_bytes < MIN_LOCKED_BYTES:
        return False
    try:
        lock_memory()
    except OSError:
        return False
    return True
