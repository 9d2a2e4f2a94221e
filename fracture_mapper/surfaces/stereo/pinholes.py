"""Stereo works on pinhole cameras: each photo reduced, and with its distortion taken out.

A depth map holds nearness, which is 1 / depth: it is proportional to parallax, and changes evenly
across a plane. It is NaN where unknown.
"""

from __future__ import annotations

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.io.photos import read_photo
from fracture_mapper.surfaces.cameras.scene import Camera

Bytes = NDArray[np.uint8]

# Time and memory grow with this. The orthophoto still takes its colours from every pixel.
MOST_PIXELS = 4_000_000


def pinhole(camera: Camera) -> Camera:
    lens = camera.lens
    scale = min(math.sqrt(MOST_PIXELS / (lens.width * lens.height)), 1)
    lens = lens.resized(round(lens.width * scale), round(lens.height * scale))
    return replace(camera, lens=replace(lens, distortion=(0, 0, 0, 0, 0)))


def undistorted(camera: Camera) -> tuple[Bytes, Flags]:
    """The photo as its pinhole would have taken it, and which of those pixels it has."""
    ideal = pinhole(camera).lens
    size, matrix = (ideal.width, ideal.height), ideal.matrix
    distortion = np.array(camera.lens.distortion, float)
    x, y = cv2.initUndistortRectifyMap(matrix, distortion, np.eye(3), matrix, size, cv2.CV_32FC1)
    photo = cv2.remap(
        read_photo(camera.photo, size), x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return np.asarray(photo, np.uint8), (x > -1) & (x < size[0]) & (y > -1) & (y < size[1])


def pixel_grid(camera: Camera, step: int = 1) -> tuple[Floats, Floats]:
    """The columns as one row, and the rows as one column."""
    x, y = (
        np.arange(0, side, step, dtype=np.float32)
        for side in (camera.lens.width, camera.lens.height)
    )
    return x[None], y[:, None]


def applied(matrix: Floats, x: Floats, y: Floats) -> list[Floats]:
    """A matrix times (x, y, 1), a row at a time, in single precision."""
    return [a * x + (b * y + c) for a, b, c in matrix.astype(np.float32)]


def to_rays(camera: Camera) -> Floats:
    """The matrix from a pixel to the step in the scene for each unit of depth."""
    return camera.rotation.T @ np.linalg.inv(camera.lens.matrix)


def points_of(camera: Camera, x: Floats, y: Floats, nearness: Floats) -> Floats:
    return camera.position + np.stack(applied(to_rays(camera), x, y), -1) / nearness[..., None]


class Transfer:
    """Carries some pixels of one camera to another, whatever their nearness."""

    def __init__(self, source: Camera, target: Camera, x: Floats, y: Floats) -> None:
        to_pixels = target.lens.matrix @ target.rotation
        self._far = applied(to_pixels @ to_rays(source), x, y)
        self._shift = (to_pixels @ (source.position - target.position)).astype(np.float32)

    def __call__(self, nearness: Floats) -> tuple[Floats, Floats, Floats]:
        """Their columns, rows and nearness there. What is behind it is far out of its view."""
        x, y, z = (far + nearness * step for far, step in zip(self._far, self._shift, strict=True))
        scale = 1 / np.maximum(z, 1e-6)
        return x * scale, y * scale, nearness * scale


def epipolar_steps(camera: Camera, other: Camera, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The parallax across and down, in pixels for each unit of nearness."""
    epipole = (camera.lens.matrix @ camera.local(other.position)).astype(np.float32)
    return x * epipole[2] - epipole[0], y * epipole[2] - epipole[1]


def values_at(image: Floats | Bytes, x: Floats, y: Floats) -> Floats:
    """The pixel nearest to each place, or NaN. Only those pixels of a mapped file are read."""
    inside = (x > -0.5) & (x < image.shape[1] - 0.5) & (y > -0.5) & (y < image.shape[0] - 0.5)
    values = np.full((*x.shape, *image.shape[2:]), np.nan, np.float32)
    values[inside] = image[(y[inside] + 0.5).astype(int), (x[inside] + 0.5).astype(int)]
    return values


def in_view(camera: Camera, points: Floats) -> Flags:
    local = camera.local(points)
    with np.errstate(divide="ignore", invalid="ignore"):
        pixels = camera.lens.pixels(local)
    size = camera.lens.width, camera.lens.height
    return np.asarray((local[..., 2] > 0) & ((pixels >= 0) & (pixels < size)).all(axis=-1))
