"""E57 files (ASTM E2807): any number of scans, each in its own axes, with a pose."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from pyproj import CRS
from pyproj.exceptions import CRSError

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.io.clouds.points import CHUNK, Cloud, Points

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COLOURS = ("colorRed", "colorGreen", "colorBlue")
_FLAGS = ("cartesianInvalidState", "sphericalInvalidState", "isColorInvalid", "isIntensityInvalid")


def open_e57(path: Path) -> Cloud:
    crs = None
    with _opened(path) as file:
        root = file.root()
        count = sum(scan["points"].childCount() for scan in _scans(file))
        if root.isDefined("coordinateMetadata"):
            with suppress(CRSError):  # it is free text, and the run says that there is no CRS
                crs = CRS.from_user_input(root["coordinateMetadata"].value())

    def read() -> Iterator[tuple[Points, Flags]]:
        with _opened(path) as file:
            for scan in _scans(file):
                for fields in _fields(file, scan["points"]):
                    yield _points(scan, fields)

    return Cloud(path, count, crs, read)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from pye57 import libe57

    try:
        file = libe57.ImageFile(str(path), "r")
        try:
            yield file
        finally:
            file.close()
    except libe57.E57Exception as error:
        raise ValueError(str(error).strip().splitlines()[0]) from error


def _scans(file: Any) -> list[Any]:
    scans = file.root()["data3D"]
    return [scans[n] for n in range(len(scans)) if scans[n]["points"].childCount()]


def _fields(file: Any, points: Any) -> Iterator[dict[str, Floats]]:
    """pye57's own reading holds a whole scan, and takes colours to have eight bits."""
    from pye57 import libe57

    prototype, size = libe57.StructureNode(points.prototype()), min(CHUNK, points.childCount())
    names = filter(prototype.isDefined, (*_CARTESIAN, *_SPHERICAL, *_COLOURS, "intensity", *_FLAGS))
    arrays = {name: np.empty(size) for name in names}
    buffers = libe57.VectorSourceDestBuffer()
    for name, array in arrays.items():
        buffers.append(libe57.SourceDestBuffer(file, name, array, size, True, True))
    reader = points.reader(buffers)
    try:
        while count := reader.read():
            yield {name: array[:count] for name, array in arrays.items()}
    finally:
        reader.close()


def _points(scan: Any, fields: dict[str, Floats]) -> tuple[Points, Flags]:
    from scipy.spatial.transform import Rotation

    if _CARTESIAN[0] in fields:
        xyz = np.column_stack([fields[name] for name in _CARTESIAN])
        invalid = fields.get("cartesianInvalidState", 0)
    else:
        reach, turn, rise = (fields[name] for name in _SPHERICAL)
        level = reach * np.cos(rise)
        xyz = np.column_stack([level * np.cos(turn), level * np.sin(turn), reach * np.sin(rise)])
        invalid = fields.get("sphericalInvalidState", 0)
    wanted = np.equal(invalid, 0) & xyz.any(axis=1)  # a beam that met nothing may be left at zero
    if scan.isDefined("pose/rotation"):
        quaternion = [_number(scan["pose"]["rotation"][part]) for part in "xyzw"]
        xyz = Rotation.from_quat(quaternion).apply(xyz)
    if scan.isDefined("pose/translation"):
        xyz += [_number(scan["pose"]["translation"][axis]) for axis in "xyz"]

    def share(name: str, limits: str, flag: str) -> Any:
        """From 0 to 1 between the scan's own limits, which differ from scan to scan."""
        values = fields[name]
        if scan.isDefined(f"{limits}/{name}Maximum"):
            low, high = (_number(scan[limits][name + end]) for end in ("Minimum", "Maximum"))
            values = np.clip((values - low) / (high - low), 0, 1) if high > low else values
        return np.where(fields.get(flag, 0), np.nan, values).astype(np.float32)

    rgb = intensity = None
    if _COLOURS[0] in fields:
        rgb = np.column_stack([share(name, "colorLimits", "isColorInvalid") for name in _COLOURS])
    if "intensity" in fields:
        intensity = share("intensity", "intensityLimits", "isIntensityInvalid")
    return Points(xyz, rgb, intensity), wanted


def _number(node: Any) -> float:
    return float(node.scaledValue() if hasattr(node, "scaledValue") else node.value())
