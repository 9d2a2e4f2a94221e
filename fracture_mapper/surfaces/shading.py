"""A shading is what the image shows: the cloud's colours, its intensity, or its relief."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import InputError
from fracture_mapper.io.clouds import Points
from fracture_mapper.surfaces.survey import Survey

COLOUR, INTENSITY, RELIEF = "colour", "intensity", "relief"
_GREYS = (30, 225)  # of the darkest and the lightest intensity, but for one point in a hundred
_SIGMA = 1.2
RELIEF_MARGIN = 10
_FLAT_GREY = 190
_DARK_BEND = 0.35


@dataclass(frozen=True)
class Shading:
    kind: str
    black: float = 0.0  # on the file's own scale
    white: float = 255.0

    def colours(self, points: Points) -> Floats:
        """From 0 to 255, and NaN for a point that has none. Relief is shaded later, from depth."""
        if self.kind == RELIEF:
            return np.zeros((len(points.xyz), 1))
        own = points.rgb if self.kind == COLOUR else points.intensity
        if own is None:
            return np.full((len(points.xyz), 1), np.nan)
        return self.scaled(own if own.ndim == 2 else own[:, None])

    def scaled(self, values: Floats) -> Floats:
        return np.clip((values - self.black) * (255 / (self.white - self.black)), 0, 255)


def choose_shading(survey: Survey, wanted: str) -> Shading:
    """The first of colour, intensity and relief that the cloud has, unless another is wanted."""
    cloud = survey.cloud
    if survey.brightest and wanted in ("auto", COLOUR):
        if cloud.mesh:
            cloud.mesh.require_textures(cloud.path)
        # LAS should hold 16-bit colours but often holds 8-bit ones, and PLY may hold 0 to 1.
        return Shading(COLOUR, 0, next((n for n in (1, 255, 4095) if survey.brightest <= n), 65535))
    low, high = np.quantile(survey.intensities, [0.01, 0.99]) if len(survey.intensities) else (0, 0)
    if high > low and wanted in ("auto", INTENSITY):
        step = (high - low) / (_GREYS[1] - _GREYS[0])
        return Shading(INTENSITY, low - step * _GREYS[0], low + step * (255 - _GREYS[0]))
    if wanted in ("auto", RELIEF):
        return Shading(RELIEF)
    raise InputError(f"{cloud.path} has no {wanted}; export it again with that, or omit --shade.")


def shaded_relief(depth: Floats) -> Floats:
    """Greys for depths in pixels, which are dark where the rock is hollow along a line.

    A lamp would hide the joints that run toward it. This takes the greatest bend of the surface in
    any direction, its principal curvature, as Umili, Ferrero and Einstein (2013) do to find traces.
    """
    down, across = (_smoothed(np.gradient(depth, axis=axis), _SIGMA) for axis in (0, 1))
    steepness = np.sqrt(1 + down**2 + across**2)
    (yy, yx), (xy, xx) = (np.gradient(slope / steepness) for slope in (down, across))
    bend = (xx + yy) / 2 + np.hypot(xx - yy, xy + yx) / 2
    return np.asarray(
        _FLAT_GREY * np.exp(-np.maximum(np.nan_to_num(bend), 0) * _SIGMA / _DARK_BEND)
    )


def _smoothed(values: Floats, sigma: float) -> Floats:
    """A Gaussian mean of the known values, which reaches a little way into holes."""
    known, side = np.isfinite(values), 2 * math.ceil(3 * sigma) + 1
    sums, weights = (
        cv2.GaussianBlur(part.astype(np.float32), (side, side), sigma)
        for part in (np.where(known, values, 0), known)
    )
    return np.asarray(sums / np.where(weights > 1e-3, weights, np.nan))
