"""A site is what an analysis starts from: the traces, their area, their frame and the settings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from fracture_mapper.analysis.typed import Typed
from fracture_mapper.core.arrays import Floats, Shapes
from fracture_mapper.core.layers import Layer
from fracture_mapper.geometry.crs import on_earth
from fracture_mapper.geometry.frame import PLAN, Frame
from fracture_mapper.results.area import HULL, Area
from fracture_mapper.results.result import frame_of
from fracture_mapper.results.settings import Settings

NO_SCALE = (
    "There is no scale, so lengths, spacings, apertures and intensities are NULL; give "
    "--pixel-size, or --scale-line with --scale-length."
)
NO_AREA = (
    "With no image and no area, the area is the convex hull of the traces; give --area "
    "for true intensities and censoring."
)


@dataclass(frozen=True, eq=False)
class Site:
    path: Path  # what messages call it
    traces: Layer
    area: Area
    settings: Settings
    earlier: Settings | None = None  # those of the result that the traces were read from
    typed: Typed = field(default_factory=Typed)
    readings: Layer | None = None  # from true north
    hidden: dict[int, Floats] = field(
        default_factory=dict
    )  # last time's sets, if traces did not give them
    domains: Layer | None = None
    facets: Layer | None = None  # the exposed faces, if any were sought

    @property
    def shapes(self) -> Shapes:
        """Its traces or, with none, its exposed faces: what places it if it has no area."""
        return (self.traces or self.facets or self.traces).geometry

    @cached_property
    def frame(self) -> Frame:
        shapes = self.shapes if self.area.outline.is_empty else self.area.outline
        return frame_of(self.path, self.traces.crs, shapes, self.settings)

    @property
    def pixel(self) -> float:
        """The side of a pixel in ground units; 0 if the traces were not drawn on a known raster."""
        return (self.settings.pixel_units or 0) * self.frame.unit

    @property
    def sets_of_moved_readings(self) -> set[int]:
        if self.readings is None:
            return set()
        return set(np.ma.compressed(self.readings["moved_to"]).tolist())

    def warnings(self) -> Iterator[str]:
        """What anyone who is given its numbers must be told."""
        yield from self.settings.warnings
        if len(self.traces) and not self.frame.scaled:
            yield NO_SCALE
        if len(self.traces) and self.frame.surface == PLAN and not on_earth(self.frame.crs):
            yield "There is no map CRS, so azimuths take the top of the map as north."
        if not self.settings.dsm and _is_steep(self.traces):
            yield (
                "The lines' own heights are kept but not used, so lengths are as seen on the map; "
                "give --dsm to measure along the surface."
            )
        if self.area.source == HULL and (len(self.traces) or not self.settings.facet_source):
            yield NO_AREA
        yield from self.area.warnings(self.traces.geometry)


def _is_steep(traces: Layer) -> bool:
    """Whether the lines have heights that would add 1% to their length."""
    lines = traces.geometry[shapely.has_z(traces.geometry)]
    points, line = shapely.get_coordinates(lines, include_z=True, return_index=True)
    steps = np.diff(points, axis=0)[np.diff(line) == 0]
    return bool(np.linalg.norm(steps, axis=1).sum() > 1.01 * shapely.length(lines).sum())
