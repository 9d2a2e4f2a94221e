"""LAS and LAZ files."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import laspy
import msgspec
import numpy as np

from fracture_mapper.core.arrays import Flags
from fracture_mapper.io.clouds.las_crs import las_crs
from fracture_mapper.io.clouds.points import CHUNK, RGB, Cloud, Points, Reference

_NOISE_CLASSES = (7, 18)
_REFERENCE_RECORD = ("FractureMapper", 1)


def open_las(path: Path) -> Cloud:
    with laspy.open(path) as reader:
        header = reader.header
    colours = RGB if "red" in header.point_format.dimension_names else None

    def read() -> Iterator[tuple[Points, Flags]]:
        with laspy.open(path) as reader:
            for chunk in reader.chunk_iterator(CHUNK):
                noise = np.isin(np.asarray(chunk.classification), _NOISE_CLASSES)
                wanted = ~noise & (np.asarray(chunk.withheld) == 0)
                yield Points.of(chunk, "xyz", colours, "intensity"), wanted

    return Cloud(path, header.point_count, las_crs(header), read, _reference(header))


def reference_record(reference: Reference) -> laspy.VLR:
    """The record that a writer adds to a header's `vlrs`."""
    return laspy.VLR(
        *_REFERENCE_RECORD, "What is known of its place", msgspec.json.encode(reference)
    )


def _reference(header: laspy.LasHeader) -> Reference:
    for record in header.vlrs:
        if (record.user_id, record.record_id) == _REFERENCE_RECORD:
            return msgspec.json.decode(record.record_data, type=Reference)
    return Reference()
