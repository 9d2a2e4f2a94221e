"""The one writer of clouds: LAS or LAZ, a chunk at a time."""

from __future__ import annotations

import math
from collections.abc import Iterable
from pathlib import Path

import laspy
import numpy as np
from numpy.typing import NDArray
from pyproj import CRS

from fracture_mapper.core.arrays import Floats
from fracture_mapper.io.clouds.las import reference_record
from fracture_mapper.io.clouds.points import Reference

_STEPS = 20  # at least, between neighbouring points, so that rounding does not roughen a face


def write_cloud(
    path: Path,
    chunks: Iterable[tuple[Floats, NDArray[np.uint8]]],
    origin: Floats,
    spacing: float,
    crs: CRS | None,
    reference: Reference,
) -> None:
    """Each chunk is places, counted from `origin`, and their colours."""
    header = laspy.LasHeader(point_format=7, version="1.4")
    header.generating_software = "Fracture Mapper"
    header.offsets = np.asarray(origin, float)
    header.scales = np.full(3, 10.0 ** math.floor(math.log10(spacing / _STEPS)))
    header.vlrs.append(reference_record(reference))
    if crs:
        header.add_crs(crs)
    with laspy.open(path, "w", header=header) as file:
        for xyz, colours in chunks:
            points = laspy.ScaleAwarePointRecord.zeros(len(xyz), header=header)
            points.x, points.y, points.z = (xyz + origin).T
            points.red, points.green, points.blue = colours.T * np.uint16(257)
            points.return_number[:] = points.number_of_returns[:] = 1
            file.write_points(points)
