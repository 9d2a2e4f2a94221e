"""A scene is photos with known cameras, and the sparse points that tie them together.

The conventions are OpenCV's. A camera looks along its z, with x to the right and y down the photo,
and the middle of the first pixel is (0, 0). Pixels are as the file stores them, whatever its EXIF
rotation, so that upright and sideways photos share a lens.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from fracture_mapper.core.arrays import Floats, Indices

_UNDISTORTING = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-6)


@dataclass(frozen=True)
class Lens:
    """A pinhole with the distortion of Brown (1966)."""

    width: int
    height: int
    focal: float  # in pixels
    centre: tuple[float, float]  # the principal point
    distortion: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)  # k1, k2, p1, p2, k3

    @property
    def matrix(self) -> Floats:
        return np.array(
            [[self.focal, 0, self.centre[0]], [0, self.focal, self.centre[1]], [0, 0, 1]], float
        )

    def pixels(self, rays: Floats) -> Floats:
        """Where directions in the camera's axes meet the photo.

        Far outside the view the polynomial folds back, and its answer means nothing.
        """
        k1, k2, p1, p2, k3 = self.distortion
        x, y = rays[..., 0] / rays[..., 2], rays[..., 1] / rays[..., 2]
        r2 = x * x + y * y
        radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)) + 2 * (p1 * y + p2 * x)
        column = (x * radial + p2 * r2) * self.focal + self.centre[0]
        row = (y * radial + p1 * r2) * self.focal + self.centre[1]
        return np.stack([column, row], axis=-1)

    def rays(self, pixels: Floats) -> Floats:
        """The directions that pixels look in, in the camera's axes and with a z of 1."""
        flat = cv2.undistortPoints(
            np.asarray(pixels, float).reshape(-1, 1, 2),
            self.matrix,
            np.array(self.distortion, float),
            criteria=_UNDISTORTING,
        ).reshape(pixels.shape)
        return np.concatenate([flat, np.ones_like(flat[..., :1])], axis=-1)

    def resized(self, width: int, height: int) -> Lens:
        """The same lens for a resized photo."""
        across, down = width / self.width, height / self.height
        centre = (self.centre[0] + 0.5) * across - 0.5, (self.centre[1] + 0.5) * down - 0.5
        return Lens(width, height, self.focal * (across + down) / 2, centre, self.distortion)


@dataclass(frozen=True)
class Camera:
    photo: Path
    lens: Lens
    rotation: Floats  # its rows are the camera's x, y and z in the scene
    position: Floats

    def local(self, points: Floats) -> Floats:
        """Points of the scene in the camera's axes, so that z is their depth."""
        return (points - self.position) @ self.rotation.T

    def pixels(self, points: Floats) -> Floats:
        return self.lens.pixels(self.local(points))

    def rays(self, pixels: Floats) -> Floats:
        """The step in the scene for each unit of depth."""
        return self.lens.rays(pixels) @ self.rotation


@dataclass(frozen=True)
class PhotoScene:
    """Coordinates are small, right-handed and with z up. Adding `origin` puts them on the map."""

    cameras: tuple[Camera, ...]
    points: Floats
    seen: tuple[Indices, ...]  # for each camera, the points that were found in its photo
    origin: Floats = field(default_factory=lambda: np.zeros(3))

    def moved(self, scale: float, turn: Floats, shift: Floats) -> PhotoScene:
        """The scene with every place x at scale * turn @ x + shift."""
        cameras = tuple(
            replace(
                camera,
                rotation=camera.rotation @ turn.T,
                position=scale * turn @ camera.position + shift,
            )
            for camera in self.cameras
        )
        return replace(self, cameras=cameras, points=scale * self.points @ turn.T + shift)
