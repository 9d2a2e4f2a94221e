"""The finished steps of a reconstruction, kept in the user's cache so that it can carry on.

Each is named by a digest of all that it was made from, so stale work is never found. A file appears
whole or not at all.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from fracture_mapper import __version__
from fracture_mapper.core.arrays import Column
from fracture_mapper.core.errors import OutputError
from fracture_mapper.io.places import cache_folder

_KEPT_S = 7 * 24 * 3600


def digest(*sources: object) -> str:
    """Of plain values, which `repr` spells out in full."""
    return hashlib.sha256(ascii((__version__, sources)).encode()).hexdigest()[:32]


def lasting_folder(key: str, otherwise: Path) -> Path:
    """A folder that outlives the run, if the cache can be written. Long unused ones are removed."""
    folder = cache_folder() / "reconstructions" / key
    try:
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.utime(folder)
    except OSError:
        (otherwise / key).mkdir(exist_ok=True)
        return otherwise / key
    for other in folder.parent.iterdir():
        with suppress(OSError):
            if time.time() - other.stat().st_mtime > _KEPT_S:
                shutil.rmtree(other)
    return folder


def sole_folder(parent: Path, key: str, size: int) -> Path:
    """A folder with room for so many bytes, in place of the parent's others."""
    folder = parent / key
    for other in set(parent.iterdir()) - {folder}:
        shutil.rmtree(other, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    done = sum(file.stat().st_size for file in folder.iterdir())
    if (lack := size - done - shutil.disk_usage(folder).free) > 0:
        raise OutputError(
            f"The work in {parent.parent} needs {lack / 1e9:.1f} GB more than is free there; make "
            "room, or set FRACTURE_MAPPER_CACHE to a folder on another disk."
        )
    return folder


@dataclass(frozen=True)
class Checkpoints:
    folder: Path

    def once(self, key: str, make: Callable[[], tuple[Column, ...]]) -> tuple[Column, ...]:
        """The arrays that `make` gives, or gave in an earlier run."""
        path = self.folder / f"{key}.npz"
        with suppress(OSError, ValueError, EOFError, BadZipFile), path.open("rb") as file:
            return tuple(np.load(file).values())
        arrays = make()
        with suppress(OSError):  # it only ever saves time
            unfinished = path.with_stem(uuid.uuid4().hex)
            np.savez(unfinished, *arrays)
            unfinished.replace(path)
        return arrays
