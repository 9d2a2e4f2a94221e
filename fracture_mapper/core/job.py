"""A job is one run of one operation: its progress, its warnings and its unfinished files.

Stages never write to an output path. They write to `job.stage(path)`, and the job moves every
staged file into place once all the work has succeeded, so a failure or a cancel changes nothing.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeVar, cast

from fracture_mapper.core.errors import InputError, OptionError, OutputError
from fracture_mapper.core.full_disk import is_full, no_room, says_full
from fracture_mapper.core.progress import Progress, ProgressListener
from fracture_mapper.core.publishing import check_name, publish, saved_state
from fracture_mapper.core.scratch import Scratch

Summary = dict[str, Any]
Fact = TypeVar("Fact")


class Job(Progress):
    def __init__(
        self,
        on_progress: ProgressListener | None = None,
        overwrite: bool = False,
        named: Collection[Path] | None = None,
    ) -> None:
        """With `named`, leave to overwrite covers only those files, and none beside them."""
        super().__init__(on_progress)
        self.overwrite = overwrite
        # The layers of the input that someone made by hand, each with a number for its origin.
        self.handwork: dict[str, int] = {}
        self._named = None if named is None else set(named)
        self._unwanted: set[Path] = set()
        self._folders: dict[Path, Scratch] = {}
        self._staged: dict[Path, Path] = {}
        self._states: dict[Path, int | None] = {}
        self._endings: list[Callable[[bool], None]] = []
        self._facts: dict[object, Any] = {}

    def once(self, find: Callable[[Path], Fact], path: Path) -> Fact:
        """A fact about an input, found only once however many of the job's stages ask."""
        if (find, path) not in self._facts:
            self._facts[find, path] = find(path)
        return cast(Fact, self._facts[find, path])

    def at_end(self, ending: Callable[[bool], None]) -> None:
        """Have a function called when the job ends, with whether it succeeded."""
        self._endings.append(ending)

    def scratch(self, beside: Path) -> Path:
        """A private folder on the same disk as an output, removed when the job ends."""
        parent = beside.parent
        if parent not in self._folders:
            try:
                self._folders[parent] = Scratch(parent)
            except OSError as error:
                raise OutputError(
                    f"{beside} cannot be written ({error.strerror}); choose another folder."
                ) from error
        return self._folders[parent].path

    def reserve(self, output: Path) -> Path:
        """Fail now, rather than after the work, if an output cannot be written."""
        check_name(output)
        self._check_replaceable(output)
        return self._staged.setdefault(output, self.scratch(output) / output.name)

    def stage(self, output: Path) -> Path:
        """Where to write the file that becomes `output` if the job succeeds."""
        if any(output.parent == folder.path for folder in self._folders.values()):
            return output  # an intermediate file, which no one else can see
        staged = self.reserve(output)
        if output not in self._states:  # the stage may now copy what a GeoPackage holds
            self._states[output] = saved_state(output)
        return staged

    def stage_companion(self, path: Path, text: str) -> None:
        """Write a small file beside an output, unless the user has one there already."""
        if not path.exists():
            self.stage(path).write_text(text, encoding="utf-8")

    def adopt(self, output: Path) -> None:
        """Count as named a file that an earlier run left in a folder that the user has named."""
        if self._named is not None:
            self._named.add(output)

    def remove(self, output: Path) -> None:
        """Have an earlier run's file go if the job succeeds, unless the job writes it again."""
        self.stage(output)
        self._unwanted.add(output)

    def path_to_read(self, path: Path) -> Path:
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
                folder.remove()

    def _blame_a_full_disk(self, error: Exception) -> None:
        full = [output for output, staged in self._staged.items() if is_full(staged.parent)]
        if blamed := full or list(self._staged if says_full(error) else ()):
            raise no_room(blamed[0]) from error

    def _check_replaceable(self, output: Path) -> None:
        if output.is_dir():
            raise OutputError(f"{output} is a folder; name a file for the output.")
        if not output.exists():
            return
        if not self.overwrite:
            raise OutputError(f"{output} already exists; choose another name or add --overwrite.")
        if self._named is not None and output not in self._named:
            raise OutputError(
                f"{output} would be replaced, but you did not name it; move it, name it as an "
                "output if the dialog has a place for it, or choose another name or folder."
            )
        if not os.access(output, os.W_OK):
            raise OutputError(f"{output} is read-only; allow writing to it or choose another name.")

    def _publish(self) -> None:
        changed = {
            output: staged
            for output, staged in self._staged.items()
            if staged.exists() or output in self._unwanted
        }
        for output in changed:
            self._check_replaceable(output)  # another run may have written it meanwhile
            if saved_state(output) != self._states[output]:
                raise OutputError(
                    f"{output} was saved by another program or run as this one ended, and is left "
                    "as they saved it; run this again."
                )
        publish(changed)
