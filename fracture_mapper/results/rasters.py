"""Finding the image and the DSM that a result was made from, and never another of the same name."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.windows import Window

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import InputError
from fracture_mapper.core.layers import Layer, Row
from fracture_mapper.geometry.crs import as_crs, reproject
from fracture_mapper.geometry.grid import Grid
from fracture_mapper.io.face_tags import recorded_frame
from fracture_mapper.io.fingerprints import same_raster
from fracture_mapper.io.imagery import open_imagery
from fracture_mapper.io.placement import grid_of
from fracture_mapper.io.places import remembered
from fracture_mapper.io.rasters import open_raster, reading
from fracture_mapper.results.migrations import Readers
from fracture_mapper.results.settings import File, Settings

_PROBES, _FEWEST_PROBES = 100, 8
_HEIGHT_SLACK = 3  # times the noise: how far a draped height may lie outside its cells' heights
_SLOT_REACH, _SLOT_TONE = 24, 0.85  # pixels; and a slot is this dark beside the rock, or darker


def find_raster(
    file: File, folder: Path, settings: Settings, is_it: Callable[[Path], bool]
) -> Path | None:
    """Where the result says, or beside it, or wherever this user last had it."""
    name, known = getattr(settings, file), getattr(settings, f"{file}_fingerprint")
    if not name:
        return None
    places = [Path(name), folder / Path(name).name, *(remembered(known, folder) if known else ())]
    return next((p for p in dict.fromkeys(places) if p.is_file() and is_it(p)), None)


def is_recorded(
    file: File,
    path: Path,
    settings: Settings,
    summary: Row,
    layers: Readers,
    fingerprint: Callable[[Path], str],
) -> bool:
    """Format 1 has no fingerprint. It has the file's size, and what was measured on it."""
    with suppress(InputError):  # one that cannot be read is not the one that was
        if known := getattr(settings, f"{file}_fingerprint"):
            return same_raster(fingerprint(path), known)
        same_size = getattr(settings, f"{file}_bytes") in (None, path.stat().st_size)
        if file == "image":
            return same_size and _has_the_slots(path, layers) is not False
        agrees = None if settings.dsm_unit else _has_the_heights(path, summary, layers)
        return same_size if agrees is None else agrees
    return False


def _has_the_slots(image: Path, layers: Readers) -> bool | None:
    """Whether the image is dark where open traces were detected; None if too few were."""
    traces = layers["traces"]() if "traces" in layers else Layer()
    if not {"aperture_class", "confidence"} <= traces.columns.keys():
        return None
    lines = traces.geometry[traces["aperture_class"].astype(bool) & (traces["confidence"] > 0)]
    points = shapely.line_interpolate_point(lines[:, None], (0.3, 0.5, 0.7), normalized=True)
    with open_imagery(image) as imagery:

        def is_dark(cell: Window, _: int) -> bool:
            near, far = (imagery.read(imagery.grid.grown(cell, n)).rgb for n in (1, _SLOT_REACH))
            return bool(near.mean(axis=2).min() < _SLOT_TONE * np.quantile(far.mean(axis=2), 0.75))

        placed = reproject(points.ravel(), traces.crs, as_crs(imagery.grid.crs), image)
        return _at_most_points(imagery.grid, shapely.get_coordinates(placed), is_dark)


def _has_the_heights(dsm: Path, summary: Row, layers: Readers) -> bool | None:
    """Whether the draped traces lie on the DSM; None where that cannot be told."""
    if "traces_3d" not in layers:
        return None
    draped, frame = layers["traces_3d"](), recorded_frame(dsm)
    points = shapely.get_coordinates(draped.geometry, include_z=True)
    if frame:
        points = np.nan_to_num(frame.on_face(points), nan=-1e9)
    slack = (_HEIGHT_SLACK * (summary["dsm_noise_mm"] or 0) + 1) / 1000
    with open_raster(dsm) as dataset:
        grid = grid_of(dataset)
        if not (frame or (as_crs(grid.crs) == draped.crs and _in_metres(dataset))):
            return None

        def is_on(cell: Window, point: int) -> bool:
            with reading(dataset):
                around = dataset.read(1, window=grid.grown(cell, 3), masked=True)
            return bool(around.min() - slack <= points[point, 2] <= around.max() + slack)

        return _at_most_points(grid, points[:, :2], is_on)


def _in_metres(dsm: rasterio.DatasetReader) -> bool:
    as_stored = (dsm.scales[0], dsm.offsets[0]) == (1, 0)
    return as_stored and dsm.units[0] in (None, "", "m", "metre", "meter")


def _at_most_points(
    grid: Grid, points: Floats, holds: Callable[[Window, int], bool]
) -> bool | None:
    """Whether something holds at most of a sample of points on the map."""
    if len(points) < _FEWEST_PROBES:
        return None
    chosen = np.arange(0, len(points), len(points) // _PROBES + 1)
    cells = np.floor(grid.to_pixels(points[chosen])).astype(int)
    passed = sum(
        0 <= x < grid.width and 0 <= y < grid.height and holds(Window(x, y, 1, 1), point)
        for y, x, point in sorted(np.column_stack([cells[:, ::-1], chosen]).tolist())
    )
    return 2 * passed > len(chosen)
