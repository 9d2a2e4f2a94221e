"""`facets`: the exposed joint faces of a cloud, a mesh or a DSM, as a result with no traces."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
from msgspec.structs import replace as changed

from fracture_mapper.analysis.dsm.opening import checked_patches, open_surface
from fracture_mapper.analysis.site import Site
from fracture_mapper.analysis.steps import measure_site
from fracture_mapper.commands.analyse import reported
from fracture_mapper.commands.site_facets import SiteFaces, facets_layer, search_of
from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.core.layers import Layer
from fracture_mapper.geometry.crs import as_crs, on_earth
from fracture_mapper.geometry.facets import Facets
from fracture_mapper.geometry.frame import FACE, PLAN, Frame
from fracture_mapper.geometry.poles import dip_and_direction, orientation_text, parse_orientation
from fracture_mapper.io.clouds import open_cloud
from fracture_mapper.io.face_tags import FACE_CRS, recorded_frame
from fracture_mapper.io.fingerprints import fingerprint
from fracture_mapper.io.heights import Heights, metres_per_height
from fracture_mapper.io.rasters import open_raster, read_grid
from fracture_mapper.operations.facets import DSM_ENDINGS
from fracture_mapper.results.area import HULL, Area
from fracture_mapper.results.result import frame_of, write_result
from fracture_mapper.results.settings import Settings
from fracture_mapper.surfaces.facets import facets_of_dsm, facets_of_points

_HEADLINES = ("facet_count", "facet_area_m2", "facet_share", "facet_limit_m", "set_count", "jv")


def facets(
    job: Job,
    source: Path,
    output: Path,
    *,
    sets: int | None,
    crs: str | None,
    up: str | None,
    unit: str | None,
    face: str | None,
    dsm_unit: str | None,
) -> Summary:
    is_dsm = source.suffix.lower() in DSM_ENDINGS
    for_clouds = {"--crs": crs, "--up": up, "--unit": unit}
    others = for_clouds if is_dsm else {"--face": face, "--dsm-unit": dsm_unit}
    if flag := next(filter(others.get, others), None):
        kind = "a cloud or a mesh" if is_dsm else "a DSM"
        raise OptionError(f"{flag} is for {kind}, which {source} is not; leave it out.")
    with job.part(0.0, 0.85):
        found, layer, settings = (
            _of_dsm(job, source, face, dsm_unit)
            if is_dsm
            else _of_cloud(job, source, crs, up, unit)
        )
    if not len(found):
        job.warn(
            f"No joint face was found in {source.name}; that does not show the rock to be intact, "
            "so map its traces too."
        )
    plane = None if is_dsm else orientation_text(*map(float, dip_and_direction(found.slope)))
    search = changed(search_of(found), source=source.name, mean_plane=plane)
    settings = changed(
        settings, facet_search=search, sets=sets and str(sets), warnings=tuple(job.warnings)
    )
    traces, area = Layer(kind="LineString", crs=layer.crs), Area.of(shapely.MultiPolygon(), HULL)
    site = Site(source, traces, area, settings, facets=layer)
    under = site.frame, area, site.shapes, settings
    with job.part(0.85, 0.95), open_surface(job, source if is_dsm else None, *under) as surface:
        result = SiteFaces(site).stored_in(measure_site(job, site, surface), surface)
    with job.part(0.95, 1.0):
        write_result(job, output, result)
    told = reported(result)
    return {name: told[name] for name in (*_HEADLINES, "block_volume_m3", "sets")}


def _of_cloud(
    job: Job, path: Path, crs: str | None, up: str | None, unit: str | None
) -> tuple[Facets, Layer, Settings]:
    cloud = open_cloud(path, up).placed(job, crs, unit)
    if not (cloud.reference.scaled and cloud.reference.oriented):
        raise InputError(
            f"{path} was made with no reference for which way is up and north, so its faces have "
            "no dips; run reconstruct again with --gcp or --cameras."
        )
    known = as_crs(cloud.crs)
    settings = Settings(surface=PLAN, metres_per_unit=None if known else 1.0)
    frames: list[Frame] = []

    def in_metres() -> Iterator[Floats]:
        """About the middle of the first chunk, since a large cloud is read only once."""
        for xyz in (points.xyz for points in cloud.chunks(job, "Reading the cloud")):
            if len(xyz) and not frames:
                middle = shapely.points(np.median(xyz[:, :2], axis=0))
                frames.append(frame_of(path, known, middle, settings))
            if len(xyz):
                heights = xyz[:, 2] * metres_per_height(cloud.crs)
                yield np.column_stack([frames[0].points_to_ground(xyz[:, :2]), heights])

    found = facets_of_points(job, in_metres())
    if not found.surface_area > 0:
        raise InputError(f"{path} has too few points to show a surface; export a dense cloud.")
    return found, facets_layer(found, frames[0]), settings


def _of_dsm(
    job: Job, path: Path, face: str | None, unit: str | None
) -> tuple[Facets, Layer, Settings]:
    grid, recorded = read_grid(path), recorded_frame(path)
    crs, sweep = as_crs(grid.crs), recorded.sweep if recorded else None
    face = face or (recorded.face if recorded else None)
    if not grid.georeferenced:
        raise InputError(f"{path} has no cell size; give a DSM that is georeferenced.")
    if not (face or sweep) and crs == as_crs(FACE_CRS):
        raise OptionError(f"{path} is of a face, but not of which way it looks; give --face.")
    if not (face or sweep or on_earth(crs)):
        job.warn(
            f"{path.name} has no map CRS, so it is taken as a plan in metres with north at the "
            "top; give --face if it shows a wall."
        )
    settings = Settings(
        surface=FACE if face or sweep else PLAN,
        face=parse_orientation(face, "--face") if face else None,
        sweep=sweep,
        metres_per_unit=None if crs else 1.0,
        dsm_unit=unit,
    ).with_raster("dsm", path, job.once(fingerprint, path))
    frame = frame_of(path, crs, grid.outline, settings)
    with open_raster(path) as dataset:
        heights = Heights(job, dataset, frame, unit)
        checked_patches(heights, frame.to_ground(grid.outline))
        found = facets_of_dsm(job, heights)
    return found, facets_layer(found, frame, recorded), settings
