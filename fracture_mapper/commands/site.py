"""Reading a site: the traces, area and settings that the files and options of `analyse` give.

Each setting comes from its option, or else from the result that the traces are in, or else from
the tags of a face orthophoto.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import shapely
from msgspec.structs import replace as changed
from pyproj import CRS

from fracture_mapper.analysis.rock_mass.observed import given_in, updated
from fracture_mapper.analysis.sets.rules import SetRule
from fracture_mapper.analysis.site import Site
from fracture_mapper.commands.site_area import overlaps, read_area, read_polygons_over
from fracture_mapper.commands.site_facets import NONE, stored_facets
from fracture_mapper.commands.site_field import hidden_planes, site_domains, site_readings
from fracture_mapper.commands.site_typed import read_typed
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.job import Job
from fracture_mapper.core.layers import Layer
from fracture_mapper.detection.resolution import find_working_pixel
from fracture_mapper.geometry.crs import as_crs, cannot_be_degrees, on_earth, reproject
from fracture_mapper.geometry.frame import PLAN, Frame
from fracture_mapper.geometry.grid import pixel_units
from fracture_mapper.geometry.poles import parse_orientation
from fracture_mapper.io.dsm_checks import check_dsm
from fracture_mapper.io.face_tags import recorded_face, recorded_frame
from fracture_mapper.io.fingerprints import fingerprint, same_raster
from fracture_mapper.io.imagery import open_imagery
from fracture_mapper.io.rasters import read_grid
from fracture_mapper.io.vectors import read_lines, read_polygons
from fracture_mapper.results.exported import as_exported
from fracture_mapper.results.result import Result, find_result, frame_of
from fracture_mapper.results.settings import FILES, Settings

_AS_GIVEN = ("surface", "snap", "dsm_unit", "dsm_noise", "sets", "set_field")


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """Those of `analyse`, as operations/analysis.py declares them. None is one not given."""

    image: Path | None = None
    area: Path | None = None
    pixel_size: float | None = None
    dsm: Path | None = None
    dsm_unit: str | None = None
    dsm_noise: float | None = None
    facets: str | None = None
    sets: str | None = None
    set_field: str | None = None
    snap: float | None = None
    scale_line: Path | None = None
    scale_length: float | None = None
    surface: str | None = None
    face: str | None = None
    layer: str | None = None
    settings_from: Path | None = None
    readings: Path | None = None
    declination: float | None = None
    convention: str | None = None
    domains: Path | None = None
    observed: dict[str, Any] = {}

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Options:
        """From values among which there may be other commands' too."""
        own = {name: given[name] for name in cls.__struct_fields__ if name in given}
        return cls(**own, observed=given_in(given))

    def __post_init__(self) -> None:
        SetRule.parse(self.sets)  # a mistyped rule fails before any work is done
        if self.sets and self.set_field:
            raise OptionError("--sets and --set-field both say what the sets are; give only one.")

    @property
    def gives_scale(self) -> bool:
        return bool(self.pixel_size or self.scale_line or self.scale_length)


def read_site(job: Job, path: Path, options: Options) -> tuple[Site, Path | None, Path | None]:
    """The site of the lines in `path`, with its image and its DSM where it has them."""
    home = job.path_to_read(options.settings_from or path)
    earlier = find_result(job, home)
    traces = as_exported(read_lines(job.path_to_read(path), job.warn, options.layer))
    typed = read_typed(job.path_to_read(path), options.layer, traces, earlier)
    if not (len(traces) or earlier):
        job.warn(f"{path.name} holds no lines, so the rock is measured as unfractured.")
    settings = _with_options(earlier.settings if earlier else Settings(), options)
    image = options.image or _recorded_image(job, earlier)
    for file in FILES:
        if earlier and (given := getattr(options, file)) and (doubt := earlier.doubt(file, given)):
            job.warn(doubt)
    if mislabelled := not earlier and cannot_be_degrees(traces.geometry, traces.crs):
        traces = replace(traces, crs=None)
    if image:
        traces, pixel = _on_image(path, traces, image)
        settings = changed(_with_image(job, settings, image), pixel_units=pixel)
        settings = _upright(settings, read_grid(image).orientation)
    elif earlier and "area" in earlier:
        traces, settings = _as_earlier(traces, earlier["area"], settings, path)
    elif traces.crs is None and options.area and not options.gives_scale:
        traces = _as_area(job, traces, options.area)
    settings = _with_scale(job, settings, traces.crs, options, image)
    if mislabelled and not (traces.crs or image or settings.metres_per_unit):
        raise InputError(
            f"{path} is labelled as longitude and latitude, but its lines do not fit that; give "
            "--pixel-size 1 if they are local metres, or else assign it the right CRS."
        )
    settings, dsm = _with_face_and_dsm(job, settings, earlier, options, image)
    if len(traces):  # a frame that cannot be is refused before the image is read
        frame_of(options.image or path, traces.crs, traces.geometry[:1], settings)
    area = read_area(job, traces, home, earlier, image, options.area)
    site = Site(path, traces, area, settings, earlier.settings if earlier else None, typed)
    site = replace(site, facets=stored_facets(earlier, site))
    return _with_field_data(job, site, home, earlier, options), image, dsm


def _with_field_data(
    job: Job, site: Site, home: Path, earlier: Result | None, options: Options
) -> Site:
    traces, outline = site.traces, site.area.outline
    compass = options.readings, options.declination, options.convention
    readings = site_readings(job, home, traces, *compass)
    ground = traces if outline.is_empty else Layer({}, np.array([outline]), "Polygon", traces.crs)
    return replace(
        site,
        readings=readings,
        hidden=hidden_planes(earlier),
        domains=site_domains(job, home, ground, options.domains),
    )


def check_options(job: Job, image: Path, options: Options) -> Frame:
    """The image's frame. It refuses at once what `analyse` would only after a whole mapping."""
    grid = read_grid(image)
    crs, face = as_crs(grid.crs), options.face
    settings = Settings(
        pixel_units=pixel_units(grid),
        surface=options.surface,
        sweep=tagged.sweep if (tagged := recorded_frame(image)) else None,
        face=parse_orientation(face, "--face") if face else None,
    )
    frame = frame_of(image, crs, grid.outline, _with_scale(job, settings, crs, options, image))
    whole = Layer({}, np.array([grid.outline]), "Polygon", crs)
    if options.area:
        read_polygons_over(options.area, whole, image.name)
    site_readings(job, None, whole, options.readings, options.declination, options.convention)
    site_domains(job, None, whole, options.domains)
    check_dsm(image, options.dsm)
    return frame


def _with_options(settings: Settings, options: Options) -> Settings:
    """An option also does away with the recorded settings that it makes meaningless."""
    if options.sets or options.set_field:
        settings = changed(settings, sets=None, set_field=None)
    if options.surface == PLAN:
        settings = changed(settings, face=None)
    if options.dsm:
        settings = changed(settings, dsm_unit=None, dsm_noise=None)
    if options.facets:
        settings = changed(settings, facets=NONE if options.facets == NONE else None)
    settings = changed(settings, observed=updated(settings.observed, options.observed))
    given = {name: getattr(options, name) for name in _AS_GIVEN}
    return changed(settings, **{name: v for name, v in given.items() if v is not None})


def _with_image(job: Job, settings: Settings, image: Path) -> Settings:
    """Detection has said how far its own image was enlarged. Any other is looked at here."""
    found, known = job.once(fingerprint, image), settings.image_fingerprint
    if not (same_raster(found, known) if known else settings.image and settings.model):
        with open_imagery(image) as imagery, job.part(0.0, 0.0):
            settings = changed(settings, working_pixel=find_working_pixel(imagery, job))
    return settings.with_raster("image", image, found)


def _upright(settings: Settings, orientation: int) -> Settings:
    """With the way up of a photo, which must outlast the photo itself."""
    others = {name: value for name, value in settings.mapping.items() if name != "exif_orientation"}
    turned = {"exif_orientation": str(orientation)} if orientation != 1 else {}
    return changed(settings, mapping=others | turned)


def _recorded_image(job: Job, earlier: Result | None) -> Path | None:
    image = earlier.file("image") if earlier else None
    if earlier and earlier.settings.image and not image:
        job.warn(
            f"{earlier.missing('image')}, so new and edited traces have "
            "no aperture; say where it is with --image."
        )
    return image


def _on_image(path: Path, traces: Layer, image: Path) -> tuple[Layer, float]:
    """The traces, with a CRS that agrees with their image, and its pixel size in their units."""
    grid = read_grid(image)
    crs = as_crs(grid.crs)
    if not (on_earth(traces.crs) and on_earth(crs)):
        # QGIS then draws both as they are. A new layer there has a map CRS, even on a photo.
        traces = replace(traces, crs=crs if crs or on_earth(traces.crs) else traces.crs)
    moved = reproject(grid.outline, crs, traces.crs, image)
    if len(traces) and not overlaps(moved, traces):
        raise InputError(
            f"{image} does not overlap the traces in {path.name}; give the image that they were "
            "drawn on, and check that both have the right CRS."
        )
    return traces, pixel_units(grid) * math.sqrt(moved.area / grid.outline.area)


def _as_earlier(
    traces: Layer, area: Layer, settings: Settings, path: Path
) -> tuple[Layer, Settings]:
    """Traces that were exported from a result, perhaps to another CRS, in step with its record."""
    if not (on_earth(traces.crs) and on_earth(area.crs)):
        return replace(traces, crs=area.crs or traces.crs), settings
    if settings.pixel_units and len(area):
        moved = reproject(area.geometry, area.crs, traces.crs, path)
        ratio = shapely.area(moved).sum() / shapely.area(area.geometry).sum()
        settings = changed(settings, pixel_units=settings.pixel_units * math.sqrt(ratio))
    return traces, settings


def _as_area(job: Job, traces: Layer, area: Path) -> Layer:
    """Traces with no CRS, as from CAD, in that of their area. Degrees are too often a default."""
    crs = read_polygons(area).crs
    if crs is None or crs.is_geographic:
        return traces
    job.warn(f"The traces have no CRS, so they are taken to be in that of {area.name}.")
    return replace(traces, crs=crs)


def _with_scale(
    job: Job, settings: Settings, crs: CRS | None, options: Options, image: Path | None
) -> Settings:
    if options.pixel_size and (options.scale_line or options.scale_length):
        raise OptionError("--pixel-size and --scale-line both give the scale; give only one.")
    if options.pixel_size:
        return changed(settings, metres_per_unit=options.pixel_size / (settings.pixel_units or 1))
    if options.scale_line and options.scale_length:
        units = _scale_line_units(job, options.scale_line, crs, image)
        return changed(settings, metres_per_unit=options.scale_length / units)
    if options.gives_scale:
        raise OptionError("--scale-line and --scale-length give the scale together; give both.")
    if options.surface == PLAN and on_earth(crs):
        return changed(settings, metres_per_unit=None)  # one recorded for a face no longer applies
    return settings


def _scale_line_units(job: Job, path: Path, crs: CRS | None, image: Path | None) -> float:
    drawn = read_lines(path, job.warn, usual="scale")
    if len(drawn) != 1:
        raise InputError(
            f"{path} has {len(drawn)} lines where a scale line was expected; give a layer with "
            "that line alone, named scale if the file has others."
        )
    if image:
        grid = read_grid(image)
        line = reproject(drawn.geometry[0], drawn.crs, as_crs(grid.crs), path)
        if not grid.outline.intersects(line):
            raise InputError(
                f"{path} has a scale line that is not on {image.name}; draw it over the image, in "
                "a layer that has the project's CRS."
            )
    return float(reproject(drawn.geometry[0], drawn.crs, crs, path).length)


def _with_face_and_dsm(
    job: Job, settings: Settings, earlier: Result | None, options: Options, image: Path | None
) -> tuple[Settings, Path | None]:
    dsm = options.dsm or (earlier.file("dsm") if earlier else None)
    tagged = next(filter(None, map(recorded_frame, filter(None, (image, dsm)))), None)
    if tagged and (tagged.sweep or settings.sweep):
        settings = changed(settings, sweep=tagged.sweep, face=None)
    recorded = tagged.face if tagged else recorded_face(image) if image else None
    if face := options.face or (None if settings.face else recorded):
        settings = changed(settings, face=parse_orientation(face, "--face"))
    if earlier and settings.dsm and not dsm:
        raise InputError(
            f"{earlier.missing('dsm')}, and these traces were measured on it; say where it is "
            "with --dsm."
        )
    if tagged and not (dsm := dsm or tagged.depth_raster()):
        raise InputError(
            f"{tagged.dsm} is the DSM of these traces, but was not found, or is that of another "
            "face; say where it is with --dsm."
        )
    if image:
        check_dsm(image, dsm)
    return settings.with_raster("dsm", dsm, job.once(fingerprint, dsm)) if dsm else settings, dsm
