"""The exposed faces of a site as the analysis takes them, and how they lie against each other."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields

import numpy as np
import shapely
from scipy.spatial import KDTree

from fracture_mapper.core.arrays import Flags, Floats, Indices, Shapes, sums
from fracture_mapper.core.layers import Layer
from fracture_mapper.geometry.frame import Frame
from fracture_mapper.geometry.poles import angle_between, normal, principal_axes
from fracture_mapper.geometry.vectors import dot, unit
from fracture_mapper.io.heights import metres_per_height
from fracture_mapper.results.typed import PLANE

# A face is compared with so many others: about two steps in the rock each way. Further off, the
# joints seen are as likely to be others as to be the same ones carrying on.
_NEIGHBOURS = 24
# Between two pieces of one joint. One that is flat in each does not bend between them: those are
# two joints that meet.
_LEAST_BEND_DEG, _BEND_DEG, _BEND_IN_CONES = 2.0, 10.0, 2.0
_WARP = math.tan(math.radians(0.5))  # how far a joint may leave its own plane, for its length


@dataclass(frozen=True, eq=False)
class Faces:
    """In metres along the frame's axes."""

    outlines: Shapes
    centres: Floats
    poles: Floats
    areas: Floats
    extents: Floats
    misfits: Floats
    errors: Floats  # degrees; the 95% cone of each pole

    @classmethod
    def of(cls, layer: Layer, frame: Frame) -> Faces:
        """From rows of `facets` that are all whole, on a frame whose bearing is known."""

        def in_space(points: Floats) -> Floats:
            heights = points[:, 2] * metres_per_height(frame.crs)
            return frame.in_space(np.column_stack([frame.points_to_ground(points[:, :2]), heights]))

        outlines = shapely.transform(layer.geometry, in_space, include_z=True)
        points, face = shapely.get_coordinates(outlines, include_z=True, return_index=True)
        totals = np.column_stack([sums(face, axis, outlines) for axis in points.T])
        return cls(
            outlines,
            totals / sums(face, None, outlines)[:, None],
            normal(*(layer[name] for name in PLANE)) @ np.transpose(np.asarray(frame.axes)),
            layer["area_m2"],
            layer["extent_m"],
            layer["misfit_mm"] / 1000,
            layer["plane_error_deg"],
        )

    def __len__(self) -> int:
        return len(self.areas)

    def take(self, which: Indices | Flags) -> Faces:
        return Faces(*(getattr(self, field.name)[which] for field in fields(self)))

    @property
    def widths(self) -> Floats:
        return self.areas / self.extents

    @property
    def mean_pole(self) -> Floats:
        return mean_pole(self.poles, self.areas)

    def neighbours(self, count: int = _NEIGHBOURS) -> tuple[Indices, Indices]:
        """Each pair of faces that are near each other, once."""
        ranks = range(1, min(count + 1, len(self)) + 1)
        others = KDTree(self.centres).query(self.centres, list(ranks))[1]
        ones = np.broadcast_to(np.arange(len(self))[:, None], others.shape)
        keys = np.minimum(ones, others) * len(self) + np.maximum(ones, others)
        first, second = np.divmod(np.unique(keys[ones != others]), len(self))
        return first, second

    def carry_on(self, first: Indices, second: Indices) -> tuple[Flags, Floats]:
        """Whether each of two faces carries on the other's plane, and the step that could hide.

        The chord of a smooth bend is square to the mean of the poles at its ends.
        """
        one, other = self.poles[first], self.poles[second]
        between = unit(one + np.copysign(1, dot(one, other))[:, None] * other)
        chords = self.centres[second] - self.centres[first]
        slack = self.misfits[first] + self.misfits[second] + _WARP * np.linalg.norm(chords, axis=1)
        in_line = np.abs(dot(chords, between)) <= slack
        bend = np.minimum(_BEND_IN_CONES * (self.errors[first] + self.errors[second]), _BEND_DEG)
        return in_line & (angle_between(one, other) <= np.maximum(bend, _LEAST_BEND_DEG)), slack


def mean_pole(poles: Floats, areas: Floats) -> Floats:
    """A wide face is measured better than a narrow one, but is still only one joint, so each
    counts for its width and not for its area."""
    return np.asarray(principal_axes(poles, np.sqrt(areas))[1][2])


def whole_rows(layer: Layer) -> Flags:
    """Which rows of `facets` have all that a face needs. One drawn by hand does not."""
    sizes = layer["area_m2"], layer["extent_m"]
    known = np.isfinite(sum(layer[name] for name in (*PLANE, "misfit_mm", "plane_error_deg")))
    solid = shapely.has_z(layer.geometry) & ~shapely.is_empty(layer.geometry)
    return np.asarray(known & solid & (np.minimum(*sizes) > 0))
