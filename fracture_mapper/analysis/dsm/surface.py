"""The rock's surface as a DSM gives it: lines are draped on it, and measured along it.

Its points are (x, y, height) in ground metres. The frame puts them in space, and `Frame.axes`
turns directions there to east, north and up. Across a hole a line runs straight, and beyond the
DSM the nearest slope goes on.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import shapely
from scipy import ndimage

from fracture_mapper.analysis.dsm.drape import Drape
from fracture_mapper.analysis.dsm.slopes import (
    SLOPE_VARIANCE,
    WIDEST_SMOOTHING,
    Slopes,
)
from fracture_mapper.analysis.sampling.crossings import Spacings
from fracture_mapper.analysis.surface import Surface
from fracture_mapper.core.arrays import Flags, Floats, Indices, Shapes, spread
from fracture_mapper.core.layers import Layer, Row
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.crs import as_crs, on_earth
from fracture_mapper.geometry.frame import PLAN
from fracture_mapper.geometry.poles import angle_between, facing, sine_between
from fracture_mapper.geometry.polylines import Polylines
from fracture_mapper.geometry.shapes import lattice
from fracture_mapper.geometry.vectors import across, dot, norm, unit
from fracture_mapper.io.face_tags import recorded_frame
from fracture_mapper.io.heights import Heights, metres_per_height
from fracture_mapper.results.fields import LAYERS

_BATCH_SAMPLES = 400_000
_BATCH_LINES = 2000
_FEWEST_STEPS = 8
_MOST_STEPS = 20_000
_LIP_CELLS = 2.5
_LEAST_STEP = 5  # cells, or times the noise
# Two traces this near one plane, for their distance apart, are outcrops of the same joint.
_SAME_JOINT = 0.05
_APERTURE_WINDOW_CELLS = 64
_BEARING_STEP_DEG = 5
_ONE_SLOPE_DEG = 10.0  # an unrolled face that turns no further from its mean is one slope
_ROOF = -math.sin(math.radians(20))  # rock that overhangs by more is a roof, and no slope


@dataclass(frozen=True)
class Patches:
    """The mapped surface as many small pieces."""

    places: Floats
    gradient: Floats
    areas: Floats  # relative
    cover: float  # the share that the DSM covers


@dataclass(frozen=True)
class DsmSurface(Surface):
    progress: Progress
    area: shapely.Geometry  # the rock, on the ground
    cover: shapely.Geometry  # where the heights are not the rock's
    heights: Heights
    slopes: Slopes
    noise: float
    is_flat: ClassVar[bool] = False

    @cached_property
    def patches(self) -> Patches:
        places = self._lattice(np.array([self.area]))[0]
        measured = self.slopes.locate(places)[1]
        places = places[measured] if measured.any() else places
        return Patches(places, self.gradients(places), self._areas(places), float(measured.mean()))

    @property
    def least_step(self) -> float:
        """The change of height between neighbouring cells that is neither slope nor noise."""
        return _LEAST_STEP * max(self.heights.cell, self.noise)

    @property
    def mean_normal(self) -> Floats:
        """The outward normal of the mapped surface as a whole, in ground axes."""
        if self.frame.sweep:
            return unit(self.patches.areas @ self._patch_normals)
        return normals_of(self.patches.gradient.mean(axis=0))

    @property
    def slope(self) -> tuple[float, float] | None:
        """The dip and dip direction of the surface as a whole, if it has one that is known."""
        if (axes := self.frame.axes) is None:
            return None
        if self.frame.sweep:
            looks = self.frame.outward(self.patches.places)
            if angle_between(looks, unit(looks.mean(axis=0))).max() > _ONE_SLOPE_DEG:
                return None
        dip, direction = facing(self.mean_normal @ axes)
        return float(dip), float(direction)

    @cached_property
    def slopes_by_bearing(self) -> Floats:
        """The mean normal of each part that looks another way, leaving out any roof."""
        walls = ~self.is_roof(self.patches.places)
        if not (self.frame.sweep and walls.any()):
            return self.mean_normal[None]
        bearings = facing(self.frame.outward(self.patches.places[walls]))[1] // _BEARING_STEP_DEG
        weighted = (self._patch_normals * self.patches.areas[:, None])[walls]
        return unit(np.array([weighted[bearings == n].sum(axis=0) for n in np.unique(bearings)]))

    def is_roof(self, ground: Floats) -> Flags:
        """Which points are on the arch of an unrolled tunnel."""
        return np.asarray(self.frame.outward(ground)[..., 2] < _ROOF)

    def mean_sine(self, pole: Floats) -> Floats:
        sines = sine_between(self._patch_normals, pole)
        return np.asarray(np.average(sines, weights=self.patches.areas))

    def normals(self, ground: Floats, gradient: Floats) -> Floats:
        """The outward unit normals, along the frame's axes, of rock with these gradients."""
        if not self.frame.sweep:
            return normals_of(gradient)
        return unit(np.cross(*self._tangents(ground, gradient)))

    def gradients(self, ground: Floats) -> Floats:
        return self.slopes.gradient[self.slopes.locate(ground)[0]]

    def drape(self, lines: Shapes) -> Drape:
        """Of one of the `batches`."""
        paths = Polylines.of(lines)
        counts = self._step_counts(paths.lengths) + 1
        line, rank = spread(counts)
        ground = paths.at(line, paths.lengths[line] * rank / (counts[line] - 1))
        return Drape(np.column_stack([ground, self._lips(ground, line)]), line)

    def batches(self, lines: Shapes, owner: Indices | None = None) -> list[Indices]:
        """Groups of neighbouring lines that can be draped at once. An owner's stay together."""
        owner = np.arange(len(lines)) if owner is None else owner
        present = np.flatnonzero(shapely.length(lines) > 0)
        _, first, group = np.unique(owner[present], return_index=True, return_inverse=True)
        x, y = shapely.bounds(lines[present[first]])[group, :2].T
        order = present[np.lexsort((group, x, y // (512 * self.heights.cell)))]
        cost = self._step_counts(shapely.length(lines[order])) + _BATCH_SAMPLES // _BATCH_LINES
        starts = np.flatnonzero(np.diff(owner[order], prepend=-1))
        cuts = starts[1:][np.diff(np.cumsum(cost)[starts] // _BATCH_SAMPLES) > 0]
        return np.split(order, cuts) if len(order) else []

    def lengths(self, lines: Shapes) -> Floats:
        stretch = np.ones(len(lines))
        batches = self.batches(lines)
        for batch in self.progress.track(batches, "Draping traces") if batches[1:] else batches:
            stretch[batch] = self._stretch(lines[batch])
        return (shapely.length(lines) if self.frame.sweep else self.frame.lengths(lines)) * stretch

    def areas(self, polygons: Shapes) -> Floats:
        points, polygon = self._lattice(polygons)
        sums = np.bincount(polygon, self._areas(points), len(polygons))
        counts = np.bincount(polygon, minlength=len(polygons))
        return np.asarray(self.frame.areas(polygons) * sums / np.maximum(counts, 1))

    def shares(self, paths: Polylines, starts: Floats, stops: Floats) -> Floats:
        return self.lengths(paths.between(starts, stops).lines())

    def widening(self, lines: Shapes, directions: Floats) -> Floats:
        middles = shapely.line_interpolate_point(self.frame.to_ground(lines), 0.5, normalized=True)
        # The slope of the rock around a trace, rather than of the step or groove that it lies in.
        around = self.slopes.averaged(_APERTURE_WINDOW_CELLS * self.heights.cell)
        places = shapely.get_coordinates(middles)
        x, y = self._tangents(places, around[self.slopes.locate(places)[0]])
        along = norm(x * directions[:, :1] + y * directions[:, 1:])
        return norm(np.cross(x, y)) / np.nan_to_num(along, nan=1.0)

    def spacings(self, gaps: Spacings, pole: Floats | None) -> Spacings:
        """With no pole, they are measured across the traces in the surface."""
        steps = gaps.ends[:, 1] - gaps.ends[:, 0]
        heights = self.heights.at(gaps.ends.reshape(-1, 2)).reshape(-1, 2)
        gradient = self.gradients(gaps.ends.mean(axis=1))
        rise = heights[:, 1] - heights[:, 0]
        spans = np.column_stack([steps, np.where(np.isnan(rise), (gradient * steps).sum(1), rise)])
        if self.frame.sweep:
            starts = np.column_stack([gaps.ends[:, 0], np.nan_to_num(heights[:, 0])])
            spans = self.frame.in_space(starts + spans) - self.frame.in_space(starts)
        if pole is None:
            flat = across(steps)
            along = np.column_stack([flat, flat @ self.patches.gradient.mean(axis=0)])
            along = unit(self.frame.in_axes(gaps.ends.mean(axis=1), along))
            widths = np.nan_to_num(np.linalg.norm(np.cross(spans, along), axis=1))
            return replace(gaps, widths=widths)
        widths = np.abs(spans @ pole)
        apart = widths > _SAME_JOINT * np.linalg.norm(spans, axis=1)
        return Spacings(gaps.ends[apart], widths[apart], gaps.weights[apart])

    def spacing_fields(self, gaps: Spacings, pole: Floats | None) -> Row:
        apparent = self.spacings(gaps, None).mean
        return super().spacing_fields(gaps, pole) | {"apparent_spacing_m": apparent}

    def summary_fields(self) -> Row:
        fields: Row = {"dsm_cover": self.patches.cover, "dsm_noise_mm": 1000 * self.noise}
        if slope := self.slope:
            fields["slope_dip_deg"], fields["slope_dip_direction_deg"] = slope
        return fields

    def layers(self, traces: Layer) -> dict[str, Layer]:
        """The draped traces in world coordinates, where the frame or the DSM's tags give those."""
        frame, recorded = self.frame, recorded_frame(self.heights.path)
        if not (recorded or (on_earth(frame.crs) and frame.surface == PLAN)):
            return {}
        shapely.prepare(self.area)
        lines, shapes = frame.to_ground(traces.geometry), np.full(len(traces), None, object)
        for batch in map(np.sort, self.batches(lines)):
            points, line = self.drape(lines[batch]).thinned(self.area, self.cover)
            points[:, :2] = frame.points_to_map(points[:, :2])
            upright = points / (1, 1, metres_per_height(frame.crs))
            if len(points):
                world = recorded.world(points) if recorded else upright
                shapely.linestrings(world, indices=batch[line], out=shapes)
        columns = {field.name: traces[field.name] for field in LAYERS["traces_3d"]}
        crs = as_crs(recorded.world_crs) if recorded else frame.crs
        layer = Layer(columns, shapes, "LineString Z", crs)
        return {
            "traces_3d": layer.take(~shapely.is_missing(shapes) & np.isfinite(layer["length_m"]))
        }

    @cached_property
    def _patch_normals(self) -> Floats:
        return self.normals(self.patches.places, self.patches.gradient)

    def _tangents(self, ground: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        """The steps along the rock, in the frame's axes, for a metre of ground x and one of y."""
        if self.frame.sweep:  # round a bend, they depend on the depth
            ground = np.column_stack([ground, np.nan_to_num(self.heights.at(ground))])
        x, y = (np.column_stack([0 * gradient + axis, gradient @ axis]) for axis in np.eye(2))
        return self.frame.in_axes(ground, x), self.frame.in_axes(ground, y)

    def _areas(self, ground: Floats) -> Floats:
        """The rock's area for a unit of ground, at some points."""
        index = self.slopes.locate(ground)[0]
        stretch, gradient = self.slopes.stretch[index], self.slopes.gradient[index]
        if self.frame.sweep:
            bent = norm(np.cross(*self._tangents(ground, gradient)))
            stretch = stretch * bent / np.sqrt(1 + dot(gradient, gradient))
        return np.asarray(stretch)

    def _lips(self, ground: Floats, line: Indices) -> Floats:
        """The heights along lines, taken from the upper lip where one follows a sheer step.

        The lip is on the joint. The foot may be rock seen past an overhang, and a line that
        wavered between the two would gain length and relief that the rock does not have.
        """
        heights, index = self.heights.at(ground), np.arange(len(ground))
        ahead, behind = np.minimum(index + 1, index[-1]), np.maximum(index - 1, 0)
        ahead, behind = (np.where(line[other] == line, other, index) for other in (ahead, behind))
        along = unit(ground[ahead] - ground[behind])
        aside = _LIP_CELLS * self.heights.cell * across(along)
        left, right = self.heights.at(ground + aside), self.heights.at(ground - aside)
        jump = np.abs(left - right)
        steep = np.flatnonzero(jump > self.least_step)
        wide = [self.heights.at(ground[steep] + side * aside[steep]) for side in (3, -3)]
        sheer = steep[jump[steep] > 0.7 * np.abs(wide[0] - wide[1])]  # a slope gives a third
        heights[sheer] = np.maximum(left, right)[sheer]
        return heights

    def _step_counts(self, lengths: Floats) -> Indices:
        steps = np.clip(np.ceil(lengths / self.heights.cell), _FEWEST_STEPS, _MOST_STEPS)
        return np.asarray(steps, np.intp)

    def _stretch(self, lines: Shapes) -> Floats:
        """Each line's length along the surface, over its projected length."""
        drape = self.drape(lines)
        within = drape.line[1:] == drape.line[:-1]
        line, ground = drape.line[1:][within], drape.points[:, :2]
        counts = np.bincount(line)
        heights = drape.bridged()
        rise = np.diff(heights)[within]
        unknown = np.isnan(rise)
        steps, starts = np.diff(ground, axis=0)[within][unknown], ground[:-1][within][unknown]
        rise[unknown] = (self.gradients(starts) * steps).sum(axis=1)
        # The slope of white noise under a Gaussian of s steps has variance 1 / (4 sqrt(pi) s^3).
        variance = (self.noise / self.heights.cell) ** 2 / (4 * math.sqrt(math.pi))
        sigma = float(np.clip(np.cbrt(variance / SLOPE_VARIANCE), 0.1, WIDEST_SMOOTHING))
        place = np.arange(len(line)) + line * math.ceil(4 * sigma + 1)
        spaced = np.zeros((2, place[-1] + 1))
        spaced[0, place], spaced[1, place] = rise, 1
        sums, weights = ndimage.gaussian_filter1d(spaced, sigma, mode="constant")[:, place]
        slope = sums / weights / (shapely.length(lines) / counts)[line]
        if not self.frame.sweep:
            return np.bincount(line, np.hypot(1, slope)) / counts
        places = np.column_stack([ground, np.nan_to_num(heights)])[:-1][within]
        along = np.column_stack([unit(np.diff(ground, axis=0)[within]), slope])
        return np.bincount(line, norm(self.frame.in_axes(places, along))) / counts

    def _lattice(self, polygons: Shapes) -> tuple[Floats, Indices]:
        return lattice(polygons, self.slopes.cell)


def normals_of(gradient: Floats) -> Floats:
    """Outward unit normals, in ground axes."""
    return unit(np.concatenate([-gradient, np.ones_like(gradient[..., :1])], axis=-1))
