"""Reading a site's field data: its compass readings and its domains, in the traces' CRS.

Each comes from its option, or else from the layer of that name beside the traces.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from fracture_mapper.analysis.attributes import free_name
from fracture_mapper.analysis.sets.rules import set_names
from fracture_mapper.commands.site_area import overlaps
from fracture_mapper.commands.site_typed import typed_number
from fracture_mapper.core.arrays import Column, Floats
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.job import Job
from fracture_mapper.core.layers import Layer, column, plain
from fracture_mapper.geometry.crs import on_earth, reproject
from fracture_mapper.geometry.poles import normal
from fracture_mapper.io.domains import read_domains
from fracture_mapper.io.readings import Readings, read_readings
from fracture_mapper.io.tables import as_number
from fracture_mapper.io.vectors import layer_kinds, read_layer
from fracture_mapper.results.fields import LAYERS
from fracture_mapper.results.fields.schema import types_of
from fracture_mapper.results.result import Result
from fracture_mapper.results.typed import has_plane

_SET_HEADINGS = r"(own_|joint[ _]?)?set([ _]?(no\.?|id|name|number))?|famil(y|le|ia)"
_NAME_HEADINGS = ("domain", "name", "label", "title", "bench", "chainage", "zone", "sector")


def site_readings(
    job: Job,
    home: Path | None,
    traces: Layer,
    given: Path | None,
    declination: float | None,
    convention: str | None,
) -> Layer | None:
    """From true north. A given file takes the place of an earlier one, but not of typed rows."""
    stored = None
    is_open = bool(given)  # whether there are bearings whose convention is still to be settled
    if home and _has_layer(home, "readings") and (not given or _is_ours(home, "readings")):
        with _if_ours(job, home, "readings"):
            found = read_readings(home, None if given else convention, "readings")
            stored = _in_our_form(home, found, traces, None if given else declination)
            is_open |= "reading_id" not in found.others.columns
    if given:
        found = read_readings(given, convention)
        if not np.isfinite(found.dips + found.directions).any():
            raise InputError(f"{given} has no reading with both a dip and a direction; add some.")
        fresh = _in_our_form(given, found, traces, declination)
        fresh = fresh.with_columns({"read_from": column([given.name] * len(fresh), str)})
        if stored and declination is None:
            before = np.nan_to_num(stored["declination_deg"])
            if before.any() and np.isnan(fresh["declination_deg"]).all():
                job.warn(
                    f"The earlier readings had a declination of {before[before != 0][0]:g}°, but "
                    f"those in {given.name} were taken as true; give --declination if they are not."
                )
        is_home = home and given.samefile(home)
        typed = stored.take(~stored["read_from"].astype(bool)) if stored and not is_home else None
        stored = _stacked(fresh, typed) if typed else fresh
    if stored is None and declination is not None:
        raise OptionError("--declination is for compass readings; give --readings too.")
    if convention and not is_open:
        raise OptionError("--convention says how to read a file; give --readings too.")
    return stored


def site_domains(job: Job, home: Path | None, over: Layer, given: Path | None) -> Layer | None:
    """Each with its name and the user's fields. Given ones must meet the shapes of `over`."""
    if not given:
        if home and _has_layer(home, "domains"):
            with _if_ours(job, home, "domains"):
                return _named(home, read_domains(home), over)
        return None
    domains = _named(given, read_domains(given), over)
    if shapely.is_empty(domains.geometry).all():
        raise InputError(f"{given} holds no polygon; draw the domains, or leave --domains out.")
    if len(over) and not any(overlaps(shape, over) for shape in domains.geometry):
        raise InputError(
            f"{given} has no domain on the mapped ground; check that both are of one site and "
            "have the right CRS."
        )
    return domains


def hidden_planes(earlier: Result | None) -> dict[int, Floats]:
    """The poles of a result's sets that faces or readings alone may show, to know them again."""
    rows = earlier["sets"].rows() if earlier and "sets" in earlier else []
    return {
        row["set_id"]: normal(row["dip_deg"], row["dip_direction_deg"])
        for row in rows
        if (row.get("count") == 0 or row.get("facet_count")) and has_plane(row)
    }


def _has_layer(path: Path, name: str) -> bool:
    return path.suffix.lower() == ".gpkg" and name in map(str.lower, layer_kinds(path))


def _is_ours(path: Path, name: str) -> bool:
    return LAYERS[name][0].name in read_layer(path, name).columns


@contextmanager
def _if_ours(job: Job, path: Path, name: str) -> Iterator[None]:
    """A layer of the user's own may have the name by chance, and must not stop the analysis."""
    try:
        yield
    except InputError as error:
        if _is_ours(path, name):
            raise
        job.warn(f"The layer {name} was not used: {str(error).replace(str(path), path.name)}")


def _in_our_form(path: Path, found: Readings, traces: Layer, declination: float | None) -> Layer:
    others = dict(found.others.columns)
    is_ours, blank = "reading_id" in others, np.full(len(found.dips), None, object)
    added = np.array([as_number(v) for v in others.get("declination_deg", blank)], float)
    if not is_ours:
        said = [n for n in others if n.lower().startswith("decl")]
        listed = any(as_number(cell) ** 2 > 0 for n in said for cell in others[n])
        if (listed or found.is_magnetic) and declination is None:
            raise InputError(
                f"{path} speaks of {'a declination' if listed else 'magnetic bearings'}; give "
                "--declination, or --declination 0 if its directions are from true north already."
            )
        added[:] = np.nan
    sources, turn = others.get("read_from", blank) if is_ours else blank, np.zeros(len(blank))
    if declination is not None:
        # Rows that were typed in beside those of a file are from true north.
        is_read = sources.astype(bool) | np.isfinite(added)
        now = np.where(is_read | ~is_read.any(), declination, np.nan)
        # What was added before is taken off, so that giving a declination twice does no harm.
        turn, added = np.nan_to_num(now) - np.nan_to_num(added), now
    label = next((n for n in others if re.fullmatch(_SET_HEADINGS, n.strip().lower())), None)
    label = "own_set" if is_ours else label
    ours: dict[str, Column] = {
        "dip_deg": found.dips,
        "dip_direction_deg": np.round(found.directions + turn, 9) % 360,
        "own_set": column([n or None for n in set_names(others.pop(label or "", blank))], str),
        "moved_to": moved_to(path, plain(others.get("moved_to", blank) if is_ours else blank)),
        "declination_deg": added,
        "read_from": sources,
    }
    points = found.others.geometry
    if on_earth(found.others.crs) and not on_earth(traces.crs):
        points = blank  # a place on the map is none on a face
    points = reproject(points, found.others.crs, traces.crs, path)
    return Layer(ours | _users_fields("readings", others, is_ours), points, "Point", traces.crs)


def moved_to(path: Path, cells: list[Any]) -> Column:
    """The sets that the user has put the readings in."""
    set_ids = (
        None if cell is None else typed_number("moved_to", cell, f"Reading {n} of {path.name}")
        for n, cell in enumerate(cells, 1)
    )
    return column(list(set_ids), int)


def _named(path: Path, domains: Layer, over: Layer) -> Layer:
    fields = {name.lower(): values for name, values in domains.columns.items()}
    texts = (name for name, values in fields.items() if values.dtype == object)
    headings = (n for n in (*_NAME_HEADINGS, *texts, "id") if n in fields)
    is_ours, names = "domain_id" in fields and "mapped_share" in fields, [None] * len(domains)
    for heading in ["domain"] if is_ours and "domain" in fields else headings:
        cells = plain(fields[heading])
        if is_ours or heading in _NAME_HEADINGS or len(set(cells)) == len(cells):
            names = cells
            break
    spelled = (f"{v:.15g}" if isinstance(v, float) else "" if v is None else str(v) for v in names)
    ours = {"domain": column([t.strip() or str(n) for n, t in enumerate(spelled, 1)], str)}
    others = {n: v for n, v in domains.columns.items() if n.lower() != "domain"}
    shapes = reproject(domains.geometry, domains.crs, over.crs, path)
    return Layer(ours | _users_fields("domains", others, is_ours), shapes, domains.kind, over.crs)


def _users_fields(layer: str, fields: dict[str, Column], is_ours: bool) -> dict[str, Column]:
    """In a layer of ours, a field with one of our names is made afresh; in others it is renamed."""
    ours, present = types_of(LAYERS[layer]).keys(), [name.lower() for name in fields]
    return {
        free_name(name, ours, present): values
        for name, values in fields.items()
        if not (is_ours and name in ours)
    }


def _stacked(first: Layer, second: Layer) -> Layer:
    """A field that the two spell or type differently becomes one of text."""
    spelled = {name.lower(): name for name in (*second.columns, *first.columns)}
    own, others = ({n.lower(): v for n, v in each.columns.items()} for each in (first, second))
    columns = {}
    for key in dict.fromkeys([*own, *others]):
        cells = [
            cell
            for fields, count in ((own, len(first)), (others, len(second)))
            for cell in (plain(fields[key]) if key in fields else [None] * count)
        ]
        kinds = {type(cell) for cell in cells if cell is not None}
        if key not in own and not kinds:
            continue
        if key == "moved_to":
            columns[key] = column(cells, int)
        elif kinds <= {float} and (kinds or own[key].dtype.kind == "f"):
            columns[spelled[key]] = column(cells, float)
        else:
            columns[spelled[key]] = column([None if c is None else str(c) for c in cells], str)
    return replace(first, columns=columns, geometry=np.append(first.geometry, second.geometry))
