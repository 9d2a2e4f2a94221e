"""A journal keeps the tiles that a detection has finished, so that an interrupted one resumes.

A tile is reused only by the same model, device and version, and only if the pixels now read for it
have the digest that was recorded. The journal lives in the user's cache and goes when the job ends
well. It only ever saves time, so a cache that cannot be written is no error.
"""

from __future__ import annotations

import hashlib
import sqlite3
import time
from contextlib import suppress

from rasterio.windows import Window

from fracture_mapper import __version__
from fracture_mapper.io.places import cache_folder

_KEPT_SECONDS = 14 * 24 * 3600
_FORMAT = f"{__version__} zstd"  # a journal that was packed another way is not opened


class Journal:
    def __init__(self, identity: str | None) -> None:
        """With no identity, nothing is kept."""
        self.reused = 0
        self._database: sqlite3.Connection | None = None
        self._folder = cache_folder()
        self._name = identity and hashlib.sha256(f"{_FORMAT} {identity}".encode()).hexdigest()
        if not self._name:
            return
        with suppress(OSError, sqlite3.Error):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for path in self._folder.glob("*.journal*"):
                if time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                    path.unlink()
            database = sqlite3.connect(self._folder / f"{self._name}.journal", isolation_level=None)
            database.executescript(
                "pragma journal_mode = wal; pragma synchronous = normal;"
                "create table if not exists tiles (place text, digest blob, packed blob,"
                " primary key (place, digest))"
            )
            self._database = database

    def known(self, window: Window) -> bytes | None:
        """The digest of the pixels for which this tile was last answered.

        It is b"" for a new tile, and None if nothing is being kept.
        """
        if not self._database:
            return None
        query = "select digest from tiles where place = ? order by rowid desc"
        row = None
        with suppress(sqlite3.Error):
            row = self._database.execute(query, (repr(window),)).fetchone()
        return row[0] if row else b""

    def exchange(self, window: Window, digest: bytes, packed: bytes | None) -> bytes:
        """Record a fresh answer, or fetch the earlier one in place of None."""
        key = (repr(window), digest)
        if self._database and packed is None:
            self.reused += 1
            query = "select packed from tiles where place = ? and digest = ?"
            packed = self._database.execute(query, key).fetchone()[0]
        elif self._database:
            with suppress(sqlite3.Error):
                self._database.execute("replace into tiles values (?, ?, ?)", (*key, packed))
        return packed or b""

    def close(self, succeeded: bool) -> None:
        if self._database:
            self._database.close()
        if self._name and succeeded:
            with suppress(OSError):
                for path in self._folder.glob(f"{self._name}.journal*"):
                    path.unlink()
