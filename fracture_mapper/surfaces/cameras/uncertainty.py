"""How uncertain the cameras leave the lengths, dips and dip directions of the rock.

Small tetrahedra about the scene are found again from cameras that are off by their covariance. How
those stretch and tilt includes doming and a wrong focal length, as well as the turn of the whole.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from fracture_mapper.core.arrays import Floats
from fracture_mapper.geometry.poles import normal
from fracture_mapper.surfaces.cameras.adjustment import response
from fracture_mapper.surfaces.cameras.fitting import spread
from fracture_mapper.surfaces.cameras.ties import TiedScene

_PROBES = 60
_MOST_OF_THE_SITE = 0.9
_SURE = 1.96  # standard deviations, for 95%


@dataclass(frozen=True)
class Uncertainty:
    """At 95%, for the worst direction and over nine tenths of the site."""

    scale_pct: float
    dip_deg: float
    north_deg: float


def uncertainty(tied: TiedScene, covariance: Floats) -> Uncertainty:
    well_seen = np.flatnonzero(tied.parallax() >= np.quantile(tied.parallax(), 0.25))
    chosen = np.random.default_rng(0).choice(well_seen, _PROBES)
    probes = replace(tied, marked=0).only(np.isin(np.arange(len(tied.scene.points)), chosen))
    side = 1e-3 * spread(tied.scene.points)
    first, *others = (
        response(replace(probes, scene=replace(probes.scene, points=probes.scene.points + step)))
        for step in side * np.eye(4, 3, -1)
    )
    count = first.shape[1]
    # For each probe, how each axis of its displacement changes along each axis of the scene.
    strains = np.stack([(other - first).toarray() / side for other in others], axis=1)
    strains = strains.reshape(-1, 9, count)
    variances = (strains @ covariance[:count, :count]) @ strains.transpose(0, 2, 1)

    def worst(moved: Floats, along: Floats) -> float:
        """Of the displacement in some directions, for a unit step along others."""
        pairs = (moved[:, :, None] * along[:, None]).reshape(-1, 9)
        each = np.einsum("da,pab,db->pd", pairs, variances, pairs).max(axis=1)
        return _SURE * math.sqrt(np.quantile(each, _MOST_OF_THE_SITE))

    dips, directions = (part.ravel() for part in np.meshgrid([0, 45, 90], np.arange(0, 360, 30)))
    poles = normal(dips, directions)
    return Uncertainty(
        100 * worst(poles, poles),
        math.degrees(worst(poles, normal(dips + 90, directions))),
        math.degrees(worst(normal(90, directions), normal(90, directions + 90))),
    )
