"""Which photos overlap, and which of those are best to match each with, by their tie points."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from fracture_mapper.core.arrays import Indices
from fracture_mapper.geometry.vectors import dot, norm, unit
from fracture_mapper.surfaces.cameras.scene import PhotoScene

PARTNERS = 4
_FEWEST_SHARED = 8
_CANDIDATES = 40
# The worth of a tie point by the angle between its two rays, in degrees. A narrow angle fixes its
# depth poorly, and at a wide one the two photos no longer look alike.
_ANGLES, _WORTHS = (1, 10, 25, 60), (0, 1, 1, 0)
_ZONES = 8  # along each side of a photo
_DISCOUNT = 0.6  # of a zone's worth, for each good partner that shows it already


def overlapping(seen: Sequence[Indices]) -> list[Indices]:
    """For each photo the others that see some of the same things, those that see most first."""
    photos = np.repeat(np.arange(len(seen)), [len(things) for things in seen])
    things = np.concatenate(seen)
    shape = len(seen), things.max(initial=0) + 1
    sightings = csr_array((np.ones(len(photos)), (photos, things)), shape)
    shared, found = sightings @ sightings.T, []
    for number in range(len(seen)):
        row = slice(*shared.indptr[number : number + 2])
        others = shared.indices[row][np.argsort(-shared.data[row], kind="stable")]
        found.append(others[others != number])
    return found


def choose_partners(scene: PhotoScene, number: int, others: Indices) -> list[int]:
    """A few photos that between them show all parts of this one, from useful angles.

    The choice is greedy, after Goesele et al. (2007), "Multi-view stereo for community photo
    collections". Each zone of the photo counts alike, however many tie points it has.
    """
    camera, seen = scene.cameras[number], scene.seen[number]
    points, others = scene.points[seen], others[:_CANDIDATES]
    place = camera.pixels(points) / (camera.lens.width, camera.lens.height)
    zone = np.clip(place * _ZONES, 0, _ZONES - 1).astype(int) @ (1, _ZONES)
    rays, worths = points - camera.position, np.zeros((len(others), _ZONES**2))
    for row, other in zip(worths, others, strict=True):
        shared = np.isin(seen, scene.seen[other])
        if shared.sum() >= _FEWEST_SHARED:
            partner = scene.cameras[other]
            own, theirs = rays[shared], points[shared] - partner.position
            angle = np.degrees(np.arccos(np.clip(dot(unit(own), unit(theirs)), -1, 1)))
            zoom = norm(own) / camera.lens.focal * partner.lens.focal / norm(theirs)
            worth = np.interp(angle, _ANGLES, _WORTHS) * np.minimum(zoom, 1 / zoom) ** 2
            row += np.bincount(zone[shared], worth, _ZONES**2)
    worths = np.sqrt(worths / np.maximum(np.bincount(zone, minlength=_ZONES**2), 1))
    chosen: list[int] = []
    while len(chosen) < PARTNERS and worths.any():
        best = int(worths.sum(axis=1).argmax())
        chosen.append(int(others[best]))
        worths *= _DISCOUNT ** worths[best]
        worths[best] = 0
    return chosen
