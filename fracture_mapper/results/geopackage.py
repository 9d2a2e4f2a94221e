"""Writing layers into a GeoPackage without losing anything that someone made by hand.

A table beside the layers records which of them this product wrote, with a digest of each. A layer
that is unrecorded, or no longer matches its digest, is the user's work: when its name is needed,
it moves aside to `<name>_kept`. So does one that was written from such work, which is recorded
with a number for its origin, unless what takes its place has the same origin.
"""

from __future__ import annotations

import hashlib
import itertools
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pyogrio.errors import DataLayerError, DataSourceError

from fracture_mapper.core.errors import OutputError
from fracture_mapper.core.job import Job
from fracture_mapper.core.layers import Layer
from fracture_mapper.results.fields import LAYERS
from fracture_mapper.results.fields.schema import types_of
from fracture_mapper.results.packed import PackedLayer
from fracture_mapper.results.tables import (
    create_layer,
    database,
    drop_layer,
    execute,
    is_geopackage,
    rename_layer,
    table_names,
)
from fracture_mapper.results.typed import typed_sets

RECORD = "gpkgext_fracture_mapper"  # the prefix keeps it out of lists of layers
# Any change to these is the user's work. The rest are derived, and only a new field in them is.
EDITABLE = ("traces", "area", "cover", "broken_zones", "sets", "readings", "domains", "facets")
_FROM_SITE = ("readings", "domains")  # no run can make these again, edited or not
_UNKNOWN = 1  # the origin of handwork, where nothing says which file it came from

Records = dict[str, tuple[str | None, int]]  # each layer's digest, and the origin of its handwork


def write_layers(
    job: Job,
    output: Path,
    layers: Mapping[str, Layer | PackedLayer],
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
    existing, staged = job.path_to_read(output), job.stage(output)
    with _writing(output):
        if existing != staged and is_geopackage(existing):
            # Unlike a file copy, this takes in the edits that an open QGIS holds in the journal.
            with database(existing) as source, database(staged) as db:
                source.backup(db)
                db.execute("PRAGMA journal_mode = DELETE")
        kept: dict[str, str] = {}
        edited: set[str] = set()
        if staged.exists():
            with database(staged) as db:
                edited, kept = _make_room(job, db, layers, fresh, supersedes)
        for name in job.track(layers, "Writing layers"):
            create_layer(staged, name, layers[name])
        with database(staged) as db:
            _record(db, layers, dict.fromkeys([*edited, *by_hand], _UNKNOWN) | job.handwork)
            for name, aside in kept.items():
                if name in layers and _digest(db, aside) == _digest(db, name):
                    drop_layer(db, aside, keep_styles=True)
                    if "layer_styles" in table_names(db):  # the user's own are among them
                        back = "UPDATE layer_styles SET f_table_name = ? WHERE f_table_name = ?"
                        db.execute(back, (name, aside))
                elif name in _FROM_SITE and name not in layers:
                    job.warn(
                        f"The {name} that {output.name} had are kept as {aside}, but no longer "
                        f"count; give them again with --{name}."
                    )
                else:
                    job.warn(
                        f"{output.name} already had an edited or foreign layer {name}, which is "
                        f"kept as {aside}."
                    )
    return staged


def layer_digest(path: Path, name: str) -> str | None:
    """Text that changes whenever a layer is edited; None if the file has no such layer."""
    if not is_geopackage(path):
        return None
    with database(path) as db:
        return _digest(db, name) if name in table_names(db) else None


def edited_layers(path: Path, among: Collection[str] = EDITABLE) -> set[str]:
    """Which of a result's editable layers have changed since it was written, or may have.

    A copy made layer by layer loses the record, and with it any proof of being unedited.
    """
    with database(path) as db:
        recorded = _recorded(db)
        return {name for name in among if _is_changed(db, recorded, name)}


def _is_changed(db: sqlite3.Connection, recorded: Records, name: str) -> bool:
    digest = recorded.get(name, (None,))[0]
    if name not in table_names(db):
        return digest is not None
    if name == "sets" and digest == _digest(db, name, False):  # format 1 recorded only its fields
        return bool(typed_sets(db))
    return digest != _digest(db, name, name in EDITABLE)


def made_by_hand(path: Path) -> set[str]:
    """Which editable layers hold someone's work, done in this file or in one that it came from.

    Lines under any other name, in a file that is not a result, count as its traces.
    """
    with database(path) as db:
        recorded, tables = _recorded(db), table_names(db)
        carried = {name for name in EDITABLE if name in tables and _origin(db, recorded, name)}
    return carried | edited_layers(path) | ({"traces"} - recorded.keys())


def _origin(db: sqlite3.Connection, recorded: Records, name: str) -> int:
    """Of the handwork that a layer was written with, or 0 if there was none."""
    origin = recorded[name][1] if name in recorded else _UNKNOWN
    if origin or name != "traces":
        return origin
    # Earlier versions recorded less, but only a detected trace has ever had a confidence.
    rows = db.execute("SELECT 1 FROM pragma_table_info('traces') WHERE name = 'confidence'")
    drawn = "SELECT count(*) FROM traces WHERE confidence IS NULL"
    return _UNKNOWN if rows.fetchall() and db.execute(drawn).fetchall()[0][0] else 0


def _make_room(
    job: Job,
    db: sqlite3.Connection,
    layers: Mapping[str, Layer | PackedLayer],
    fresh: bool,
    supersedes: Collection[str],
) -> tuple[set[str], dict[str, str]]:
    """Clear the names. Returns the superseded layers that had edits, and those moved aside."""
    recorded, tables = _recorded(db), table_names(db)
    edited, kept = set(), {}
    for name in sorted({*layers, *(recorded if fresh else ())} & tables.keys()):
        job.progress(0, "Clearing earlier layers")
        changed = _is_changed(db, recorded, name)
        origin = _origin(db, recorded, name)
        users = changed or bool(origin) or (name in _FROM_SITE and name not in layers)
        renewed = not changed and name in layers and origin == job.handwork.get(name)
        if renewed and name == "traces" and isinstance(traces := layers[name], Layer):
            renewed = _has_most_drawn(db, traces)
        if name == "sets" and name in recorded and _has_no_work(db):
            users = False
        if users and not renewed and name not in supersedes:
            endings = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
            names = (f"{name}_kept{ending}" for ending in endings)
            kept[name] = next(free for free in names if free not in tables)
            rename_layer(db, tables[name], kept[name])
        else:
            edited |= {name} if users and name in EDITABLE else set()
            drop_layer(db, tables[name], keep_styles=name in layers)
    if fresh:
        db.execute(f"DROP TABLE IF EXISTS {RECORD}")
    return edited, kept


def _has_no_work(db: sqlite3.Connection) -> bool:
    """Whether `sets` has neither a typed value nor a field of the user's."""
    fields = {name for (name,) in db.execute("SELECT name FROM pragma_table_info('sets')")}
    return fields <= {"fid", *types_of(LAYERS["sets"])} and not typed_sets(db)


def _has_most_drawn(db: sqlite3.Connection, traces: Layer) -> bool:
    """Whether new traces are a revision of the stored ones, and not other work in the same file."""
    fields = {name for (name,) in db.execute("SELECT name FROM pragma_table_info('traces')")}
    if not ({"checksum", "confidence"} <= fields and "checksum" in traces.columns):
        return "confidence" not in fields  # unmeasured lines, which `follow` can make again
    drawn = db.execute("SELECT checksum FROM traces WHERE confidence IS NULL").fetchall()
    now = set(traces["checksum"].tolist())
    return 2 * sum(checksum in now for (checksum,) in drawn) >= len(drawn)


def _record(db: sqlite3.Connection, names: Collection[str], origins: Mapping[str, int]) -> None:
    db.execute(
        f"CREATE TABLE IF NOT EXISTS {RECORD} (name TEXT PRIMARY KEY, digest TEXT, by_hand INTEGER)"
    )
    db.executemany(
        "INSERT OR REPLACE INTO gpkgext_fracture_mapper VALUES (?, ?, ?)",
        [(name, _digest(db, name, name in EDITABLE), origins.get(name, 0)) for name in names],
    )


def _recorded(db: sqlite3.Connection) -> Records:
    if RECORD not in table_names(db):
        return {}
    rows = db.execute("SELECT name, digest, by_hand FROM gpkgext_fracture_mapper")
    return {name: (digest, by_hand) for name, digest, by_hand in rows}


def _digest(db: sqlite3.Connection, table: str, with_rows: bool = True) -> str:
    rows = execute(db, "SELECT * FROM {}", table)
    digest = hashlib.sha256(repr(rows.description).encode())
    for row in rows if with_rows else ():
        digest.update(repr(row).encode())
    rows.close()
    return digest.hexdigest()


@contextmanager
def _writing(output: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, DataSourceError, DataLayerError) as error:
        raise OutputError(
            f"{output} cannot be updated ({error}); save your edits and close it in other "
            "programs, or choose another name."
        ) from error
