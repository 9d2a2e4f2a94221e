"""What lies just beyond a region's outline.

A joint's face ends at an edge, where the surface turns or steps away. A flat piece of soil, of a
boulder or of a tunnel's wall only fades into more of the same.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import shapely

from fracture_mapper.core.arrays import Flags, Floats, Indices
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.vectors import across, dot, norm, unit
from fracture_mapper.surfaces.facets.outlines import Outlines
from fracture_mapper.surfaces.facets.planes import Planes
from fracture_mapper.surfaces.facets.surface import Surface

_PLACES = 20  # round each outline
_NEAR = 2.5  # spacings
_FAR = 0.3  # of the width, which is past an edge that weathering has rounded
# Where the surface is looked for, in reaches outward and off the plane. A wall at right angles is
# no nearer to a probe in the plane than the edge itself is, and a step's riser may be unseen.
_PROBES = ((1, 0), (0.3, 1), (0.3, -1), (1, 3), (1, -3), (1, 9), (1, -9))
_TURN = math.tan(math.radians(20))  # a surface that leaves the plane by less goes on in it
_OWN_CURVE = 4  # misfits; a steady curve with this misfit leaves its plane nearly so fast
_SHARP = math.cos(math.radians(40))
_STEEP = math.tan(math.radians(35))
_STEP = 5  # misfits
_LEAFY = 0.7  # the thickness of a neighbourhood; a corner of rock has less


@dataclass(frozen=True)
class Edges:
    """Shares of each outline. At the rest nothing was seen, or a bush, or a gentle bend."""

    fades: Floats
    breaks: Floats  # sharply, up or down
    drops: Floats  # the breaks toward -z


def edges_of(progress: Progress, surface: Surface, planes: Planes, outlines: Outlines) -> Edges:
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
    (goes_on, rise), (goes_far, far_rise) = (
        _beyond(surface, planes, region, start, outward * reach[:, None])
        for reach in progress.track((near, far), "Following the edges")
    )
    rise = np.where(rise == 0, far_rise, rise)
    flags = goes_on & goes_far, rise != 0, rise < 0
    return Edges(*(flag.reshape(-1, _PLACES).mean(axis=1) for flag in flags))


def _beyond(
    surface: Surface, planes: Planes, region: Indices, start: Floats, step: Floats
) -> tuple[Flags, Floats]:
    """Whether the surface goes on in the plane for a step from the outline, and how far it is
    above the plane where it breaks away."""
    reach, misfit, is_dsm = norm(step), planes.misfits[region], surface.cells.is_dsm
    normals = planes.normals[region] * np.copysign(1, planes.normals[region, 2:])
    curve = _OWN_CURVE * misfit * (1 + 2 * reach / planes.widths[region]) ** 2
    allowed = np.clip(curve, reach / 20, np.maximum(_TURN * reach, _STEP / 2 * misfit))
    goes_on, rise = np.zeros(len(start), bool), np.zeros(len(start))
    for out, off in _PROBES[: 1 if is_dsm else None]:
        at = np.flatnonzero(~goes_on & (rise == 0))
        probes = start[at] + out * step[at] + off * reach[at, None] * normals[at]
        cell = surface.tree.query(probes[:, : surface.tree.m])[1]
        found = surface.cells.xyz[cell]
        height = dot(found - start[at], normals[at])
        missed = found - probes
        sideways = missed[:, :2] if is_dsm else np.cross(missed, normals[at])
        is_there = norm(sideways) < reach[at] * (0.5 if is_dsm else 1.2)
        is_off = np.abs(height) > allowed[at]
        turns = np.abs(dot(surface.normals[cell], normals[at])) < _SHARP
        # A step counts if it is steep, or is far more than any curve of the face's own could give.
        along = dot(found - start[at], step[at]) / reach[at]
        steep = np.maximum(_STEEP * np.abs(along), _STEP * misfit[at])
        sharp = turns | (np.abs(height) > np.minimum(steep, np.maximum(3 * curve, reach / 8)[at]))
        solid = is_dsm | (surface.thickness[cell] < _LEAFY)
        rise[at] = np.where(is_there & is_off & sharp & solid, height, 0)
        goes_on[at] = is_there & ~is_off & (along > reach[at] / 2)
    return goes_on, rise
