"""Small generated files for tests."""

import warnings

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
