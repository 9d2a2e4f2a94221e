"""The surface gives ground shapes their true size. It is flat here, and has relief on a DSM.

Every step of an analysis measures through a surface, so none needs to know whether there is a DSM.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fracture_mapper.analysis.sampling.crossings import Spacings
from fracture_mapper.core.arrays import Floats, Shapes, ratio
from fracture_mapper.core.layers import Layer, Row
from fracture_mapper.geometry.frame import Frame
from fracture_mapper.geometry.polylines import Polylines
from fracture_mapper.results.classes import SPACING_M

_LEAST_SINE = 0.05  # 3 degrees: no rock is flat enough to meet a joint at less


@dataclass(frozen=True)
class Surface:
    frame: Frame
    is_flat: ClassVar[bool] = True

    def lengths(self, lines: Shapes) -> Floats:
        return self.frame.lengths(lines)

    def areas(self, polygons: Shapes) -> Floats:
        return self.frame.areas(polygons)

    def shares(self, paths: Polylines, starts: Floats, stops: Floats) -> Floats:
        """Lengths in proportion to the true ones, for stretches between stations."""
        return stops - starts

    def gradients(self, ground: Floats) -> Floats:
        """At each point, the height gained for a step in x and for one in y."""
        return np.zeros_like(ground)

    def sines(self, points: Floats, first: Floats, second: Floats) -> Floats:
        """The sine of the angle between two ground directions, as they lie on the surface."""
        gradient = self.gradients(points)
        steps = (np.column_stack([v, (v * gradient).sum(axis=1)]) for v in (first, second))
        a, b = (self.frame.in_axes(points, step) for step in steps)
        sizes = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
        return np.minimum(ratio(np.linalg.norm(np.cross(a, b), axis=1), sizes), 1.0)

    def widening(self, lines: Shapes, directions: Floats) -> Floats:
        """For each line, its true opening over the opening that the image shows."""
        return np.ones(len(lines))

    def spacings(self, gaps: Spacings, pole: Floats | None) -> Spacings:
        """Gaps between traces, measured along their set's pole if it is known."""
        if pole is None:
            return gaps
        return replace(gaps, widths=gaps.widths * max(float(self.mean_sine(pole)), _LEAST_SINE))

    def mean_sine(self, pole: Floats) -> Floats:
        """Of the angle between a plane and the surface, over all of the surface."""
        return np.asarray(np.hypot(pole[0], pole[1]))

    def spacing_fields(self, gaps: Spacings, pole: Floats | None) -> Row:
        spacings = self.spacings(gaps, pole)
        return {
            "apparent_spacing_m": None if pole is None else gaps.mean,
            "spacing_m": spacings.mean,
            "spacing_median_m": spacings.median,
            "spacing_class": SPACING_M.classify(spacings.mean),
        }

    def summary_fields(self) -> Row:
        return {}

    def layers(self, traces: Layer) -> dict[str, Layer]:
        """Whatever layers the surface adds to a result."""
        return {}
