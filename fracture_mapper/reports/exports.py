"""A result's layers in the formats of spreadsheets, CAD, FracPaQ and Dips."""

from __future__ import annotations

import csv
import io
import math
import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyogrio import raw

from fracture_mapper.analysis.kinematics.joints import readings_of
from fracture_mapper.core.arrays import Column, Floats, Shapes
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.layers import Layer, plain
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.clipping import clip
from fracture_mapper.geometry.frame import Frame
from fracture_mapper.geometry.polylines import end_points
from fracture_mapper.geometry.shapes import single_parts
from fracture_mapper.reports.colours import colour_of
from fracture_mapper.results.result import Result
from fracture_mapper.results.styles import set_name
from fracture_mapper.results.typed import MARK, PLANE, WRITTEN

FACES = ("facets_3d", "facets")  # the first that a result has is in the world's coordinates
OUTLINED = ("area", "cover", "broken_zones", *FACES)  # polygons that DXF takes as closed lines
_GREY_PEN = "PEN(c:#999999)"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_DXF_UNITS = {"METERS": 1.0, "CENTIMETERS": 0.01, "MILLIMETERS": 0.001, "INCHES": 0.0254}
_DXF_UNITS |= {"FEET": 0.3048, "US_SURVEY_FEET": 1200 / 3937}
_NOT_IN_CAD_NAMES = re.compile(r'[<>/\\":;?*|=,`\x00-\x1f]')
# Map units this near to a ground unit, as in UTM, serve for it.
_SCALE_ERROR = 0.005
_NOTABLE_TURN_DEG = 1.0
_BATCH = 10_000
_FOR_DIPS = {"Trace": "trace_id", "Length m": "length_m", "Aperture mm": "aperture_mm"}
_FOR_DIPS |= {"Reading": "reading_id", "Domain": "domain"}
_OF_FACES = {"Face": "facet_id", "Length m": "extent_m", "Area m2": "area_m2"}
_SOURCES = {"traces": "trace", "facets": "face", "readings": "reading"}
_LAST_FOR_DIPS = ("Source", "X", "Y", "Z")


def within_area(progress: Progress, result: Result, name: str) -> Layer:
    """A layer as it is handed over. Traces are cut to the mapped ground, as they were measured."""
    layer, outline = result[name], result.area.outline
    if name != "traces" or outline.is_empty:
        return layer
    shapely.prepare(outline)
    shapes = layer.geometry.copy()
    beyond = np.flatnonzero(~shapely.covers(outline, shapes))
    pieces, line = clip(shapely.force_2d(shapes[beyond]), outline)
    shapes[beyond] = None
    if len(pieces):
        shapely.multilinestrings(pieces, indices=beyond[line], out=shapes)
    if outside := int(shapely.is_missing(shapes).sum()):
        progress.warn(f"{outside} of the traces lie outside the area, and were left out.")
    return replace(layer, geometry=shapes).take(~shapely.is_missing(shapes))


def write_layer(progress: Progress, output: Path, layer: Layer) -> int:
    """The fields, then where each shape lies: a line's ends, or else its centre."""
    places: dict[str, Column] = {}
    if layer.kind:
        drawn = shapely.get_num_coordinates(layer.geometry) > 0
        lines = "LineString" in layer.kind
        shapes = layer.geometry[drawn] if lines else shapely.centroid(layer.geometry[drawn])
        names = ("start_x", "start_y", "end_x", "end_y") if lines else ("x", "y")
        values = np.full((len(layer), 4), np.nan)
        values[drawn] = end_points(shapes).reshape(-1, 4)
        places = {name: values[:, n] for n, name in enumerate(names) if name not in layer.columns}
    columns = {
        name: values for name, values in layer.columns.items() if name not in ("checksum", WRITTEN)
    }
    # Excel takes a file for UTF-8 only if it starts with a byte order mark.
    return _write_csv(progress, output, Layer(columns | places), "utf-8-sig")


def write_dips(
    progress: Progress, output: Path, path: Path, result: Result, name: str | None
) -> int:
    """The planes of a layer or, if none is named, of the traces, the faces and the readings."""
    layers = {"traces": result.fractures, "facets": result.facets, "readings": readings_of(result)}
    if name:
        own = name.removesuffix("_3d")
        layers = {own: layers[own] if own in ("traces", "facets") else result[name]}
    tables = {own: _dips_table(result, own, layer) for own, layer in layers.items()}
    if not any(map(len, tables.values())):
        raise InputError(
            f"{path} has no dips in {name or 'traces'}; run analyse with --readings or a --dsm "
            "whose relief fixes some planes, type them in, or try --layer sets."
        )
    for own, layer in layers.items():
        if unknown := len(layer) - len(tables[own]):
            progress.warn(
                f"{unknown} of the {len(layer)} rows of {own} have no plane, and were left out."
            )
    rows = [row for table in tables.values() for row in table.rows()]
    # Programs read the columns of traces and readings by their order, so all others follow those.
    filled = sorted((own for own in tables if len(tables[own])), key=lambda own: own == "facets")
    titles = [title for own in filled for title in tables[own].columns]
    titles.sort(key=_LAST_FOR_DIPS.__contains__)
    return _write_csv(progress, output, Layer.table(rows, dict.fromkeys(titles, str)), "utf-8")


def _dips_table(result: Result, name: str, layer: Layer) -> Layer:
    dip, direction = (layer.columns.get(field, np.full(len(layer), np.nan)) for field in PLANE)
    columns = {"Dip": dip.round(2), "Dip Direction": direction.round(2) % 360}
    if "set_id" in layer.columns:
        rows = [{"set_id": 0}, *result["sets"].rows()]
        columns["Set"] = _by_set(layer, {row["set_id"]: set_name(row) for row in rows}, "")
    titles = _FOR_DIPS | (_OF_FACES if name == "facets" else {})
    columns |= {title: layer[field] for title, field in titles.items() if field in layer.columns}
    known = np.isfinite(dip + direction)
    if MARK in layer.columns and layer[MARK][known].astype(bool).any():
        columns["Typed"] = layer[MARK]
    if name in _SOURCES:
        columns["Source"] = np.full(len(layer), _SOURCES[name], object)
        columns |= dict(zip("XYZ", _places(result, name, layer).round(9).T, strict=True))
    return Layer(columns).take(known)


def _places(result: Result, name: str, layer: Layer) -> Floats:
    """Where each plane was measured: in the cloud's coordinates, or else in the map's."""
    if name == "facets":
        return np.column_stack([layer[axis] for axis in "xyz"])
    places = np.full((len(layer), 3), np.nan)
    lines = result["traces_3d" if "traces_3d" in result else "traces"]
    if name == "traces":
        rows = {number: row for row, number in enumerate(plain(lines["trace_id"]))}
        own = np.array([rows.get(number, -1) for number in plain(layer["trace_id"])], np.intp)
        shapes = np.append(lines.geometry, np.array([None]))[own]
        points = shapely.line_interpolate_point(shapes, 0.5, normalized=True)
    elif layer.kind and lines.crs == result.frame.crs:
        points = layer.geometry
    else:  # a place on a face orthophoto is none in its cloud
        return places
    found, row = shapely.get_coordinates(points, include_z=True, return_index=True)
    places[row] = found
    return places


def _write_csv(progress: Progress, output: Path, table: Layer, encoding: str) -> int:
    with output.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_text, table.columns))
        for start in progress.track(range(0, len(table), _BATCH), "Writing rows"):
            batch = (values[start : start + _BATCH] for values in table.columns.values())
            cells = (map(_as_text, plain(v)) if v.dtype == object else plain(v) for v in batch)
            writer.writerows(zip(*cells, strict=True))
    return len(table)


def _as_text(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the apostrophe that stops it."""
    runs = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if runs else value


def write_dxf(progress: Progress, output: Path, result: Result, drawn: list[str]) -> int:
    """Layers of one CRS, in their own coordinates, so that they overlay the survey's drawings."""
    frame, layers = result.frame, {name: within_area(progress, result, name) for name in drawn}
    if (crs := layers[drawn[0]].crs) != frame.crs:  # a point cloud's, in which no CRS means metres
        shapes = np.concatenate([layer.geometry for layer in layers.values()])
        frame = Frame.of(result.path, crs, shapes, metres_per_unit=None if crs else 1.0)
    units = _dxf_units(frame)
    if units is None:
        progress.warn(
            f"{output.name} keeps the map's coordinates, which are not ground metres or feet, so "
            "lengths measured in CAD will not be true; use length_m, or a projected CRS."
        )
    entities = (_entities(result, name, layer) for name, layer in layers.items())
    lines, names, pens = map(np.concatenate, zip(*entities, strict=True))
    progress.progress(0.3, "Writing DXF")
    # OGR writes the DXF of 2004, whose one code page cannot hold every name. That of 2007 is the
    # same but in UTF-8, so the names go in afterwards.
    spelled, number = np.unique(names.astype(str), return_inverse=True)
    stand_ins, drawing = np.array([f"@{n}@" for n in range(len(spelled))], object), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # that DXF has no CRS
        raw.write(
            drawing,
            shapely.to_wkb(lines),
            [stand_ins[number], pens],
            ["Layer", "OGR_STYLE"],
            driver="DXF",
            geometry_type="Unknown",
            dataset_options={"INSUNITS": units or "UNITLESS"},
        )
    content = drawing.getvalue().replace(b"AC1018", b"AC1021", 1)
    output.write_bytes(re.sub(rb"@(\d+)@", lambda n: str(spelled[int(n[1])]).encode(), content))
    return len(lines)


def _entities(result: Result, name: str, layer: Layer) -> tuple[Shapes, Column, Column]:
    """A layer's lines, each with its layer in CAD and its pen."""
    lines, rows = single_parts(
        shapely.boundary(layer.geometry) if name in OUTLINED else layer.geometry
    )
    if name in OUTLINED and name not in FACES:
        return lines, np.full(len(lines), name, object), np.full(len(lines), _GREY_PEN, object)
    sets = {0: {"set_id": 0}} | {row["set_id"]: row for row in result["sets"].rows()}
    ending = " faces" * (name in FACES)
    names = _by_set(layer, {n: _cad_layer(row) + ending for n, row in sets.items()}, "Not measured")
    pens = _by_set(layer, {n: f"PEN(c:{colour_of(row)})" for n, row in sets.items()}, _GREY_PEN)
    return lines, names[rows], pens[rows]


def _dxf_units(frame: Frame) -> str | None:
    """The two feet differ by far less than a projection's scale does, so its own unit decides."""
    unit = frame.metres_per_unit or (
        frame.crs.axis_info[0].unit_conversion_factor if frame.crs else 1
    )
    fitting = [name for name, size in _DXF_UNITS.items() if _unit_is(frame, size)]
    return min(fitting, key=lambda name: abs(_DXF_UNITS[name] - unit), default=None)


def _cad_layer(row: Mapping[str, Any]) -> str:
    """The number keeps apart names that CAD, which ignores case and some marks, would not."""
    name, number = _NOT_IN_CAD_NAMES.sub("_", set_name(row)), f"J{row['set_id']}"
    return name if name == number or not row["set_id"] else f"{number} {name}"[:249]


def write_fracpaq(progress: Progress, output: Path, result: Result, layer: Layer) -> int:
    """FracPaQ knows no CRS, so coordinates that are not metres on the ground are made so."""
    frame = result.frame
    if "set_id" in layer.columns:  # it would count a copy, or any other line that was not measured
        layer = layer.take(~np.ma.getmaskarray(layer["set_id"]))
    lines = shapely.remove_repeated_points(single_parts(layer.geometry)[0])
    if layer.crs != frame.crs:
        raise OptionError(
            f"FracPaQ is flat, so {output.name} cannot take 3D traces; leave --layer out."
        )
    if frame.scaled and not _unit_is(frame, 1.0):
        lines = frame.to_ground(lines)
        progress.warn(f"The map's units are not metres, so {output.name} has local ground metres.")
    elif frame.orientation != 1:
        lines = frame.to_ground(lines)
    elif abs(turn := math.degrees(math.atan2(*frame.matrix[:, 1]))) > _NOTABLE_TURN_DEG:
        progress.warn(
            f"FracPaQ's angles will be from grid north; add {turn:+.1f}° for true azimuths."
        )
    # FracPaQ's map always reaches 0, so negative coordinates would add empty ground to it.
    corner = shapely.get_coordinates(lines).min(axis=0, initial=0)
    lines = shapely.transform(lines, lambda points: points - corner)
    with output.open("w", encoding="ascii", newline="\n") as file:
        for start in progress.track(range(0, len(lines), _BATCH), "Writing traces"):
            batch = lines[start : start + _BATCH]
            values = list(map(repr, shapely.get_coordinates(batch).round(9).ravel().tolist()))
            stops = (2 * np.cumsum(shapely.get_num_coordinates(batch))).tolist()
            for first, stop in zip([0, *stops], stops, strict=False):
                file.write("\t".join(values[first:stop]) + "\n")
    return len(lines)


def _unit_is(frame: Frame, metres: float) -> bool:
    """Whether a map unit is this long on the ground, in every direction."""
    scales = np.linalg.svd(frame.matrix, compute_uv=False)
    return frame.scaled and bool(np.allclose(scales, metres, rtol=_SCALE_ERROR, atol=0))


def _by_set(layer: Layer, values: Mapping[int, str], otherwise: str) -> Column:
    return np.array([values.get(set_id, otherwise) for set_id in plain(layer["set_id"])], object)
