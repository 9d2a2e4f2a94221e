"""A shading is what the image shows: the cloud's colours, its intensity, or its relief."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import InputError
from fracture_mapper.io.clouds import Points
from fracture_mapper.surfaces.cloud_sample import CloudSample

COLOUR, INTENSITY, RELIEF = "colour", "intensity", "relief"
_GREYS = (30, 225)  # of the darkest and the lightest intensity, but for one point in a hundred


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


def choose_shading(sample: CloudSample, wanted: str) -> Shading:
    """The first of colour, intensity and relief that the cloud has, unless another is wanted."""
    cloud = sample.cloud
    if sample.brightest and wanted in ("auto", COLOUR):
        if cloud.mesh:
            cloud.mesh.require_textures(cloud.path)
        # LAS should hold 16-bit colours but often holds 8-bit ones, and PLY may hold 0 to 1.
        return Shading(COLOUR, 0, next((n for n in (1, 255, 4095) if sample.brightest <= n), 65535))
    low, high = np.quantile(sample.intensities, [0.01, 0.99]) if len(sample.intensities) else (0, 0)
    if high > low and wanted in ("auto", INTENSITY):
        step = (high - low) / (_GREYS[1] - _GREYS[0])
        return Shading(INTENSITY, low - step * _GREYS[0], low + step * (255 - _GREYS[0]))
    if wanted in ("auto", RELIEF):
        return Shading(RELIEF)
    raise InputError(f"{cloud.path} has no {wanted}; export it again with that, or omit --shade.")
