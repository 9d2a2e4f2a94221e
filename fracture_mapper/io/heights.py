"""Heights are a DSM's values in metres, NaN in its holes, looked up by ground coordinates.

On a face they are depths toward the viewer. Units, nodata, spikes and the DSM's own grid and CRS
are settled here, and only a few blocks are ever in memory.
"""

from __future__ import annotations

import math
from functools import cache, cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np
import rasterio
import shapely
from numpy.typing import NDArray
from pyproj import CRS
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.core.errors import InputError
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.crs import as_crs, reproject
from fracture_mapper.geometry.frame import Frame
from fracture_mapper.geometry.grid import slices_within
from fracture_mapper.io.fills import REACH, USUAL, find_fills, is_fill
from fracture_mapper.io.placement import grid_of
from fracture_mapper.io.rasters import reading
from fracture_mapper.operations.slopes import METRES_PER_UNIT

Cells = NDArray[np.float32]

_BLOCK = 512
_CACHED_BLOCKS = 64
_HEIGHT_LIMIT = 9000  # metres; past it lie only the nodata values that a file forgot to declare
_UNIT_NAMES = {"m": "m", "met": "m", "cm": "cm", "cen": "cm", "mm": "mm", "mil": "mm"}
_UNIT_NAMES |= dict.fromkeys(("ft", "foo", "fee", "us ", "us-", "ftu"), "ft")
_OVERVIEW = 1024  # cells a side
# In cells. Interpolation makes nearer neighbours share their errors, and smoothing further ones.
_NOISE_LAGS = (3, 4, 6, 8, 12, 16, 24, 32)
_LEVELLED = 0.4  # noise has stopped growing as this power of the lag; rock's roughness has 0.7 to 1
_MOST_NOISE = 4  # cells; blocky rock levels off too, at the height of its steps
_STEEPEST = 6  # a median gradient of 80°: no camera above it could have mapped such a surface
_SHEER = 20  # a gradient of 87°, which no ground keeps up
_SHADES = 8  # different whole numbers, at least, in a picture
_LIT = 0.7  # of white: level ground under the usual sun, which is 45° high
_SHADED = 0.02  # the least spread of a hillshade; a level DSM's noise is less
_GRAIN, _GRAINY = 8, 0.4  # cells, and the share of its spread that a hillshade shows within them
_RANGES = ((0, 1), (-1, 1), (0, 100), (0, 255))  # to which heights are stretched for display
_FILLS = [value for value in USUAL if not -1 <= value <= 255]
_STRETCHED = 0.99  # of the range, when only some of the cells are looked at
_NOISE_PATCH = 128
_MAD_TO_SIGMA = 1.4826


def metres_per_height(crs: CRS | None) -> float:
    """The unit of a CRS's vertical axis, or else of its map axes if those are lengths."""
    if crs is None or (crs.is_geographic and len(crs.axis_info) < 3):
        return 1.0
    return float(crs.axis_info[-1].unit_conversion_factor)


class Heights:
    def __init__(
        self, progress: Progress, dataset: rasterio.DatasetReader, frame: Frame, unit: str | None
    ) -> None:
        self.path = Path(dataset.name)
        if {ColorInterp.red, ColorInterp.palette} & set(dataset.colorinterp):
            raise InputError(f"{self.path} is a picture, not heights; give the DSM itself.")
        self.grid = grid_of(dataset)
        self._dataset, self.frame, self._crs = dataset, frame, as_crs(self.grid.crs)
        self._metres = METRES_PER_UNIT[unit] if unit else self._declared_unit(progress)
        self._has_unit = bool(unit or dataset.units[0])
        roles = dataset.colorinterp
        self._alpha = roles.index(ColorInterp.alpha) + 1 if ColorInterp.alpha in roles else None
        self._step = abs(dataset.scales[0]) * self._metres  # metres in a stored unit
        self._is_fill = cache(self._is_fill_overall)
        self._block = lru_cache(_CACHED_BLOCKS)(self._read_block)
        centre, *steps = self.to_pixels(np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]))
        self.per_metre: Floats = np.transpose(steps - centre)  # pixel steps for ground steps
        self.cell = 1 / math.sqrt(abs(np.linalg.det(self.per_metre)))

    def to_pixels(self, ground: Floats) -> Floats:
        points = self.frame.points_to_map(ground)
        return self.grid.to_pixels(self._moved(points, self.frame.crs, self._crs))

    def to_map(self, pixels: Floats) -> Floats:
        return self._moved(self.grid.to_map(pixels), self._crs, self.frame.crs)

    def to_ground(self, pixels: Floats) -> Floats:
        return self.frame.points_to_ground(self.to_map(pixels))

    def at(self, ground: Floats) -> Floats:
        """Bilinear heights at (n, 2) ground points."""
        size = np.array([self.grid.width, self.grid.height])
        pixels = self.to_pixels(ground)
        heights = np.full(len(ground), np.nan)
        inside = np.flatnonzero(((pixels >= -1e-6) & (pixels <= size + 1e-6)).all(axis=1))
        corners = np.clip(np.floor(pixels[inside] - 0.5), 0, size - 2).astype(int)
        keys = corners[:, 1] // _BLOCK * size[0] + corners[:, 0] // _BLOCK
        order = np.argsort(keys, kind="stable")
        for group in filter(len, np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)):
            z = self._block(*(corners[group[0]] // _BLOCK).tolist())
            column, row = (corners[group] % _BLOCK).T
            u, v = (pixels[inside[group]] - 0.5 - corners[group]).T
            upper = z[row, column] * (1 - u) + z[row, column + 1] * u
            lower = z[row + 1, column] * (1 - u) + z[row + 1, column + 1] * u
            heights[inside[group]] = upper * (1 - v) + lower * v
        return heights

    def read(self, window: Window) -> Cells:
        """The cells of a window, with single missing or wild cells mended from their neighbours."""
        wide = self.grid.grown(window, 2)
        z = self._raw(wide)
        if (missing := np.isnan(z)).any():
            z[missing] = _between_neighbours(z, missing)
            missing = np.isnan(z)
        known, square = np.nan_to_num(z), np.ones((3, 3), np.uint8)
        median = cv2.medianBlur(known, 3)
        surrounded = cv2.dilate(missing.astype(np.uint8), square, borderValue=1) == 0
        z = np.where(surrounded & (np.abs(z - median) > 4 * self.cell), median, z)
        return z[slices_within(window, wide)]

    def patches(self, ground: Floats) -> list[Cells]:
        """The cells around each of some ground points, as they are stored."""
        limits = (self.grid.width - 1, self.grid.height - 1)
        return [
            self._raw(self.grid.grown(Window(column, row, 1, 1), _NOISE_PATCH // 2))
            for column, row in np.clip(self.to_pixels(ground), 0, limits).astype(int).tolist()
        ]

    def require_heights(self, patches: list[Cells]) -> None:
        """Refuse a hillshade or another grey picture, which has one band just as a DSM has."""
        values = _known(patches)
        if self._step != 1 or not len(values):
            return
        if not self._has_unit and (span := self._picture_range(patches, values)):
            raise InputError(
                f"{self.path} runs from {span[0]} to {span[1]}, as a hillshade or a rescaled DSM "
                "does; give the DSM itself, or --dsm-unit m if these are heights in metres."
            )
        whole, bytelike = not (values % 1).any(), values.min() >= 0 and values.max() <= 255
        rises = [_known([(z[6:] - z[:-6]) / 6]) for patch in patches for z in (patch, patch.T)]
        # A patch's own slope is taken off, since a cliff may be steeper than its roughness.
        rough = _known([rise - np.median(rise) for rise in rises if len(rise)])
        steep = len(rough) and np.median(np.abs(rough)) > _STEEPEST * self.cell
        sheer = len(rough) and np.quantile(np.abs(_known(rises)), 0.75) > _SHEER * self.cell
        shades = self.cell < 1 and whole and len(np.unique(values)) >= _SHADES
        is_picture = bytelike and (shades or self._dataset.dtypes[0] == "uint8")
        if is_picture or (steep and (bytelike or whole or not self._has_unit)):
            raise InputError(
                f"{self.path} looks like a hillshade or another picture, not heights in metres; "
                "give the DSM itself, or --dsm-unit if its heights are in cm or mm."
            )
        if sheer and not self._has_unit:
            raise InputError(
                f"{self.path} is all but vertical if its heights are in metres; give their unit "
                "with --dsm-unit, and check the image's scale."
            )

    def _picture_range(self, patches: list[Cells], values: Cells) -> tuple[int, int] | None:
        """The whole DSM is looked at only if the patches leave a doubt."""
        for low, high in _RANGES:
            if low <= values.min() and values.max() <= high and np.ptp(values) >= (high - 1) / 4:
                known = np.where(np.isin(self._overview, _FILLS), np.nan, self._overview)
                if not (np.isfinite(known).any() and low <= np.nanmin(known)):
                    continue
                stretched = np.nanmax(known) - np.nanmin(known) > _STRETCHED * (high - low)
                shaded = (low, high) == (0, 1) and _is_shaded(known, _roughness(patches, _GRAIN))
                if np.nanmax(known) <= high and (stretched or shaded):
                    return low, high
        return None

    def noise(self, patches: list[Cells]) -> float:
        """The standard deviation of the DSM's errors.

        Smoothing hides them at short lags, so they are read where they stop growing with the lag.
        If they never do, the rock's own roughness has taken over, and the shortest lag is used.
        """
        sizes = np.array([_roughness(patches, lag) for lag in _NOISE_LAGS])
        growth = np.divide(_NOISE_LAGS[1:], _NOISE_LAGS[:-1]) ** _LEVELLED
        steady = (sizes[1:] < growth * sizes[:-1]) & (sizes[:-1] < growth * sizes[1:])
        level = np.flatnonzero(steady[:-1] & steady[1:] & (sizes[1:-1] < _MOST_NOISE * self.cell))
        measured = sizes[level[0] + 1] if len(level) and level[0] else sizes[0]
        whole = np.issubdtype(self._dataset.dtypes[0], np.integer)
        return float(np.fmax(measured, self._step / math.sqrt(12) if whole else 0.0))

    def _read_block(self, column: int, row: int) -> Cells:
        """A block with one more row and column, so that it holds each of its cells' neighbours."""
        return self.read(
            self.grid.grown(Window(column * _BLOCK, row * _BLOCK, _BLOCK + 1, _BLOCK + 1), 0)
        )

    def _raw(self, window: Window) -> Cells:
        source, wide = self._dataset, self.grid.grown(window, REACH)
        stored = self._stored(wide)
        stored[find_fills(stored, self.cell / self._step, 1 / self._step, self._is_fill)] = np.nan
        z = (
            stored[slices_within(window, wide)] * source.scales[0] + source.offsets[0]
        ) * self._metres
        return np.where(np.abs(z) < _HEIGHT_LIMIT, z, np.nan).astype(np.float32)

    def _stored(self, window: Window | None, shape: tuple[int, int] | None = None) -> Floats:
        """NaN where the file says that there is no value. GDAL ignores a floating-point alpha."""
        source = self._dataset
        with reading(source, window):
            stored = source.read(1, window=window, out_shape=shape, masked=True)
            if self._alpha:
                stored[source.read(self._alpha, window=window, out_shape=shape) <= 0] = np.ma.masked
        known = ~np.ma.getmaskarray(stored) & np.isfinite(stored.data)
        return np.where(known, stored.data.astype(float), np.nan)

    @cached_property
    def _overview(self) -> Floats:
        factor = math.ceil(max(self.grid.width, self.grid.height) / _OVERVIEW)
        small = self.grid.reduced(factor)
        return self._stored(None, (small.height, small.width))

    def _is_fill_overall(self, value: float) -> bool:
        return is_fill(self._overview, value, self.cell / self._step, 1 / self._step)

    def _moved(self, points: Floats, source: CRS | None, target: CRS | None) -> Floats:
        if source == target or not len(points):
            return points
        # One line moves far faster than many points. Its first vertex is repeated to make two.
        line = shapely.linestrings(np.concatenate([points, points[:1]]))
        return np.asarray(shapely.get_coordinates(reproject(line, source, target, self.path))[:-1])

    def _declared_unit(self, progress: Progress) -> float:
        declared = _UNIT_NAMES.get((self._dataset.units[0] or "").lower()[:3])
        if declared:
            return METRES_PER_UNIT[declared]
        crs = CRS.from_user_input(self.grid.crs) if self.grid.crs else None
        metres = metres_per_height(crs)
        if crs and metres != 1 and len(crs.axis_info) < 3:
            progress.warn(
                f"{self.path.name} declares no unit for its heights, so they are read in its "
                f"CRS's ({crs.axis_info[0].unit_name}); give --dsm-unit if that is wrong."
            )
        return metres


def _is_shaded(values: Floats, grain: float) -> bool:
    """Whether values may be shades. Those make no even ramp, and are bright or else grainy."""
    rows, columns = np.nonzero(np.isfinite(values))
    known = values[rows, columns]
    places = np.column_stack([rows, columns, np.ones(len(known))])
    ramp = places @ np.linalg.lstsq(places, known)[0]
    spread = float(np.std(known - ramp))
    uneven = spread > max(float(np.std(ramp)), _SHADED)
    return bool(uneven and (known.max() >= _LIT or grain > _GRAINY * spread))


def _roughness(patches: list[Cells], lag: int) -> float:
    """The white noise that would give these patches' mixed second differences.

    Those remove slopes, ridges and steady curvature, and their median ignores edges.
    """
    for _ in "xy":
        patches = [(z[2 * lag :] - 2 * z[lag:-lag] + z[: -2 * lag]).T for z in patches]
    sizes = np.abs(_known(patches))
    return _MAD_TO_SIGMA * float(np.median(sizes)) / 6 if len(sizes) else math.nan


def _known(patches: list[Cells]) -> Cells:
    return np.concatenate([np.empty(0, np.float32), *(z[np.isfinite(z)] for z in patches)])


def _between_neighbours(z: Cells, where: Flags) -> Cells:
    """The mean of each cell's opposite neighbours, which is exact on a slope."""
    padded = np.pad(z, 1, constant_values=np.nan)
    rows, columns = (indices + 1 for indices in np.nonzero(where))
    sums = np.array(
        [
            padded[rows + down, columns + across] + padded[rows - down, columns - across]
            for down, across in ((0, 1), (1, 0), (1, 1), (1, -1))
        ]
    )
    pairs = np.isfinite(sums).sum(axis=0)
    return np.asarray(np.nansum(sums, axis=0) / np.where(pairs, 2 * pairs, np.nan), np.float32)
