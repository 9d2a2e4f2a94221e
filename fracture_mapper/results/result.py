"""A result is traces, their area and all that was measured on them, with a one-row summary.

It is a value, which `analyse` computes and a GeoPackage stores.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyogrio
import pyproj
import shapely
from pyproj import CRS

from fracture_mapper import __version__
from fracture_mapper.core.arrays import Column, Flags, Shapes, batches
from fracture_mapper.core.errors import InputError
from fracture_mapper.core.job import Job
from fracture_mapper.core.layers import Layer, Row
from fracture_mapper.geometry.crs import as_crs
from fracture_mapper.geometry.frame import Frame
from fracture_mapper.geometry.grid import Grid, pixel_units
from fracture_mapper.geometry.shapes import polygon_parts
from fracture_mapper.io.fingerprints import fingerprint
from fracture_mapper.io.vectors import layer_kinds, read_layer
from fracture_mapper.results.area import NO_POLYGONS, OUTLINE, PIXELS, UNSEARCHED, Area
from fracture_mapper.results.fields import table
from fracture_mapper.results.geopackage import write_layers
from fracture_mapper.results.migrations import FORMAT_VERSION, Readers, migrated
from fracture_mapper.results.packed import PackedLayer
from fracture_mapper.results.rasters import find_raster, is_recorded
from fracture_mapper.results.settings import File, Settings
from fracture_mapper.results.styles import style_result

NO_FACETS = Layer(table("facets", []).columns, kind="Polygon Z")


@dataclass(frozen=True, eq=False)
class Result:
    """`result["traces"]` is a layer, and `result.summary["p21"]` a figure, or None for NULL."""

    path: Path  # of its file, or of the lines that it was measured from
    summary: Row
    settings: Settings
    readers: Readers
    folder: Path | None = None  # where its file belongs, which a staged one is not yet
    fingerprint_of: Callable[[Path], str] = field(default=fingerprint, repr=False)
    _found: dict[File, Path | None] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(
        cls,
        path: Path,
        summary: Row,
        settings: Settings,
        layers: Mapping[str, Layer | Callable[[], Layer]],
    ) -> Result:
        (row,) = table("summary", [summary | {"model": settings.model}]).rows()
        readers = {
            n: each if callable(each) else partial(_same, each) for n, each in layers.items()
        }
        return cls(path, row, settings, readers)

    @property
    def names(self) -> tuple[str, ...]:
        """Of its layers."""
        return tuple(self.readers)

    def __contains__(self, name: str) -> bool:
        return name in self.readers

    def __getitem__(self, name: str) -> Layer:
        if name not in self:
            raise InputError(f"{self.path} has no {name} layer; run analyse on it first.")
        return self.readers[name]()

    @cached_property
    def area(self) -> Area:
        """As it was when the result was measured."""
        outline = rock = shapely.MultiPolygon(list(polygon_parts(self["area"].geometry)))
        unsearched = shapely.MultiPolygon()
        if "area_record" in self:
            record = self["area_record"]
            outline, unsearched = (
                shapely.MultiPolygon(list(record.geometry[record["part"] == part]))
                for part in (OUTLINE, UNSEARCHED)
            )
        cover, zones = (
            self.readers.get(n, lambda: NO_POLYGONS)() for n in ("cover", "broken_zones")
        )
        return Area(outline, rock, self.summary["area_source"], None, cover, zones, unsearched)

    @cached_property
    def frame(self) -> Frame:
        outline = self.area.outline
        shapes = self.shapes if outline.is_empty else outline
        return frame_of(self.path, self["area"].crs, shapes, self.settings)

    @property
    def shapes(self) -> Shapes:
        """Its traces or, with none, its exposed faces: what places it if it has no area."""
        return (self["traces"] or self.facets).geometry

    @cached_property
    def facets(self) -> Layer:
        """The exposed faces that were measured, which may be none."""
        if "facets" not in self:
            return NO_FACETS
        return self["facets"].take(~np.ma.getmaskarray(self["facets"]["set_id"]))

    @property
    def has_only_facets(self) -> bool:
        """Whether it is a result of `facets`, in which no traces were sought or drawn."""
        return bool(self.settings.facet_source and not self.summary["trace_count"])

    @cached_property
    def fractures(self) -> Layer:
        """The fields of the measured traces, with one row for a fracture that is in pieces."""
        whole = Layer(self["traces"].columns).take(self.leaders)
        lengths = whole.columns.get("fracture_length_m", whole["length_m"])
        return whole.with_columns({"length_m": lengths})

    @cached_property
    def leaders(self) -> Flags:
        """Which rows of `traces` stand for a measured fracture."""
        traces = self["traces"]
        if "fracture_id" not in traces.columns:  # format 1 measured each piece alone
            return ~np.ma.getmaskarray(traces["set_id"])
        return np.asarray(np.ma.filled(traces["fracture_id"] == traces["trace_id"], False))

    def by_fracture(self, flags: Column) -> Column:
        """For each of `fractures`: true if it is of any piece, and else NULL if it is of any."""
        ids = self["traces"].columns.get("fracture_id")
        if ids is None:
            return flags[self.leaders]
        own, known = np.ma.getdata(ids), ~np.ma.getmaskarray(ids)
        found, unknown = (
            np.isin(own[self.leaders], own[known & among])
            for among in (np.ma.filled(flags, False), np.ma.getmaskarray(flags))
        )
        return np.ma.array(found, mask=unknown & ~found)

    def file(self, name: File) -> Path | None:
        """The recorded image or DSM, or None if there is none or that very one is not found."""
        if name not in self._found:
            folder = self.folder or self.path.parent
            self._found[name] = find_raster(
                name, folder, self.settings, partial(self._is_its, name)
            )
        return self._found[name]

    def missing(self, name: File) -> str:
        """The start of a sentence on why `file` gave None."""
        place = Path(getattr(self.settings, name))
        title = f"The {'DSM' if name == 'dsm' else name} {place.name} was not found"
        is_other = place.exists() or ((self.folder or self.path.parent) / place.name).exists()
        return f"{title} (the file of that name is a different one)" if is_other else title

    def doubt(self, name: File, given: Path) -> str | None:
        """A warning if a raster that the user gives only has the name of the recorded one."""
        recorded = getattr(self.settings, name)
        if not recorded or Path(recorded).name.casefold() != given.name.casefold():
            return None
        if self._is_its(name, given):
            return None
        return (
            f"{given.name} is not the file of that name that the result was made from; it was used "
            "as you asked, so check that it is of the same rock."
        )

    def _is_its(self, name: File, path: Path) -> bool:
        return is_recorded(
            name, path, self.settings, self.summary, self.readers, self.fingerprint_of
        )


def _same(layer: Layer) -> Layer:
    return layer


def frame_of(path: Path, crs: CRS | None, shapes: Any, settings: Settings) -> Frame:
    given = settings.surface, settings.metres_per_unit, settings.face
    orientation = int(settings.mapping.get("exif_orientation", 1))
    return Frame.of(path, crs, shapes, *given, orientation, settings.sweep)


def find_result(job: Job, path: Path) -> Result | None:
    """The result in a file, or None if it is some other vector file."""
    stored = job.path_to_read(path)
    readers: Readers = {n: cache(partial(read_layer, stored, n)) for n in layer_kinds(stored)}
    rows = readers["summary"]().rows() if "summary" in readers else []
    if not rows or not {"format_version", "settings"} <= rows[0].keys():
        return None
    try:
        newer = int(rows[0]["format_version"]) > FORMAT_VERSION
        settings = Settings.of({} if newer else dict(json.loads(rows[0]["settings"])))
    except (TypeError, ValueError, msgspec.MsgspecError) as error:
        raise InputError(
            f"{path} has a damaged summary table; delete that table and analyse the traces again."
        ) from error
    if newer:
        raise InputError(
            f"{path} is in format {rows[0]['format_version']}, from a newer Fracture Mapper than "
            f"this {__version__}; upgrade Fracture Mapper to open it."
        )
    summary, readers = migrated(stored, rows[0], readers)
    once = partial(job.once, fingerprint)
    return Result(stored, summary, settings.read_in(path.parent), readers, path.parent, once)


def read_result(job: Job, path: Path) -> Result:
    """A result, as this job last wrote it. Its layers are read when they are asked for."""
    result = find_result(job, path)
    if result is None:
        raise InputError(f"{path} is not a Fracture Mapper result; run analyse on it first.")
    return result


def write_result(
    job: Job,
    output: Path,
    result: Result,
    supersedes: Collection[str] = (),
    by_hand: Collection[str] = (),
) -> None:
    """Write a whole, styled result in place of any earlier one. See `write_layers`."""
    settings = result.settings.kept_in(output.parent).record()
    row = result.summary | {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "libraries": f"GDAL {pyogrio.__gdal_version_string__}, GEOS {shapely.geos_version_string}, "
        f"PROJ {pyproj.proj_version_str}",
        "settings": json.dumps(settings, ensure_ascii=False, sort_keys=True),
    }
    layers = {
        name: read if isinstance(read, PackedLayer) else read()
        for name, read in result.readers.items()
    } | {"summary": table("summary", [row])}
    style_result(
        write_layers(job, output, layers, fresh=True, supersedes=supersedes, by_hand=by_hand)
    )


def write_traced(
    job: Job,
    output: Path,
    lines: Shapes,
    confidence: Column,
    pixels: shapely.Geometry,
    grid: Grid,
    record: Mapping[str, Any],
    cover: shapely.Geometry | None = None,
    broken_zones: shapely.Geometry | None = None,
    folder: Path = Path(),
) -> None:
    """Write traces that are not yet measured, with the valid pixels of the raster they came from.

    Shapes are in map coordinates. `record` is how they were made, and names files from `folder`;
    the job's warnings join it.
    """
    try:
        settings = Settings.of({**record, "pixel_units": pixel_units(grid)}).read_in(folder)
    except msgspec.MsgspecError as error:
        raise InputError(
            f"The raster has damaged FRACTURE_MAPPER tags ({error}); run detect again."
        ) from error
    warnings = tuple(dict.fromkeys([*settings.warnings, *job.warnings]))
    crs, area = as_crs(grid.crs), Area.of_tracing(pixels, cover, broken_zones)
    frame = Frame.of(output, crs, area.outline)
    rock_m2 = frame.areas(frame.to_ground(polygon_parts(area.rock))) * frame.metre**2
    layers = {"traces": traced_layer(lines, confidence, crs), **area.layers(crs, rock_m2)}
    summary = {
        "trace_count": len(lines),
        "area_source": PIXELS,
        "cover_share": area.cover_share,
        "warnings": "\n".join(warnings) or None,
    }
    settings = msgspec.structs.replace(settings, warnings=warnings)
    write_result(job, output, Result.of(output, summary, settings, layers))


def traced_layer(lines: Shapes, confidence: Column, crs: CRS | None = None) -> Layer:
    columns = {
        "trace_id": np.arange(1, len(lines) + 1),
        "confidence": np.asarray(confidence, float),
        "checksum": checksums(lines),
    }
    return Layer(columns, lines, "LineString", crs)


def checksums(lines: Shapes) -> Column:
    """A number for each line that changes when any of its vertices moves."""
    sums = np.zeros(len(lines), np.uint64)
    for some in batches(shapely.get_num_coordinates(lines)):
        points, line = shapely.get_coordinates(lines[some], return_index=True)
        np.add.at(sums, some[line], points.view(np.uint64) @ np.array([3, 7], np.uint64))
    return (sums % np.uint64(2**31 - 1)).astype(np.int32)
