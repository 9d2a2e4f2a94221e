"""What lies just beyond a region's outline.

A joint's face ends at an edge, where the surface turns or steps away. A flat piece of soil, of a
boulder or of a tunnel's wall only fades into more of the same.
"""

from __future__ import annotations

import math

import numpy as np
import shapely

from fracture_mapper.core.arrays import Flags, Floats, Indices
from fracture_mapper.geometry.vectors import across, dot, norm, unit
from fracture_mapper.surfaces.facets.outlines import Outlines
from fracture_mapper.surfaces.facets.planes import Planes
from fracture_mapper.surfaces.facets.regions import BUSHY
from fracture_mapper.surfaces.facets.surface import Surface

_PROBES = 20  # round each outline
_NEAR = 2.5  # spacings
_FAR = 0.3  # of the width, which is past an edge that weathering has rounded
_TURN = math.tan(math.radians(20))
_SHARP = math.cos(math.radians(40))
_OWN_CURVE = 4  # misfits; a steady curve is 3.4 from its plane, less 1.1, at its border


def edge_shares(surface: Surface, planes: Planes, outlines: Outlines) -> tuple[Floats, Floats]:
    """The shares of each outline at which the surface fades, and at which it breaks away.

    At the rest nothing was seen, or only a bush.
    """
    region = np.repeat(np.arange(len(planes)), _PROBES)
    rings = shapely.get_exterior_ring(shapely.orient_polygons(outlines.flat))[region]
    along = np.tile(np.arange(_PROBES) / _PROBES, len(planes))
    behind, here, ahead = (
        shapely.get_coordinates(
            shapely.line_interpolate_point(rings, (along + shift / _PROBES) % 1, normalized=True)
        )
        for shift in (-0.5, 0, 0.5)
    )
    start = outlines.in_space(region, here)
    outward = outlines.steps(region, unit(across(behind - ahead)))
    width = math.sqrt(12) * planes.spreads[region, 1]
    near = _NEAR * outlines.spacing[region]
    fades, breaks = np.ones(len(region), bool), np.zeros(len(region), bool)
    for reach in (near, np.maximum(_FAR * width / norm(outward), 1.5 * near)):
        goes_on, leaves = _beyond(surface, planes, region, start, outward * reach[:, None], width)
        fades &= goes_on
        breaks |= leaves
    return fades.reshape(-1, _PROBES).mean(axis=1), breaks.reshape(-1, _PROBES).mean(axis=1)


def _beyond(
    surface: Surface, planes: Planes, region: Indices, start: Floats, step: Floats, width: Floats
) -> tuple[Flags, Flags]:
    """Whether the surface goes on in the plane a step from the outline, and whether it leaves."""
    reach, xyz = norm(step), surface.cells.xyz
    misfit = planes.misfits[region]
    curve = _OWN_CURVE * misfit * (1 + 2 * reach / width) ** 2
    allowed = np.clip(curve, reach / 20, np.maximum(_TURN * reach, 2.5 * misfit))
    goes_on, leaves = np.zeros((2, len(start)), bool)
    # A wall at right angles is no nearer to a probe in the plane than the edge itself is.
    for lift in (0,) if surface.cells.is_dsm else (0, 1, -1):
        asked = np.flatnonzero(~goes_on & ~leaves)
        aside = lift * reach[asked, None] * planes.normals[region[asked]]
        probes = start[asked] + step[asked] * (0.3 if lift else 1) + aside
        distances, cell = surface.tree.query(probes[:, : surface.tree.m])
        offset = np.abs(planes.offsets(region[asked], xyz[cell]))
        off = offset > allowed[asked]
        turned = np.abs(dot(surface.normals[cell], planes.normals[region[asked]])) < _SHARP
        sharp = turned | (offset > np.maximum(reach[asked] / 2, 5 * misfit[asked]))
        reached = dot(xyz[cell] - start[asked], step[asked]) > reach[asked] ** 2 / 2
        solid = surface.cells.is_dsm | (surface.thickness[cell] < 1.4 * BUSHY)
        leaves[asked] = off & sharp & solid & (distances < 1.5 * reach[asked])
        goes_on[asked] = ~off & reached & (distances < reach[asked])
    return goes_on, leaves
