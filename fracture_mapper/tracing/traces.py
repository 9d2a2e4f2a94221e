"""A trace is one fracture from end to end. This is the way from a raster to its traces."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely

from fracture_mapper.detection.probability import CERTAIN, Probability
from fracture_mapper.job import Job
from fracture_mapper.tracing.branches import read_graph
from fracture_mapper.tracing.chains import FREE, Chains
from fracture_mapper.tracing.curves import STRENGTH, WIDTH, Floats, Shapes
from fracture_mapper.tracing.ends import cast_rays, finish
from fracture_mapper.tracing.graph import NARROWEST, cleaned, split_at_corners
from fracture_mapper.tracing.linking import link, stems_of

BLOCK = 2048
Q = dict(floor=0.5, need=10.0, base=0.8)
_SIMPLIFY = 0.1  # pixels


@dataclass(frozen=True)
class Traces:
    lines: Shapes  # in pixel coordinates
    confidence: Floats
    incomplete: bool  # whether some of the raster was too solid or tangled to trace


def find_traces(
    job: Job,
    raster: Probability,
    outline: shapely.Geometry,
    sensitivity: float,
    min_length: float,
    side: int = BLOCK,
) -> Traces:
    """Trace a raster whose valid area, in pixel coordinates, is `outline`."""
    odds = raster.threshold / (1 - raster.threshold) * 20 ** (1 - 2 * sensitivity)
    threshold = odds / (1 + odds)
    with job.part(0.0, 0.6):
        graph, incomplete = read_graph(job, raster, max(round(CERTAIN * Q["floor"] * threshold), 2), side)
    stems = stems_of(split_at_corners(cleaned(graph)))
    if not len(stems.curves):
        return Traces(np.empty(0, object), np.empty(0), incomplete)
    with job.part(0.6, 0.8):
        partner = link(job, raster, stems, outline, side)
    chains = Chains.of(partner)
    bodies = chains.join(stems.curves)
    strengths = bodies.mean(STRENGTH)
    widths = np.maximum(bodies.median(WIDTH), NARROWEST)
    evidence = (strengths - Q["base"] * threshold) * (bodies.lengths + widths)
    kept = np.flatnonzero(evidence >= (0 if raster.is_mask else Q["need"] * threshold))
    if not kept.size:
        return Traces(np.empty(0, object), np.empty(0), incomplete)
    outer = chains.outer_ends.reshape(-1, 2)[kept].ravel()
    widths, strengths = widths[kept], strengths[kept]
    bodies = bodies.take(kept).resampled(widths * 2 / 3).smoothed(3)
    with job.part(0.8, 0.95):
        rays = cast_rays(
            job, raster, bodies, widths, strengths, stems.roots[outer], stems.attached[outer], side
        )
    lines = shapely.simplify(bodies.lines(), _SIMPLIFY, preserve_topology=False)
    lines, kept = finish(lines, rays, partner[outer[::2]] != FREE, outline, min_length)
    return Traces(lines, strengths[kept], incomplete)
