"""Writing layers into a GeoPackage without losing anything that someone made by hand.

A table beside the layers records which of them this product wrote, with a digest of each. A layer
that is unrecorded, or no longer matches its digest, is the user's work: when its name is needed,
it moves aside to `<name>_kept`.
"""

from __future__ import annotations

import errno
import hashlib
import itertools
import sqlite3
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import shapely
from pyogrio import raw
from pyogrio.errors import DataLayerError, DataSourceError

from fracture_mapper.analysis.layers import Layer
from fracture_mapper.errors import OutputError
from fracture_mapper.job import Job

RECORD = "fracture_mapper_layers"
# Only these are worth editing. Any other layer that we wrote is derived, and is made afresh.
EDITABLE = ("traces", "area")
# Every place where a GeoPackage names a table.
_MENTIONS = (
    ("gpkg_contents", "table_name"),
    ("gpkg_geometry_columns", "table_name"),
    ("gpkg_data_columns", "table_name"),
    ("gpkg_metadata_reference", "table_name"),
    ("gpkg_extensions", "table_name"),
    ("gpkg_tile_matrix", "table_name"),
    ("gpkg_tile_matrix_set", "table_name"),
    ("layer_styles", "f_table_name"),
)


def write_layers(
    job: Job,
    output: Path,
    layers: Mapping[str, Layer],
    *,
    fresh: bool = False,
    supersedes: Collection[str] = (),
    by_hand: Collection[str] = (),
) -> Path:
    """Write layers to a new or existing GeoPackage, and return the staged file.

    `fresh` also removes every derived layer of an earlier run. `supersedes` names the layers of
    the existing file that the new ones were made from, so that nothing is lost by replacing them.
    `by_hand` names new layers that hold edits saved nowhere else.
    """
    existing, staged = job.current(output), job.stage(output)
    with _writing(output):
        if existing != staged and _is_geopackage(existing):
            # Unlike a file copy, this takes in the edits that an open QGIS holds in the journal.
            with _database(existing) as source, _database(staged) as db:
                source.backup(db)
                db.execute("PRAGMA journal_mode = DELETE")
        kept: dict[str, str] = {}
        edited: set[str] = set()
        if staged.exists():
            with _database(staged) as db:
                edited, kept = _make_room(db, layers, fresh, supersedes)
        for name in job.track(layers, "Writing layers"):
            _write(staged, name, layers[name])
        with _database(staged) as db:
            _record(db, layers, edited | set(by_hand))
            for name, aside in kept.items():
                if name in layers and _digest(db, aside) == _digest(db, name):
                    _drop(db, aside)
                else:
                    job.warn(
                        f"{output.name} already had an edited or foreign layer {name}, which is "
                        f"kept as {aside}."
                    )
    return staged


def edited_layers(path: Path) -> set[str]:
    """Which of a result's traces and area have changed since it was written."""
    with _database(path) as db:
        recorded = _recorded(db)
        present = _tables(db).keys() & set(EDITABLE) & recorded.keys()
        return {name for name in present if recorded[name][0] != _digest(db, name)}


def _make_room(
    db: sqlite3.Connection, layers: Collection[str], fresh: bool, supersedes: Collection[str]
) -> tuple[set[str], dict[str, str]]:
    """Clear the names. Returns the superseded layers that had edits, and those moved aside."""
    recorded, tables = _recorded(db), _tables(db)
    edited, kept = set(), {}
    for name in sorted({*layers, *(recorded if fresh else ())} & tables.keys()):
        digest, carried = recorded.get(name, (None, True))
        users = carried or (name in EDITABLE and digest != _digest(db, name))
        if users and name not in supersedes:
            endings = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
            names = (f"{name}_kept{ending}" for ending in endings)
            kept[name] = next(free for free in names if free not in tables)
            _rename(db, tables[name], kept[name])
        else:
            edited |= {name} if users and name in EDITABLE else set()
            _drop(db, tables[name], keep_styles=name in layers)
    if fresh:
        db.execute(f"DROP TABLE IF EXISTS {RECORD}")
    return edited, kept


def _write(path: Path, name: str, layer: Layer) -> None:
    columns = list(layer.columns.values())
    heights = " Z" if shapely.has_z(layer.geometry).any() else ""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        raw.write(
            str(path),
            shapely.to_wkb(layer.geometry, flavor="iso") if layer.kind else None,
            [np.ma.getdata(values) for values in columns],
            list(layer.columns),
            [np.ma.getmask(values) if np.ma.is_masked(values) else None for values in columns],
            layer=name,
            driver="GPKG",
            geometry_type=layer.kind and layer.kind.removesuffix(" Z") + heights,
            crs=layer.crs and layer.crs.to_wkt(),
            dataset_options={"VERSION": "1.3"},  # the GDAL of QGIS 3.34 warns about newer ones
        )


def _record(db: sqlite3.Connection, names: Collection[str], by_hand: Collection[str]) -> None:
    db.execute(
        f"CREATE TABLE IF NOT EXISTS {RECORD} (name TEXT PRIMARY KEY, digest TEXT, by_hand INTEGER)"
    )
    db.executemany(
        "INSERT OR REPLACE INTO fracture_mapper_layers VALUES (?, ?, ?)",
        [(name, _digest(db, name) if name in EDITABLE else "", name in by_hand) for name in names],
    )


def _recorded(db: sqlite3.Connection) -> dict[str, tuple[str | None, bool]]:
    if RECORD not in _tables(db):
        return {}
    rows = db.execute("SELECT name, digest, by_hand FROM fracture_mapper_layers")
    return {name: (digest, bool(by_hand)) for name, digest, by_hand in rows}


def _digest(db: sqlite3.Connection, table: str) -> str:
    rows = _on(db, "SELECT * FROM {}", table)
    digest = hashlib.sha256(repr(rows.description).encode())
    for row in rows:
        digest.update(repr(row).encode())
    return digest.hexdigest()


def _drop(db: sqlite3.Connection, table: str, keep_styles: bool = False) -> None:
    _detach(db, table)
    _on(db, "DROP TABLE {}", table)
    for catalogue, field in _MENTIONS:
        if catalogue in _tables(db) and not (keep_styles and catalogue == "layer_styles"):
            _on(db, "DELETE FROM {} WHERE {} = ?", catalogue, field, values=(table,))


def _rename(db: sqlite3.Connection, table: str, name: str) -> None:
    _detach(db, table)
    _on(db, "ALTER TABLE {} RENAME TO {}", table, name)
    db.execute("UPDATE gpkg_contents SET identifier = ? WHERE table_name = ?", (name, table))
    for catalogue, field in _MENTIONS:
        if catalogue in _tables(db):
            _on(db, "UPDATE {0} SET {1} = ? WHERE {1} = ?", catalogue, field, values=(name, table))


def _detach(db: sqlite3.Connection, table: str) -> None:
    """Remove a layer's spatial index and row counter, which are named after it and optional."""
    triggers = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?"
    for (trigger,) in db.execute(triggers, (table,)).fetchall():
        _on(db, "DROP TRIGGER {}", trigger)
    if "gpkg_ogr_contents" in _tables(db):
        db.execute("DELETE FROM gpkg_ogr_contents WHERE table_name = ?", (table,))
    if "gpkg_extensions" in _tables(db):
        indexed = (
            "DELETE FROM gpkg_extensions WHERE table_name = ? "
            "AND extension_name = 'gpkg_rtree_index' RETURNING column_name"
        )
        for (geometry,) in db.execute(indexed, (table,)).fetchall():
            _on(db, "DROP TABLE IF EXISTS {}", f"rtree_{table}_{geometry}")


def _tables(db: sqlite3.Connection) -> dict[str, str]:
    """Each table's name in lower case, as SQLite compares them, and as it is spelled."""
    names = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
    return {name.lower(): name for (name,) in names}


def _on(
    db: sqlite3.Connection, statement: str, *names: str, values: tuple[str, ...] = ()
) -> sqlite3.Cursor:
    """Run a statement on tables and fields, whose names SQL cannot take as parameters."""
    quoted = ('"' + name.replace('"', '""') + '"' for name in names)
    return db.execute(statement.format(*quoted), values)


def _is_geopackage(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        if file.read(16) != b"SQLite format 3\0":
            return False
    with _database(path) as db:
        return "gpkg_contents" in _tables(db)


@contextmanager
def _database(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path)) as db, db:
        yield db


@contextmanager
def _writing(output: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, DataSourceError, DataLayerError) as error:
        if "disk is full" in str(error):
            raise OSError(errno.ENOSPC, str(error)) from error
        raise OutputError(
            f"{output} cannot be updated ({error}); save your edits and close it in other "
            "programs, or choose another name."
        ) from error
