"""A trace is one fracture from end to end. This is the way from a raster to its traces.

1. Each ridge of probability is cut out along its own crest, and thinned to its centreline.
2. The centrelines are cut at their junctions, where thinning bends them.
3. Each pair of facing ends is priced, and the best set of joins is chosen for all ends together.
4. The traces are smoothed, cut at cover and joined across it, and carried to their true ends.

Bare rock gives no traces, and an image that is all cover gives no area. Neither is an error.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window
from shapely import affinity

from fracture_mapper.core.arrays import Flags, Floats, Shapes
from fracture_mapper.core.errors import OptionError
from fracture_mapper.core.progress import Progress, ProgressListener
from fracture_mapper.geometry.footprint import pixel_footprint
from fracture_mapper.geometry.shapes import polygon_parts, transformed, united
from fracture_mapper.io.probability import DEFAULT_THRESHOLD, Probability
from fracture_mapper.operations.tracing import MIN_LENGTH, SENSITIVITY
from fracture_mapper.tracing import regions
from fracture_mapper.tracing.allowances import allowances
from fracture_mapper.tracing.bodies import Bodies, bodies_of, likely_real
from fracture_mapper.tracing.branches import read_graph
from fracture_mapper.tracing.broken import CELL_PX
from fracture_mapper.tracing.cover import find_cover
from fracture_mapper.tracing.ends import finish
from fracture_mapper.tracing.graph import cleaned, split_at_corners
from fracture_mapper.tracing.hidden import carried_across, visible
from fracture_mapper.tracing.linking import link
from fracture_mapper.tracing.rays import cast_rays
from fracture_mapper.tracing.regions import Region
from fracture_mapper.tracing.short_stems import straightened
from fracture_mapper.tracing.stems import stems_of

BLOCK = 2048
_HELD_PIXELS = 100_000_000  # a raster this small is decoded once, and not again by each step
_ODDS_AT_EXTREMES = 20.0  # how far a sensitivity of 0 or 1 moves the threshold's odds
_FLOOR_SHARE = 0.35  # of the threshold: weaker pixels are not followed; on KL5 they add nothing
_SIMPLIFY_PX = 0.1  # about how well a band's middle is known


@dataclass(frozen=True)
class TraceMap:
    """What tracing finds. Coordinates are (column, row), from the raster's outer corner."""

    lines: Shapes  # a LineString for each trace
    confidence: Floats
    footprint: shapely.MultiPolygon  # the valid pixels
    cover: shapely.MultiPolygon
    broken_zones: shapely.MultiPolygon  # rock too shattered to trace

    @property
    def area(self) -> shapely.MultiPolygon:
        """The rock that can be seen, broken or not."""
        return _polygons(self.footprint.difference(self.cover))


def trace_array(
    probability: NDArray[Any],
    cover: NDArray[Any] | None = None,
    *,
    sensitivity: float = SENSITIVITY,
    min_length: float = MIN_LENGTH,
    threshold: float = DEFAULT_THRESHOLD,
    working_pixel: float = 1.0,
    on_progress: ProgressListener | None = None,
) -> TraceMap:
    """Trace the fractures in an array, as `trace` does in a file.

    Args:
        probability: A mask, or probabilities from 0 to 1 with NaN where nothing was mapped.
        cover: The probability that the rock is hidden, in an array of the same shape.
        sensitivity: From 0 to 1. Higher keeps fainter fractures.
        min_length: Of a whole trace, in the array's pixels.
        threshold: The probability that a sensitivity of 0.5 stands for.
        working_pixel: The size, in the array's pixels, of those that the network worked at.
        on_progress: Called with a fraction and a label.

    Example:
        >>> mask = np.zeros((50, 200), bool)
        >>> mask[24:27, 20:180] = True
        >>> [round(line.length) for line in trace_array(mask).lines]
        [160]
    """
    if not (0 <= sensitivity <= 1 and 0 < threshold < 1 and working_pixel >= 1):
        raise OptionError(
            "Give a sensitivity and a threshold from 0 to 1, and a working pixel of 1 or more."
        )
    raster = Probability.of_array(
        probability, cover, threshold=threshold, working_pixel=working_pixel
    )
    return trace_raster(Progress(on_progress), raster, sensitivity, min_length)


def trace_raster(
    progress: Progress,
    raster: Probability,
    sensitivity: float = SENSITIVITY,
    min_length: float = MIN_LENGTH,
    side: int = BLOCK,
) -> TraceMap:
    """Trace a raster of any size, in blocks of `side` pixels, which do not change the result."""
    return next(trace_at(progress, raster, [sensitivity], min_length, side))


def trace_at(
    progress: Progress,
    raster: Probability,
    sensitivities: Sequence[float],
    min_length: float,
    side: int = BLOCK,
) -> Iterator[TraceMap]:
    """The map at each sensitivity. Those up to 0.5 share their work, if they come in a row.

    The progress is that of the first map.
    """
    if (grid := raster.grid).width * grid.height <= _HELD_PIXELS:
        raster = Region(raster, Window(0, 0, grid.width, grid.height))
    with progress.part(0.0, 0.05):
        footprint = pixel_footprint(progress, raster.grid, raster.valid)
    # Every size in the rules is in the pixels that the network worked at.
    working = raster.working()
    pixel = np.divide(
        (raster.grid.width, raster.grid.height), (working.grid.width, working.grid.height)
    )
    valid = shapely.transform(footprint, lambda points: points / pixel)
    with progress.part(0.05, 0.1):
        cover = find_cover(progress, working, valid, side)

    def full_size(shape: shapely.Geometry) -> shapely.MultiPolygon:
        return _polygons(footprint.intersection(shapely.transform(shape, lambda xy: xy * pixel)))

    shortest, full_cover = min_length / np.sqrt(pixel.prod()), full_size(cover)
    thresholds = [_threshold(raster.threshold, each) for each in sensitivities]
    # A low sensitivity only leaves traces out. With a higher floor it would also break the rest.
    for lowest, alike in groupby(thresholds, lambda each: min(each, raster.threshold)):
        with progress.part(0.1, 0.85):
            bodies, broken = _find_bodies(progress, working, lowest, valid, cover, side)
        hidden, zones = _polygons(cover.union(broken)), full_size(broken.difference(cover))
        kept = [bodies.take(np.flatnonzero(_likely_real(raster, bodies, each))) for each in alike]
        del bodies
        while kept:
            with progress.part(0.85, 1.0):
                progress.progress(0, "Ending the traces")
                lines, confidence = _ended(
                    progress, working, kept.pop(0), valid, hidden, shortest, side
                )
            lines = transformed(lines, lambda points: points * pixel)
            yield TraceMap(lines, confidence, footprint, full_cover, zones)
            progress = Progress()


def _threshold(usual: float, sensitivity: float) -> float:
    strictness = _ODDS_AT_EXTREMES ** (1 - 2 * sensitivity)
    return float(usual * strictness / (1 + usual * (strictness - 1)))


def _likely_real(raster: Probability, bodies: Bodies, threshold: float) -> Flags:
    return likely_real(bodies, 0 if raster.is_mask else threshold)


def _find_bodies(
    progress: Progress,
    raster: Probability,
    threshold: float,
    valid: shapely.Geometry,
    cover: shapely.Geometry,
    side: int,
) -> tuple[Bodies, shapely.MultiPolygon]:
    """The lines in the open, and the broken zones. Lines under the threshold may be left out."""
    grid, parts, seams, zones = raster.grid, [], [], []
    cores = grid.even_blocks(regions.SIDE, CELL_PX)
    if len(cores) == 1:
        return _in_region(progress, Region(raster, cores[0]), threshold, valid, cover, side)
    for done, core in enumerate(cores):
        window, ground = grid.grown(core, regions.OVERLAP), regions.own_ground(grid, core)
        corner = np.array([window.col_off, window.row_off])
        its_valid, its_cover = (regions.seen_from(window, shape) for shape in (valid, cover))
        with progress.part(done / len(cores), (done + 1) / len(cores)):
            bodies, broken = _in_region(
                progress, Region(raster, window), threshold, its_valid, its_cover, side
            )
        bodies, at_seam = regions.cut_to(ground, bodies, corner)
        # A piece of a body is not judged until it is whole again.
        wanted = _likely_real(raster, bodies, threshold) | at_seam.reshape(-1, 2).any(axis=1)
        parts.append(bodies.take(np.flatnonzero(wanted)))
        seams.append(at_seam[np.repeat(wanted, 2)])
        zones.append(affinity.translate(broken, *corner).intersection(ground))
    bodies = Bodies.concatenate(parts)
    del parts
    return regions.joined_at_seams(bodies, np.concatenate(seams)), united(zones)


def _in_region(
    progress: Progress,
    raster: Probability,
    threshold: float,
    valid: shapely.Geometry,
    cover: shapely.Geometry,
    side: int,
) -> tuple[Bodies, shapely.MultiPolygon]:
    """Every line that can be followed, and the broken zones, in which none can."""
    with progress.part(0.0, 0.5):
        graph, broken = read_graph(progress, raster, _FLOOR_SHARE * threshold, side)
    allowance = allowances(raster.is_mask)
    cut = partial(split_at_corners, arm_widths=allowance.corner_arm)
    for step in (cleaned, cut):  # each graph is let go as soon as the next is made
        progress.progress(0.5, "Cleaning the skeleton")
        graph = step(graph)
    stems = stems_of(graph, allowance.distortion)
    del graph
    if not len(stems.curves):
        return Bodies.none(), broken
    with progress.part(0.5, 0.55):
        stems = straightened(progress, raster, stems, side)
    with progress.part(0.55, 1.0):
        partner = link(progress, raster, stems, valid, side)
    bodies = bodies_of(stems, partner, allowance.even)
    frame = shapely.Polygon() if raster.is_mask else valid
    return visible(bodies, _polygons(cover.union(broken)), cover, frame), broken


def _ended(
    progress: Progress,
    raster: Probability,
    bodies: Bodies,
    valid: shapely.Geometry,
    hidden: shapely.Geometry,
    min_length: float,
    side: int,
) -> tuple[Shapes, Floats]:
    """The whole traces that are long enough, and their confidence."""
    if not len(bodies.curves):
        return np.empty(0, object), np.empty(0)
    bodies = carried_across(bodies, hidden, valid)
    rays = cast_rays(progress, raster, bodies, side).reaching(hidden)
    lines = [
        shapely.simplify(part.lines(), _SIMPLIFY_PX, preserve_topology=False)
        for _, part in bodies.curves.batches()
    ]
    traceable = valid if hidden.is_empty else _polygons(valid.difference(hidden))
    shortest, closed, strengths = (
        np.maximum(bodies.shortest, min_length),
        bodies.closed,
        bodies.strengths,
    )
    del bodies
    whole, kept = finish(np.concatenate(lines), rays, closed, traceable, shortest)
    return whole, strengths[kept]


def _polygons(shape: shapely.Geometry) -> shapely.MultiPolygon:
    return shapely.MultiPolygon(list(polygon_parts(shape)))
