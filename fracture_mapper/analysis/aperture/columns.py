"""The aperture fields of each trace, in millimetres on the ground."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import shapely

from fracture_mapper.analysis.aperture.profiles import (
    RESOLUTION_PX,
    Apertures,
    Opening,
    measure_apertures,
)
from fracture_mapper.analysis.aperture.shadows import Relief
from fracture_mapper.analysis.attributes import numbers, unedited
from fracture_mapper.analysis.dsm.surface import DsmSurface
from fracture_mapper.analysis.measures import Measured
from fracture_mapper.analysis.network.topology import Network
from fracture_mapper.analysis.site import Site
from fracture_mapper.analysis.surface import Surface
from fracture_mapper.core.arrays import Column, Floats, Shapes
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.crs import reproject
from fracture_mapper.geometry.frame import Frame
from fracture_mapper.geometry.grid import Grid
from fracture_mapper.geometry.shapes import transformed
from fracture_mapper.io.face_tags import SHADE
from fracture_mapper.io.imagery import Imagery
from fracture_mapper.results.classes import APERTURE_MM, BELOW_RESOLUTION


def measure_openings(
    progress: Progress,
    site: Site,
    surface: Surface,
    imagery: Imagery | None,
    network: Network,
    measured: Measured,
) -> dict[str, Column]:
    """The aperture fields of each trace, from the image."""
    if not imagery or not len(network.lines):
        return _earlier_openings(site, network)
    if shade := imagery.tags.get(SHADE):
        progress.warn(
            f"The image shows a scan's {shade}, which gives no apertures and may miss tight "
            "joints; check both on the rock."
        )
        return {}
    frame, grid = site.frame, imagery.grid

    def to_pixels(shapes: Shapes) -> Shapes:
        on_image = reproject(frame.to_map(shapes), frame.crs, grid.crs, site.path)
        return np.asarray(transformed(on_image, grid.to_pixels))

    lines = np.full(len(site.traces), None, object)
    lines[network.trace] = network.lines
    parted = np.bincount(network.trace)[network.trace] > 1
    shapely.multilinestrings(network.lines[parted], indices=network.trace[parted], out=lines)
    axes = shapely.get_coordinates(to_pixels(shapely.points([(0, 0), (1, 0), (0, 1)])))
    to_ground = np.linalg.inv((axes[1:] - axes[0]).T)
    pixel = math.sqrt(abs(np.linalg.det(to_ground)))
    found = measure_apertures(
        progress,
        imagery,
        lines,
        to_ground,
        site.settings.working_pixel,
        relief=_relief(site, surface, grid, pixel),
        to_pixels=to_pixels,
    )
    # `map` reports the enlargement that it worked at. With the user's own lines, it is news.
    told = site.settings.working_pixel if site.settings.model else 1.0
    for warning in _warnings(found, pixel, frame, told):
        progress.warn(warning)
    widening = surface.widening(site.traces.geometry, frame.directions(measured.angles))
    median, widest = (1000 * frame.metre * w * widening for w in (found.median, found.maximum))
    seen = np.isfinite(measured.seen)
    narrow = found.status == Opening.BELOW_RESOLUTION
    return {
        "aperture_mm": median,
        "aperture_max_mm": widest,
        "aperture_class": np.where(narrow, BELOW_RESOLUTION, APERTURE_MM.classify(median)),
        "aperture_limit_mm": np.where(seen, 1000 * frame.metre * found.limit * widening, np.nan),
    }


def _relief(site: Site, surface: Surface, grid: Grid, pixel: float) -> Relief | None:
    if not isinstance(surface, DsmSurface):
        return None

    def at(pixels: Floats) -> Floats:
        points = shapely.linestrings(grid.to_map(pixels))  # far faster than single points
        ground = site.frame.to_ground(reproject(points, grid.crs, site.frame.crs, site.path))
        return surface.heights.at(shapely.get_coordinates(ground)) / pixel

    return Relief(at, surface.heights.cell / pixel, surface.noise / pixel)


def _warnings(found: Apertures, pixel: float, frame: Frame, enlarged: float) -> Iterator[str]:
    """What would otherwise make the rock seem tighter than it is."""
    if not frame.scaled:
        return
    limits = found.limit[found.status == Opening.BELOW_RESOLUTION]
    # A mosaic may be blurred only in part, but one odd trace is no sign of that.
    limit = np.quantile(limits, 0.9) if len(limits) else 0
    if limit > RESOLUTION_PX * enlarged * pixel:
        yield (
            f"The image is blurrier than its {1000 * pixel:.3g} mm pixels, so a trace that is "
            f"below resolution may be open by about {1000 * limit:.3g} mm."
        )
    if shadows := np.count_nonzero(found.status == Opening.MAY_BE_SHADOW):
        yield (
            f"On {shadows} of the traces the dark band may be the shadow of a step or a hollow, "
            "so they have no aperture; some may be open, so check them on the rock or in an "
            "overcast photo."
        )


def _earlier_openings(site: Site, network: Network) -> dict[str, Column]:
    """With the image out of reach, what it gave still holds for unedited traces at one scale."""
    traces, earlier = site.traces, site.earlier
    if not earlier or earlier.metres_per_unit != site.settings.metres_per_unit:
        return {}
    holds = unedited(traces) & np.isin(np.arange(len(traces)), network.trace)
    holds[list(site.typed.reopened)] = False
    classes = np.full(len(traces), None, object)
    classes[holds] = traces.columns.get("aperture_class", classes)[holds]
    return {
        "aperture_mm": np.where(holds, numbers(traces, "aperture_mm"), np.nan),
        "aperture_max_mm": np.where(holds, numbers(traces, "aperture_max_mm"), np.nan),
        "aperture_class": classes,
        "aperture_limit_mm": np.where(holds, numbers(traces, "aperture_limit_mm"), np.nan),
    }
