"""Opening the surface under a site: its DSM, with noise and slopes measured, or else flat."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import shapely
from rasterio.windows import Window

from fracture_mapper.analysis.dsm.slopes import (
    measure_slopes,
)
from fracture_mapper.analysis.dsm.surface import DsmSurface
from fracture_mapper.analysis.surface import Surface
from fracture_mapper.core.arrays import Shapes
from fracture_mapper.core.errors import OptionError
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.frame import Frame
from fracture_mapper.geometry.shapes import lattice
from fracture_mapper.io.dsm_checks import no_overlap
from fracture_mapper.io.heights import Cells, Heights
from fracture_mapper.io.rasters import open_raster
from fracture_mapper.results.area import Area
from fracture_mapper.results.settings import Settings

_NOISE_PATCHES = 25
_LEAST_COVERED = 0.95  # of the rock by the DSM, with no warning


@contextmanager
def open_surface(
    progress: Progress,
    dsm: Path | None,
    frame: Frame,
    area: Area,
    lines: Shapes,
    settings: Settings,
) -> Iterator[Surface]:
    """The surface under an area's rock, or around shapes that have none; flat with no DSM."""
    rock = frame.to_ground(area.rock)
    if area.outline.is_empty and len(lines):
        hull = frame.to_ground(shapely.geometrycollections(lines).convex_hull)
        is_faces = (shapely.get_dimensions(lines) == 2).all()  # which end where the DSM does
        rock = hull if is_faces else hull.buffer(hull.length / 100)
    if not dsm or rock.is_empty:
        yield Surface(frame)
        return
    if not frame.scaled:
        raise OptionError(
            f"{dsm} cannot be used on an image with no scale; give --pixel-size or --scale-line."
        )
    cover = frame.to_ground(area.hidden)
    shapely.prepare(cover)
    with open_raster(dsm) as dataset:
        heights = Heights(progress, dataset, frame, settings.dsm_unit)
        window = _window(heights, rock)
        patches = checked_patches(heights, rock)
        noise = heights.noise(patches) if settings.dsm_noise is None else settings.dsm_noise
        slopes = measure_slopes(progress, heights, window, noise, cover)
        surface = DsmSurface(frame, progress, rock, cover, heights, slopes, noise)
        if not surface.patches.cover:
            raise no_overlap(dsm)
        if surface.patches.cover < _LEAST_COVERED:
            progress.warn(
                f"{dsm.name} covers only {surface.patches.cover:.0%} of the mapped area; elsewhere "
                "there are no planes, and lengths and areas follow the nearest known slope."
            )
        yield surface


def checked_patches(heights: Heights, rock: shapely.Geometry) -> list[Cells]:
    """Some patches of the DSM on the rock, once it is sure that they hold heights."""
    window = _window(heights, rock)
    places = lattice(np.array([rock]), heights.cell, 40 * _NOISE_PATCHES)[0]
    pixels = heights.to_pixels(places) - (window.col_off, window.row_off)
    places = places[((pixels >= 0) & (pixels < (window.width, window.height))).all(axis=1)]
    patches = heights.patches(places[:: len(places) // _NOISE_PATCHES + 1])
    heights.require_heights(patches)
    return patches


def _window(heights: Heights, area: shapely.Geometry) -> Window:
    """The cells of the DSM around a ground area."""
    corners = heights.to_pixels(shapely.get_coordinates(shapely.convex_hull(area)))
    size = (heights.grid.width, heights.grid.height)
    low = np.clip(np.floor(corners.min(axis=0, initial=np.inf)) - 1, 0, size).astype(int)
    high = np.clip(np.ceil(corners.max(axis=0, initial=-np.inf)) + 1, 0, size).astype(int)
    if (high - low < 2).any():
        raise no_overlap(heights.path)
    return Window(*low.tolist(), *(high - low).tolist())
