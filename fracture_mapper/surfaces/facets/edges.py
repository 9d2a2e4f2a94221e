"""What lies just beyond a region's outline.

A joint's face ends at an edge, where the surface turns or steps away. A flat piece of soil, of a
boulder or of a tunnel's wall only fades into more of the same.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import shapely

from fracture_mapper.core.arrays import Floats, Indices
from fracture_mapper.core.progress import Progress
from fracture_mapper.core.threads import in_threads
from fracture_mapper.geometry.poles import angle_between
from fracture_mapper.geometry.vectors import across, dot, norm, unit
from fracture_mapper.surfaces.facets.outlines import RegionOutlines
from fracture_mapper.surfaces.facets.planes import FittedPlanes
from fracture_mapper.surfaces.facets.surface import CellSurface

_FADES, _UNSEEN, _BENDS, _RISES, _DROPS = range(5)
_PLACES = 20  # round each outline
_NEAR = 2.5  # spacings
_FAR = 0.3  # of the width, which is past an edge that weathering has rounded
# Where the surface is looked for, in reaches outward and off the plane. A wall at right angles is
# no nearer to a probe in the plane than the edge itself is, and a step's riser may be unseen.
_PROBES = ((1, 0), (0.3, 1), (0.3, -1), (1, 3), (1, -3), (1, 9), (1, -9))
_TURN = math.tan(math.radians(20))  # a surface that leaves the plane by less goes on in it
_OWN_CURVE = 5  # misfits; a steady curve with that misfit leaves its plane two thirds as fast
_LOWEST_STEP = 1 / 8  # of the reach
_SHARP = math.radians(40)
_STEEP = math.tan(math.radians(35))
_STEP = 5  # misfits
_LEAFY = 0.6  # the mean thickness of neighbourhoods: 0.7 in a bush, and 0.5 on a corner of rock


@dataclass(frozen=True)
class Edges:
    """Shares of each outline. At the rest nothing was seen, or only a bush."""

    fades: Floats
    bends: Floats  # gently
    breaks: Floats  # sharply, up or down
    drops: Floats  # the breaks toward -z


def edges_of(
    progress: Progress, surface: CellSurface, planes: FittedPlanes, outlines: RegionOutlines
) -> Edges:
    region = np.repeat(np.arange(len(planes)), _PLACES)
    rings = shapely.get_exterior_ring(shapely.orient_polygons(outlines.flat))[region]
    along = np.tile(np.arange(_PLACES) / _PLACES, len(planes))
    behind, here, ahead = (
        shapely.get_coordinates(
            shapely.line_interpolate_point(rings, (along + shift / _PLACES) % 1, normalized=True)
        )
        for shift in (-0.5, 0, 0.5)
    )
    start = outlines.in_space(region, here)
    outward = outlines.steps(region, unit(across(behind - ahead), if_zero=0.5**0.5))
    near = _NEAR * outlines.spacing[region]
    far = np.maximum(_FAR * planes.widths[region] / norm(outward), 1.5 * near)
    calls = (
        (surface, planes, region, start, outward * reach[:, None])
        for reach in progress.track((near, far), "Following the edges")
    )
    first, second = in_threads(_beyond, calls)
    # The nearer break is the one that counts, and the surface fades only if it does so at both.
    is_broken = first >= _RISES
    kinds = np.where(is_broken, first, np.maximum(first, second)).reshape(-1, _PLACES)
    flags = kinds == _FADES, kinds == _BENDS, kinds >= _RISES, kinds == _DROPS
    return Edges(*(flag.mean(axis=1) for flag in flags))


def _beyond(
    surface: CellSurface, planes: FittedPlanes, region: Indices, start: Floats, step: Floats
) -> Indices:
    """What the surface does within a step from each place on an outline."""
    reach, misfit, is_dsm = norm(step), planes.misfits[region], surface.cells.is_dsm
    normals = planes.normals[region] * np.copysign(1, planes.normals[region, 2:])
    in_plane = np.maximum(_TURN * reach, _STEP / 2 * misfit)
    curve = _OWN_CURVE * misfit * (1 + 2 * reach / planes.widths[region]) ** 2
    low_step = np.maximum(curve, _LOWEST_STEP * reach)
    kinds = np.full(len(start), _UNSEEN)
    for out, off in _PROBES[: 1 if is_dsm else None]:
        at = np.flatnonzero((kinds == _UNSEEN) | (kinds == _BENDS))
        probes = start[at] + out * step[at] + off * reach[at, None] * normals[at]
        cell = surface.tree.query(probes[:, : surface.tree.m])[1]
        found = surface.cells.xyz[cell]
        height = dot(found - start[at], normals[at])
        size, along = np.abs(height), np.abs(dot(found - start[at], step[at])) / reach[at]
        missed = found - probes
        sideways = missed[:, :2] if is_dsm else np.cross(missed, normals[at])
        is_there = norm(sideways) < reach[at] * (0.5 if is_dsm else 1.2)
        is_ahead = dot(found - start[at], step[at]) > reach[at] ** 2 / 2
        turn = np.radians(angle_between(surface.normals[cell], normals[at]))
        # A low step is a height that neither the slope beyond nor the face's own curve explains.
        is_step = size - along * np.tan(turn) > low_step[at]
        is_off = size > np.minimum(in_plane[at], np.maximum(low_step[at], along * _TURN))
        is_steep = size > np.maximum(_STEEP * along, _STEP * misfit[at])
        is_sharp = is_step | (is_off & (is_steep | (turn > _SHARP)))
        is_solid = is_dsm | (surface.thickness[surface.neighbours[cell]].mean(axis=1) < _LEAFY)
        kinds[at] = np.select(
            [~is_there, is_sharp & is_solid, ~is_off & is_ahead, is_off & is_solid],
            [kinds[at], np.where(height > 0, _RISES, _DROPS), _FADES, _BENDS],
            kinds[at],
        )
    return kinds
