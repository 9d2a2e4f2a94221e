"""An exposure is the measured traces as they lie in their rock, ready to be sampled.

Its lines are the network's, snapped and clipped, so that every grid, scanline and circle adds up to
the figures of the summary. Shapes are in ground coordinates.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely

from fracture_mapper.analysis.network.topology import Network
from fracture_mapper.analysis.sampling.crossings import Spacings, set_spacings
from fracture_mapper.analysis.sets.directions import mean_and_spread
from fracture_mapper.analysis.surface import Surface
from fracture_mapper.core.arrays import Floats, Indices, Shapes, ratio, sums
from fracture_mapper.core.layers import Layer, Row
from fracture_mapper.geometry.frame import Frame
from fracture_mapper.geometry.poles import normal
from fracture_mapper.geometry.polylines import Polylines, end_points
from fracture_mapper.geometry.shapes import polygon_parts
from fracture_mapper.results.area import Area
from fracture_mapper.results.result import NO_FACETS, Result
from fracture_mapper.results.typed import has_plane

_TRUE_ENDS = ("I", "Y")
_MOST_OF_A_GAP = 0.6  # a face's outline stops a little short of its edges


@dataclass(frozen=True, eq=False)
class Exposure:
    surface: Surface
    area: Area  # on the map
    lines: Shapes  # a trace that leaves the traced rock and returns is several
    lengths: Floats  # true ones, in ground units
    trace_ids: Indices
    set_ids: Indices
    ends: Floats  # the points where a trace really ends, in rock or against another
    facets: Layer = field(default=NO_FACETS)  # exposed faces with their sets, on the map

    @classmethod
    def of_network(
        cls, surface: Surface, area: Area, network: Network, traces: Layer, lengths: Floats
    ) -> Exposure:
        ids, sets = (np.ma.getdata(traces[name])[network.trace] for name in ("trace_id", "set_id"))
        ends = network.nodes[np.isin(network.node_kinds, _TRUE_ENDS)]
        return cls(surface, area, network.lines, lengths, ids, sets, ends)

    @classmethod
    def of(cls, result: Result, surface: Surface | None = None) -> Exposure:
        """Rebuilt from a result's branches and nodes."""
        branches, nodes, frame = result["branches"], result["nodes"], result.frame
        shapes, trace_ids = branches.geometry, np.ma.getdata(branches["trace_id"])
        tips = end_points(shapes)
        follows = (trace_ids[1:] == trace_ids[:-1]) & (tips[1:, 0] == tips[:-1, 1]).all(axis=1)
        opens = np.append(True, ~follows)[: len(shapes)]
        line = np.cumsum(opens) - 1
        points, branch = shapely.get_coordinates(shapes, return_index=True)
        ground = frame.points_to_ground(points)
        lines = shapely.linestrings(ground, indices=line[branch]) if len(shapes) else shapes
        lengths = branches["length_m"] if frame.scaled else shapely.length(shapes)
        ends = shapely.get_coordinates(nodes.geometry[np.isin(nodes["kind"], _TRUE_ENDS)])
        return cls(
            surface or Surface(frame),
            result.area,
            lines,
            sums(line, lengths, lines),
            trace_ids[opens],
            np.ma.filled(branches["set_id"], 0)[opens],
            frame.points_to_ground(ends),
            result.facets,
        )

    @property
    def frame(self) -> Frame:
        return self.surface.frame

    @cached_property
    def outline(self) -> shapely.MultiPolygon:
        return self.frame.to_ground(self.area.outline)

    @cached_property
    def rock(self) -> shapely.MultiPolygon:
        return self.frame.to_ground(self.area.rock)

    @cached_property
    def traced(self) -> shapely.MultiPolygon:
        """The rock less its broken zones."""
        return self.frame.to_ground(self.area.traced)

    @cached_property
    def broken(self) -> shapely.MultiPolygon:
        return self.frame.to_ground(self.area.broken)

    @cached_property
    def rock_m2(self) -> Floats:
        """The true size of each part of the rock."""
        return self.surface.areas(polygon_parts(self.rock)) * self.frame.metre**2

    @cached_property
    def broken_share(self) -> float:
        """Of the rock's true size; NaN if there is no rock."""
        if self.broken.is_empty:
            return math.nan if self.rock.is_empty else 0.0
        broken, traced = (
            self.surface.areas(polygon_parts(part)).sum() for part in (self.broken, self.traced)
        )
        return float(broken / (broken + traced))

    @property
    def traced_m2(self) -> float:
        """What intensities divide by; NaN if there is no such rock, or no scale."""
        return float(self.rock_m2.sum()) * (1 - self.broken_share) or math.nan

    def summary_fields(self) -> Row:
        known = not self.area.outline.is_empty
        return {
            "area_source": self.area.source,
            "area_m2": self.rock_m2.sum() * self.frame.metre if known else None,
            "cover_share": self.area.cover_share,
            "broken_share": self.broken_share,
        }

    def gaps(self, set_id: int, angle: float | None) -> Spacings:
        """Between a set's traces, as the image shows them, square to its azimuth or rake."""
        lines = self.lines[self.set_ids == set_id]
        if self.frame.sweep:  # a set may have no one rake there, and any that crosses it will do
            chords = np.diff(end_points(lines), axis=1)[:, 0]
            angle = mean_and_spread(self.frame.angles(chords), shapely.length(lines))[0]
        gaps = set_spacings(lines, self.traced, self.frame.directions(np.float64(angle)))
        own = self.facets.geometry[np.ma.filled(self.facets["set_id"] == set_id, False)]
        if not (len(own) and len(gaps.ends)):
            return gaps
        # The two edges of an exposed face are traces of one joint.
        middles = gaps.ends.mean(axis=1, keepdims=True)
        across = shapely.linestrings(middles + _MOST_OF_A_GAP * (gaps.ends - middles))
        faces = shapely.make_valid(self.frame.to_ground(own))
        on_one = shapely.STRtree(across).query(faces, "contains")[1]
        return Spacings(*(np.delete(v, on_one, 0) for v in (gaps.ends, gaps.widths, gaps.weights)))

    def spacings(self, row: Row) -> Spacings:
        """The single spacings that the mean in a row of `sets` was taken from."""
        gaps = self.gaps(row["set_id"], row.get(self.frame.angle_field))
        return self.surface.spacings(gaps, self.pole_of(row))

    def pole_of(self, row: Row) -> Floats | None:
        """That of a row of `sets`, along the frame's axes, if both are known."""
        if not has_plane(row) or (axes := self.frame.axes) is None:
            return None
        return np.asarray(axes @ normal(row["dip_deg"], row["dip_direction_deg"]))

    def split(self, paths: Polylines, totals: Floats, cuts: Floats) -> tuple[Floats, Floats]:
        """Cut lines of known true lengths at some stations.

        Returns all the stations, with the lines' ends among them, and the true length from each
        to the next, which is 0 from one line to another.
        """
        stations = np.unique(np.concatenate([paths.starts, paths.stops, cuts]))
        line = paths.line_at(stations)
        within = np.flatnonzero((line[1:] == line[:-1]) & (np.diff(stations) > self.rounding))
        line, shares = (
            line[within],
            self.surface.shares(paths, stations[within], stations[within + 1]),
        )
        lengths = np.zeros(max(len(stations) - 1, 0))
        lengths[within] = shares * ratio(totals, sums(line, shares, totals))[line]
        return stations, lengths

    @cached_property
    def rounding(self) -> float:
        """A distance that is only the noise of arithmetic."""
        return 1e-7 * math.sqrt(self.rock.area)


def round_size(size: float) -> float:
    """The nearest of 1, 2, 5, 10, 20 and so on."""
    sizes = 10.0 ** math.floor(math.log10(size)) * np.array([1, 2, 5, 10])
    return float(f"{sizes[np.abs(np.log(sizes / size)).argmin()]:.1g}")
