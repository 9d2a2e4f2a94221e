"""A job is one run of one operation: its progress, its warnings and its unfinished files.

Stages never write to an output path. They write to `job.stage(path)`, and the job moves every
staged file into place once all the work has succeeded, so a failure or a cancel changes nothing.
"""

from __future__ import annotations

import errno
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeVar

from fracture_mapper.errors import InputError, OptionError, OutputError

Summary = dict[str, Any]
ProgressListener = Callable[[float, str], None]
Item = TypeVar("Item")

# Left beside a replaced file, these would describe the old content to GDAL and SQLite.
_STALE_SIDECARS = (".aux.xml", ".ovr", ".msk", "-wal", "-shm")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FULL_BYTES = 2**21


class Job:
    def __init__(
        self, on_progress: ProgressListener | None = None, overwrite: bool = False
    ) -> None:
        self.warnings: list[str] = []
        self._on_progress = on_progress
        self._overwrite = overwrite
        self._span = (0.0, 1.0)
        self._folders: dict[Path, Path] = {}
        self._staged: dict[Path, Path] = {}
        self._endings: list[Callable[[bool], None]] = []

    def progress(self, fraction: float, label: str) -> None:
        """Report how far the current part has come, from 0 to 1."""
        if self._on_progress:
            start, end = self._span
            self._on_progress(start + fraction * (end - start), label)

    def track(self, items: Collection[Item], label: str) -> Iterator[Item]:
        """Yield the items, spending the current part of the progress bar on them."""
        for done, item in enumerate(items):
            self.progress(done / len(items), label)
            yield item
        self.progress(1.0, label)

    @contextmanager
    def part(self, start: float, end: float) -> Iterator[None]:
        """Confine the progress reported inside to a share of the current part."""
        outer = low, high = self._span
        self._span = (low + start * (high - low), low + end * (high - low))
        try:
            yield
        finally:
            self._span = outer

    def warn(self, sentence: str) -> None:
        if sentence not in self.warnings:
            self.warnings.append(sentence)

    def at_end(self, ending: Callable[[bool], None]) -> None:
        """Have a function called when the job ends, with whether it succeeded."""
        self._endings.append(ending)

    def scratch(self, beside: Path) -> Path:
        """A private folder on the same disk as an output, removed when the job ends."""
        parent = beside.parent
        if parent not in self._folders:
            try:
                parent.mkdir(parents=True, exist_ok=True)
                # The process id lets QGIS clear up after an engine that it had to kill.
                prefix = f".partial-{os.getpid()}-"
                self._folders[parent] = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
            except OSError as error:
                raise OutputError(
                    f"{beside} cannot be written ({error.strerror}); choose another folder."
                ) from error
        return self._folders[parent]

    def stage(self, output: Path) -> Path:
        """Where to write the file that becomes `output` if the job succeeds."""
        if output.parent in self._folders.values():
            return output  # an intermediate file, which no one else can see
        self._check_replaceable(output)
        return self._staged.setdefault(output, self.scratch(output) / output.name)

    def stage_companion(self, path: Path, text: str) -> None:
        """Write a small file beside an output, unless the user has one there already."""
        if not path.exists():
            self.stage(path).write_text(text, encoding="utf-8")

    def current(self, path: Path) -> Path:
        """Where to read `path` now: its staged file if this job has written one."""
        staged = self._staged.get(path)
        return staged if staged and staged.exists() else path

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        succeeded = False
        try:
            if error is None:
                self._publish()
                succeeded = True
            elif isinstance(error, Exception) and not isinstance(error, InputError | OptionError):
                self._blame_a_full_disk(error)
        finally:
            for ending in self._endings:
                ending(succeeded)
            for folder in self._folders.values():
                shutil.rmtree(folder, ignore_errors=True)

    def _blame_a_full_disk(self, error: Exception) -> None:
        """GDAL and SQLite each have their own ways of saying so, few of them clear."""
        for output, staged in self._staged.items():
            told = isinstance(error, OSError) and error.errno in _NO_ROOM
            if told or shutil.disk_usage(staged.parent).free < _FULL_BYTES:
                raise OutputError(
                    f"{output} cannot be written because the disk is full; free some space or "
                    "choose another disk."
                ) from error

    def _check_replaceable(self, output: Path) -> None:
        if output.is_dir():
            raise OutputError(f"{output} is a folder; name a file for the output.")
        if output.exists() and not self._overwrite:
            raise OutputError(f"{output} already exists; choose another name or add --overwrite.")

    def _publish(self) -> None:
        written = {output: staged for output, staged in self._staged.items() if staged.exists()}
        for output in written:
            self._check_replaceable(output)  # another run may have written it meanwhile
        for output, staged in written.items():
            try:
                _put_in_place(staged, output)
            except (OSError, sqlite3.Error) as error:
                cause = getattr(error, "strerror", None) or error
                raise OutputError(
                    f"{output} cannot be replaced ({cause}); close it in other programs or "
                    "choose another name."
                ) from error


def _put_in_place(staged: Path, output: Path) -> None:
    if _is_database(output):
        # Another program may have it open. After a rename, that program would go on saving edits
        # to a file with no name, so copy the content in as one transaction.
        with closing(sqlite3.connect(staged)) as new, closing(sqlite3.connect(output)) as old:
            new.backup(old, progress=_fail_if_locked)
        return
    staged.replace(output)
    for suffix in _STALE_SIDECARS:
        Path(f"{output}{suffix}").unlink(missing_ok=True)


def _is_database(path: Path) -> bool:
    if path.suffix.lower() != ".gpkg" or not path.exists():
        return False
    try:
        with closing(sqlite3.connect(path)) as database:
            database.execute("select count(*) from sqlite_master")
    except sqlite3.OperationalError:
        raise  # locked or unreadable, which is not the same as damaged
    except sqlite3.DatabaseError:
        return False
    return True


def _fail_if_locked(status: int, remaining: int, total: int) -> None:
    if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        raise sqlite3.OperationalError("another program is writing to it")
