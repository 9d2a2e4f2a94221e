"""Which flat regions are the faces of joints."""

from __future__ import annotations

import math

import numpy as np

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.surfaces.facets.edges import edge_shares
from fracture_mapper.surfaces.facets.fabric import chance_of_parallels, nearest
from fracture_mapper.surfaces.facets.fits import Fits
from fracture_mapper.surfaces.facets.outlines import Outlines
from fracture_mapper.surfaces.facets.planes import Planes
from fracture_mapper.surfaces.facets.surface import Surface


def are_joints(
    surface: Surface,
    planes: Planes,
    outlines: Outlines,
    fits: Fits,
    areas: Floats,
    slope: Floats,
    total: float,
) -> Flags:
    thickness = planes.misfits / planes.spreads[:, 1]
    fades, breaks = edge_shares(surface, planes, outlines)
    curved = (fits.curved > 0.7) & (thickness > 0.03)
    like_ground = np.maximum(
        np.abs(planes.normals @ slope), np.abs(planes.normals[:, 2])
    ) > math.cos(math.radians(20))
    like_ground |= areas > 0.2 * total
    bounded = (fades <= 0.5) & (~like_ground | (breaks >= 0.3))
    fair = np.flatnonzero((thickness < 0.2) & ~curved & bounded)
    crisp = ((thickness < 0.06) & (fades <= 0.3))[fair]
    chance = chance_of_parallels(planes.centres[fair], planes.normals[fair])
    beside = nearest(planes.centres[fair], 10)
    loose = (crisp & (chance > 0.02))[beside].sum(axis=1)
    joints = np.zeros(len(planes), bool)
    joints[fair] = ((chance < 0.002) & (loose < 5)) | (crisp & (loose < 3))
    return joints
