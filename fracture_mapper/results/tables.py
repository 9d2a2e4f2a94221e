"""A GeoPackage's tables: creating a layer, and the dropping and renaming that pyogrio lacks."""

from __future__ import annotations

import sqlite3
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyogrio import raw
from pyproj import CRS
from pyproj.exceptions import CRSError

from fracture_mapper.core.arrays import Column, Indices, Shapes
from fracture_mapper.core.layers import Layer
from fracture_mapper.results.packed import PackedLayer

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
_ENCODED_ROWS = 10_000  # at a time


class _Encoded:
    """Shapes as WKB, made a batch at a time as pyogrio asks for each row.

    Appending batches instead would have GDAL index them row by row, which is far slower.
    """

    def __init__(self, count: int, shapes_of: Callable[[Indices], Shapes]) -> None:
        self._count, self._shapes_of = count, shapes_of
        self._start = 0
        self._batch: list[bytes | None] = []

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, row: int) -> bytes | None:
        if not 0 <= row - self._start < len(self._batch):
            shapes = self._shapes_of(np.arange(row, min(row + _ENCODED_ROWS, self._count)))
            self._start, self._batch = row, shapely.to_wkb(shapes, flavor="iso").tolist()
        return self._batch[row - self._start]


@contextmanager
def database(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path)) as db, db:
        yield db


def is_geopackage(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with database(path) as db:
            return "gpkg_contents" in table_names(db)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
            raise
        return False


def table_names(db: sqlite3.Connection) -> dict[str, str]:
    """Each table's name in lower case, as SQLite compares them, and as it is spelled."""
    names = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
    return {name.lower(): name for (name,) in names}


def create_layer(path: Path, name: str, layer: Layer | PackedLayer) -> None:
    if isinstance(layer, PackedLayer):
        encoded, layer = _Encoded(len(layer), layer.shapes_of), layer.shapeless
    else:
        encoded = _Encoded(len(layer), layer.geometry.take)
    blobs, columns, zones = _holding(layer, bytes), dict(layer.columns), {}
    for field in blobs:
        del columns[field]
    for field, moments in _holding(layer, datetime).items():
        columns[field], zones[field] = _clock_and_zone(moments)
    heights = " Z" if shapely.has_z(layer.geometry).any() else ""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        raw.write(
            str(path),
            encoded if layer.kind else None,
            [np.ma.getdata(values) for values in columns.values()],
            list(columns),
            [
                np.ma.getmask(values) if np.ma.is_masked(values) else None
                for values in columns.values()
            ],
            layer=name,
            driver="GPKG",
            geometry_type=layer.kind and layer.kind.removesuffix(" Z") + heights,
            crs=layer.crs and _definition(layer.crs),
            dataset_options={"VERSION": "1.3"},  # the GDAL of QGIS 3.34 warns about newer ones
            gdal_tz_offsets=zones,
        )
    for field, values in blobs.items():  # which pyogrio would write as their repr
        with database(path) as db:
            _detach(db, name)
            execute(db, "ALTER TABLE {} ADD COLUMN {} BLOB", name, field)
            for fid, blob in enumerate(values, 1):
                execute(db, "UPDATE {} SET {} = ? WHERE fid = ?", name, field, values=(blob, fid))


def drop_layer(db: sqlite3.Connection, table: str, keep_styles: bool = False) -> None:
    _detach(db, table)
    execute(db, "DROP TABLE {}", table)
    for catalogue, field in _MENTIONS:
        if catalogue in table_names(db) and not (keep_styles and catalogue == "layer_styles"):
            execute(db, "DELETE FROM {} WHERE {} = ?", catalogue, field, values=(table,))


def rename_layer(db: sqlite3.Connection, table: str, name: str) -> None:
    _detach(db, table)
    execute(db, "ALTER TABLE {} RENAME TO {}", table, name)
    db.execute("UPDATE gpkg_contents SET identifier = ? WHERE table_name = ?", (name, table))
    for catalogue, field in _MENTIONS:
        if catalogue in table_names(db):
            execute(
                db, "UPDATE {0} SET {1} = ? WHERE {1} = ?", catalogue, field, values=(name, table)
            )


def execute(
    db: sqlite3.Connection, statement: str, *names: str, values: tuple[Any, ...] = ()
) -> sqlite3.Cursor:
    """Run a statement on tables and fields, whose names SQL cannot take as parameters."""
    quoted = ('"' + name.replace('"', '""') + '"' for name in names)
    return db.execute(statement.format(*quoted), values)


def _detach(db: sqlite3.Connection, table: str) -> None:
    """Remove a layer's spatial index and row counter, which are named after it and optional."""
    triggers = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?"
    for (trigger,) in db.execute(triggers, (table,)).fetchall():
        execute(db, "DROP TRIGGER {}", trigger)
    if "gpkg_ogr_contents" in table_names(db):
        db.execute("DELETE FROM gpkg_ogr_contents WHERE table_name = ?", (table,))
    if "gpkg_extensions" in table_names(db):
        indexed = (
            "DELETE FROM gpkg_extensions WHERE table_name = ? "
            "AND extension_name = 'gpkg_rtree_index' RETURNING column_name"
        )
        for (geometry,) in db.execute(indexed, (table,)).fetchall():
            execute(db, "DROP TABLE IF EXISTS {}", f"rtree_{table}_{geometry}")


def _definition(crs: CRS) -> str:
    """Given a custom CRS as WKT2, GDAL stores a UTM zone in feet as the EPSG one in metres."""
    if "id" not in crs.to_json_dict():
        with suppress(CRSError):
            return crs.to_wkt("WKT1_GDAL")
    return crs.to_wkt()


def _holding(layer: Layer, kind: type) -> dict[str, Column]:
    """The columns of objects that are of this kind."""
    return {
        name: values
        for name, values in layer.columns.items()
        if values.dtype == object
        and isinstance(next((value for value in values if value is not None), None), kind)
    }


def _clock_and_zone(moments: Column) -> tuple[Column, Column]:
    """GDAL takes a zone as 100 plus its quarter hours, and 0 for none."""
    clocks = [moment and moment.replace(tzinfo=None) for moment in moments]
    offsets = [moment and moment.utcoffset() for moment in moments]
    zones = [0 if offset is None else 100 + offset // timedelta(minutes=15) for offset in offsets]
    return np.array(clocks, "datetime64[ms]"), np.array(zones)
