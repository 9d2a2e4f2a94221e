"""The frame says how map coordinates lie on the rock: in plan or on a face, and at what scale.

Ground coordinates are metres from the middle of the site: east and true north in plan, the image's
right and up on a face. They are an affine image of the map's, so what is straight or touching on
the map is so on the ground. Across a wide site a projection's scale and north drift, which
`steps`, `lengths` and `areas` take out. With no scale, ground units are the map's own.

With a height, a ground point is a place in space. That is the same three numbers unless the face is
unrolled, so whatever measures in three dimensions goes through `in_space` or `in_axes`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import CRS, Transformer

from fracture_mapper.core.arrays import Floats, Shapes, batches
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.geometry.crs import on_earth
from fracture_mapper.geometry.poles import face_axes
from fracture_mapper.geometry.shapes import transformed
from fracture_mapper.geometry.sweep import Sweep
from fracture_mapper.geometry.vectors import norm

PLAN, FACE = "plan", "face"
# For each EXIF orientation, the true right and up of a photo, in its axes as QGIS draws it.
UPRIGHT = {
    1: ((1, 0), (0, 1)),
    2: ((-1, 0), (0, 1)),
    3: ((-1, 0), (0, -1)),
    4: ((1, 0), (0, -1)),
    5: ((0, -1), (-1, 0)),
    6: ((0, 1), (-1, 0)),
    7: ((0, 1), (1, 0)),
    8: ((0, -1), (1, 0)),
}


@dataclass(frozen=True)
class Frame:
    crs: CRS | None
    origin: tuple[float, float]  # in map coordinates
    surface: str = PLAN
    metres_per_unit: float | None = None  # given by the user, in place of the CRS's own scale
    face: tuple[float, float] | None = None  # dip and dip direction of the image's plane
    orientation: int = 1  # EXIF's: QGIS draws a portrait photo on its side
    sweep: Sweep | None = None  # what an unrolled face lies on, in place of one plane

    @classmethod
    def of(
        cls,
        path: Path,
        crs: CRS | None,
        shapes: Any,
        surface: str | None = None,
        metres_per_unit: float | None = None,
        face: tuple[float, float] | None = None,
        orientation: int = 1,
        sweep: Sweep | None = None,
    ) -> Frame:
        """The frame centred on some shapes of the file `path`, with its settings checked."""
        surface = surface or (PLAN if on_earth(crs) else FACE)
        if sweep and (face or metres_per_unit or surface == PLAN):
            raise OptionError(
                f"{path} is an unrolled face, which records its own scale and directions; leave "
                "out --face, --surface, --pixel-size and --scale-line."
            )
        if face and surface == PLAN:
            raise OptionError(
                f"{path} is a plan view, which --face does not describe; leave --face out, or "
                "add --surface face if it shows a wall."
            )
        if metres_per_unit and surface == PLAN and on_earth(crs):
            raise OptionError(
                f"{path} takes its scale from its CRS; leave out --pixel-size and --scale-line, "
                "or add --surface face if the CRS is only a label."
            )
        points = shapely.get_coordinates(shapes)
        x, y = (points.min(axis=0) + points.max(axis=0)) / 2 if len(points) else (0.0, 0.0)
        frame = cls(crs, (float(x), float(y)), surface, metres_per_unit, face, orientation, sweep)
        if not np.isfinite(frame.matrix).all():
            raise InputError(
                f"{path} has coordinates that do not fit its CRS ({crs and crs.name}); "
                "assign it the right CRS."
            )
        return frame

    @property
    def scaled(self) -> bool:
        """Whether ground units are metres."""
        return self.metres_per_unit is not None or self.crs is not None

    @property
    def metre(self) -> float:
        """Metres in a ground unit: 1, or NaN with no scale, which makes a metric value NULL."""
        return 1.0 if self.scaled else math.nan

    @property
    def unit(self) -> float:
        """A map unit's size on the ground, taken over both directions."""
        return math.sqrt(abs(np.linalg.det(self.matrix)))

    @property
    def axes(self) -> Floats | None:
        """The axes of its space as rows in east-north-up; None for a face of unknown bearing.

        They are ground x, y and height, except on an unrolled face, where those turn.
        """
        if self.surface == PLAN or self.sweep:
            return np.eye(3)
        return face_axes(*self.face) if self.face else None

    @property
    def angle_field(self) -> str:
        return "azimuth_deg" if self.surface == PLAN else "pitch_deg"

    @property
    def upright(self) -> Floats:
        """The 2 x 2 matrix that turns the map the way up that its photo was taken."""
        return np.array(UPRIGHT[self.orientation], float)

    @cached_property
    def matrix(self) -> Floats:
        """The 2 x 2 matrix that takes a step on the map to a step on the ground."""
        if self.crs is None or self.metres_per_unit:
            return self.upright * (self.metres_per_unit or 1.0)
        metres = self.crs.axis_info[0].unit_conversion_factor
        if not self._geodesic:
            return np.asarray(np.eye(2) * metres)
        reach = np.eye(2) * (1e-6 if self.crs.is_geographic else 5.0) / metres
        across = self._geodesics(self.origin - reach, self.origin + reach)
        return across.T / float(2 * reach[0, 0])

    def to_ground(self, shapes: Any) -> Any:
        """Flat ground copies of map shapes: one, or an array of them."""
        return transformed(shapes, self.points_to_ground)

    def to_map(self, shapes: Any) -> Any:
        return transformed(shapes, self.points_to_map)

    def points_to_ground(self, points: Floats) -> Floats:
        return _times(self.matrix, points - self.origin)

    def points_to_map(self, points: Floats) -> Floats:
        return _times(np.linalg.inv(self.matrix), points) + self.origin

    def in_space(self, points: Floats) -> Floats:
        """Metres along `axes`, for (..., 3) points of ground x, y and height."""
        return self.sweep.place(self._on_sweep(points)) if self.sweep else points

    def from_space(self, points: Floats) -> Floats:
        if not self.sweep:
            return points
        return np.asarray(self.sweep.unroll(points) - (*self.origin, 0))

    def in_axes(self, points: Floats, steps: Floats) -> Floats:
        """Small steps of x, y and height, along `axes`. Points with no height are taken at 0."""
        return self.sweep.moved(self._on_sweep(points), steps) if self.sweep else steps

    def outward(self, points: Floats) -> Floats:
        """The way that height grows at ground points, along `axes`."""
        steps = np.broadcast_to([0.0, 0.0, 1.0], (*points.shape[:-1], 3))
        return self.in_axes(points, steps)

    def _on_sweep(self, points: Floats) -> Floats:
        heights = points[..., 2:] if points.shape[-1] == 3 else 0 * points[..., :1]
        return np.concatenate([self.points_to_map(points[..., :2]), heights], axis=-1)

    def steps(self, starts: Floats, ends: Floats) -> Floats:
        """The true vectors between pairs of ground points, each by its own north and scale."""
        if self.sweep:  # round a bend, a leaning cut is longer at its crest than at its foot
            scales = [norm(self.in_axes((starts + ends) / 2, axis)) for axis in np.eye(3)[:2]]
            return (ends - starts) * np.stack(scales, axis=-1)
        if not self._geodesic:
            return ends - starts
        return self._geodesics(self.points_to_map(starts), self.points_to_map(ends))

    def lengths(self, lines: Shapes) -> Floats:
        """The true lengths of ground LineStrings."""
        lengths = np.zeros(len(lines))
        for some in batches(shapely.get_num_coordinates(lines)):
            points, line = shapely.get_coordinates(lines[some], return_index=True)
            within = line[1:] == line[:-1]
            steps = self.steps(points[:-1][within], points[1:][within])
            lengths[some] = np.bincount(line[1:][within], np.hypot(*steps.T), len(some))
        return lengths

    def areas(self, polygons: Shapes) -> Floats:
        """The true areas of ground polygons."""
        if self._geodesic:
            polygons = shapely.transform(self.to_map(polygons), self._equal_area, interleaved=False)
        return np.asarray(shapely.area(polygons), float)

    def angles(self, vectors: Floats) -> Floats:
        """The azimuth or the rake of ground vectors, from 0 up to 180."""
        x, y = vectors[..., 0], vectors[..., 1]
        turn = np.arctan2(x, y) if self.surface == PLAN else np.arctan2(-y, x)
        return np.asarray(axial(np.degrees(turn)))

    def directions(self, angles: Any) -> Floats:
        """Unit ground vectors at these azimuths or rakes."""
        sine, cosine = np.sin(np.radians(angles)), np.cos(np.radians(angles))
        return np.stack([sine, cosine] if self.surface == PLAN else [cosine, -sine], axis=-1)

    @property
    def _geodesic(self) -> bool:
        """Whether the map's coordinates are places on the ellipsoid; a face's are only labels."""
        if self.crs is None or self.metres_per_unit:
            return False
        return self.crs.is_geographic or (self.crs.is_projected and self.surface == PLAN)

    @cached_property
    def _degrees(self) -> tuple[Any, Any]:
        """The transform to longitude and latitude on the CRS's own datum, and its ellipsoid."""
        crs = CRS.from_user_input(self.crs)
        ellipsoid = crs.get_geod()
        geodetic = CRS.from_user_input(crs.geodetic_crs)
        move = Transformer.from_crs(crs, geodetic, always_xy=True).transform
        degrees = math.degrees(geodetic.axis_info[0].unit_conversion_factor)  # some use grads
        return (lambda x, y: np.multiply(move(x, y), degrees)), ellipsoid

    def _geodesics(self, starts: Floats, ends: Floats) -> Floats:
        to_degrees, ellipsoid = self._degrees
        out, back, metres = ellipsoid.inv(*to_degrees(*starts.T), *to_degrees(*ends.T))
        # The mean of the bearings at the two ends is the same whichever way the line was drawn.
        bearing = np.angle(np.exp(1j * np.radians(out)) - np.exp(1j * np.radians(back)))
        return np.stack([metres * np.sin(bearing), metres * np.cos(bearing)], axis=-1)

    def _equal_area(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Distance and bearing from the origin, which keep area to 0.1% within 500 km."""
        to_degrees, ellipsoid = self._degrees
        centre = np.broadcast_to(to_degrees(*self.origin)[:, None], (2, len(x)))
        bearing, _, metres = ellipsoid.inv(*centre, *to_degrees(x, y))
        return metres * np.sin(np.radians(bearing)), metres * np.cos(np.radians(bearing))


def axial(angles: Any) -> Any:
    """Angles folded to 0 up to 180; a rounding error short of 180 is 0."""
    folded = np.mod(angles, 180.0)
    return np.where(folded > 180 - 1e-9, 0.0, folded)


def _times(matrix: Any, points: Floats) -> Floats:
    # Written out, because BLAS may round equal points differently at different array positions.
    return np.asarray(points[..., :1] * matrix[:, 0] + points[..., 1:] * matrix[:, 1])
