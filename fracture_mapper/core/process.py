"""Settings for a process that is the engine's own, and not some other program's."""

from __future__ import annotations

import atexit
import gc


def collect_garbage_seldom() -> None:
    """A full collection walks every imported library, and those were a sixth of a small job.

    Young objects are collected as often as before, so arrays are not held any longer.
    """
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
