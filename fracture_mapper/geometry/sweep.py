"""A sweep is the surface that a cut or a tunnel is unrolled onto: a section carried along a line.

It takes (x, y, depth) on the unrolled image to metres east, north and up, and back. x goes along
the line and y up or round the section. Depth is square to the section, toward the viewer. The
section stays upright and square to the line in plan, as on a drawing, so chainage is level.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from fracture_mapper.core.arrays import Floats
from fracture_mapper.geometry.vectors import across, dot, norm, unit

_NEWTON_STEPS = 4
_STEP_M = 1e-3  # of a numerical derivative


class Spline(msgspec.Struct, frozen=True, dict=True):
    """A cubic spline through points at even steps of a distance along it."""

    start: float
    stop: float
    points: tuple[tuple[float, ...], ...]

    @classmethod
    def through(cls, points: Floats, start: float, stop: float) -> Spline:
        return cls(float(start), float(stop), tuple(map(tuple, np.round(points, 6).tolist())))

    @property
    def stations(self) -> Floats:
        return np.linspace(self.start, self.stop, len(self.points))

    def at(self, distances: Floats, derivative: int = 0) -> Floats:
        return np.asarray(self._spline(distances, derivative))

    def left(self, distances: Floats) -> Floats:
        """Unit vectors square to it, in its first two coordinates."""
        return unit(across(self.at(distances, 1)))

    def locate(self, points: Floats) -> tuple[Floats, Floats]:
        """How far along it the nearest place to each 2D point is, and how far left the point is.

        Both are NaN more than a step beyond its ends.
        """
        from scipy.spatial import KDTree

        stations = self.stations
        along = stations[KDTree(self.at(stations)[:, :2]).query(points)[1]]
        reach = stations[1] - stations[0]
        for _ in range(_NEWTON_STEPS):
            on, ahead, bend = (self.at(along, n)[:, :2] for n in range(3))
            rate = np.maximum(dot(ahead, ahead) - dot(points - on, bend), 0.05)
            along = along + np.clip(dot(points - on, ahead) / rate, -reach, reach)
        along[(along < self.start - reach) | (along > self.stop + reach)] = np.nan
        return along, dot(points - self.at(along)[:, :2], self.left(along))

    @cached_property
    def _spline(self) -> Any:
        from scipy.interpolate import CubicSpline  # slow to load, and only unrolled faces need it

        return CubicSpline(self.stations, self.points)


class Sweep(msgspec.Struct, frozen=True):
    line: Spline  # east, north and up by x; the rock at the section's start is on its left
    section: Spline  # metres to the right of the line and above it, by y
    backward: bool = False  # the line runs against the chainage, so x is minus the chainage

    def place(self, points: Floats) -> Floats:
        """East, north and up, for (..., 3) points of x, y and depth."""
        x, y, depth = np.moveaxis(points, -1, 0)
        in_section = self.section.at(y) - depth[..., None] * self.section.left(y)
        aside = -in_section[..., :1] * self.line.left(x)
        return np.asarray(self.line.at(x) + np.concatenate([aside, in_section[..., 1:]], axis=-1))

    def unroll(self, points: Floats) -> Floats:
        """The reverse, for (n, 3) points. x or y is NaN well beyond the line or the section."""
        x, in_section = beside_line(self.line, points)
        unrolled = np.full((len(points), 3), np.nan)
        beside = np.isfinite(x)
        y, behind = self.section.locate(in_section[beside])
        unrolled[beside] = np.column_stack([x[beside], y, -behind])
        return unrolled

    def moved(self, points: Floats, steps: Floats) -> Floats:
        """What small steps of x, y and depth, from some points, are in space."""
        size = np.maximum(norm(steps)[..., None], 1e-30) / _STEP_M
        half = steps / size / 2
        return np.asarray((self.place(points + half) - self.place(points - half)) * size)

    def chainage(self, x: Floats) -> Floats:
        return -x if self.backward else x


def beside_line(line: Spline, points: Floats) -> tuple[Floats, Floats]:
    """The distance along a line of each point in space, and how far right of and above it."""
    along, left = line.locate(points[:, :2])
    return along, np.column_stack([-left, points[:, 2] - line.at(along)[:, 2]])
