"""A draft is a result as QGIS shows it: the saved file, with the edits that are not yet saved.

A note is something to remember that no layer holds. Saved notes are among the result's settings,
so they go wherever it is analysed to, and end when the image is mapped again.

    kind         has            says that
    rejected     what, at       a proposal of Review's was turned down, or a trace split on purpose
    checked      shape, checked the user has gone over some ground, or takes that back
    erased       shape          these lines were deleted, so no sensitivity may bring them back
    sensitivity  value, trials  the map was traced again
"""

from __future__ import annotations

import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import shapely

from fracture_mapper.analysis.dsm.opening import open_surface
from fracture_mapper.analysis.network.layers import snapping_tolerance
from fracture_mapper.analysis.site import Site
from fracture_mapper.analysis.steps import measure_site
from fracture_mapper.analysis.typed import Typed
from fracture_mapper.commands.site import Options, read_site
from fracture_mapper.commands.site_area import read_area
from fracture_mapper.commands.site_field import moved_to
from fracture_mapper.commands.site_typed import read_typed
from fracture_mapper.core.arrays import Column, Flags, Floats, Indices, Shapes
from fracture_mapper.core.errors import InputError
from fracture_mapper.core.job import Job
from fracture_mapper.core.layers import Layer, Row, plain
from fracture_mapper.geometry.frame import Frame
from fracture_mapper.geometry.polylines import Polylines
from fracture_mapper.geometry.shapes import polygon_parts, single_lines, united
from fracture_mapper.operations.tracing import SENSITIVITY
from fracture_mapper.results.area import HULL, Area
from fracture_mapper.results.fields import LAYERS
from fracture_mapper.results.fields.schema import types_of
from fracture_mapper.results.result import Result, read_result
from fracture_mapper.results.tables import database, execute

Answer = dict[str, Any]
Note = dict[str, Any]
Points = list[list[float]]
NOTES = "notes"  # their name among the settings
GROUND = ("area", "cover", "broken_zones")


class Feature(msgspec.Struct, omit_defaults=True):
    """What is not given stays as it is, or is NULL in a new feature."""

    shape: str | msgspec.UnsetType | None = msgspec.UNSET
    values: Row = {}


class Changes(msgspec.Struct):
    """An edit buffer, by QGIS's feature ids."""

    added: dict[str, Feature] = {}
    changed: dict[str, Feature] = {}
    deleted: list[int] = []

    def __bool__(self) -> bool:
        return bool(self.added or self.changed or self.deleted)

    def are_only_of(self, name: str) -> bool:
        others = (
            f.shape is not msgspec.UNSET or f.values.keys() - {name} for f in self.changed.values()
        )
        return not (self.added or self.deleted or any(others))


class Unsaved(msgspec.Struct):
    revision: int = 0
    layers: dict[str, Changes] = {}
    notes: list[Note] = []
    hidden: list[int] = []  # traces that are not drawn, which gestures pass over


@dataclass
class Edit:
    """One step for QGIS to make, and to undo."""

    label: str
    layers: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    def add(self, layer: str, shape: shapely.Geometry | None, values: Row | None = None) -> None:
        self._of(layer)["add"].append({"shape": as_text(shape), "values": values or {}})

    def reshape(self, layer: str, fid: int, shape: shapely.Geometry) -> None:
        self._of(layer)["change"].setdefault(str(fid), {})["shape"] = as_text(shape)

    def write(self, layer: str, fid: int, values: Row) -> None:
        self._of(layer)["change"].setdefault(str(fid), {})["values"] = values

    def delete(self, layer: str, fids: Iterable[int]) -> None:
        if fids := [int(fid) for fid in fids]:
            self._of(layer)["delete"] += fids

    def note(self, kind: str, **facts: Any) -> Edit:
        self.notes.append({"id": uuid.uuid4().hex, "kind": kind, **facts})
        return self

    def answer(self, otherwise: str = "That changes nothing.") -> Answer:
        return {"edit": self} if self.layers or self.notes else no_edit(otherwise)

    def _of(self, layer: str) -> dict[str, Any]:
        return self.layers.setdefault(layer, {"add": [], "change": {}, "delete": []})


def no_edit(message: str) -> Answer:
    return {"edit": None, "message": message}


def as_text(shape: shapely.Geometry | None) -> str | None:
    return None if shape is None else str(shapely.to_wkb(shape, hex=True, flavor="iso"))


def with_notes(saved: Iterable[Note], later: Iterable[Note]) -> list[Note]:
    """Each once, in the order that they were made."""
    return list({note["id"]: note for note in (*saved, *later)}.values())


@dataclass(frozen=True, eq=False)
class Saved:
    result: Result
    site: Site
    image: Path | None
    dsm: Path | None
    warnings: list[str]
    layers: dict[str, tuple[Layer, Indices]]  # those that can be edited, with their feature ids

    @classmethod
    def of(cls, job: Job, path: Path, image: Path | None) -> Saved:
        if not path.is_file():
            raise InputError(f"{path} does not exist; put it back, or open another result.")
        result, layers = read_result(job, path), dict[str, tuple[Layer, Indices]]()
        site, image, dsm = read_site(job, path, Options(image=image))
        with database(path) as db:
            for name in (
                name for name in ("traces", "sets", "readings", *GROUND) if name in result
            ):
                fids = execute(db, "SELECT rowid FROM {} ORDER BY rowid", name).fetchall()
                layers[name] = result[name], np.array(fids, np.intp).reshape(-1)
        if any(len(layer) != len(fids) for layer, fids in layers.values()):
            raise InputError(f"{path.name} was saved while it was being read; open it again.")
        return cls(result, site, image, dsm, list(job.warnings), layers)


@dataclass(frozen=True, eq=False)
class Draft:
    saved: Saved
    unsaved: Unsaved

    def layer(self, name: str) -> tuple[Layer, Indices]:
        """With each row's feature id."""
        absent = Layer(kind="Polygon" if name in GROUND else None), np.empty(0, np.intp)
        stored, changes = self.saved.layers.get(name, absent), self.unsaved.layers.get(name)
        return _changed(*stored, changes) if changes else stored

    @cached_property
    def _lines(self) -> tuple[Layer, Indices]:
        layer, fids = self.layer("traces")
        lines, rows = single_lines(layer.geometry)
        return replace(layer.take(rows), geometry=lines, crs=self.saved.site.traces.crs), fids[rows]

    @property
    def traces(self) -> Layer:
        return self._lines[0]

    @property
    def fids(self) -> Indices:
        return self._lines[1]

    def values(self, row: int) -> Row:
        return self.traces.take(np.array([row])).rows()[0]

    @property
    def frame(self) -> Frame:
        return self.saved.site.frame

    @cached_property
    def ground(self) -> Shapes:
        """The traces on the ground, where a circle is round whatever the CRS."""
        return np.asarray(self.frame.to_ground(self.traces.geometry))

    @cached_property
    def paths(self) -> Polylines:
        return Polylines.of(self.ground)

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.ground)

    def is_shown(self, rows: Indices) -> Flags:
        return ~np.isin(self.fids[rows], self.unsaved.hidden)

    def near(self, shape: shapely.Geometry, distance: float) -> Indices:
        """The rows of the traces that are shown near a shape on the ground, the nearest first."""
        rows = self.tree.query(shape, "dwithin", distance)
        rows = rows[self.is_shown(rows)]
        return np.asarray(rows[np.argsort(shapely.distance(self.ground[rows], shape))])

    def gesture(self, points: Points, reach: float) -> tuple[Floats, float]:
        """On the ground, and with no point repeated."""
        ground = self.frame.points_to_ground(np.array(points, float).reshape(-1, 2))
        moves = np.append(True, np.diff(ground, axis=0).any(axis=1))
        return ground[moves], reach * self.frame.unit

    @cached_property
    def snap(self) -> float:
        """The analysis's tolerance on the ground."""
        return float(np.nan_to_num(snapping_tolerance(self.saved.site, self.ground)))

    @property
    def pixel(self) -> float:
        """One that the network works at, on the ground; or as fine a size where there is none."""
        return self.saved.site.pixel * self.saved.site.settings.working_pixel or self.snap

    def notes(self, kind: str) -> list[Note]:
        every = with_notes(self.saved.site.settings.mapping.get(NOTES, ()), self.unsaved.notes)
        return [note for note in every if note["kind"] == kind]

    @property
    def sensitivity(self) -> float | None:
        """None unless the traces came from a model, and their image is at hand."""
        settings = self.saved.site.settings
        if not (self.saved.image and settings.model):
            return None
        stored = settings.mapping.get("sensitivity", SENSITIVITY)
        return float([stored, *(note["value"] for note in self.notes("sensitivity"))][-1])

    def rejected(self, what: str) -> shapely.STRtree:
        """Those places, on the ground."""
        places = [note["at"] for note in self.notes("rejected") if note["what"] == what]
        return shapely.STRtree(self.frame.to_ground(shapely.points(np.reshape(places, (-1, 2)))))

    @cached_property
    def checked(self) -> shapely.MultiPolygon:
        """On the map."""
        shape = shapely.MultiPolygon()
        for note in self.notes("checked"):
            marked = shapely.from_wkb(note["shape"])
            shape = shape | marked if note["checked"] else shape - marked
        return united(shape)

    @cached_property
    def area(self) -> Area:
        saved = self.saved
        edited = {name: self.layer(name)[0] for name in GROUND if self.unsaved.layers.get(name)}
        if not edited and saved.site.area.source != HULL:
            return saved.site.area
        path = saved.result.path
        return read_area(Job(), self.traces, path, saved.result, saved.image, None, edited)

    @cached_property
    def edges(self) -> shapely.STRtree:
        """On the ground: the rings of the traced rock, on which a trace counts as censored."""
        parts = polygon_parts(None if self.area.source == HULL else self.area.traced)
        return shapely.STRtree(self.frame.to_ground(shapely.get_rings(parts)))

    @cached_property
    def typed(self) -> Typed:
        result = self.saved.result
        sets = self.layer("sets")[0].rows() if self.unsaved.layers.get("sets") else None
        return read_typed(result.path, None, self.traces, result, sets)

    @property
    def users_fields(self) -> list[str]:
        return [name for name in self.traces.columns if name not in types_of(LAYERS["traces"])]

    @cached_property
    def has_users_values(self) -> Flags:
        """Which traces have something entered for them, which would be lost with them."""
        entered = np.isin(np.arange(len(self.fids)), list(self.typed.traces))
        for name in self.users_fields:
            entered |= np.array([v not in (None, "") for v in plain(self.traces[name])], bool)
        return entered

    @cached_property
    def site(self) -> Site:
        """With no domains, which take time and which the panel does not show."""
        site = replace(self.saved.site, readings=self._readings, domains=None)
        return replace(site, traces=self.traces, area=self.area, typed=self.typed)

    @property
    def reading_fids(self) -> Indices:
        """Of the saved readings, which are those that count."""
        return (
            self.saved.layers["readings"][1] if "readings" in self.saved.layers else self.fids[:0]
        )

    @property
    def _readings(self) -> Layer | None:
        """As saved, but for their moves between sets."""
        saved, changes = self.saved.site.readings, self.unsaved.layers.get("readings")
        if saved is None or not changes:
            return saved
        moves = plain(saved["moved_to"])
        for row, fid in enumerate(self.reading_fids.tolist()):
            if "moved_to" in (values := changes.changed.get(str(fid), Feature()).values):
                moves[row] = values["moved_to"]
        return saved.with_columns({"moved_to": moved_to(self.saved.result.path, moves)})

    def measured(self, job: Job) -> Result:
        """What `analyse` would give, but that new and reshaped traces have no aperture yet."""
        if "_measured" not in vars(self):
            site, job.warnings = self.site, list(self.saved.warnings)
            under = site.frame, site.area, site.traces.geometry
            with open_surface(job, self.saved.dsm, *under, site.settings) as surface:
                vars(self)["_measured"] = measure_site(job, site, surface)
        result: Result = vars(self)["_measured"]
        return result


def _changed(layer: Layer, fids: Indices, changes: Changes) -> tuple[Layer, Indices]:
    layer = layer.with_shapes(np.full(len(changes.added), None))  # a copy, which can be written to
    fids = np.append(fids, np.array(list(map(int, changes.added)), np.intp))
    rows = {fid: row for row, fid in enumerate(fids.tolist())}
    for fid, feature in (*changes.added.items(), *changes.changed.items()):
        if (row := rows.get(int(fid))) is None:
            continue
        if layer.kind and feature.shape is not msgspec.UNSET:
            layer.geometry[row] = shapely.from_wkb(feature.shape or None, on_invalid="ignore")
        for name, value in feature.values.items():
            if name not in layer.columns and name != "fid":
                layer.columns[name] = np.full(len(fids), None, object)
            if name != "fid":
                _write(layer[name], row, value)
    kept = ~np.isin(fids, changes.deleted)
    return layer.take(kept), fids[kept]


def _write(values: Column, row: int, value: Any) -> None:
    if values.dtype.kind in "iub":
        values[row] = np.ma.masked if value is None else value
    elif values.dtype.kind != "M":  # no number depends on a date
        values[row] = value
