"""Give freed memory back."""

import ctypes


def trim_heap() -> None:
    """Loading a network leaves several freed copies of it, which the C library would keep for good."""
    ctypes.CDLL(None).malloc_trim(0)
