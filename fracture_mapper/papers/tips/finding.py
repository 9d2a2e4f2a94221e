"""A tip is a dead end of the cracks' skeleton that lies in mapped rock.

Unlike a trace's end, it follows from what is connected in the raster alone. No real gap is bridged,
as the last gap between two tips is what a test of coalescence is about. So a junction, a corner,
the edge of the image and the edge of nodata have no tip.
"""

from __future__ import annotations

import numpy as np
import shapely
from scipy.spatial import KDTree

from fracture_mapper.core.arrays import Flags
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.footprint import footprint
from fracture_mapper.geometry.vectors import unit
from fracture_mapper.io.probability import Probability
from fracture_mapper.papers.tips.cracks import Cracks
from fracture_mapper.tracing.bodies import Bodies
from fracture_mapper.tracing.branches import read_graph
from fracture_mapper.tracing.curves import STRENGTH, WIDTH, XY
from fracture_mapper.tracing.graph import Graph, band_widths, cleaned
from fracture_mapper.tracing.rays import cast_rays
from fracture_mapper.tracing.traces import BLOCK

_FLOOR_SHARE = 0.7  # of the threshold: a crack may dip this low without breaking in two
_ROUNDS = 4
_BUMP_WIDTHS = 1.2  # a side branch no longer than this is a corner of its host
_HOOK_WIDTHS = 0.9
_ARM_PX = 12.0  # of the crack behind a tip, which gives its direction
_EDGE_PX = 1.0
_BREAK_PX = 5.0  # two ends that face each other this closely are one crack, faintly marked


def find_cracks(
    progress: Progress, raster: Probability, name: str, threshold: float, min_length: float
) -> Cracks:
    with progress.part(0, 0.1):
        area = footprint(progress, raster.grid, raster.valid)
    with progress.part(0.1, 0.9):
        graph, broken = read_graph(progress, raster, _FLOOR_SHARE * threshold, BLOCK)
    if not broken.is_empty:
        progress.warn(f"Parts of {name} are too wide or too tangled to be cracks with tips.")
    graph = _pruned(cleaned(graph), threshold, min_length)
    if not len(graph.branches):
        return Cracks(np.empty(0, object), np.empty((0, 2)), np.empty((0, 2)))
    with progress.part(0.9, 1):
        return _with_tips(progress, raster, graph, shapely.transform(area, raster.grid.to_pixels))


def _pruned(graph: Graph, threshold: float, min_length: float) -> Graph:
    for _ in range(_ROUNDS):
        if not len(graph.branches) or not (unwanted := _stubs(graph, threshold, min_length)).any():
            break
        graph = graph.without(unwanted)
    return graph


def _stubs(graph: Graph, threshold: float, min_length: float) -> Flags:
    """Dead ends that are faint or short."""
    ends = np.arange(len(graph.node))
    root_widths = graph.branches.inward(ends, np.zeros(len(ends)))[:, WIDTH]
    lengths = np.repeat(graph.branches.lengths, 2)
    dead = graph.degree[ends ^ 1] == 1
    lost = np.where(graph.degree == 1, root_widths, 0)  # what thinning took off a lone crack
    short = dead & (lengths + lost < np.maximum(min_length, _BUMP_WIDTHS * root_widths))
    # Of a fork's two short prongs, one that is clearly the longer is the crack's true end.
    shortest = np.full(graph.node.max() + 1, np.inf)
    np.minimum.at(shortest, graph.node[short], lengths[short])
    short &= lengths <= 1.5 * shortest[graph.node]
    faint = dead & np.repeat(graph.branches.mean(STRENGTH) < threshold, 2)
    return np.asarray((short | faint).reshape(-1, 2).any(axis=1))


def _with_tips(
    progress: Progress, raster: Probability, graph: Graph, outline: shapely.Geometry
) -> Cracks:
    """Carry each dead end out to where its crack stops, which thinning falls short of."""
    curves = graph.branches.smoothed(2)
    ends = np.flatnonzero(graph.degree == 1)
    if not len(ends):
        return Cracks(curves.lines(), np.empty((0, 2)), np.empty((0, 2)))
    inwards, numbers = curves.take(ends // 2, ends % 2 == 1), np.arange(len(ends))
    # A crack that tapers from a wide notch is measured where it ends.
    reach = _ARM_PX + 2 * graph.widths[ends // 2]
    widths = band_widths(inwards.cut(numbers, 0 * reach, reach))
    starts = inwards.points[inwards.first, XY]
    # The skeleton's last stretch often hooks into a corner.
    inwards = inwards.cut(
        numbers, np.minimum(_HOOK_WIDTHS * widths, inwards.lengths / 2), inwards.lengths
    )
    rays = cast_rays(progress, raster, Bodies.loose(inwards, widths), BLOCK)
    tips = rays.at(2 * numbers, rays.tip[::2])
    headings = unit(rays.start[::2] - inwards.at(numbers, _ARM_PX + widths)[:, XY])
    links = np.asarray(shapely.linestrings(np.stack([starts, tips], axis=1)))
    free = shapely.contains_xy(outline, *tips.T)
    free &= ~shapely.dwithin(links, outline.boundary, widths / 2 + _EDGE_PX)
    breaks = KDTree(tips).query_pairs(_BREAK_PX, output_type="ndarray")
    breaks = breaks[(headings[breaks[:, 0]] * headings[breaks[:, 1]]).sum(axis=1) < 0]
    free[breaks.ravel()] = False
    lines = np.concatenate([curves.lines(), links, np.asarray(shapely.linestrings(tips[breaks]))])
    order = np.lexsort(tips[free].T)
    return Cracks(lines, tips[free][order], headings[free][order])
