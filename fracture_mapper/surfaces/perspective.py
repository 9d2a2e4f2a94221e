"""How a flat face appears in one photo: a homography (Hartley and Zisserman 2004, chapter 4).

Places in the photo are pixels, and those on the face are metres. Both run right and up.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from fracture_mapper.core.arrays import Floats
from fracture_mapper.geometry.poles import face_axes, facing

_FARTHEST = 2.0  # times the farthest point's distance; there a pixel is up to four times as long
_PICKS = 64
_FOCAL_LENGTHS = np.geomspace(0.2, 30, 200)  # in diagonals of the photo, from a fisheye up


@dataclass(frozen=True, eq=False)
class Perspective:
    matrix: Floats  # from the photo to the face

    @classmethod
    def through(cls, seen: Floats, known: Floats) -> Perspective:
        """The least-squares fit. It is NaN if the points fix none."""
        middle = known.mean(axis=0)  # OpenCV fits in single precision
        found = cv2.findHomography(seen, known - middle)[0]
        if found is None or np.linalg.matrix_rank(found) < 3:
            return cls(np.full((3, 3), np.nan))
        matrix = np.array([[1, 0, middle[0]], [0, 1, middle[1]], [0, 0, 1]]) @ found
        return cls(matrix * np.sign(cls(matrix).nearness(seen[:1])))

    @property
    def mirrors(self) -> bool:
        return bool(np.linalg.det(self.matrix) < 0)

    def nearness(self, seen: Floats) -> Floats:
        """In proportion to one over the distance from the camera, so 0 on the horizon."""
        return np.asarray(seen @ self.matrix[2, :2] + self.matrix[2, 2])

    def to_face(self, seen: Floats) -> Floats:
        return (seen @ self.matrix[:2, :2].T + self.matrix[:2, 2]) / self.nearness(seen)[:, None]

    def steps(self, seen: Floats) -> Floats:
        """At each place, the 2 x 2 matrix from a step in the photo to one on the face."""
        bent = self.matrix[:2, :2] - self.to_face(seen)[:, :, None] * self.matrix[2, :2]
        return np.asarray(bent / self.nearness(seen)[:, None, None])

    def finest(self, seen: Floats) -> float:
        """The shortest side that a pixel has on the face, at any of these places."""
        return float(np.linalg.svd(self.steps(seen), compute_uv=False).min())

    def to_photo(self, known: Floats) -> Floats:
        return Perspective(np.linalg.inv(self.matrix)).to_face(known)

    def footprint(self, photo: shapely.Polygon, seen: Floats) -> shapely.Polygon:
        """The face in view, short of the horizon and of ground too far to show detail."""
        corners = shapely.get_coordinates(photo)
        spare = self.nearness(corners) - self.nearness(seen).min() / _FARTHEST
        cut = np.flatnonzero(spare[:-1] * spare[1:] < 0)
        share = spare[cut] / (spare[cut] - spare[cut + 1])
        cuts = corners[cut] + share[:, None] * (corners[cut + 1] - corners[cut])
        return shapely.MultiPoint(self.to_face(np.vstack([corners[spare >= 0], cuts]))).convex_hull

    def stretch(self, photo: shapely.Polygon) -> float:
        """How much longer one way than the other the face must be, for any lens to see it so.

        The lens is taken to be centred on the photo. Four points always fit, so this is their
        only check.
        """
        back = np.linalg.inv(self.matrix)[:, :2]
        across = back[:2] - shapely.get_coordinates(photo.centroid).T * back[2]
        diagonal = 2 * shapely.minimum_bounding_radius(photo)
        axes = [np.vstack([across, focal * back[2]]) for focal in diagonal * _FOCAL_LENGTHS]
        return float(np.linalg.cond(np.array(axes)).min() - 1)


def length_errors(seen: Floats, known: Floats, places: Floats) -> Floats:
    """The share by which lengths at places in the photo err, if the points are a pixel out."""
    exact = np.linalg.inv(Perspective.through(seen, known).steps(places))
    slips = np.random.default_rng(0).normal(0, 0.5**0.5, (_PICKS, *seen.shape))
    errors = [Perspective.through(seen + slip, known).steps(places) @ exact for slip in slips]
    strains = np.nan_to_num(np.array(errors) - np.eye(2), nan=1.0)
    return np.asarray(np.median(np.linalg.norm(strains, 2, axis=(2, 3)), axis=0))


def rectangle(seen: Floats, width: float, height: float) -> Floats:
    """Where four corners in any order are on the face. The more level sides are the width."""
    around = np.argsort(np.arctan2(*(seen - seen.mean(axis=0)).T[::-1]))
    sides = np.roll(seen[around], -1, axis=0) - seen[around]
    along = (sides - np.roll(sides, 2, axis=0)) @ np.array([1, 1j])
    known = np.empty((4, 2))
    bottom_left = int(np.abs(np.angle(along)).argmin())
    known[np.roll(around, -bottom_left)] = [(0, 0), (width, 0), (width, height), (0, height)]
    return known


def surveyed(seen: Floats, ground: Floats) -> tuple[Floats, tuple[float, float]]:
    """Points in east, north and up as right, up and out of their plane; and that plane.

    Its outside is the one from which the points lie as they do in the photo.
    """
    centred = ground - ground.mean(axis=0)
    right, up = np.linalg.lstsq(seen - seen.mean(axis=0), centred)[0]
    outward = np.linalg.svd(centred, full_matrices=False)[2][2]
    dip, direction = facing(outward * np.copysign(1, outward @ np.cross(right, up)))
    face = round(float(dip), 1), round(float(direction), 1) % 360
    return centred @ face_axes(*face).T, face
