"""Publishing puts finished files in their outputs' places, even one that a program has open."""

from __future__ import annotations

import os
import re
import shutil
import signal
import sqlite3
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from fracture_mapper.core.errors import OutputError
from fracture_mapper.core.full_disk import check_room, no_room, says_full

# Left beside a replaced file, these would describe the old content to GDAL and SQLite.
_STALE_SIDECARS = (".aux.xml", ".ovr", ".msk", "-wal", "-shm")
# GDAL may rewrite its catalogues and indexes on merely closing a file.
_CONTENT = """select name from sqlite_master where type = 'table' and rootpage and not
    (name glob 'gpkg_*' or name glob 'rtree_*' or name glob 'sqlite_*') order by name"""
_ROWS_AT_ONCE = 4096
# On Windows, a virus scanner or a synchronised folder holds a new file for a moment.
_PATIENCE_S = 5 if os.name == "nt" else 0
# From Microsoft's "Naming Files, Paths, and Namespaces". After a colon the content would be hidden.
_NOT_ON_WINDOWS = re.compile(r'[<>:"|?*]|[^.][. ]+$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.I)


def check_name(output: Path) -> None:
    if os.name == "nt" and any(map(_NOT_ON_WINDOWS.search, output.parts[bool(output.anchor) :])):
        raise OutputError(
            f'{output} has a name that Windows forbids; leave out < > : " | ? *, a last dot or '
            "space, and names of devices such as aux."
        )


def publish(staged: Mapping[Path, Path]) -> None:
    """Put each output's staged file in its place, or leave every output as it was.

    An output whose staged file does not exist is removed.
    """
    databases = set()
    for output, new in staged.items():
        with _replacing(output):
            if new.exists():
                _patiently(check_room, new)
                _give_usual_permissions(new)
                if _is_database(output):
                    databases.add(output)
    # The last needs no copy to go back to. That suits a GeoPackage, which others may be saving to.
    order = sorted(staged, key=lambda output: (output in databases, _size(output)))
    with _uninterrupted(), ExitStack() as undo:
        for output in order:
            put = _put_database if output in databases else _put_file
            with _replacing(output):
                put(staged[output], output, undo, output == order[-1])
        undo.pop_all()


def _put_file(staged: Path, output: Path, undo: ExitStack, is_last: bool) -> None:
    removes = not staged.exists()
    for suffix in _STALE_SIDECARS + ("",) * removes:
        if (stale := Path(f"{output}{suffix}")).is_file():
            spare = _spare_name(staged)
            _patiently(Path.replace, stale, spare)
            undo.callback(_patiently, Path.replace, spare, stale)
    if removes:
        return
    # Copied and not moved aside, so that the output is there and whole if the job is killed.
    old = _spare_name(staged)
    if output.exists() and not is_last:
        _patiently(partial(shutil.copy2, follow_symlinks=False), output, old)
    _patiently(Path.replace, staged, output)
    if os.path.lexists(old):
        undo.callback(_patiently, Path.replace, old, output)
    else:
        undo.callback(_patiently, Path.unlink, output)


def _patiently(action: Callable[..., object], *paths: Path) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while time.monotonic() < deadline:
        try:
            action(*paths)
            return
        except PermissionError:
            time.sleep(0.1)
    action(*paths)


def _put_database(staged: Path, output: Path, undo: ExitStack, is_last: bool) -> None:
    """After a rename, a program that has it open would save its edits to a file with no name."""
    old = _spare_name(staged)
    if not is_last:
        _copy_database(output, old)
    _copy_database(staged, output)
    undo.callback(_copy_database, old, output)


def _copy_database(source: Path, target: Path) -> None:
    """In one transaction."""
    with closing(sqlite3.connect(source)) as new, closing(sqlite3.connect(target)) as old:
        new.backup(old, progress=_fail_if_locked)


def _spare_name(staged: Path) -> Path:
    return staged.with_name(uuid.uuid4().hex)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _give_usual_permissions(staged: Path) -> None:
    """SQLite lets no one else write to a new file, even in a folder that a team shares."""
    usual = _spare_name(staged)
    usual.touch()
    if usual.stat().st_mode != staged.stat().st_mode:  # a drive with no modes refuses any change
        shutil.copymode(usual, staged)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold a cancel until the end: it could come between a step and the note of how to undo it."""
    cancels: list[int] = []
    with ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM):
            interrupts = signal.getsignal(number) is signal.default_int_handler
            if interrupts and threading.current_thread() is threading.main_thread():
                handlers.callback(signal.signal, number, signal.default_int_handler)
                signal.signal(number, lambda caught, _: cancels.append(caught))
        yield
    if cancels:
        raise KeyboardInterrupt


def saved_state(output: Path) -> int | None:
    """A number that changes when anything is saved to a GeoPackage; None for any other file."""
    with _replacing(output):
        if not _is_database(output):
            return None
        state = 0
        with closing(sqlite3.connect(output)) as database:
            tables = database.execute(_CONTENT).fetchall()
            database.text_factory = bytes
            for (table,) in tables:
                quoted = table.replace('"', '""')
                rows = database.execute(f'select * from "{quoted}"')  # nosec B608
                state = hash((state, table, rows.description))
                while some := rows.fetchmany(_ROWS_AT_ONCE):
                    state = hash((state, *some))
        return state


@contextmanager
def _replacing(output: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        if says_full(error):
            raise no_room(output) from error
        cause = getattr(error, "strerror", None) or error
        raise OutputError(
            f"{output} cannot be replaced ({cause}); close it in other programs or choose another "
            "name."
        ) from error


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
