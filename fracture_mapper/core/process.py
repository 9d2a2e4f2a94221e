"""Settings for a process that is the engine's own, and not some other program's."""

from __future__ import annotations

import atexit
import ctypes
import gc
import os
import platform
import sys

_ARENA_MAX = -8  # glibc's number for the setting
_CORES_A_HEAP = 4  # more would wait on its lock


def tune_process() -> None:
    """Call it before any work is shared among threads."""
    # A full collection walks every imported library, and those were a sixth of a small job.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    atexit.register(gc.freeze)
    # Each thread would keep a heap of its own, and what one stage frees the next could not use.
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_ARENA_MAX, max((os.cpu_count() or 1) // _CORES_A_HEAP, 1))
