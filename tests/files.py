"""Small generated files for tests."""

import warnings

import cv2
import numpy as np
import rasterio
from rasterio import Affine

UTM = "EPSG:32633"
CENTIMETRE_GRID = Affine(0.01, 0, 500_000, 0, -0.01, 5_000_000)


def write_raster(path, pixels, transform=CENTIMETRE_GRID, crs=UTM, driver="GTiff", **options):
    """Write rows x columns (x bands). With `transform=None, crs=None` it is a plain photo."""
    bands = np.atleast_3d(pixels).transpose(2, 0, 1)
    count, height, width = bands.shape
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(
            path, "w", driver, width, height, count, crs, transform, bands.dtype, **options
        ) as raster,
    ):
        raster.write(bands)
    return path


def drawn_rock(size, seed=0, count=3):
    """Grainy grey rock crossed by dark cracks: RGB, mask, and the cracks in pixel coordinates."""
    rng = np.random.default_rng(seed)
    ink, lines = np.zeros((size, size), np.uint8), []
    for index in range(count):
        ends = np.array([[0, rng.uniform(0.1, 0.9)], [1, rng.uniform(0.1, 0.9)]]) * size
        lines.append(ends[:, ::-1] if index % 2 else ends)
        cv2.polylines(ink, [np.int32((lines[-1] - 0.5) * 16)], False, 255, 2, cv2.LINE_AA, 4)
    grain = cv2.GaussianBlur(rng.normal(0, 25, (size, size)), (0, 0), 1)
    grey = (160 + grain) * (1 - ink / 320)
    return np.uint8(grey[..., None] * [1, 0.97, 0.92]), ink > 127, lines
